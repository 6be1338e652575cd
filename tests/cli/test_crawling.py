import re

from tests.support.in_process import crawl


def test_a_crawl_loads_no_optional_package(lexicon, site):
    site.fill(1)
    imports = lexicon.run("crawl", site.origin, PYTHONVERBOSE="1").stderr
    loaded = set(re.findall(r"^import '(\w+)' #", imports, re.MULTILINE))
    assert {"pyarrow", "dagster"} <= loaded
    assert not {"numpy", "pandas", "rich", "pygments", "fsspec"} & loaded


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
