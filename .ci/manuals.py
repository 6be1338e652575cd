"""Print the share of a manual's code blocks, headings, signatures and footnotes that its Markdown has exactly.

    python .ci/manuals.py FOLDER... [--sample 100] [--min 0.97] [--misses 5]

Each folder holds one manual as HTML, such as an unpacked Debian `-doc` package. What a page has is read with lxml
from its generator's own content area, and what came through from the Markdown as markdown-it renders it. Nothing is
fetched.
"""

import argparse
import random
import sys
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import lxml.html
from markdown_it import MarkdownIt

from lexicon_pipelines import extract_content

# The first that matches: of Sphinx, MkDocs, Javadoc, rustdoc and mdBook; of Doxygen; and of those with no frame.
CONTENT_AREAS = ("[role=main], main", "#top ~ div.header, #top ~ div.contents", "body")
NOT_CONTENT = """nav, script, .navheader, .navfooter, #footer, a.headerlink, a.anchor, a.id_link,
    .permalink, a.copiable-anchor, button, .linenos, .lineno, pre.line-numbers, .ttc, .viewcode-link"""
HEADINGS = "h1, h2, h3, h4, h5, h6"
MARKDOWN = MarkdownIt("commonmark").enable("table")


def words(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").split())


def code_of(block: Any) -> str:
    """Return a block's code. Only the empty lines before it and the white space after it do not count."""
    if block.tag == "pre":
        text = block.text_content()
    else:  # Doxygen has an element for each line, and writes a no-break space after a line's number
        lines = (line.text_content().removeprefix("\xa0").replace("\xa0", " ") for line in block.cssselect("div.line"))
        text = "\n".join(line if line.strip() else "" for line in lines)
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").rstrip().lstrip("\n")


def parts_of(areas: list[Any]) -> dict[str, list[Any]]:
    def select(selector: str) -> list[Any]:
        return [element for area in areas for element in area.cssselect(selector)]

    for line_break in select("br"):
        line_break.tail = "\n" + (line_break.tail or "")
    for inner in select("pre pre"):  # mdBook wraps a block in another
        inner.drop_tag()
    for line in select("pre div"):
        line.tail = "\n" + (line.tail or "")
    for block in select(", ".join(f"{tag} div" for tag in HEADINGS.split(", "))):
        block.text = " " + (block.text or "")
    return {
        "code blocks": list(filter(None, map(code_of, select("pre, div.fragment")))),
        "headings": [(each.tag, text) for each in select(HEADINGS) if (text := words(each.text_content()))],
        "signatures": [words(each.text_content()) for each in select("dt.sig")],
        "footnotes": [words(each.text_content()) for each in select(".footnote > p")],
    }


def compare(path: Path) -> dict[str, tuple[int, list[Any]]]:
    """Return how many parts of each kind a page has, and those that its Markdown lacks."""
    html = path.read_bytes()
    page = lxml.html.document_fromstring(html, lxml.html.HTMLParser(encoding="utf-8"))
    for element in page.cssselect(NOT_CONTENT):
        element.drop_tree()
    wanted = parts_of(next(filter(None, map(page.cssselect, CONTENT_AREAS)), []))
    markdown = extract_content(html, f"https://manual.example/{path.name}").markdown
    rendered = lxml.html.fromstring(f"<div>{MARKDOWN.render(markdown or '')}</div>")
    found, text = parts_of([rendered]), words(rendered.text_content())
    missing = {kind: list((Counter(wanted[kind]) - Counter(found[kind])).elements()) for kind in wanted}
    for kind in "signatures", "footnotes":
        missing[kind] = [part for part in wanted[kind] if part not in text]
    return {kind: (len(wanted[kind]), missing[kind]) for kind in wanted}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--sample", type=int, metavar="N", help="read only N pages of each manual, always the same")
    parser.add_argument(
        "--min", type=float, default=0, help="exit 1 when a manual's code or headings have a lower share"
    )
    parser.add_argument("--misses", type=int, default=0, metavar="N", help="also print N misses of each kind")
    args = parser.parse_args()
    has_failed = False
    for folder in args.folders:
        paths = sorted(path for path in folder.rglob("*.html") if path.is_file() and path.stat().st_size)
        if not paths:
            parser.error(f"{folder} holds no HTML file")
        paths = random.Random(0).sample(paths, min(args.sample or len(paths), len(paths)))
        totals, misses = Counter[str](), defaultdict[str, list[str]](list)
        for path in paths:
            for kind, (total, missing) in compare(path).items():
                totals[kind] += total
                misses[kind] += (f"{path.name}: {part!r:.200}" for part in missing)
        print(f"{folder}: {len(paths)} pages")
        for kind, total in (+totals).items():
            kept = total - len(misses[kind])
            print(f"  {kind}: {kept} of {total} ({kept / total:.1%})")
            for miss in misses[kind][:: max(1, len(misses[kind]) // max(1, args.misses))][: args.misses]:
                print(f"    {miss}")
            has_failed |= kind in ("code blocks", "headings") and kept < args.min * total
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
