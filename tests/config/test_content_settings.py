import pytest

from lexicon_pipelines.config.untrusted import check_cost


def site_of(load, defaults, domain):
    return load(f"{{defaults: {{{defaults}}}, domains: {{a.test: {{{domain}}}}}}}").settings.for_site("a.test")


@pytest.mark.parametrize(
    ("defaults", "domain", "max_chars"),
    [
        ("", "", None),
        ("", "chunks: true", 2000),
        ("", "chunks: {}", 2000),
        ("chunks: {}", "priority: 1", 2000),
        ("chunks: {max_chars: 500}", "priority: 1", 500),
        ("chunks: {max_chars: 500}", "chunks: true", 500),
        ("chunks: {max_chars: 500}", "chunks: {}", 500),
        ("chunks: {max_chars: 500}", "chunks: {max_chars: 2000}", 2000),
        ("chunks: {max_chars: 500}", "chunks: false", None),
        ("chunks: true", "chunks: {max_chars: 700}", 700),
    ],
)
def test_a_domains_chunks_are_merged_with_the_defaults(load, defaults, domain, max_chars):
    site = site_of(load, defaults, domain)
    assert (site.max_chunk_chars if site.chunks else None) == max_chars


@pytest.mark.parametrize(
    ("defaults", "domain", "expected"),
    [
        ("content: false, markdown: false, chunks: true", "priority: 1", (True, True, True)),
        ("content: false", "markdown: true", (True, True, False)),
        ("chunks: true", "content: false", (False, False, False)),
        ("chunks: true, content: true", "markdown: false", (True, False, False)),
        ("chunks: true", "content: false, markdown: true", (True, True, True)),
        ("", "content: false, chunks: {}", (True, True, True)),
    ],
)
def test_a_domain_that_turns_a_setting_off_turns_off_the_defaults_that_imply_it(load, defaults, domain, expected):
    site = site_of(load, defaults, domain)
    assert (site.has_text, site.has_markdown, bool(site.chunks)) == expected


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("800", ": expected true, false, or keys and values, as in `chunks: {max_chars: 2000}`"),
        ("[800]", ": expected true, false, or keys and values, as in `chunks: {max_chars: 2000}`"),
        ("null", ": expected true, false, or keys and values, as in `chunks: {max_chars: 2000}`"),
        ("{max_chars: 99}", ".max_chars: expected greater than or equal to 100"),
        ("{max_chars: many}", ".max_chars: expected a whole number"),
        ("{max_char: 800}", ".max_char: unknown key; did you mean max_chars?"),
    ],
)
def test_a_mistake_in_chunks_gets_one_message(config_error, value, message):
    assert config_error(f"defaults: {{chunks: {value}}}") == f"defaults.chunks{message}"


def test_a_misplaced_max_chars_is_shown_its_place(config_error):
    assert config_error("defaults: {max_chars: 800}").endswith("it belongs at defaults.chunks.max_chars")


@pytest.mark.parametrize(("domain", "expected"), [("priority: 1", ("main",)), ("content_selector: null", ())])
def test_a_null_selector_brings_detection_back(load, domain, expected):
    assert site_of(load, "content_selector: main", domain).content_selector == expected


@pytest.mark.parametrize("key", ["content_selector", "content_exclude"])
@pytest.mark.parametrize(
    "selector",
    ["main::text", "main ::text", "a::attr(href)", "main, p::text", "//a/@href", "(//p/text())[1]", "string(//main)"],
)
def test_a_selector_that_gives_no_element_is_refused(config_error, key, selector):
    assert config_error(f"defaults: {{{key}: '{selector}'}}") == (
        f"defaults.{key}[0]: {selector!r} selects text or an attribute; select the element itself, as in 'div.article'"
    )


@pytest.mark.parametrize(
    "selector", ["a[href], p.text", '[title="@a | text()"]', "//p[text()][a[@id]]", "//a/@href/..", "(//main)[1]"]
)
def test_a_selector_may_test_text_and_attributes(load, selector):
    assert site_of(load, "", f"content_selector: '{selector}'").content_selector == (selector,)


@pytest.mark.parametrize("key", ["content_selector", "content_exclude"])
def test_the_apis_limits_hold_for_content_selectors(key):
    with pytest.raises(ValueError, match="no regular expression"):
        check_cost({key: ["//a[re:test(., 'x')]"]})
