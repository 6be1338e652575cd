import pytest

from lexicon_pipelines.config.settings import SiteSettings
from lexicon_pipelines.crawling.rules import PageRules

SCRAPE = {"name": "s", "type": "scrape", "selectors": {"a": "b"}}
WITH_DOCUMENTS = SCRAPE | {"documents": "a.pdf", "fields": {"x": "y"}}


@pytest.mark.parametrize(
    ("settings", "digest"),
    [
        ({}, ""),
        ({"metadata": {"price": ".price"}}, "7f655c8b45a28e83"),
        ({"content": True, "store_html": True, "render": True, "follow_links": 1}, "46973c39bce6eb22"),
        ({"content": True, "follow_links": 1, "steps": [WITH_DOCUMENTS]}, "6a2953276ca892ee"),
        ({"content": True, "metadata": {"price": ".price"}, "steps": [SCRAPE | {"method": "api"}]}, "bd048f2dcdf6238a"),
    ],
)
def test_a_digest_is_what_version_1_0_stored(settings, digest):
    """With another, every such page would be fetched again after an upgrade."""
    site = SiteSettings.model_validate(settings)
    rules = PageRules(site, {"^/p": {"h": ["h1"]}} if settings else {}, next(iter(site.steps), None))
    assert rules.for_page("http://a.test/p").digest == digest
