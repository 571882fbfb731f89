"""skilled's own overhead beside the floor, earlier commits, promptfoo and Inspect AI. Exits 1 if a target is missed.

    python contrib/benchmarks/harness.py [--peers FOLDER] [--beside COMMIT] [--repeats N] [PART...]

The peers are installed into FOLDER if they are not there; promptfoo needs Node 22 or later on PATH.
With --beside, that commit and this working tree are each installed from a wheel into a new environment. The release,
58af126, has targets of its own. Otherwise no earlier commit should be quicker.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import venv
from dataclasses import dataclass, field, replace
from pathlib import Path

from measuring import SKILLED, Cost, Job, Targets, in_turn, install_skilled, show
from workloads import Workload, write

REPORT_BYTES = 30 * 2**20
RELEASE = "58af126"
LIBRARIES = "import click, importlib.metadata, yaml; from pydantic import BaseModel, Field, TypeAdapter"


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
    program: str = SKILLED
    commits: dict[str, str] = field(default_factory=dict)
    """The command of each earlier commit."""
    targets: Targets = field(default_factory=Targets)

    def _workload(self, name: str, cases: int, at_once: int = 8, seconds: float = 0) -> Workload:
        return Workload(self.folder / name, cases, at_once, seconds, self.program)

    def _versions(self, workload: Workload) -> dict[str, Job]:
        """Each version has a folder of its own, since one may not read what another has stored."""
        earlier = {
            commit: replace(workload, folder=workload.folder / f"earlier-{number}", program=program).skilled()
            for number, (commit, program) in enumerate(self.commits.items())
        }
        return {"skilled": workload.skilled()} | earlier

    def _tools(self, workload: Workload) -> dict[str, Job]:
        return self._versions(workload) | {name: getattr(workload, name)(path) for name, path in self.peers.items()}

    def _race(self, title: str, workload: Workload, of_release: float, **others: Job) -> dict[str, Cost]:
        costs = self._timed(title, {"floor": workload.floor()} | others | self._tools(workload))
        for commit in self.commits:
            limit = of_release if commit.startswith(RELEASE) else 1
            self.targets.at_most(f"times {commit}", costs["skilled"].wall / costs[commit].wall, limit)
        return costs

    def _timed(self, title: str, jobs: dict[str, Job], more: int = 1) -> dict[str, Cost]:
        show(title, costs := in_turn(jobs, self.repeats * more))
        return costs

    def warm_up(self) -> None:
        for job in self._tools(self._workload("warm", 1)).values():
            job.measure()

    def one(self) -> None:
        imports = Job([Path(self.program).with_name("python"), "-c", LIBRARIES], self.folder)
        costs = self._race("One case", self._workload("one", 1), of_release=0.7, libraries=imports)
        if self.peers:
            self.targets.at_least("times as fast as promptfoo", costs["promptfoo"].wall / costs["skilled"].wall, 5)

    def instant(self) -> None:
        costs = self._race("1,000 instant cases, 8 at once", self._workload("instant", 1000), of_release=0.6)
        self.targets.at_most("times the floor", costs["skilled"].wall / costs["floor"].wall, 6)
        self.targets.at_most("MB", costs["skilled"].megabytes, 120)
        for name in self.peers:
            self.targets.at_least(f"times as fast as {name}", costs[name].wall / costs["skilled"].wall, 4)

    def waiting(self) -> None:
        costs = self._race("200 one-second cases, 50 at once", self._workload("waiting", 200, 50, 1), of_release=0.88)
        self.targets.at_most("times the floor", costs["skilled"].wall / costs["floor"].wall, 1.15)

    def scale(self) -> None:
        jobs = {f"{cases:,} cases": self._workload(str(cases), cases).skilled() for cases in (1000, 10_000)}
        small, large = self._timed("Ten times the cases", jobs).values()
        self.targets.at_most("times as long", large.wall / small.wall, 11)
        self.targets.at_most("MB", large.megabytes, 300)

    def start(self) -> None:
        jobs = {"import click": Job([sys.executable, "-c", "import click"], self.folder)}
        jobs |= {flag: Job([self.program, flag], self.folder) for flag in ("--help", "--version")}
        floor, *ours = self._timed("Starting up", jobs, more=7).values()
        self.targets.at_most("times importing click", max(cost.wall for cost in ours) / floor.wall, 3)

    def stored(self) -> None:
        runs = self._versions(self._workload("stored", 1000))
        first = {version: run.measure() for version, run in runs.items()}["skilled"]
        for words in (["validate"], ["run", "--resume"], ["regrade", "../summary-workspace/iteration-1"]):
            jobs = {version: Job([run.argv[0], *words], run.folder) for version, run in runs.items()}
            costs = self._timed(f"1,000 stored trials: {' '.join(words)}", jobs)
            self.targets.at_most("times the run", costs["skilled"].wall / first.wall, 1)
            for commit in self.commits:
                self.targets.at_most(f"times {commit}", costs["skilled"].wall / costs[commit].wall, 1)

    def compare(self) -> None:
        (run := self._workload("compare", 1).skilled()).measure()
        report = json.loads((run.folder.parent / "summary-workspace/iteration-1/result.json").read_bytes())
        row = json.dumps(report.pop("case_results")[0])
        with open(path := self.folder / "large.json", "w") as file:
            file.write(json.dumps(report)[:-1] + ', "case_results": [' + row)
            file.writelines("," + row.replace('"c0"', f'"c{n}"') for n in range(1, REPORT_BYTES // (len(row) + 4)))
            file.write("]}")
        write(self.folder / "load.py", "import json, sys\nreports = [json.load(open(name)) for name in sys.argv[1:]]\n")
        jobs = {"json.load": Job([sys.executable, "load.py", path, path], self.folder)}
        jobs["compare"] = Job([self.program, "compare", path, path], self.folder)
        floor, ours = self._timed("Two 30 MiB reports", jobs).values()
        self.targets.at_most("times json.load", ours.wall / floor.wall, 3)


def main() -> int:
    parts = ["one", "instant", "waiting", "scale", "start", "stored", "compare"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", default=parts, help=", ".join(parts))
    parser.add_argument("--peers", type=Path, metavar="FOLDER")
    parser.add_argument("--beside", action="append", default=[], metavar="COMMIT", help="may be given several times")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    peers = install_peers(arguments.peers.resolve()) if arguments.peers else {}
    with tempfile.TemporaryDirectory() as folder:
        commits = {name: install_skilled(Path(folder, f"commit-{n}"), name) for n, name in enumerate(arguments.beside)}
        program = install_skilled(Path(folder, "working-tree")) if commits else SKILLED
        benchmark = Benchmark(Path(folder), peers, arguments.repeats, program, commits)
        benchmark.warm_up()
        for part in arguments.parts:
            getattr(benchmark, part)()
    return int(benchmark.targets.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
