import asyncio
import io
import json
import logging
import re
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pandas
import pytest
from sqlalchemy import func, select

import lexicon_pipelines
from lexicon_pipelines import LexiconError, crawl, read_pages
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.crawling import progress
from lexicon_pipelines.store.database import Database
from lexicon_pipelines.store.models import LeaseRow, ProcessRow
from tests.support import in_process
from tests.support.installation import PROJECT, Installation
from tests.support.site import page

SCRIPT = """
import asyncio, gc, json, logging, os, resource, signal, sys, threading, warnings
import psutil
import lexicon_pipelines as lexicon

is_light = not {"pandas", "sqlalchemy"} & set(sys.modules)
import lexicon_pipelines.crawling.crawler  # must not hide the function
lexicon.crawl  # NumPy and others add filters and loggers of their own when they are imported
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

def settings():
    loggers = [logging.root, *map(logging.getLogger, ["lexicon_pipelines", "sqlalchemy", "aiohttp", "alembic"])]
    return [
        dict(os.environ), os.getcwd(), list(sys.path), list(sys.meta_path), sys.stderr, list(warnings.filters),
        [(each.level, each.propagate, each.disabled) for each in loggers],
        [list(each.handlers) for each in loggers[:2]],
        [signal.getsignal(number) for number in signal.Signals], asyncio.get_event_loop_policy(),
        gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), resource.getrlimit(resource.RLIMIT_NOFILE),
    ]

def held():
    for thread in threading.enumerate():
        if thread.name == "lexicon-engine":
            thread.join()
    return [threading.active_count(), psutil.Process().num_fds(), len(psutil.Process().children())]

async def main():
    before = settings()
    frame = lexicon.crawl(sys.argv[1], extractors=lambda page: {"length": len(page.css("title::text").get())})
    first = held()
    lexicon.crawl(sys.argv[1], full=True)
    changed = [repr(now) for now, then in zip(settings(), before) if now != then]
    return [frame["fields"].tolist(), changed, first == held(), first[::2], is_light, "dagster" in sys.modules]

print(json.dumps(asyncio.run(main())))
"""


@pytest.fixture
def installation(tmp_path, migrated_sqlite):
    shutil.copytree(migrated_sqlite, tmp_path / ".lexicon")
    return Installation(tmp_path)


@pytest.fixture
def unconfigured_logging(monkeypatch):
    """Call it in the test, since pytest adds its handlers after the fixtures."""

    def clear():
        for logger in logging.root, logging.getLogger("lexicon_pipelines"):
            monkeypatch.setattr(logger, "handlers", [])

    return clear


def paths(frame):
    return [re.sub("^http://[^/]+", "", url) for url in frame["url"]]


def test_a_script_needs_no_guard_and_its_process_is_left_alone(lexicon, site, tmp_path):
    site.fill(2)
    (tmp_path / "script.py").write_text(SCRIPT)
    ran = subprocess.run([sys.executable, "script.py", site.origin], capture_output=True, text=True, timeout=120)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert json.loads(ran.stdout) == [[{"length": "6"}] * 2, [], True, [1, 0], True, False]


def test_it_returns_its_own_sites_and_shares_their_state(installation, new_site):
    one, two, other = new_site(), new_site(), new_site()
    for each in one, two, other:
        each.fill(2, lastmod="2024-01-01")
    in_process.crawl(other.origin)

    frame = crawl(pandas.Series([two.origin, one.origin]), content=True)

    everything = read_pages()
    pandas.testing.assert_frame_equal(
        frame[["domain", "url", "title"]],
        everything[everything.domain != other.key][["domain", "url", "title"]].reset_index(drop=True),
    )
    assert list(frame.columns) == list(everything.columns)
    assert in_process.crawl(one.origin).plan.settings.content
    assert one.hits("/p/") == {"/p/0": 1, "/p/1": 1}


def test_keywords_are_flags_and_settings(installation, site):
    days = {
        "/p/old": "2020-01-01",
        "/p/a": "2024-05-01",
        "/p/b": "2024-05-01",
        "/p/x": "2024-05-01",
        "/q": "2024-05-01",
    }
    site.sitemap({path: {"lastmod": day} for path, day in days.items()})
    for path in days:
        site[path] = page("Kettle", body="<b>9.50</b>")

    frame = crawl(
        site.origin,
        out=Path("rows"),
        include="^/p/",
        exclude=["x$"],
        since=pandas.Timestamp("2024-05-01 12:00"),
        max_pages=1,
        header="X-Team: web",
        field={"price": "b"},
        user_agent="mine/1",
    )

    assert sorted(paths(frame)) == ["/p/a", "/p/b"]
    assert frame[frame.status == "done"]["fields"].tolist() == [{"price": "9.50"}]
    assert (site.requests[-1].headers["X-Team"], site.requests[-1].headers["User-Agent"]) == ("web", "mine/1")
    assert len(read_pages(out="rows")) == 2


@pytest.mark.filterwarnings("ignore:.*failure_share")
def test_a_list_gives_only_its_pages_in_its_order(installation, new_site):
    one, two = new_site(), new_site()
    one.fill(3)
    two.fill(1)
    crawl(one.origin)
    urls = [one.url("/p/2"), two.url("/p/0"), one.url("/p/0"), two.url("/missing")]

    frame = crawl(urls=(url for url in [*urls, urls[0]]))

    assert frame["url"].tolist() == urls
    assert frame["title"].tolist()[:3] == ["Page 2", "Page 0", "Page 0"]
    assert frame.index.tolist() == [0, 1, 2, 3]


def test_a_files_path_may_begin_with_a_tilde(installation, site, tmp_path, monkeypatch):
    site.fill(2)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "urls.csv").write_text(f"URL,owner\n{site.url('/p/1')},Ada\n")
    (tmp_path / "sites.txt").write_text(site.origin)
    assert paths(crawl(urls="~/urls.csv")) == ["/p/1"]
    assert sorted(paths(crawl(from_file=Path("~/sites.txt")))) == ["/p/0", "/p/1"]


def test_no_targets_mean_the_configs_sites_but_an_empty_list_does_not(installation, site):
    site.fill(1)
    installation.configure(domains={site.origin: {}})
    with pytest.raises(LexiconError, match="nothing to crawl"):
        crawl([])
    assert paths(crawl()) == ["/p/0"]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"max_page": 1}, "max_page: .* did you mean max_pages?"),
        ({"markdwn": True}, "markdwn: .* did you mean markdown?"),
        ({"fields": {"a": "b"}}, "fields: .* did you mean field?"),
        ({"max_pages": -1}, "max_pages: expected greater"),
        ({"max_pages": True}, "max_pages: expected a number"),
        ({"full": "maybe"}, "full: expected true or false"),
        ({"include": "("}, "include.*not a regular expression"),
        ({"since": "May"}, "since: 'May' is not a day"),
        ({"since": pandas.NaT}, "since: 'NaT' is not a day"),
        ({"rate": 0}, "rate: expected requests per minute"),
        ({"out": 3}, "out: expected a path"),
        ({"config": Path("absent.yaml")}, "absent.yaml"),
        ({"urls": ["http://127.0.0.1:1/"]}, "either targets or urls"),
        ({"extractors": "absent_module:rating"}, "absent_module"),
    ],
)
def test_a_wrong_keyword_is_named_before_any_request(site, keywords, message):
    with pytest.raises(LexiconError, match=message):
        crawl(site.origin, **keywords)
    assert not site.requests


def test_what_is_no_target_is_refused(site):
    for target, message in [
        (pandas.Series([site.origin, None], dtype=object), "not a target: None"),
        (pandas.DataFrame({site.origin: [1]}), "not a target: a DataFrame"),
        (Path("sites.txt"), "from_file="),
    ]:
        with pytest.raises(LexiconError, match=message):
            crawl(target)
    with pytest.raises(LexiconError, match="leave out since"):
        crawl(urls=[site.origin], since=date(2024, 1, 1))
    assert not site.requests


def test_a_failed_site_raises_once_the_others_are_saved(installation, new_site, recwarn):
    good, empty = new_site(), new_site()
    good.fill(2, delay=0.1)
    with pytest.raises(LexiconError, match=rf"1 of 2 site\(s\) failed.*\n{empty.key}: .*sitemap"):
        crawl(empty.origin, good.origin)
    assert read_pages(good.key)["status"].tolist() == ["done", "done"]
    assert not [each for each in recwarn if each.category is UserWarning]


def test_a_flag_is_a_warning_at_the_callers_line(installation, site):
    listed = site.fill(4)
    crawl(site.origin)
    site.sitemap(listed[:2])

    with pytest.warns(UserWarning, match=r"2 URLs, down from 4 \(url_drop\); .* accept_url_drop=True") as caught:
        crawl(site.origin)
    assert caught[0].filename == __file__
    with pytest.raises(LexiconError, match="down from 4"):
        crawl(site.origin, fail_on_checks=True)
    assert len(crawl(site.origin, fail_on_checks=True, accept_url_drop=True)) == 4


@pytest.mark.parametrize("is_in_asyncio_run", [False, True])
def test_an_interrupt_saves_and_the_same_call_resumes(installation, site, is_in_asyncio_run):
    def interrupt(request):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return page("Page 2", delay=60)

    async def main():
        crawl(site.origin, concurrent=1)

    site.fill(4)
    site["/p/2"] = [interrupt, page("Page 2")]
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            asyncio.run(main()) if is_in_asyncio_run else crawl(site.origin, concurrent=1)
    finally:
        signal.signal(signal.SIGINT, before)

    saved = read_pages(site.key)
    assert paths(saved[saved.status == "done"]) == ["/p/0", "/p/1"]
    with Database.open(Environment.read()) as database:
        for row in LeaseRow, ProcessRow:
            assert (
                database.read(lambda connection, row=row: connection.scalar(select(func.count()).select_from(row))) == 0
            )
    assert set(crawl(site.origin, concurrent=1)["status"]) == {"done"}
    assert site.hits("/p/") == {"/p/0": 1, "/p/1": 1, "/p/2": 2, "/p/3": 1}


def test_two_threads_crawl_at_once_and_each_warning_shows_once(installation, new_site, unconfigured_logging, capsys):
    sites, both = [new_site(), new_site()], threading.Barrier(2, timeout=60)
    for each in sites:
        each.fill(1)
        robots = each.routes["/robots.txt"]
        each["/robots.txt"] = [lambda _, robots=robots: (both.wait(), robots)[1], robots]
    unconfigured_logging()

    with ThreadPoolExecutor(2) as pool:
        frames = list(pool.map(lambda each: crawl(each.origin, include="^/nothing"), sites))

    assert [(len(frame), "title" in frame) for frame in frames] == [(0, True), (0, True)]
    lines = sorted(re.findall(r"warning: (\S+): its sitemaps list 1 URLs", capsys.readouterr().err))
    assert lines == sorted(each.key for each in sites)


def test_a_terminal_gets_a_bar_unless_it_is_turned_off(installation, site, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    site.fill(2)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    crawl(site.origin, progress=False)
    assert terminal.getvalue() == ""
    crawl(site.origin, full=True)
    assert "2 of 2 pages" in terminal.getvalue()


def test_a_notebook_gets_a_bar_that_is_erased(installation, site, monkeypatch):
    shown = []

    def display(bundle, **_):
        shown.append(bundle["text/html"])
        return SimpleNamespace(update=display)

    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=1)))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_NOTEBOOK_UPDATES", 0)
    site.fill(2)
    crawl(site.origin)
    assert shown[-2:] == ['<progress value="2" max="2"></progress> 2 of 2 pages', ""]


def test_the_reference_has_every_public_name():
    reference = (PROJECT / "docs/python.md").read_text()
    for name in lexicon_pipelines.__all__:
        assert f"`{name}`" in reference
        assert name in dir(lexicon_pipelines)
        assert getattr(lexicon_pipelines, name).__name__ == name
