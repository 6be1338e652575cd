import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from lexicon_pipelines.audit.results import Counts, Summary
from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.cli.auditing import failing_checks, report_file, summary_lines
from tests.support.site import Reply, page


def sound_page(name, *links):
    anchors = "".join(f'<a href="{link}">More</a>' for link in links)
    return page(name, f'<meta name="description" content="About {name}.">', f"<h1>{name}</h1>{anchors}")


def summary(key, **values):
    return Summary(key=key, origin=f"https://{key}", audited_at=datetime.now(UTC), **values)


def above_zero(counts):
    return {name: count for name, count in counts.items() if count}


@pytest.mark.parametrize(
    ("fail_on", "expected"),
    [
        ([], set()),
        (["error"], {"broken_link"}),
        (["warning"], {"broken_link", "orphan"}),
        (["notice"], {"broken_link", "orphan", "slow_page"}),
        (["orphan"], {"orphan"}),
        (["error", "slow_page"], {"broken_link", "slow_page"}),
        (["orphan, slow_page"], {"orphan", "slow_page"}),
    ],
)
def test_a_severity_stands_for_its_checks_and_the_graver_ones(fail_on, expected):
    assert failing_checks(fail_on) & {"broken_link", "orphan", "slow_page"} == expected


@pytest.mark.parametrize(
    ("word", "advice"),
    [("errors", "did you mean error?"), ("broken-links", "did you mean broken_link?"), ("", "choose from error, ")],
)
def test_a_mistyped_check_gets_a_suggestion(word, advice):
    with pytest.raises(ConfigError, match=re.escape(f"--fail-on: there is no check {word!r}; {advice}")):
        failing_checks([word])


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("lexicon.yaml", "the name of an HTML file"),
        ("folder.html", "is not a file"),
        ("file/report.html", "it is a file, not a folder"),
        (f"{'long' * 100}.html", "File name too long"),
    ],
    ids=["suffix", "folder", "parent", "length"],
)
def test_a_report_that_could_not_be_written_is_refused(tmp_path, name, problem):
    (tmp_path / "folder.html").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(ConfigError, match=problem):
        report_file(str(tmp_path / name))


def test_mistakes_are_refused_before_any_request(lexicon, site):
    assert "did you mean orphan?" in lexicon.run("audit", site.origin, "--fail-on", "orphans", status=2).stderr
    assert "--report" in lexicon.run("audit", site.origin, "--report", "lexicon.yaml/a.html", status=2).stderr
    assert site.requests == []


def test_the_summary_has_a_line_for_each_site_and_one_table():
    shop = {"broken_link": Counts(total=1200, new=2), "title_missing": Counts(), "h1_missing": Counts(fixed=1)}
    blog = {"broken_link": Counts(total=1), "orphan": Counts(total=1)}
    left_out = {"orphan": "Cut short.", "slow_page": "Ignored.", "deep_page": "Cut short."}
    audits = [
        summary("shop.test", pages=8, counts=shop, gaps=["It stopped early."], left_out=left_out),
        summary("blog.test", pages=2, counts=blog),
        summary("clean.test", pages=1),
    ]
    assert list(summary_lines(audits)) == [
        "shop.test: 1,200 errors in 8 pages (2 new, 1 fixed)",
        "blog.test: 1 error, 1 warning in 2 pages",
        "clean.test: no findings in 1 page",
        "3 sites: 1,201 errors, 1 warning in 11 pages (2 new, 1 fixed)",
        "  error    broken_link                 1,201 (2 new)",
        "  warning  orphan                          1",
        "  notice   h1_missing                      0 (1 fixed)",
        "shop.test: left out orphan, deep_page. Cut short.",
        "shop.test: left out slow_page. Ignored.",
        "warning: shop.test: It stopped early.",
    ]


def test_findings_decide_the_exit_status_unless_a_site_has_failed(lexicon, new_site):
    shop, blog, locked = new_site(), new_site(), new_site()
    shop["/"] = sound_page("Shop", "/gone", blog.url("/lost"))
    blog["/"] = sound_page("Blog")
    for path in ["/", *locked.fill(1)]:
        locked[path] = Reply("Who are you?", 401)

    first = lexicon.run("audit", shop.origin, "--fail-on", "error", "--json", status=3)
    report = lexicon.output / "report" / f"domain={shop.key}" / "report.html"
    assert f"The report is {report}\n--fail-on is met by broken_link\n" in first.stderr
    own = first.json["sites"][shop.key]
    assert (first.json["status"], own["report"], report.is_file()) == ("completed", str(report), True)
    assert above_zero(first.json["findings"]) == above_zero(own["findings"]) == {"broken_link": 1}
    manual = (Path(__file__).parents[2] / "docs/commands.md").read_text()
    assert {*first.json, *own} <= set(re.findall(r"`(\w+)`", manual))
    assert blog.requests == []

    options = ["--check-external", "--fail-on", "error", "--report", "new/all.html", "--json"]
    # The variable makes it a new process, whose Arrow has no numpy.
    second = lexicon.run("audit", shop.origin, blog.origin, locked.origin, *options, status=1, PYTHONUTF8="1")
    assert (second.json["findings"]["broken_link"], second.json["new_findings"]["broken_link"]) == (2, 1)
    assert "findings" not in second.json["sites"][locked.key]
    assert f"error: {locked.key}: no page could be read, so nothing was checked (2 × 401)" in second.stderr
    written = (lexicon.folder / "new/all.html").read_text()
    assert shop.origin in written
    assert blog.origin in written

    lexicon.configure({"audit": {"ignore": "broken_link"}})
    assert f"{shop.key}: no findings" in lexicon.run("audit", shop.origin, "--fail-on", "warning").stderr


def test_a_report_that_fails_after_the_audit_loses_nothing_else(lexicon, site):
    def block_the_report(_):
        (lexicon.folder / "report.html").mkdir(exist_ok=True)
        return sound_page("Shop", "/gone")

    site["/"] = block_the_report
    failed = lexicon.run("audit", site.origin, "--report", "report.html", "--fail-on", "error", "--json", status=1)
    assert f"error: cannot write to {lexicon.folder / 'report.html'}: Is a directory" in failed.stderr
    assert (failed.json["status"], failed.json["findings"]["broken_link"]) == ("failed", 1)
    assert Path(failed.json["sites"][site.key]["report"]).is_file()
