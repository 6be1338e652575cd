import click
import pytest
from click.testing import CliRunner

from lexicon_pipelines.cli.setting_flags import setting_flags
from tests.support.articles import markup, paragraphs
from tests.support.site import page


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", {}),
        ("--content --markdown --pdf --store-html", dict.fromkeys(["content", "markdown", "pdf", "store_html"], True)),
        ("--no-chunks --no-store-html --markdown", {"chunks": False, "store_html": False, "markdown": True}),
    ],
)
def test_only_the_flags_that_are_given_become_settings(arguments, expected):
    command = click.command("crawl")(setting_flags(lambda settings: settings))
    assert CliRunner().invoke(command, arguments, standalone_mode=False).return_value == expected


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
