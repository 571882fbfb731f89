"""Reading the load of machines and cgroups."""

import math

import psutil
import pytest

from skilled.run import machine_load
from skilled.run.machine_load import Counters, Meter, parse_counters

VERSION_2 = {
    "proc/self/cgroup": "0::/jobs/ours\n",
    "sys/fs/cgroup/jobs/ours/cpu.max": "max 100000\n",
    "sys/fs/cgroup/jobs/ours/memory.max": "max\n",
    "sys/fs/cgroup/jobs/cpu.max": "200000 100000\n",
    "sys/fs/cgroup/jobs/cpu.stat": "usage_usec {}000000\nuser_usec 5\n",
    "sys/fs/cgroup/jobs/memory.max": "1000\n",
    "sys/fs/cgroup/jobs/memory.current": "900\n",
    "sys/fs/cgroup/jobs/memory.stat": "anon 600\ninactive_file 200\nactive_file 100\n",
}
VERSION_1_IN_A_CONTAINER = {
    "proc/self/cgroup": "4:memory:/docker/abc\n2:cpuacct:/docker/abc\n1:cpu:/docker/abc\n",
    "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "200000\n",
    "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
    "sys/fs/cgroup/cpuacct/cpuacct.usage": "{}000000000\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": "1000\n",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": "900\n",
    "sys/fs/cgroup/memory/memory.stat": "inactive_file 1\ntotal_inactive_file 200\ntotal_active_file 100\n",
}


@pytest.mark.parametrize("files", [VERSION_2, VERSION_1_IN_A_CONTAINER])
def test_a_cgroups_limits_count_on_an_idle_machine(tmp_path, monkeypatch, files):
    def at(second, used):
        monkeypatch.setattr(machine_load.time, "monotonic", lambda: second)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text.format(used))

    monkeypatch.setattr(machine_load, "_of_this_machine", lambda: Counters(0, 1, 10**12))
    at(100, used=7)
    (meter := Meter(tmp_path)).read()
    at(102, used=10)
    assert meter.read() == (0.75, 400, 0)


def test_with_no_cgroups_or_affinity_as_on_macos_the_machine_is_still_read(tmp_path, monkeypatch):
    monkeypatch.delattr(machine_load.os, "sched_getaffinity", raising=False)
    assert 0 < Meter(tmp_path).read().free_memory <= psutil.virtual_memory().total


def test_the_worst_machine_counts_and_keeps_its_memory_between_sandboxes(tmp_path):
    meter, text = Meter(tmp_path), "cpu  {} 0 0 {} 0 0 0 0 0 0\ncpu0 1 1 1 1 1 1 1 1\nMemAvailable:  {} kB\n".format
    meter.load_at({"here": Counters(0, 10, 10**9), "there": parse_counters(text(100, 100, 8))})
    assert meter.load_at({"here": Counters(1, 20, 10**9), "there": parse_counters(text(190, 110, 6))}) == (
        0.9,
        6144,
        2048,
    )
    assert meter.load_at({"here": Counters(2, 30, 10**9)}) == (0.1, 6144, 2048)


@pytest.mark.parametrize("text", ["", "cpu x", "cpu 1 2", "MemAvailable: lots"])
def test_counters_that_cannot_be_read_limit_nothing(text):
    assert parse_counters(text) == (0, 0, math.inf)
