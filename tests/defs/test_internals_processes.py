"""Dagster's own loops, with pauses of an hour. tests/service checks that runs are forked."""

import itertools
import threading
from contextlib import contextmanager

import dagster as dg
import pytest
from dagster._core.remote_origin import InProcessCodeLocationOrigin
from dagster._core.test_utils import InProcessTestWorkspaceLoadTarget, create_test_daemon_workspace_context
from dagster._core.types.loadable_target_origin import LoadableTargetOrigin
from dagster._daemon import sensor as sensor_loop
from dagster._daemon.controller import create_daemon_of_type

from lexicon_pipelines.defs.internals import processes
from lexicon_pipelines.defs.internals.processes import dequeue_on_submit, tick_on_demand
from tests.support.waiting import until

HOUR = 3600
DEFINITIONS = f"""
import dagster as dg

job = dg.GraphDefinition("job", node_defs=[dg.op(name="nothing")(lambda: None)]).to_job()
options = {{"default_status": dg.DefaultSensorStatus.RUNNING, "job": job}}
sensors = [
    dg.SensorDefinition("wanted", evaluation_fn=lambda: dg.RunRequest(), minimum_interval_seconds={HOUR}, **options),
    dg.SensorDefinition("other", evaluation_fn=lambda: dg.SkipReason(), minimum_interval_seconds=1, **options),
]
defs = dg.Definitions(sensors=sensors)
"""
SETTINGS = {
    "concurrency": {"runs": {"max_concurrent_runs": 2}},
    "sensors": {"use_threads": True, "num_workers": 1},
    "run_queue": {"dequeue_interval_seconds": HOUR},
    "run_launcher": {"module": "dagster._core.test_utils", "class": "MockedRunLauncher"},
}


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "_replace", monkeypatch.setattr)
    monkeypatch.setattr(sensor_loop, "MIN_INTERVAL_LOOP_TIME", HOUR)
    (tmp_path / "two_sensors.py").write_text(DEFINITIONS)
    code = LoadableTargetOrigin(python_file=str(tmp_path / "two_sensors.py"), attribute="defs")
    target = InProcessTestWorkspaceLoadTarget(InProcessCodeLocationOrigin(code))
    with dg.instance_for_test(SETTINGS) as instance, create_test_daemon_workspace_context(target, instance) as context:
        yield context


@contextmanager
def looping(kind, workspace, stop):
    with create_daemon_of_type(kind, workspace.instance) as daemon:
        steps = itertools.takewhile(lambda _: not stop.is_set(), daemon.core_loop(workspace, stop))
        thread = threading.Thread(target=list, args=(steps,), daemon=True)
        thread.start()
        yield daemon, thread


def test_a_tick_and_its_run_wait_for_no_pause_but_keep_to_the_limit(workspace):
    instance, stop, demands = workspace.instance, threading.Event(), threading.Semaphore(0)
    tick_on_demand("wanted", lambda: demands.acquire(blocking=False), 0.01)
    dequeue_on_submit()

    def statuses():
        return [run.status.value for run in instance.get_runs(ascending=True)]

    def demand_a_tick():
        daemon._threadpool_executor.submit(lambda: None).result()  # Dagster skips a sensor whose tick is under way
        demands.release()

    with looping("QUEUED_RUN_COORDINATOR", workspace, stop), looping("SENSOR", workspace, stop) as (daemon, sensors):
        until(lambda: statuses() == ["STARTING"])
        demand_a_tick()
        until(lambda: statuses() == ["STARTING", "STARTING"], 20)
        demand_a_tick()
        until(lambda: statuses() == ["STARTING", "STARTING", "QUEUED"])
        stop.set()
        sensors.join()
    states = instance.all_instigator_state()
    ticks = {each.name: len(instance.get_ticks(each.instigator_origin_id, each.selector_id)) for each in states}
    assert ticks == {"wanted": 3, "other": 1}
