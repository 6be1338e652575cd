import subprocess
import sys

from tests.support.in_process import crawl

PROGRAM = """
import sys
from lexicon_pipelines.cli.arrow import load_arrow

load_arrow()
import pyarrow
table = pyarrow.table({"title": pyarrow.array(["A"])})
print("pandas" in sys.modules, table.to_pandas()["title"].tolist())
"""


def test_arrow_imports_pandas_only_for_a_data_frame():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True) == "False ['A']\n"


def test_a_crawl_prints_its_own_flags_and_can_fail_on_them(lexicon, new_site):
    shop, good, down = new_site(), new_site(), new_site()
    paths = shop.fill(4)
    good.fill(1)
    crawl(shop.origin)
    shop.sitemap(paths[:2])
    warning = f"warning: {shop.key}: 2 URLs, down from 4 (url_drop)"

    flagged = lexicon.run("crawl", shop.origin, good.origin, "--fail-on-checks", "--json", status=3)
    assert warning in flagged.stderr
    assert flagged.json["status"] == "completed"
    [flag] = flagged.json["sites"][shop.key]["flags"]
    assert flag == {"check": "url_drop", "message": "2 URLs, down from 4", "since": flag["since"]}
    assert flagged.json["sites"][good.key]["flags"] == []

    failed = lexicon.run("crawl", shop.origin, down.origin, "--fail-on-checks", status=1)
    assert f"warning: {down.key}: the crawl failed" not in failed.stderr
    assert shop.key not in lexicon.run("crawl", good.origin, "--fail-on-checks").stderr
    assert warning in lexicon.run("warm", shop.origin).stderr
    assert "warning" not in lexicon.run("crawl", shop.origin, "--fail-on-checks", "--accept-url-drop").stderr
