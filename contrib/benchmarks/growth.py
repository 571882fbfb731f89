"""Time and memory with ten times the rows, Skills, labels, stored runs, edits, sections or session.

    python contrib/benchmarks/growth.py

It prints a Markdown table. Exits 1 if ten times the input takes over twelve times the CPU time or the memory.
"""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from measuring import SKILLED, Cost, Job, Targets
from repository import separate_skills
from workloads import ANSWER, CASE, Workload, write


def rows(folder: Path, count: int) -> Path:
    skill = Workload(folder, 1).skilled().folder
    write(skill / "evals/cases/0.yaml", "for_each: evals/rows.csv\n" + CASE.format(id="c{{number}}"))
    write(skill / "evals/rows.csv", "number\n" + "".join(f"{number}\n" for number in range(count)))
    return skill


def labels(folder: Path, count: int) -> Path:
    (run := Workload(folder, 20).skilled()).measure()
    label = {"time": "2026-01-01T00:00:00Z", "case_id": "c0", "check": "a", "verdict": "pass", "note": "It is right."}
    lines = (json.dumps(label | {"work": f"{number:016x}"}) + "\n" for number in range(count))
    write(run.folder / "evals/labels.jsonl", "".join(lines))
    return run.folder


def stored_runs(folder: Path, count: int) -> Path:
    """Copies of one run, each with an id of its own."""
    (run := Workload(folder, 20).skilled()).measure()
    first = folder / "summary-workspace/iteration-1"
    run_id = json.loads((first / "result.json").read_bytes())["run_id"]
    for number in range(2, count + 1):
        copy = shutil.copytree(first, first.with_name(f"iteration-{number}"))
        for file in (copy / "_store/run.json", copy / "result.json", copy / "report.json"):
            file.write_text(file.read_text().replace(run_id, f"{number:0{len(run_id)}x}"))
    return run.folder


def sections(folder: Path, count: int) -> Path:
    """Each section has a file of its own, and the agent needs only the first."""
    workload = Workload(folder, 8)
    skill = workload.skilled().folder
    suite = json.loads((skill / "evals/eval.yaml").read_text())
    suite["engine"]["custom"]["local"]["args"] = ["${skill_dir}"]
    write(skill / "evals/eval.yaml", json.dumps(suite))
    write(workload.agent, f"#!/bin/sh\ngrep -q 'Rule 0 holds' \"$1/SKILL.md\" && echo '{ANSWER}' || echo No\n")
    with open(skill / "SKILL.md", "a") as skill_md:
        for number in range(count):
            skill_md.write(f"\n## Part {number}\n\nRule {number} holds. See `references/{number}.md`.\n")
            write(skill / f"references/{number}.md", f"More on rule {number}.\n")
    return skill


def edits(folder: Path, count: int) -> Path:
    shutil.copytree(skill := sections(folder, count), folder / "old")
    write(skill / "SKILL.md", (skill / "SKILL.md").read_text().replace(" holds", " applies"))
    return skill


def session(folder: Path, megabytes: int) -> Path:
    """One of Claude Code's, in which the agent runs command after command."""
    skill = Workload(folder, 1).skilled().folder
    with open(folder / "session.jsonl", "w") as file:
        contents: list[object] = ["Summarise the reports."]
        for number in range(megabytes * 100):
            call = {"type": "tool_use", "id": f"t{number}", "name": "Bash", "input": {"command": f"cat {number}.txt"}}
            contents += [[call], [{"type": "tool_result", "tool_use_id": f"t{number}", "content": "A line.\n" * 1100}]]
        for number, content in enumerate(contents):
            role = "assistant" if number % 2 else "user"
            place = {"uuid": str(number), "parentUuid": str(number - 1) if number else None, "cwd": "/work"}
            print(json.dumps({"type": role, "message": {"role": role, "content": content}} | place), file=file)
    return skill


COMMANDS: list[tuple[str, Callable[[Path, int], Path], int, str, int]] = [
    ("run --dry-run", rows, 1000, "rows", 0),
    ("check --no-judges", rows, 1000, "rows", 0),
    ("run", lambda folder, count: separate_skills(folder / "all", count), 10, "Skills of 10 cases", 0),
    ("report", labels, 1000, "labels", 0),
    ("history", stored_runs, 50, "runs of 20 trials", 0),
    ("clean --keep 5 --yes", stored_runs, 50, "runs of 20 trials", 0),
    ("run --against ../old --bisect", edits, 200, "edits", 1),
    ("optimize --goal shorter --max-trials 400", sections, 30, "sections, each with a file", 0),
    ("import ../session.jsonl", session, 5, "MB of session", 0),
]
"""The command, what makes its input, the usual size and its unit, and the exit code that is right."""


def measure(command: str, make: Callable[[Path, int], Path], size: int, exit_code: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        return Job([SKILLED, *command.split()], make(Path(folder), size), exit_code=exit_code).measure()


def main() -> int:
    targets = Targets()
    print("| Command | Input | Time and memory | With ten times the input |\n| --- | --- | --- | --- |")
    for command, make, size, unit, exit_code in COMMANDS:
        usual, large = (measure(command, make, size * times, exit_code) for times in (1, 10))
        cells = " | ".join(f"{cost.cpu:.1f} s, {cost.megabytes:.0f} MB" for cost in (usual, large))
        print(f"| `{command}` | {size:,} {unit} | {cells} |", flush=True)
        if (growth := max(large.cpu / usual.cpu, large.megabytes / usual.megabytes)) > 12:
            targets.at_most(f"{command}, times the usual", growth, 12)
    return int(targets.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
