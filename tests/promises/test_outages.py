"""Commands whose database stays down or frozen, or whose home is deleted."""

import shutil
import signal
import time
from pathlib import Path

import pytest

from tests.support.crawler import on_postgres, titles
from tests.support.holding import Hold
from tests.support.waiting import until

IMPATIENT = Path(__file__).with_name("impatient.py")


def problems(command):
    """The lines that are neither progress nor the one warning."""
    assert "Traceback" not in command.stderr, command.stderr
    assert command.stderr.count("waiting for the database") <= 1, command.stderr
    return [line for line in command.stderr.splitlines() if "error" in line.lower() or "Retrying" in line]


def start_worker(lexicon):
    worker = lexicon.start("worker")
    until(lambda: "Waiting for batches" in worker.stderr)
    return worker


@on_postgres
@pytest.mark.parametrize("outage", ["down", "frozen"])
def test_an_outage_ends_a_crawl_after_the_timeout_or_at_ctrl_c(lexicon_on_each_database, new_site, postgres, outage):
    lexicon, sites = lexicon_on_each_database, [new_site(), new_site()]
    holds = [Hold(site, site.fill(3)) for site in sites]
    left_alone = lexicon.start(IMPATIENT, 5, "crawl", sites[0].origin, program="python")
    interrupted = lexicon.start("crawl", sites[1].origin)
    for hold in holds:
        hold.wait()
    worker = start_worker(lexicon)
    with getattr(postgres, outage)():
        holds[0].release()
        time.sleep(1.5)  # by now, Dagster is waiting too
        for command in (interrupted, worker):
            command.signal(signal.SIGINT)
        interrupted.wait(130, seconds=5)
        worker.wait(130, seconds=5)
        left_alone.wait(1, seconds=10)

    for command in (left_alone, interrupted):
        (line,) = problems(command)
        assert line.startswith(f"error: cannot use the database postgresql://lexicon@127.0.0.1:{postgres.port}/")
    assert len(problems(worker)) <= 1  # none, if it had nothing to save


@on_postgres
def test_a_worker_outlives_an_outage_and_finishes_the_crawl(lexicon_on_each_database, crawler, site, postgres):
    lexicon = lexicon_on_each_database
    heartbeat = lexicon.folder / "heartbeat"
    worker = lexicon.start(IMPATIENT, 0.5, "worker", "--heartbeat-file", heartbeat, program="python")
    hold, run = Hold(site, site.fill(3)), crawler.start(site)
    hold.wait()
    until(lambda: "joining" in worker.stderr)
    run.stop()
    with postgres.down():
        hold.release()
        until(lambda: "waiting for the database" in worker.stderr)
        heartbeat.unlink()
        until(heartbeat.exists, 20)  # or Kubernetes would restart it
    until(lambda: "completed" in worker.stderr or not worker.is_running)
    assert crawler.column(site, "title") == titles(3)
    assert (worker.is_running, problems(worker)) == (True, [])


def test_a_deleted_home_ends_each_command_with_one_line(lexicon, site):
    hold, crawl = Hold(site, site.fill(3)), lexicon.start("crawl", site.origin)
    service = lexicon.start("serve", "--port", 0, "--api-only")
    hold.wait()
    worker = start_worker(lexicon)
    until(lambda: "Token:" in service.stderr)
    shutil.rmtree(lexicon.home, ignore_errors=True)
    hold.release()
    for command in (crawl, worker, service):
        command.wait(1, seconds=10)
        assert problems(command) == [
            f"error: LEXICON_HOME, {lexicon.home}, was deleted while in use; start the command again"
        ]
