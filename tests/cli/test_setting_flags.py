import re

import click
import pytest
from click.testing import CliRunner

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.cli import lexicon as cli
from lexicon_pipelines.cli.setting_flags import setting_flags
from lexicon_pipelines.config.flags import settings_from_flags
from lexicon_pipelines.config.settings import Settings, SiteSettings
from tests.support.articles import markup, paragraphs
from tests.support.site import page


def parsed(arguments):
    command = click.command("crawl")(setting_flags(lambda settings: settings))
    return CliRunner().invoke(command, arguments, standalone_mode=False, catch_exceptions=False).return_value


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", {}),
        ("--content --markdown --pdf --store-html", dict.fromkeys(["content", "markdown", "pdf", "store_html"], True)),
        ("--no-chunks --no-store-html --markdown", {"chunks": False, "store_html": False, "markdown": True}),
        ("--no-render --structured-data", {"render": False, "structured_data": True}),
        ("--follow-links 0 --timeout 2.5", {"follow_links": 0, "timeout": 2.5}),
        ("--rate 0.5 --concurrent 2", {"rate_limit": {"requests_per_minute": 0.5, "concurrent": 2}}),
        ("--rate unlimited", {"rate_limit": {"requests_per_minute": None}}),
        ("--field 'a = meta[name=x]::attr(content)'", {"metadata": {"a": ["meta[name=x]::attr(content)"]}}),
        ("--field a=.x --field a=//b --no-field c", {"metadata": {"a": [".x", "//b"], "c": []}}),
        ("--header Referer:http://a.test:81/", {"headers": {"referer": "http://a.test:81/"}}),
        ("--header 'Cookie: a=1' --header 'cookie: b=2'", {"headers": {"cookie": "a=1; b=2"}}),
        ("--header 'USER-AGENT: me' --header 'A: ${ENV.HOME}'", {"user_agent": "me", "headers": {"a": "${ENV.HOME}"}}),
    ],
)
def test_only_the_flags_that_are_given_become_settings(arguments, expected):
    assert parsed(arguments) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--rate 0", "--rate: expected requests per minute, such as 60 or 0.5, or the word unlimited"),
        ("--rate nan", "--rate: expected requests per minute"),
        ("--concurrent 0", "--concurrent: expected greater than or equal to 1"),
        ("--follow-links all", "--follow-links: expected a whole number"),
        ("--field .price", "--field: expected NAME=SELECTOR"),
        ("--field a[rel=next]", "a[rel=next] has no name before it"),
        ("--field 'price=.a['", "--field: price: "),
        ("--field a=b --no-field a", "--no-field: metadata.a is given twice"),
        ("--header 'Bearer s3cret'", "--header: expected 'NAME: VALUE' in quotes"),
        ("--header Authorization:", "--header: expected 'NAME: VALUE' in quotes"),
        ("--header 'Key=s3cret: x'", "a header's name may hold only"),
        ("--header 'Key: s3cret\nB: 1'", "--header: key: a header cannot hold a line break"),
        ("--header 'Connection: close'", "--header: connection: Lexicon sets this header itself"),
        ("--header 'Key: ${ENV.NOT_SET}'", "`--header` needs the environment variable NOT_SET"),
    ],
)
def test_an_error_names_the_flag_and_shows_no_secret(arguments, message):
    with pytest.raises(ConfigError) as refusal:
        parsed(arguments)
    assert message in str(refusal.value)
    assert "s3cret" not in str(refusal.value)


def test_keywords_are_flags_and_settings():
    rule = {"selector": [".a"], "type": "number"}
    given = {"rate": 60, "rate_limit": {"burst": 1}, "field": {"a": rule}, "header": "A: b", "timeout": None}
    assert settings_from_flags(given) == {
        "rate_limit": {"requests_per_minute": 60, "burst": 1},
        "metadata": {"a": rule},
        "headers": {"a": "b"},
    }
    with pytest.raises(ConfigError, match=r"markdwon: there is no such flag or setting; did you mean markdown\?"):
        settings_from_flags({"markdwon": True})


def test_flags_win_key_by_key():
    defaults = {"headers": {"X-TEAM": "a", "X-Other": "b", "User-Agent": "old"}, "rate_limit": {"concurrent": 2}}
    flags = parsed("--header 'x-Team: c' --user-agent new --rate 9")
    site = Settings.model_validate({"defaults": defaults}).for_site("a.test", flags)
    assert (site.headers, site.user_agent) == ({"x-team": "c", "x-other": "b"}, "new")
    assert (site.rate_limit.requests_per_minute, site.rate_limit.concurrent) == (9, 2)


def test_the_help_is_grouped_and_has_the_settings_defaults():
    _, keeping, fetching = re.split("What to keep:|How to fetch:", CliRunner().invoke(cli, "crawl --help").stdout)
    assert "--[no-]chunks" in keeping
    site = SiteSettings()
    defaults = [site.rate_limit.requests_per_minute, site.rate_limit.concurrent, site.timeout]
    assert list(map(float, re.findall(r"\[default:\s+(\d+)", fetching))) == defaults


def test_a_header_reaches_the_site_and_not_dagsters_storage(lexicon, site):
    site.sitemap({"/a": {}})
    site["/a"] = page("Kettle", body="<p class=price>9.50</p>")
    flags = "--header", "X-Key: s3cret-value", "--field", "price=.price", "--rate", "unlimited"
    crawled = lexicon.run("crawl", site.origin, *flags, "--json", "--verbose")
    assert {request.headers["x-key"] for request in site.requests} == {"s3cret-value"}
    assert dict(lexicon.rows(site)["/a"]["fields"]) == {"price": "9.50"}
    assert "s3cret" not in crawled.stdout + crawled.stderr + lexicon.run("status", "--json").stdout
    files = [file for folder in (lexicon.home / "dagster", lexicon.output) for file in folder.rglob("*")]
    stored = b"".join(file.read_bytes() for file in files if file.is_file())
    assert b"x-key" in stored
    assert b"s3cret" not in stored


def test_flags_that_contradict_each_other_are_refused(lexicon, site):
    refused = lexicon.run("crawl", site.origin, "--no-content", "--chunks", status=2)
    assert "--chunks implies --content, so it cannot go with --no-content" in refused.stderr
    assert site.requests == []


def test_chunks_stay_until_the_flag_is_reversed(lexicon, site):
    site.sitemap({"/a": {"lastmod": "2024-01-01"}})
    site["/a"] = page("Frost", body=markup(paragraphs("frost", 100)))
    first = lexicon.run("crawl", site.origin, "--chunks", "--json")
    assert f"Chunks are in {lexicon.output / 'chunks'} (1 in all)" in first.stderr
    assert first.json["sites"][site.key]["tables"] == {"chunks": 1}
    chunks = lexicon.rows(site, "chunks")

    again = lexicon.run("crawl", site.origin)
    assert "keeping the settings chunks from an earlier command; to drop them, crawl with --no-chunks" in again.stderr
    assert (lexicon.rows(site, "chunks"), site.hits("/a")) == (chunks, {"/a": 1})

    assert "Chunks" not in lexicon.run("crawl", site.origin, "--no-chunks").stderr
    assert not (lexicon.output / "chunks" / f"domain={site.key}").exists()
    assert lexicon.rows(site)["/a"]["markdown"] is None


def test_a_field_given_to_reextract_stays_until_it_is_dropped(lexicon, site):
    site.sitemap({"/a": {"lastmod": "2024-01-01"}})
    site["/a"] = page("Kettle", body="<p class=price>9.50</p>")
    lexicon.run("crawl", site.origin, "--store-html")
    lexicon.run("reextract", "--field", "price=.price")
    assert "--no-field price" in lexicon.run("crawl", site.origin).stderr
    assert (dict(lexicon.rows(site)["/a"]["fields"]), site.hits("/a")) == ({"price": "9.50"}, {"/a": 1})

    lexicon.run("reextract", "--no-field", "price")
    assert not lexicon.rows(site)["/a"]["fields"]
