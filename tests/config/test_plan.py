import json
from pathlib import Path

import pytest

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.plan import PLAN_FORMAT, CrawlOptions, group_targets
from lexicon_pipelines.config.values import expand_headers
from tests.support.plans import make_plan

WITH_A_SECRET = "defaults: {headers: {Authorization: 'Bearer ${ENV.SITE_TOKEN}'}}"


def plan_of(config, output="out", **options):
    return make_plan("a.test", ["a.test/"], config, CrawlOptions(**options), Path(output))


def test_targets_are_grouped_by_key():
    configured = {"staging": ["http://10.0.0.1:81/"], "b.test": ["b.test/blog/"]}
    assert group_targets(["A.test/x/", "staging", "http://a.test/y/", "b.test/news/", "a.test:81"], configured) == {
        "a.test": ["a.test/x/", "http://a.test/y/"],
        "staging": ["http://10.0.0.1:81/"],
        "b.test": ["b.test/news/"],
        "a.test_81": ["a.test:81/"],
    }


def test_the_first_matching_worker_wins_and_a_catch_all_is_last(load):
    plan = plan_of(load("workers: [{name: blog, url_patterns: ^/blog/}, {name: dated, url_patterns: [/20]}]"))
    assert [plan.worker_for(path).name for path in ("/blog/2024", "/news/2024", "/")] == ["blog", "dated", "default"]


def test_the_catch_all_has_a_name_of_its_own(load):
    plan = plan_of(load("workers: [{name: default, url_patterns: a}, {name: catch-all, url_patterns: b}]"))
    assert len({worker.name for worker in plan.workers}) == 3


def test_a_stored_plan_is_the_same_plan_and_holds_no_secret(load, monkeypatch):
    monkeypatch.setenv("SITE_TOKEN", "hunter2\n")
    plan = plan_of(load(f"{WITH_A_SECRET}\ndomains: {{a.test: {{retry: {{classes: {{403: retryable}}}}}}}}"))
    stored = json.dumps(PLAN_FORMAT.dump(plan))
    assert "hunter2" not in stored
    assert PLAN_FORMAT.load(json.loads(stored)).fingerprint == plan.fingerprint
    assert expand_headers(plan.settings.headers) == {"authorization": "Bearer hunter2"}


@pytest.mark.parametrize("value", [None, "hunter2\nX-More: 1", "hunter2\udcff"])
def test_a_variable_that_cannot_be_sent_is_named(load, monkeypatch, value):
    if value:
        monkeypatch.setenv("SITE_TOKEN", value)
    with pytest.raises(ConfigError, match=r"lexicon\.yaml: a\.test: .*SITE_TOKEN") as raised:
        plan_of(load(WITH_A_SECRET))
    assert "hunter2" not in str(raised.value)


def test_the_fingerprint_covers_the_work_and_not_the_output(load):
    usual = plan_of(load("")).fingerprint
    assert plan_of(load("history_retention: 1"), output="elsewhere").fingerprint == usual
    assert plan_of(load(""), max_pages=1).fingerprint != usual
    assert plan_of(load("defaults: {exclude: a}")).fingerprint != usual


RULES = """
defaults: {metadata: {price: %s}, steps: [{name: a, type: scrape, selectors: {sku: %s}}]}
metadata_rules: {^/p: {old: %s}}
"""


@pytest.mark.parametrize("rule", [".price", "[.price]", "{selector: .price, type: text, all: false}"])
def test_a_plan_without_types_is_stored_as_before_rules_had_them(load, rule):
    plan = plan_of(load(RULES % (rule, rule, rule)))
    assert plan.fingerprint == "f4ef5683cf530eeb4b6a4bb85a97cee57e74f891df672f761aa7ee5b2123e8f7"
    assert PLAN_FORMAT.dump(plan)["metadata_rules"] == {"^/p": {"old": [".price"]}}


def test_a_type_is_stored_and_makes_another_plan(load):
    plain, number, urls = ".price", "{selector: .price, type: number}", "{selector: .price, type: url, all: true}"
    choices = [
        (plain, plain, plain),
        (number, plain, plain),
        (urls, plain, plain),
        (plain, urls, plain),
        (plain, plain, urls),
    ]
    plans = [plan_of(load(RULES % rules)) for rules in choices]
    assert len({plan.fingerprint for plan in plans}) == len(plans)
    for plan in plans:
        stored = PLAN_FORMAT.load(json.loads(json.dumps(PLAN_FORMAT.dump(plan))))
        assert (stored, stored.fingerprint) == (plan, plan.fingerprint)
