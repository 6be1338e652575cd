import pytest

from lexicon_pipelines.config.rules import BUILT_IN_FIELDS, TypedRule
from lexicon_pipelines.config.untrusted import check_cost
from lexicon_pipelines.extract.metadata import COLUMNS_WITH_RULES

PLACES = {
    "defaults.metadata": "defaults: {metadata: %s}",
    "domains.a.test.metadata": "domains: {a.test: {metadata: %s}}",
    "metadata_rules.^/p": "metadata_rules: {^/p: %s}",
    "defaults.steps[0].selectors": "defaults: {steps: [{name: a, type: scrape, selectors: %s}]}",
}


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("{p: {selector: b, type: numbr}}", ".p.type: expected 'text', 'number' or 'url'"),
        ("{p: {selector: b, typ: number}}", ".p.typ: unknown key; did you mean type?"),
        ("{p: {selector: b, regex: x}}", ".p.regex: unknown key; the keys here are selector, type, all"),
        ("{p: {type: number}}", ".p.selector: this key is needed"),
        ("{p: {selector: []}}", ".p.selector: expected at least one selector"),
        ("{p: {selector: b, all: some}}", ".p.all: expected true or false"),
        ("{p: [{selector: b, type: number}]}", ".p: a list holds only selectors; with a type, write `{selector: ["),
        ("{title: {selector: b, type: number}}", ": title is a built-in field, which cannot have `type: number`"),
        ("{author: {selector: b, all: true}}", ": author is a built-in field, which cannot have `all: true`"),
    ],
)
def test_a_mistake_in_a_rule_is_named(config_error, rules, message):
    for place, config in PLACES.items():
        assert config_error(config % rules).startswith(place + message)


def test_the_selectors_of_a_typed_rule_are_checked(config_error):
    for config in PLACES.values():
        assert "'b[' is not a valid CSS selector" in config_error(config % "{p: {selector: [a, 'b['], type: url}}")


def test_a_crawl_step_takes_no_type(config_error):
    step = "{name: a, type: crawl, selectors: {links: {selector: a, type: url}}}"
    assert "are for scrape steps" in config_error(f"defaults: {{steps: [{step}]}}")


def test_the_built_in_fields_are_those_that_rules_fill():
    assert BUILT_IN_FIELDS == COLUMNS_WITH_RULES


def test_a_fields_rule_replaces_the_default_one_whole(load):
    settings = load("""
        defaults:
          metadata:
            a: &sizes {selector: li, type: number, all: true}
            b: *sizes
            c: *sizes
            d: *sizes
        domains:
          a.test:
            metadata: {a: {selector: img, type: url}, b: {selector: i}}
    """).settings
    assert settings.for_site("a.test", {"metadata": {"c": {"selector": "u", "all": True}}}).metadata == {
        "a": TypedRule(selector=["img"], type="url"),
        "b": ("i",),
        "c": TypedRule(selector=["u"], all=True),
        "d": TypedRule(selector=["li"], type="number", all=True),
    }


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ("//a[re:test(., 'x')]", "no regular expression"),
        (["b", "a" * 501], "500 characters"),
        (["b"] * 101, "up to 100"),
    ],
)
def test_the_apis_limits_hold_for_typed_rules(selector, message):
    rules = {"price": {"selector": selector, "type": "number"}}
    for config in ({"metadata": rules}, {"steps": [{"selectors": rules}]}):
        with pytest.raises(ValueError, match=message):
            check_cost(config)


def test_a_type_does_not_count_as_a_selector():
    config = {"metadata": {f"f{number}": {"selector": "b", "type": "url"} for number in range(100)}}
    assert check_cost(config) == config


def test_the_apis_limits_hold_for_ignore_changes():
    with pytest.raises(ValueError, match="not an RE2 pattern"):
        check_cost({"ignore_changes": ["(?=a)"]})
