"""A repository of 100 Skills with 10 cases each, beside one suite of 1,000. Exits 1 if a target is missed.

python contrib/benchmarks/repository.py [--skills N] [--repeats N]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import SKILLED, Job, Targets, in_turn, show
from workloads import Workload

CASES = 10


def committed_repository(folder: Path, skills: int) -> Path:
    for number in range(skills):
        workload = Workload(folder.parent / "agent", CASES)
        workload.skill = folder / f"skills/summary-{number}"
        skill_md = workload.skilled().folder / "SKILL.md"
        skill_md.write_text(skill_md.read_text().replace("name: summary", f"name: summary-{number}"))
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost"]
    for words in (["init", "--quiet"], ["add", "--all"], [*identity, "commit", "--quiet", "--message", "Skills"]):
        subprocess.run(["git", *words], cwd=folder, check=True)
    return folder


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--skills", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    arguments, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as scratch:
        one = Workload(Path(scratch, "one"), arguments.skills * CASES).skilled()
        repository = committed_repository(Path(scratch, "repository"), arguments.skills)
        jobs = {
            "validate, one suite": Job([SKILLED, "validate"], one.folder),
            "validate, the repository": Job([SKILLED, "validate"], repository),
            "--against, nothing changed": Job([SKILLED, "run", "--against", "HEAD"], repository),
        }
        show("Spending nothing", costs := in_turn(jobs, arguments.repeats))
        base, validate, against = costs.values()
        targets.at_most("validate, times one suite", validate.wall / base.wall, 3)
        targets.at_most("--against, times validating one suite", against.wall / base.wall, 3)
        jobs = {"one suite": one, "the repository": Job([SKILLED, "run"], repository)}
        show("A full run, 8 at once", costs := in_turn(jobs, arguments.repeats))
        base, whole = costs.values()
        targets.at_most("times one suite", whole.wall / base.wall, 1.3)
        targets.at_most("MB", whole.megabytes, 200)
    return int(targets.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
