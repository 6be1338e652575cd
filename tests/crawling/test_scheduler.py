import asyncio
from types import SimpleNamespace

import pytest

from lexicon_pipelines.crawling import scheduler
from lexicon_pipelines.crawling.scheduler import Scheduler


class Run:
    def __init__(self, name):
        self.name, self.plan, self.may_end = name, SimpleNamespace(key=name[0]), asyncio.Event()


@pytest.mark.anyio
async def test_runs_start_in_order_within_the_limit_and_those_of_one_site_take_turns(monkeypatch):
    monkeypatch.setattr(scheduler, "SITES_AT_ONCE", 2)
    runs, started = {name: Run(name) for name in ("a1", "a2", "b", "c", "d")}, []

    async def work(run):
        started.append(run.name)
        await run.may_end.wait()

    async def after_ending(*names):
        for name in names:
            runs[name].may_end.set()
        for _ in range(5):
            await asyncio.sleep(0)
        return list(started)

    async with asyncio.TaskGroup() as tasks:
        queue = Scheduler(None, tasks)
        for run in runs.values():
            queue.submit(run, work)
        seen = [await after_ending(), queue.withdraw(runs["c"]), queue.withdraw(runs["b"]), await after_ending("a1")]
        seen.append(await after_ending(*runs))

    assert seen == [["a1", "b"], True, False, ["a1", "b", "a2"], ["a1", "b", "a2", "d"]]
