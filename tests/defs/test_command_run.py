"""A command's Dagster run is in a process of its own. Either of the two may fail."""

import subprocess
import sys

import psutil
from filelock import FileLock

from tests.support.holding import Hold
from tests.support.waiting import until


def loaded_by(module):
    program = f"import sys, {module}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


def run_process(command):
    [child] = psutil.Process(command.process.pid).children()
    return child


def started_crawl(lexicon, dagster, site):
    site.fill(3)
    hold = Hold(site, ["/p/2"])
    command = lexicon.start("crawl", site.origin, "--json")
    hold.wait()
    until(lambda: [run.tags.get("lexicon/sites") for run in dagster.instance.get_runs()] == [site.key])
    return command, hold


def test_neither_process_loads_what_is_the_others():
    assert not {"dagster", "alembic"} & loaded_by("lexicon_pipelines.cli.crawling")
    slow = {"aiohttp", "pyarrow", "lexicon_pipelines.store.models", "lexicon_pipelines.config.settings"}
    assert not slow & loaded_by("lexicon_pipelines.defs.command_run")
    assert not {*slow, "sqlalchemy", "pydantic", "lxml"} & loaded_by("lexicon_pipelines.cli")


def test_the_crawl_does_not_wait_for_its_run(lexicon, dagster, site):
    site.fill(3)
    with FileLock(lexicon.home / "dagster" / ".set-up.lock"):
        command = lexicon.start("crawl", site.origin, "--json")
        until(lambda: (lexicon.output / "_commits" / f"{site.key}.json").exists())
        assert command.is_running
    assert dagster.instance.get_run_by_id(command.wait().json["run_id"]).is_success
    assert dagster.metadata("domain_segments", site.key)["done"] == 3


def test_the_run_fails_at_once_when_the_command_is_killed(lexicon, dagster, site):
    command, hold = started_crawl(lexicon, dagster, site)
    process = run_process(command)
    command.process.kill()
    until(lambda: dagster.instance.get_runs()[0].is_failure)
    until(lambda: not process.is_running() or process.status() == psutil.STATUS_ZOMBIE)
    hold.release()


def test_the_crawl_stops_when_the_runs_process_is_killed(lexicon, dagster, site):
    command, hold = started_crawl(lexicon, dagster, site)
    run_process(command).kill()
    assert command.wait(1).json["status"] == "failed"
    assert "error: the process of the Dagster run has died" in command.stderr
    hold.release()
    assert lexicon.run("crawl", site.origin, "--json").json["pages"]["done"] == 3


def test_a_run_that_cannot_start_fails_the_command_with_the_cause(lexicon, site):
    site.fill(1)
    (lexicon.home / "dagster").mkdir(parents=True)
    (lexicon.home / "dagster" / "dagster.yaml").write_text("storrage: {}")
    command = lexicon.run("crawl", site.origin, "--json", status=1)
    assert (command.json["status"], command.json["run_id"]) == ("failed", None)
    assert "storrage" in command.stderr
