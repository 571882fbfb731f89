"""Timing whole commands, in turn, so that a busy machine slows them alike."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

SKILLED = str(Path(sys.executable).with_name("skilled"))
ROOT = Path(__file__).resolve().parents[2]


class Cost(NamedTuple):
    """CPU covers every process. Memory is the peak of the largest one, and never reads below this script's own."""

    wall: float
    cpu: float
    megabytes: float


@dataclass
class Job:
    argv: Sequence[object]
    folder: Path
    env: Mapping[str, str] = field(default_factory=dict)
    exit_code: int = 0

    def measure(self) -> Cost:
        with tempfile.TemporaryFile() as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            started = time.perf_counter()
            process = subprocess.Popen(list(map(str, self.argv)), cwd=self.folder, env=os.environ | self.env, **streams)
            _, status, usage = os.wait4(process.pid, 0)
            wall, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
            if process.returncode != self.exit_code:
                output.seek(0)
                sys.exit(f"{self.argv[0]} failed:\n{output.read()[-3000:].decode(errors='replace')}")
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Cost(wall, usage.ru_utime + usage.ru_stime, megabytes)


def install_skilled(folder: Path, commit: str | None = None) -> str:
    """Install a commit, or else the working tree, and return its command."""
    source = folder / "source"
    if commit:
        subprocess.run(["git", "clone", "--quiet", "--shared", "--no-checkout", ROOT, source], check=True)
        named = subprocess.check_output(["git", "rev-parse", "--verify", commit], cwd=ROOT, text=True).strip()
        subprocess.run(["git", "checkout", "--quiet", "--detach", named], cwd=source, check=True)
    venv.create(folder / "venv", with_pip=True)
    subprocess.run([folder / "venv/bin/pip", "install", "--quiet", source if commit else ROOT], check=True)
    return str(folder / "venv/bin/skilled")


def in_turn(jobs: Mapping[str, Job], repeats: int) -> dict[str, Cost]:
    rounds = [[job.measure() for job in jobs.values()] for _ in range(repeats)]
    by_job = zip(jobs, zip(*rounds, strict=True), strict=True)
    return {name: Cost(*map(statistics.median, zip(*costs, strict=True))) for name, costs in by_job}


def show(title: str, costs: Mapping[str, Cost]) -> None:
    """Each figure is also given as a ratio to the first job's."""
    base = next(iter(costs.values()))
    print(f"\n{title}\n{'':34}{'wall s':>8}{'':9}{'CPU s':>8}{'':9}{'peak MB':>8}")
    for name, cost in costs.items():
        cells = (
            f"{value:8.{places}f} {value / unit:7.2f}x"
            for value, unit, places in zip(cost, base, (3, 2, 0), strict=True)
        )
        print(f"  {name:32}{''.join(cells)}", flush=True)


@dataclass
class Targets:
    missed: int = 0

    def at_most(self, what: str, value: float, limit: float) -> None:
        self._note(f"{what}: {value:.2f}, wanted at most {limit:g}", value <= limit)

    def at_least(self, what: str, value: float, limit: float) -> None:
        self._note(f"{what}: {value:.2f}, wanted at least {limit:g}", value >= limit)

    def _note(self, line: str, met: bool) -> None:
        self.missed += not met
        print(f"  {'met   ' if met else 'MISSED'} {line}", flush=True)
