"""The real `lexicon serve`, over HTTP alone."""

import json
import signal
import socket
import subprocess

import httpx
import psutil
import pytest

from lexicon_pipelines.service import child_process, serving
from tests.support.api import lines_of
from tests.support.service import Service
from tests.support.site import Reply
from tests.support.waiting import until


def are_gone(processes):
    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))


def command_of(process):
    try:
        return " ".join(process.cmdline())
    except psutil.NoSuchProcess:
        return ""


@pytest.fixture
def webhook(new_site):
    receiver = new_site()
    receiver["/alerts"] = Reply()
    return receiver


@pytest.fixture
def service(lexicon_on_each_database, database_url, webhook, request):
    lexicon = lexicon_on_each_database
    if database_url:
        lexicon.variables["LEXICON_REDIS_URL"] = request.getfixturevalue("redis_server").url
    lexicon.configure(
        api={"allow_private_networks": True, "requests_per_second": 1000},
        jobs={"max_retries": 1, "retry_delay": 0.1, "webhook_url": webhook.url("/alerts")},
    )
    running = Service(lexicon)
    yield running
    if running.command.is_running:
        running.kill_everything()


def test_a_day_in_the_life_of_the_service(service, new_site, webhook):
    api, lexicon = service.api, service.lexicon
    scheduled, slow, flaky, long = (new_site() for _ in range(4))
    scheduled.fill(3)
    slow.fill(3000, delay=0.2)
    flaky["/robots.txt"] = Reply(status=500)
    long.fill(300, delay=0.2)
    config = {"headers": {"X-Key": "open-sesame"}}
    definition = {"name": "News", "base_url": scheduled.origin, "config": config, "cron_schedule": "* * * * *"}
    website = api.call("POST", "/api/websites", definition, 201)
    doomed = api.call("POST", "/api/v3/sitemap/scan", {"domain": flaky.origin, "crawl": True}, 202)["job_id"]
    endless = api.call("POST", "/api/v3/sitemap/scan", {"domain": slow.origin, "crawl": True}, 202)["job_id"]

    # A slow job is followed through a reconnect, and cancelled.
    with api.follow(endless) as first:
        seen = lines_of([first.recv(60), first.recv(60)])
    api.job_when(endless, lambda job: job["progress"] > 5)
    if psutil.LINUX:  # the run was forked, and so has the command line of the fork server
        assert sum("multiprocessing.forkserver" in command_of(process) for process in service.processes()) >= 2
    with api.follow(endless, seen[-1]["id"]) as second:
        assert api.call("POST", f"/api/jobs/{endless}/cancel", {"reason": "too slow"})["status"] == "cancelling"
        seen += lines_of(second)
    assert seen == api.read(f"/api/jobs/{endless}/logs")["items"]
    assert [line["id"] for line in seen] == list(range(1, len(seen) + 1))
    assert "page_metadata" in {line["step_name"] for line in seen}
    job = api.read(f"/api/jobs/{endless}")
    assert (job["status"], job["cancelled_by"], job["cancellation_reason"]) == ("cancelled", "tester", "too slow")
    assert {row["status"] for row in lexicon.rows(slow).values()} == {"done", "pending"}

    # A site that is down uses up its retries, and is retried from the dead-letter queue.
    api.job_when(doomed, "failed")
    [letter] = api.read("/api/dlq")["items"]
    assert ["HTTP 500" in failure["error"] for failure in letter["errors"]] == [True, True]
    assert json.loads(until(lambda: webhook.requests)[0].body)["job_id"] == doomed
    flaky.fill(2)
    api.call("POST", f"/api/dlq/{letter['id']}/retry", expect=202)
    assert api.job_when(doomed, "completed")["result"][flaky.key]["pages"]["done"] == 2
    assert api.read("/api/dlq")["total"] == 0

    # The schedule fires.
    fired = until(lambda: api.read("/api/jobs", website_id=website["id"])["items"], 90)[-1]
    assert api.job_when(fired["id"], "completed")["job_type"] == "scheduled"
    api.call("POST", f"/api/websites/{website['id']}/pause")
    assert [row["title"] for row in lexicon.rows(scheduled).values()] == ["Page 0", "Page 1", "Page 2"]
    assert scheduled.requests[-1].headers["X-Key"] == "open-sesame"
    assert "lexicon_dead_letters_added_total 1.0" in api.get("/metrics").text
    query = {"query": "{runsOrError{... on Runs{results{runConfigYaml tags{value}}}}}"}
    runs = httpx.post(f"http://127.0.0.1:{service.ui_port}/graphql", json=query, timeout=60).text
    assert "dispatch" in runs
    assert "open-sesame" not in runs + service.command.stderr

    # Killed in the middle of a job, it resumes that job.
    resumed = api.call("POST", "/api/v3/sitemap/scan", {"domain": long.origin, "crawl": True}, 202)["job_id"]
    api.job_when(resumed, lambda job: job["progress"] > 15)
    service.kill_everything()
    asked = len(long.requests)
    service.start()
    until(lambda: len(long.requests) > asked + 10)

    # Stopped, it leaves no process behind, and hands the job back with no crash counted.
    processes = service.processes()
    service.command.signal(signal.SIGTERM)
    service.command.wait()
    until(lambda: are_gone(processes), 5)
    assert "Traceback" not in service.command.stderr
    [job] = [job for job in lexicon.run("jobs", "list", "--json").json["items"] if job["id"] == resumed]
    assert (job["status"], [failure["error"] for failure in job["errors"]]) == ("pending", ["its run crashed"])
    assert sum(count > 1 for count in long.hits("/p/").values()) < 60


def test_a_port_that_is_taken_is_named(lexicon):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"127.0.0.1:{port}: Address already in use" in lexicon.run("serve", "--port", port, status=2).stderr


def test_dagsters_processes_do_not_outlive_a_killed_service(lexicon):
    service = Service(lexicon)
    processes = service.processes()
    service.command.kill()
    assert len(processes) >= 3
    until(lambda: are_gone(processes), 30)


def test_a_daemon_that_will_not_exit_takes_no_time_from_the_runs(monkeypatch):
    monkeypatch.setattr(serving, "_DAEMON_STOP_TIMEOUT", 0.2)
    programs = {"daemon": "sleep 600", "code server": "cat; sleep 0.5"}
    processes = {
        name: subprocess.Popen(["sh", "-c", program], stdin=subprocess.PIPE, process_group=0)
        for name, program in programs.items()
    }
    serving._stop(processes)
    assert [process.returncode for process in processes.values()] == [-signal.SIGKILL, 0]


NOISY_PROGRAM = """
import logging, time

def main():
    try:
        logging.error("while it runs")
        time.sleep(600)
    finally:
        logging.error("while it leaves")
"""


@pytest.mark.parametrize(("name", "last_words"), [("dagster-daemon", ""), ("dagster", "ERROR:root:while it leaves\n")])
def test_only_the_daemon_is_silenced_on_its_way_out(lexicon, tmp_path, name, last_words):
    (tmp_path / "noisy.py").write_text(NOISY_PROGRAM)
    (tmp_path / "noisy-1.dist-info").mkdir()
    (tmp_path / "noisy-1.dist-info" / "entry_points.txt").write_text(f"[console_scripts]\n{name} = noisy:main\n")
    command = lexicon.start("-m", child_process.__name__, name, program="python", stdin=subprocess.PIPE)
    until(lambda: command.stderr)
    command.process.stdin.close()
    assert command.wait().stderr == "ERROR:root:while it runs\n" + last_words
