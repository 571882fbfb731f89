"""A repository of 100 Skills with 10 cases each, beside one suite of 1,000. Exits 1 if a target is missed.

python contrib/benchmarks/repository.py [--skills N] [--repeats N]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import SKILLED, Job, Targets, in_turn, show
from workloads import Workload, write

CASES = 10


def separate_skills(folder: Path, skills: int) -> Path:
    for number in range(skills):
        workload = Workload(folder.parent / "agent", CASES)
        workload.skill = folder / f"skills/summary-{number}"
        skill_md = workload.skilled().folder / "SKILL.md"
        skill_md.write_text(skill_md.read_text().replace("name: summary", f"name: summary-{number}"))
    return folder


def one_plugin(folder: Path, skills: int) -> Path:
    """For Claude Code, which need not be installed. Each Skill links to two shared files, and has two trigger tests."""
    write(folder / ".claude-plugin/plugin.json", '{"name": "reports"}')
    write(folder / "shared/style.md", "Keep it short.\n")
    for skill in (separate_skills(folder, skills) / "skills").iterdir():
        write(folder / f"shared/{skill.name}.md", "Give the revenue first.\n")
        links = f"See [the style](../../shared/style.md) and [the rules](../../shared/{skill.name}.md).\n"
        write(skill / "SKILL.md", (skill / "SKILL.md").read_text() + links)
        suite = json.loads((skill / "evals/eval.yaml").read_text()) | {"engine": {"name": "claude_code"}}
        write(skill / "evals/eval.yaml", json.dumps(suite, indent=1))
        for number, fires in enumerate(["true", "false"]):
            case = f"input:\n  prompt: Is {number} for {skill.name}?\nshould_trigger: {fires}\n"
            write(skill / f"evals/cases/{number}.yaml", case)
    return folder


def committed(folder: Path) -> Path:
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
        repository = committed(separate_skills(Path(scratch, "repository"), arguments.skills))
        plugin = committed(one_plugin(Path(scratch, "plugin"), arguments.skills))
        jobs = {
            "validate, one suite": Job([SKILLED, "validate"], one.folder),
            "validate, the repository": Job([SKILLED, "validate"], repository),
            "--against, nothing changed": Job([SKILLED, "run", "--against", "HEAD"], repository),
            "validate, one plugin": Job([SKILLED, "validate"], plugin),
            "--against, one plugin": Job([SKILLED, "run", "--against", "HEAD"], plugin),
        }
        show("Spending nothing", costs := in_turn(jobs, arguments.repeats))
        base = costs.pop("validate, one suite")
        for name, cost in costs.items():
            targets.at_most(f"{name}, times validating one suite", cost.wall / base.wall, 3)
        jobs = {"one suite": one, "the repository": Job([SKILLED, "run"], repository)}
        show("A full run, 8 at once", costs := in_turn(jobs, arguments.repeats))
        base, whole = costs.values()
        targets.at_most("times one suite", whole.wall / base.wall, 1.3)
        targets.at_most("MB", whole.megabytes, 200)
    return int(targets.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
