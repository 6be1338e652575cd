import asyncio

import psutil
import pytest

from lexicon_pipelines.base.logs import ROOT
from lexicon_pipelines.config.settings import Memory
from lexicon_pipelines.net.browser.pool import BrowserPool
from lexicon_pipelines.runtime.machine import sample_memory
from lexicon_pipelines.runtime.memory import MemoryMonitor
from lexicon_pipelines.store import monitoring
from tests.support.memory import Gauge, lay_out_control_groups
from tests.support.metrics import metrics

UNLIMITED = 2**63 - 4096


def version_1(folder, limit, used, cached=0):
    stat = f"active_file 1\ntotal_active_file {cached // 2}\ntotal_inactive_file {cached // 2}\n"
    files = {"memory.limit_in_bytes": limit, "memory.usage_in_bytes": used, "memory.stat": stat}
    return {f"sys/fs/cgroup/memory/{folder}/{name}": text for name, text in files.items()}


def version_2(folder, limit, used, cached=0):
    files = {"memory.max": limit, "memory.current": used, "memory.stat": f"anon 5\ninactive_file {cached}\n"}
    return {f"sys/fs/cgroup/{folder}/{name}": text for name, text in files.items()}


def sample(root, membership, files):
    lay_out_control_groups(root, membership, files)
    return sample_memory(root)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", version_2("", 1000, 900, cached=300)),
        ("0::/pod/app", version_2("pod/app", "max", 10) | version_2("pod", 1000, 600)),
        ("0::/pod/app", version_2("pod/app", 500, 100) | version_2("pod", 1000, 600)),
        ("5:cpu:/other\n4:memory:/docker/abc\n0::/", version_1("", 1000, 900, cached=300)),
        ("4:memory:/docker/abc", version_1("docker/abc", 1000, 600) | version_1("", UNLIMITED, 5000)),
    ],
)
def test_the_fullest_limit_of_a_container_counts_without_cached_files(tmp_path, membership, files):
    use = sample(tmp_path, membership, files)
    assert (use.used, use.limit) == (600, 1000)


def test_without_a_limit_the_host_counts(tmp_path):
    uses = [sample_memory(tmp_path), sample(tmp_path, "4:memory:/", version_1("", UNLIMITED, 5000))]
    assert [use.limit for use in uses] == [psutil.virtual_memory().total] * 2


@pytest.mark.parametrize(
    ("written", "cause"), [({"high_at": 60}, "normal_below .70. <="), ({"high_at": 0.85}, "than 1")]
)
def test_thresholds_are_rising_percentages(written, cause):
    with pytest.raises(ValueError, match=cause):
        Memory(**written)


def test_each_change_of_pressure_is_one_line_and_one_count_for_the_machine(database, caplog):
    caplog.set_level("INFO", ROOT.name)

    async def pressure_at(percent):
        """Return the pressure that a process sees when it has just started."""
        monitor = MemoryMonitor(database, BrowserPool(), Memory(), Gauge(percent), "process")
        await monitor.sample()
        return monitor.pressure

    seen = [asyncio.run(pressure_at(percent)) for percent in (84, 85, 70, 95, 94, 69, 95)]
    assert seen == ["normal", "high", "high", "critical", "high", "normal", "critical"]
    lines = [message.partition(" of ")[0] for message in caplog.messages if "memory" in message]
    steps = ["high, at 85%", "critical, at 95%", "high, at 94%", "normal, at 69%", "critical, at 95%"]
    assert lines == [f"memory pressure is {step}" for step in steps]
    values = metrics(database)
    assert [values["memory_pressure_changes_total", to] for to in ("normal", "high", "critical")] == [1, 2, 2]
    assert values["memory_pressure", "here"] == 2
    assert values["memory_used_bytes", "here"] / values["memory_limit_bytes", "here"] == 0.95


def test_a_machine_gets_one_memory_action_per_interval(database):
    claims = [
        database.write(monitoring.claim_memory_action, machine, Memory()) for machine in ("here", "here", "there")
    ]
    assert claims == [True, False, True]
