"""One workload in each tool's terms: every case starts a shell agent that prints 2 KB, then has four text checks.

Only skilled also makes a workspace, installs a Skill and reads it back.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from measuring import SKILLED, Job

WANTED, FORBIDDEN, PATTERN = ("Summary", "Revenue"), "ERROR", "ABC-[0-9]{4}"
ANSWER = "Summary of ABC-2048: Revenue is up. ".ljust(2047, "x")
CASE = """\
id: {id}
title: Case {id}
input:
  prompt: Summarise report {id}
judge:
  type: rule_based
  success:
    - output_contains: {{all: [Summary]}}
    - output_contains: {{all: [Revenue]}}
    - output_contains: {{not: [ERROR]}}
    - output_matches: {{all: ['ABC-[0-9]{{4}}']}}
"""
INSPECT_TASK = """\
import re
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import CORRECT, INCORRECT, Score, accuracy, scorer
from inspect_ai.solver import solver
from inspect_ai.util import subprocess

@solver
def call_agent():
    async def call(state, generate):
        done = await subprocess([{agent!r}, state.input_text])
        state.output = ModelOutput.from_content("agent", done.stdout)
        return state
    return call

@scorer(metrics=[accuracy()])
def text_checks():
    async def check(state, target):
        text = state.output.completion
        right = all(word in text for word in {wanted}) and {forbidden!r} not in text and re.search({pattern!r}, text)
        return Score(value=CORRECT if right else INCORRECT)
    return check

@task
def reports():
    return Task([Sample(f"Summarise report {{n}}") for n in range({cases})], solver=call_agent(), scorer=text_checks())
"""


def write(path: Path, content: str | bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@dataclass
class Workload:
    folder: Path
    cases: int
    at_once: int = 8
    seconds: float = 0
    program: str = SKILLED

    def __post_init__(self) -> None:
        pause = f"sleep {self.seconds}\n" if self.seconds else ""
        self.agent = write(self.folder / "agent.sh", f"#!/bin/sh\n{pause}echo '{ANSWER}'\n")
        self.agent.chmod(0o755)
        self.skill = self.folder / "summary"

    def floor(self) -> Job:
        return Job(["sh", "-c", f'seq {self.cases} | xargs -P {self.at_once} -n 1 "$0"', self.agent], self.folder)

    def skilled(self, case_extra: str = "", response_format: str = "text") -> Job:
        write(
            self.skill / "SKILL.md",
            "---\nname: summary\ndescription: Summarises reports.\n---\nRead `references/0.md`.\n",
        )
        for number in range(2):
            write(self.skill / f"references/{number}.md", "Keep it short and factual.\n" * 6)
        files = [f"evals/cases/{number}.yaml" for number in range(self.cases)]
        for number, name in enumerate(files):
            write(self.skill / name, CASE.format(id=f"c{number}") + case_extra)
        engine = {
            "name": "shell",
            "custom": {"response_format": response_format, "local": {"command": str(self.agent)}},
        }
        suite = {
            "environment": {"type": "none"},
            "engine": engine,
            "cases": {"parallelism": self.at_once, "files": files},
        }
        write(self.skill / "evals/eval.yaml", json.dumps(suite, indent=1))
        return Job([self.program, "run"], self.skill)

    def promptfoo(self, program: Path) -> Job:
        checks = [*(("contains", word) for word in WANTED), ("not-contains", FORBIDDEN), ("regex", PATTERN)]
        asserts = [{"type": kind, "value": value} for kind, value in checks]
        tests = [{"vars": {"n": str(number)}, "assert": asserts} for number in range(self.cases)]
        config = {"prompts": ["Summarise report {{n}}"], "providers": [f"exec: {self.agent}"], "tests": tests}
        write(self.folder / "promptfoo.json", json.dumps(config))
        quiet = ["--no-cache", "--no-table", "--no-progress-bar"]
        env = dict.fromkeys(["PROMPTFOO_DISABLE_TELEMETRY", "PROMPTFOO_DISABLE_UPDATE"], "1")
        argv = [program, "eval", "-c", "promptfoo.json", "-j", self.at_once, "-o", "promptfoo-out.json", *quiet]
        return Job(argv, self.folder, env | {"PROMPTFOO_CONFIG_DIR": str(self.folder.parent / "promptfoo-home")})

    def inspect(self, program: Path) -> Job:
        values = {"agent": str(self.agent), "wanted": WANTED, "forbidden": FORBIDDEN, "pattern": PATTERN}
        write(self.folder / "reports.py", INSPECT_TASK.format(cases=self.cases, **values))
        width = ["--max-samples", self.at_once, "--max-subprocesses", self.at_once]
        quiet = ["--model", "none", "--display", "none", "--log-format", "json"]
        return Job([program, "eval", "reports.py", *quiet, *width], self.folder)
