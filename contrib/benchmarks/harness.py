"""skilled's own overhead beside the bare floor, promptfoo and Inspect AI. Exits 1 if a target is missed.

    python contrib/benchmarks/harness.py [--peers FOLDER] [--repeats N] [PART...]

The peers are installed into FOLDER if they are not there; promptfoo needs Node 22 or later on PATH.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import venv
from dataclasses import dataclass, field
from pathlib import Path

from measuring import SKILLED, Cost, Job, Targets, in_turn, show
from workloads import Workload, write

REPORT_BYTES = 30 * 2**20


def install_peers(folder: Path) -> dict[str, Path]:
    peers = {"promptfoo": folder / "node_modules/.bin/promptfoo", "inspect": folder / "inspect/bin/inspect"}
    if not peers["promptfoo"].exists():
        subprocess.run(["npm", "install", "--prefix", folder, "promptfoo"], check=True)
    if not peers["inspect"].exists():
        venv.create(folder / "inspect", with_pip=True)
        subprocess.run([folder / "inspect/bin/pip", "install", "--quiet", "inspect-ai"], check=True)
    return peers


@dataclass
class Benchmark:
    folder: Path
    peers: dict[str, Path]
    repeats: int
    targets: Targets = field(default_factory=Targets)

    def _race(self, title: str, workload: Workload) -> dict[str, Cost]:
        jobs = {"floor": workload.floor(), "skilled": workload.skilled()}
        jobs |= {name: getattr(workload, name)(program) for name, program in self.peers.items()}
        return self._timed(title, jobs)

    def _timed(self, title: str, jobs: dict[str, Job], more: int = 1) -> dict[str, Cost]:
        show(title, costs := in_turn(jobs, self.repeats * more))
        return costs

    def warm_up(self) -> None:
        workload = Workload(self.folder / "warm", 1)
        for job in (workload.skilled(), *(getattr(workload, name)(program) for name, program in self.peers.items())):
            job.measure()

    def one(self) -> None:
        costs = self._race("One case", Workload(self.folder / "one", 1))
        if self.peers:
            self.targets.at_least("times as fast as promptfoo", costs["promptfoo"].wall / costs["skilled"].wall, 5)

    def instant(self) -> None:
        costs = self._race("1,000 instant cases, 8 at once", Workload(self.folder / "instant", 1000))
        self.targets.at_most("times the floor", costs["skilled"].wall / costs["floor"].wall, 6)
        self.targets.at_most("MB", costs["skilled"].megabytes, 120)
        for name in self.peers:
            self.targets.at_least(f"times as fast as {name}", costs[name].wall / costs["skilled"].wall, 4)

    def waiting(self) -> None:
        costs = self._race("200 one-second cases, 50 at once", Workload(self.folder / "waiting", 200, 50, 1))
        self.targets.at_most("times the floor", costs["skilled"].wall / costs["floor"].wall, 1.15)

    def scale(self) -> None:
        jobs = {f"{cases:,} cases": Workload(self.folder / str(cases), cases).skilled() for cases in (1000, 10_000)}
        small, large = self._timed("Ten times the cases", jobs).values()
        self.targets.at_most("times as long", large.wall / small.wall, 11)
        self.targets.at_most("MB", large.megabytes, 300)

    def start(self) -> None:
        jobs = {"import click": Job([sys.executable, "-c", "import click"], self.folder)}
        jobs |= {flag: Job([SKILLED, flag], self.folder) for flag in ("--help", "--version")}
        floor, *ours = self._timed("Starting up", jobs, more=7).values()
        self.targets.at_most("times importing click", max(cost.wall for cost in ours) / floor.wall, 3)

    def stored(self) -> None:
        run = Workload(self.folder / "stored", 1000).skilled()
        again = {"run --resume": ["run", "--resume"], "regrade": ["regrade", "../summary-workspace/iteration-1"]}
        jobs = {"run": run} | {name: Job([SKILLED, *words], run.folder) for name, words in again.items()}
        first, *others = self._timed("1,000 stored trials", jobs).values()
        self.targets.at_most("times the run", max(cost.wall for cost in others) / first.wall, 1)

    def compare(self) -> None:
        (run := Workload(self.folder / "compare", 1).skilled()).measure()
        report = json.loads((run.folder.parent / "summary-workspace/iteration-1/result.json").read_bytes())
        row = json.dumps(report.pop("case_results")[0])
        with open(path := self.folder / "large.json", "w") as file:
            file.write(json.dumps(report)[:-1] + ', "case_results": [' + row)
            file.writelines("," + row.replace('"c0"', f'"c{n}"') for n in range(1, REPORT_BYTES // (len(row) + 4)))
            file.write("]}")
        write(self.folder / "load.py", "import json, sys\nreports = [json.load(open(name)) for name in sys.argv[1:]]\n")
        jobs = {"json.load": Job([sys.executable, "load.py", path, path], self.folder)}
        jobs["compare"] = Job([SKILLED, "compare", path, path], self.folder)
        floor, ours = self._timed("Two 30 MiB reports", jobs).values()
        self.targets.at_most("times json.load", ours.wall / floor.wall, 3)


def main() -> int:
    parts = ["one", "instant", "waiting", "scale", "start", "stored", "compare"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", default=parts, help=", ".join(parts))
    parser.add_argument("--peers", type=Path, metavar="FOLDER")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    peers = install_peers(arguments.peers.resolve()) if arguments.peers else {}
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(Path(folder), peers, arguments.repeats)
        benchmark.warm_up()
        for part in arguments.parts:
            getattr(benchmark, part)()
    return int(benchmark.targets.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
