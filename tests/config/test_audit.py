import pytest

from lexicon_pipelines.config.untrusted import check_cost


def test_a_check_is_ignored_by_its_name_or_on_some_paths(load):
    config = load("""
        defaults:
          audit: {ignore: [h1_missing, {check: orphan, paths: '^/offers/'}]}
        domains:
          a.test: {audit: {ignore: slow_page}}
    """)

    def ignored(key):
        return [(each.check, each.paths) for each in config.settings.for_site(key).audit.ignore]

    assert ignored("b.test") == [("h1_missing", ()), ("orphan", ("^/offers/",))]
    assert ignored("a.test") == [("slow_page", ())]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("{ignore: [orphans]}", ".ignore[0]: there is no check 'orphans'; did you mean orphan?"),
        ("{ignore: [{check: Slow-Page}]}", ".ignore[0].check: there is no check 'Slow-Page'; did you mean slow_page?"),
        ("{ignore: [{paths: x}]}", ".ignore[0].check: this key is needed"),
        ("{ignore: [{check: orphan, path: x}]}", ".ignore[0].path: unknown key; did you mean paths?"),
        ("{ignore: [{check: orphan, paths: '('}]}", ".ignore[0].paths[0]: '(' is not a regular expression"),
        ("{ignore: [[orphan]]}", ".ignore[0]: expected keys and values, as in `- {check: orphan, paths:"),
        ("{ignore: [zzz]}", ".ignore[0]: there is no check 'zzz'; choose from broken_link, broken_image, "),
        ("true", ": expected keys and values, as in `audit: {ignore: [h1_missing]}`"),
    ],
)
def test_a_mistake_is_explained(config_error, value, message):
    assert config_error(f"defaults: {{audit: {value}}}").startswith(f"defaults.audit{message}")


def test_paths_from_the_api_have_the_limits_of_its_other_patterns():
    check_cost({"audit": {"ignore": ["orphan", {"check": "orphan", "paths": ["^/a"]}]}})
    with pytest.raises(ValueError, match="not an RE2 pattern"):
        check_cost({"audit": {"ignore": ["orphan", {"check": "orphan", "paths": ["(?!a)"]}]}})
