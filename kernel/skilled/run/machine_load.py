"""Readings of how busy this machine is, within its cgroups' limits, and the machine that sandboxes run on."""

import math
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from skilled.run.throttle import Load


class Counters(NamedTuple):
    """Processor time that was used and that there was, since some start and in any one unit; and free bytes."""

    used: float = 0
    capacity: float = 0
    free_memory: float = math.inf


class Meter:
    """Turns counters into loads. `root` stands for the root folder."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._cgroups = list(_cgroups(root))
        self._last: dict[str, Counters] = {}
        self._most_free: dict[str, float] = {}

    def read(self, sandbox_counters: str | None = None) -> Load:
        """The load since the last reading. `sandbox_counters` is what a `Metered` sandbox gave."""
        now = {str(folder): _of_cgroup(folder) for folder in self._cgroups}
        with suppress(OSError, psutil.Error):
            now["this machine"] = _of_this_machine()
        if sandbox_counters:
            now["the sandboxes' machine"] = parse_counters(sandbox_counters)
        return self.load_at(now)

    def load_at(self, now: dict[str, Counters]) -> Load:
        """From the counters of each machine or cgroup, by name. One that is left out keeps the memory that it had."""
        pairs = [(self._last[name], counters) for name, counters in now.items() if name in self._last]
        shares = ((b.used - a.used) / (b.capacity - a.capacity) for a, b in pairs if b.capacity > a.capacity > 0)
        self._last |= now
        free = {name: each.free_memory for name, each in self._last.items() if math.isfinite(each.free_memory)}
        self._most_free = {name: max(size, self._most_free.get(name, 0)) for name, size in free.items()}
        memory = min(((size, self._most_free[name] - size) for name, size in free.items()), default=(math.inf, 0))
        return Load(min(max([0, *shares]), 1), *memory)


def parse_counters(text: str) -> Counters:
    """From the lines of Linux's /proc/stat and /proc/meminfo."""
    line = re.search(r"(?m)^cpu((?: +\d{1,20}){8})", text)
    ticks = [int(word) for word in line[1].split()] if line else []
    free = _field(text, "MemAvailable:")
    return Counters(sum(ticks) - sum(ticks[3:5]), sum(ticks), math.inf if free is None else free * 1024)


def _of_this_machine() -> Counters:
    times = psutil.cpu_times(percpu=True)
    if hasattr(os, "sched_getaffinity"):
        ours = os.sched_getaffinity(0)
        times = [each for number, each in enumerate(times) if number in ours] or times
    # A guest's time is counted in the user's as well.
    total = sum(sum(each) - getattr(each, "guest", 0) - getattr(each, "guest_nice", 0) for each in times)
    idle = sum(each.idle + getattr(each, "iowait", 0) for each in times)
    return Counters(total - idle, total, psutil.virtual_memory().available)


def _cgroups(root: Path) -> Iterator[Path]:
    """The folders of this process's cgroups and of those above them, any of which may hold a limit."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or {"cpu", "cpuacct", "memory"} & {*controllers.split(",")}:
            own = Path(path.lstrip("/"))
            folders = (root / "sys/fs/cgroup" / controllers / each for each in (own, *own.parents))
            yield from filter(os.path.isdir, folders)


def _of_cgroup(folder: Path) -> Counters:
    """For cgroups of version 2, or else 1. Without a limit, a file has `max`, -1 or a huge number."""
    used, capacity, free = 0.0, 0.0, math.inf
    share = _text(folder / "cpu.max") or f"{_text(folder / 'cpu.cfs_quota_us')} {_text(folder / 'cpu.cfs_period_us')}"
    if quota := re.fullmatch(r"(\d+)\s+([1-9]\d*)\s*", share):
        capacity = time.monotonic() * int(quota[1]) / int(quota[2])
        # Version 1 may count the time in a tree of its own.
        apart = Path(str(folder).replace("/cgroup/cpu", "/cgroup/cpuacct", 1))
        nanoseconds = _number(folder / "cpuacct.usage") or _number(apart / "cpuacct.usage") or 0
        used = (_field(_text(folder / "cpu.stat"), "usage_usec") or nanoseconds / 1000) / 1e6
    if limit := _number(folder / "memory.max") or _number(folder / "memory.limit_in_bytes"):
        taken = _number(folder / "memory.current") or _number(folder / "memory.usage_in_bytes") or 0
        stat = _text(folder / "memory.stat")
        cached = (_field(stat, f"total_{name}") or _field(stat, name) or 0 for name in ("inactive_file", "active_file"))
        free = limit - taken + sum(cached)
    return Counters(used, capacity, free)


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _number(path: Path) -> int | None:
    return int(text) if (text := _text(path).strip()).isdecimal() else None


def _field(text: str, name: str) -> int | None:
    return int(found[1]) if (found := re.search(rf"(?m)^{name} +(\d{{1,20}})", text)) else None
