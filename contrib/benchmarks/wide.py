"""Every kind of large input, through the commands, beside the same command on a small one."""

import json
import os
import sys
import tempfile
from pathlib import Path

from measuring import SKILLED, Job, in_turn, show
from workloads import ANSWER, Workload, write

CASES = 16


def large_skill(folder: Path) -> Job:
    job = Workload(folder, CASES).skilled()
    for number in range(2000):
        write(job.folder / f"references/{number % 40}/{number}.md", os.urandom(2048).hex())
    return job


def large_fixture(folder: Path) -> Job:
    job = Workload(folder, CASES).skilled("context: {repo_fixture: evals/fixture}\n")
    for number in range(200):
        write(job.folder / f"evals/fixture/{number}.bin", os.urandom(2**20))
    return job


def large_transcripts(folder: Path) -> Job:
    workload = Workload(folder, CASES)
    message = json.dumps({"role": "tool_result", "tool_result": {"call_id": "1", "content": "A line.\n" * 5500}})
    with open(folder / "result.json", "w") as result:
        result.write(f'{{"exit_code": 0, "final_message": "{ANSWER}", "transcript": [{message}')
        result.writelines(f",{message}" for _ in range(1000))
        result.write("]}")
    write(workload.agent, f"#!/bin/sh\ncat {folder}/result.json\n")
    return workload.skilled(response_format="session_result")


def main() -> None:
    repeats = int(sys.argv[1]) if sys.argv[1:] else 3
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        runs = {
            "small": Workload(folder / "small", CASES).skilled(),
            "a Skill of 2,000 files": large_skill(folder / "skill"),
            "a 200 MB fixture": large_fixture(folder / "fixture"),
            "50 MB transcripts": large_transcripts(folder / "transcripts"),
        }
        show(f"run, {CASES} cases, 8 at once", in_turn(runs, repeats))
        stored = "../summary-workspace/iteration-1"
        for words in (["validate"], ["regrade", stored], ["report", stored, "--format", "html"]):
            jobs = {label: Job([SKILLED, *words], run.folder) for label, run in runs.items()}
            show(words[0], in_turn(jobs, repeats))
        wide = Workload(folder / "wide", 1024, 256, seconds=1)
        show(
            "1,024 one-second cases, 256 at once", in_turn({"floor": wide.floor(), "skilled": wide.skilled()}, repeats)
        )
        suites = [Workload(folder / f"many/{number}", 10).skilled().folder for number in range(100)]
        jobs = {f"{count} of them": Job([SKILLED, "validate", *suites[:count]], folder) for count in (1, 100)}
        show("validate, suites of 10 cases", in_turn(jobs, repeats))


if __name__ == "__main__":
    main()
