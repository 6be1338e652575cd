"""A command's Dagster run is in a process of its own. Either of the two may fail."""

import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from filelock import FileLock

from lexicon_pipelines.base.errors import StoreError
from lexicon_pipelines.cli.crawling import crawl_and_report
from lexicon_pipelines.cli.run_process import start_run_process
from lexicon_pipelines.config.environment import Environment
from lexicon_pipelines.config.run_options import RunOptions
from lexicon_pipelines.crawling.crawler import Crawler
from tests.support.holding import Hold
from tests.support.waiting import until


def loaded_by(module):
    program = f"import sys, {module}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


def run_process(command):
    [child] = psutil.Process(command.process.pid).children()
    return child


def errors(command):
    assert "Traceback" not in command.stderr, command.stderr
    return [line.removeprefix("error: ") for line in command.stderr.splitlines() if line.startswith("error: ")]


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
    summary = command.wait(1).json
    assert (summary["status"], summary["run_id"]) == ("failed", dagster.instance.get_runs()[0].run_id)
    assert errors(command) == ["the process of the Dagster run has died"]
    hold.release()
    assert lexicon.run("crawl", site.origin, "--json").json["pages"]["done"] == 3


@pytest.mark.parametrize(("text", "named"), [("storrage: {}", '"storrage"'), ("storage: [", "line 1")])
def test_a_run_that_cannot_start_fails_the_command_with_the_cause(lexicon, site, text, named):
    site.fill(1)
    file = lexicon.home / "dagster" / "dagster.yaml"
    file.parent.mkdir(parents=True)
    file.write_text(text)
    command = lexicon.run("crawl", site.origin, "--json", status=1)
    assert (command.json["status"], command.json["run_id"]) == ("failed", None)
    [error] = errors(command)
    assert error.startswith(f"{file} is not valid: ")
    assert named in error


def test_a_run_that_fails_after_its_crawl_gives_its_cause_beside_a_sites(lexicon, site, new_site):
    site.fill(1)
    closed = new_site()
    closed.close()
    with FileLock(lexicon.home / "dagster" / ".set-up.lock"):
        command = lexicon.start("crawl", site.origin, closed.origin)
        until(lambda: (lexicon.output / "_commits" / f"{site.key}.json").exists())
        until(lambda: "failed" in lexicon.run("status", closed.key).stdout)
        run_process(command).kill()
    of_site, of_run = errors(command.wait(1))
    assert of_site.startswith(f"{closed.key}: ")
    assert of_run == "the process of the Dagster run has died"


@pytest.mark.skipif(not shutil.which("prlimit"), reason="needs prlimit")
def test_a_full_disk_under_the_run_gives_one_line(lexicon, dagster, site):
    command, hold = started_crawl(lexicon, dagster, site)
    subprocess.run(["prlimit", f"--pid={run_process(command).pid}", "--fsize=2000"], check=True)
    hold.release()
    [error] = errors(command.wait(1))
    assert error.startswith("cannot use the database of Dagster's runs")


def test_ctrl_c_does_not_wait_for_a_run_that_is_slow_to_start(lexicon, site):
    site.fill(3)
    hold = Hold(site, ["/p/2"])
    with FileLock(lexicon.home / "dagster" / ".set-up.lock"):
        command = lexicon.start("crawl", site.origin, "--json")
        hold.wait()
        process = run_process(command)
        command.signal(signal.SIGINT)
        summary = command.wait(130).json
    assert (summary["status"], summary["run_id"], process.is_running()) == ("interrupted", None, False)
    hold.release()


def test_a_failure_of_the_whole_crawl_is_printed_once(lexicon, dagster, new_site, monkeypatch, capfd):
    async def fail(*_, **__):
        raise StoreError("the database is gone")

    monkeypatch.setattr(Crawler, "run", fail)
    options = RunOptions(targets=[new_site().origin, new_site().origin])
    with start_run_process() as process:
        assert crawl_and_report(options, Environment.read(), process) == 1
    errors = [line for line in capfd.readouterr().err.splitlines() if line.startswith("error")]
    assert errors == ["error: the database is gone"]
    assert dagster.instance.get_runs()[0].is_failure
