"""Fails when too many real pages that are no product's yield a product, and prints the CPU time for a page.

Takes the folder that holds `pages`, `content` and `products`. With `--list`, it names those pages. Nothing is fetched.
"""

import gzip
import json
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean, median

sys.path.insert(0, str(Path(__file__).parent.parent))

from lexicon_pipelines import extract_products

MAX_SHARE = 0.01


def labelled(folder):
    file = next(folder.glob("labels.jsonl*"))
    lines = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    for label in map(json.loads, lines.splitlines()):
        yield label.get("type", folder.name), folder / label["file"], label["url"]


def main(shared, lists_pages):
    found, times = Counter(), defaultdict(list)
    for name in ("pages", "content", "products"):
        for kind, file, url in labelled(shared / name):
            html = gzip.decompress(file.read_bytes())
            start = time.process_time()
            products = extract_products(html, url)
            times[kind].append(1000 * (time.process_time() - start))
            found[kind] += bool(products)
            if lists_pages and bool(products) != kind.startswith("product"):
                print(kind, file, url, *((each.price, each.source) for each in products[:1]))
    for kind, each in times.items():
        cpu = f"CPU ms: median {median(each):.1f}, mean {mean(each):.1f}"
        print(f"{kind}: {found[kind]} of {len(each)} have a product; {cpu}")
    others = [kind for kind in times if not kind.startswith("product")]
    wrong, total = sum(found[kind] for kind in others), sum(len(times[kind]) for kind in others)
    print(f"other pages with a product: {wrong} of {total}")
    return int(wrong > MAX_SHARE * total)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), "--list" in sys.argv))
