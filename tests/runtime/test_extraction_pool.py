import asyncio
import os
import sys
import time
from functools import partial

import psutil
import pytest

from lexicon_pipelines.base.interleaving import interleave
from lexicon_pipelines.crawling import fetching
from lexicon_pipelines.runtime import engine, extraction_pool
from lexicon_pipelines.runtime.extraction_pool import ExtractionError, ExtractionPool
from lexicon_pipelines.runtime.extraction_process import Task, run_task
from lexicon_pipelines.runtime.machine import usable_cores
from lexicon_pipelines.runtime.stop import StopReason
from tests.support.crawler import on_sqlite
from tests.support.pages import extract_page
from tests.support.site import page
from tests.support.waiting import until

on_several_cores = pytest.mark.skipif(usable_cores() < 2, reason="one core extracts in the loop")

FRAGILE_PROGRAM = """
import os, signal, socket, sys, time
from lexicon_pipelines.runtime import extraction_process

def run_task(task, extract=extraction_process.run_task):
    if b"deadly" in task.body:
        os.kill(os.getpid(), signal.SIGKILL)
    if b"held" in task.body:
        while not os.path.exists("released"):
            time.sleep(0.01)
    if b"endless" in task.body:
        time.sleep(600)
    return extract(task)

extraction_process.run_task = run_task
extraction_process.serve(socket.socket(fileno=int(sys.argv[1])))
"""
FRAGILE = (sys.executable, "-c", FRAGILE_PROGRAM)


async def titles_or_errors(pool, titles, isolated=True):
    async def extract(title):
        task = Task(extract_page, f"<title>{title}</title>".encode(), ("http://127.0.0.1/",))
        try:
            return (await pool.extract(task, isolated=isolated)).title
        except ExtractionError as error:
            return str(error)

    try:
        return await asyncio.gather(*map(extract, titles))
    finally:
        await pool.close()


def test_a_task_that_fails_in_a_later_turn_fails_alone():
    def parse(body):
        yield
        return int(body)

    tasks = [Task(parse, b"1", ()), Task(parse, b"x", ()), Task(len, b"abc", ())]
    assert interleave(map(run_task, tasks)) == [1, "ValueError: invalid literal for int() with base 10: b'x'", 3]


@pytest.mark.anyio
async def test_a_process_is_tuned_except_where_the_environment_has_a_value(monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "1000000")
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    pool, names = ExtractionPool(), (b"MALLOC_TRIM_THRESHOLD_", b"OPENBLAS_NUM_THREADS")
    values = [await pool.extract(Task(os.getenvb, name, ()), isolated=True) for name in names]
    await pool.close()
    assert values == [b"1000000", b"1"]


@pytest.mark.anyio
async def test_a_process_can_give_way_to_the_one_that_feeds_it():
    pool, others = ExtractionPool(niceness=5), psutil.Process().children()
    try:
        await pool.extract(Task(len, b"", ()), isolated=True)
        [process] = (each for each in psutil.Process().children() if each not in others)
        assert process.nice() == min(psutil.Process().nice() + 5, 19)
    finally:
        await pool.close()


@pytest.mark.anyio
async def test_a_page_that_kills_its_process_fails_alone():
    found = await titles_or_errors(ExtractionPool(FRAGILE), ["Before", "deadly", "After"])
    assert found == ["Before", "extraction failed: the page kills its extraction process", "After"]


@pytest.mark.anyio
async def test_a_page_that_never_ends_fails_alone():
    found = await titles_or_errors(ExtractionPool(FRAGILE, time_limit=4), ["endless", "After"])
    assert found == ["extraction failed: it took more than 4 s", "After"]


@on_several_cores
@pytest.mark.anyio
@pytest.mark.parametrize(
    ("culprit", "cause"), [("deadly", "the page kills its extraction process"), ("endless", "it took more than 4 s")]
)
async def test_the_pages_that_shared_its_group_are_spared(culprit, cause):
    pool = ExtractionPool(FRAGILE, time_limit=4)
    pool.expect(100_000, None)
    titles = [f"Page {number}" for number in range(70)]
    found = await titles_or_errors(pool, [*titles[:5], culprit, *titles[5:]], isolated=False)
    assert found == [*titles[:5], f"extraction failed: {cause}", *titles[5:]]


@on_several_cores
@pytest.mark.anyio
@pytest.mark.parametrize(
    ("sites", "pages", "per_minute", "starts"),
    [(1, 500, None, False), (1, 10**6, 300, False), (1, 5000, None, True), (100, 200, 300, True)],
)
async def test_processes_start_ahead_only_of_many_pages_a_second(sites, pages, per_minute, starts):
    pool, before = ExtractionPool(), set(psutil.Process().children())
    for _ in range(sites):
        pool.expect(pages, per_minute)
    await asyncio.sleep(0)
    started = set(psutil.Process().children()) - before
    await pool.close()
    assert bool(started) == starts


@on_several_cores
@pytest.mark.anyio
@pytest.mark.parametrize(
    ("pages", "max_processes", "adds_processes"), [(10, 4, False), (100, 4, True), (100, 1, False)]
)
async def test_processes_are_added_when_pages_keep_waiting(pages, max_processes, adds_processes):
    pool, before = ExtractionPool(max_processes=max_processes), set(psutil.Process().children())
    task = Task(extract_page, b"<title>A</title>", ("http://127.0.0.1/",))
    await asyncio.gather(*(pool.extract(task, isolated=True) for _ in range(pages)))
    started = set(psutil.Process().children()) - before
    await pool.close()
    assert (len(started) > 1) == adds_processes


@on_sqlite
@on_several_cores
@pytest.mark.parametrize(("settings", "min_hits", "max_hits"), [({}, 30, 170), ({"store_html": True}, 2, 2)])
def test_only_a_bounded_number_of_quick_pages_is_fetched_ahead_of_extraction(
    crawler, site, monkeypatch, settings, min_hits, max_hits
):
    monkeypatch.setattr(engine, "ExtractionPool", partial(ExtractionPool, FRAGILE))
    monkeypatch.setattr(fetching, "_MAX_WAITING_PAGES", 2000)  # each worker's own bound, which many sites multiply
    crawler.configure({"rate_limit": {"requests_per_minute": None, "concurrent": 2}, **settings})
    for path in site.fill(2000):
        site[path] = page("endless")
    crawler.start(site)
    until(lambda: len(site.hits("/p/")) >= min_hits)
    time.sleep(1)
    assert len(site.hits("/p/")) <= max_hits


@on_sqlite
@on_several_cores
def test_a_stop_keeps_the_pages_that_wait_for_extraction(crawler, site, monkeypatch, tmp_path):
    monkeypatch.setattr(engine, "ExtractionPool", partial(ExtractionPool, FRAGILE))
    monkeypatch.setattr(extraction_pool, "_MAX_INLINE_PAGES_PER_SECOND", 0)
    monkeypatch.setattr(extraction_pool, "_CANCEL_TIMEOUT", 30)
    for path in site.fill(20):
        site[path] = page("held")
    run = crawler.start(site)
    until(lambda: len(site.hits("/p/")) == 20)
    time.sleep(1)  # for the responses to arrive

    run.crawler.stop.set(StopReason.INTERRUPTED)
    time.sleep(0.2)
    (tmp_path / "released").touch()
    assert run.wait().error == "interrupted"
    crawler.crawl(site)
    assert (site.hits("/p/").total(), set(crawler.column(site, "title").values())) == (20, {"held"})


@on_several_cores
@pytest.mark.anyio
async def test_a_stop_does_not_wait_for_a_page_that_never_ends():
    pool = ExtractionPool(FRAGILE)
    task = Task(extract_page, b"endless", ("http://127.0.0.1/",))
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(pool.extract(task, isolated=True, finish_on_cancel=True), 0.1)
    await pool.close()


@on_sqlite
def test_a_page_that_killed_a_process_never_gets_to_kill_the_crawl(crawler, site, monkeypatch):
    in_the_crawls_process = []
    monkeypatch.setattr(
        extraction_pool, "run_task", lambda task: in_the_crawls_process.append(task.arguments[0]) or run_task(task)
    )
    monkeypatch.setattr(engine, "ExtractionPool", partial(ExtractionPool, FRAGILE))
    site.fill(2, lastmod="2024-01-01")
    site["/p/0"] = [page("deadly", body=" " * 3_000_000), page("deadly")]  # large pages start out in a process

    for _ in range(2):
        crawler.crawl(site)
        assert crawler.column(site, "status") == {"/p/0": "failed", "/p/1": "done"}
    assert in_the_crawls_process == [site.url("/p/1")]
