from lexicon_pipelines.config.settings import SiteSettings
from lexicon_pipelines.crawling.rules import PageRules
from tests.crawling.test_kept_settings import planned
from tests.crawling.test_reextracting import publish, reextract  # noqa: F401 - a fixture
from tests.support.crawler import on_sqlite
from tests.support.site import page

NUMBER = {"selector": ".price", "type": "number"}


def test_only_a_type_or_all_changes_the_digest():
    def digest(rule):
        site = SiteSettings(metadata={"price": rule})
        return PageRules(site, {}).for_page("http://a.test/").digest

    typed = [
        {"selector": ".price", "type": kind, "all": every}
        for kind in ("text", "number", "url")
        for every in (False, True)
    ]
    assert len(set(map(digest, typed))) == 6
    assert digest(typed[0]) == digest(".price")


def test_a_typed_rule_is_kept_when_its_config_is_forgotten():
    rules = "{price: {selector: .price, type: number, all: true}}"
    first = planned(f"{{defaults: {{metadata: {rules}}}, metadata_rules: {{^/p: {rules}}}}}", "shop.yaml")
    assert planned(last=first).fingerprint == first.fingerprint
    other = planned("defaults: {metadata: {price: .cost}}", last=first)
    assert (other.settings.metadata, other.metadata_rules) == ({"price": (".cost",)}, first.metadata_rules)


@on_sqlite
def test_a_crawl_and_reextract_store_typed_values(reextract, crawler, site):  # noqa: F811
    publish(site, {"/p/a": page("Stove", body="<b class=price>1.299,00 €</b><img src=1.png><img src=/2.png>")})
    images = {"^/p/": {"images": {"selector": "img", "type": "url", "all": True}}}
    expected = {"images": f'["{site.url("/p/1.png")}","{site.url("/2.png")}"]'}
    crawler.configure({"store_html": True, "metadata": {"price": ".price"}}, metadata_rules=images)
    crawler.crawl(site)
    assert dict(crawler.column(site, "fields")["/p/a"]) == expected | {"price": "1.299,00 €"}

    reextract({"store_html": True, "metadata": {"price": NUMBER}}, metadata_rules=images)
    assert dict(crawler.column(site, "fields")["/p/a"]) == expected | {"price": "1299"}
