"""A throwaway Skill with a suite, run through the installed command as a user would."""

import json
import os
import re
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from skilled.plugin.variables import LIBRARY_PATHS
from support.forked import start_python

SKILLED = str(Path(sys.executable).with_name("skilled"))
REPOSITORY = Path(__file__).parents[2]
SKILL_MD = "---\nname: greeter\ndescription: Greets people.\n---\nSay hello.\n"
# Agents written in Python get `request`, `prompt`, `answer(...)` and `calls()`, and log each call.
_WITHOUT_PATHS = """\
import json, os, sys, time
with open(sys.argv[1], "rb") as file:
    request = json.load(file)
prompt, case_id, variant = request["messages"][-1]["content"], request["case_id"], request["variant"]
log = {log!r}
if os.path.isdir(os.path.dirname(log)):
    with open(log, "a") as lines:
        lines.write(f"{{case_id}} {{variant}}\\n")
def calls():
    with open(log) as lines:
        return lines.read().splitlines().count(f"{{case_id}} {{variant}}")
def answer(text="", **fields):
    print(json.dumps({{"exit_code": 0, "final_message": text, **fields}}))
    sys.exit(0)
"""
_PATHS = "from pathlib import Path\nlog = Path(log)\n"
PRELUDE = _WITHOUT_PATHS + _PATHS
PEAK = """\
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err


class Project:
    """`root` is the Skill's folder, and where commands run. `base` is the folder around it."""

    def __init__(self, base, name="greeter"):
        self.base, self.root = base, base / name
        self.output = base / f"{name}-workspace"
        self.home, self.tmp = base / "home", base / "tmp"
        self.home.mkdir(exist_ok=True)
        self.tmp.mkdir(exist_ok=True)
        self.write("SKILL.md", SKILL_MD)
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.env = {"PATH": path, "HOME": str(self.home), "TMPDIR": str(self.tmp), "LANG": "C.UTF-8"}
        self.env |= {name: os.environ[name] for name in LIBRARY_PATHS if name in os.environ}

    def write(self, name, content, mode=None):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = yaml.safe_dump(content, allow_unicode=True, sort_keys=False)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        if mode:
            path.chmod(mode)
        return path

    def suite(self, engine=None, sandbox="none", **settings):
        """Write evals/eval.yaml. The default agent repeats the prompt."""
        environment = {"type": sandbox, **settings.pop("environment", {})}
        engine = engine or self.shell_agent('printf %s "$1"')
        return self.write("evals/eval.yaml", {"environment": environment, "engine": engine, **settings})

    def case(self, case_id, prompt="hello", **fields):
        return self.write(f"evals/cases/{case_id}.yaml", {"input": {"prompt": prompt}, **fields})

    def shell_agent(self, script, **custom):
        """An engine block for a shell script that gets the prompt as $1 and prints its answer."""
        self.write("evals/agent.sh", f"#!/bin/sh\n{textwrap.dedent(script)}\n")
        local = {"command": "evals/agent.sh", "args": ["${prompt}"]}
        return {"name": "test-agent", "custom": {"response_format": "text", "local": local, **custom}}

    def python_agent(self, code, **custom):
        """An engine block for Python code that follows PRELUDE and ends with `answer(...)`."""
        self.write("evals/agent.py", _WITHOUT_PATHS.format(log=str(self.base / "calls.log")) + with_paths(code))
        local = {"command": "python3", "args": ["-SE", "evals/agent.py", "${input_file}"]}
        return {"name": "test-agent", "custom": {"local": local, **custom}}

    def calls(self):
        """'<case> <configuration>' for each call of a Python agent that could reach the log."""
        log = self.base / "calls.log"
        return log.read_text().splitlines() if log.exists() else []

    def start(self, *arguments, env=None, cwd=None, **options):
        """Start the command. `start_python` has the options."""
        argv = [SKILLED, *map(str, arguments)]
        return start_python(argv, cwd or self.root, self.env | (env or {}), **options)

    def skilled(self, *arguments, expect=None, timeout=180, **options):
        return finish(self.start(*arguments, **options), expect, timeout)

    def python(self, code, *arguments, expect=0, cwd=None):
        """Run a program that uses the API."""
        argv = ["-P", "-c", code, *map(str, arguments)]
        return finish(start_python(argv, cwd or self.root, self.env), expect)

    def run(self, *arguments, **options):
        return self.skilled("run", *arguments, **options)

    def peak_mib(self, *arguments):
        """The memory that a command which succeeds takes. skilled is the largest process that it waits for."""
        command = [sys.executable, "-c", PEAK, SKILLED, *map(str, arguments)]
        peak = int(subprocess.check_output(command, cwd=self.root, env=self.env))
        return peak / (2**20 if sys.platform == "darwin" else 2**10)

    def iteration(self, number=None):
        """The folder of an iteration; by default the newest."""
        number = number or max(int(path.name.split("-")[1]) for path in self.output.glob("iteration-*"))
        return self.output / f"iteration-{number}"

    def report(self, number=None):
        return json.loads((self.iteration(number) / "result.json").read_bytes())

    def rows(self, number=None, configuration="with_skill"):
        rows = self.report(number)["case_results"]
        return {row["case_id"]: row for row in rows if row["configuration"] == configuration}

    def statuses(self, number=None, configuration="with_skill"):
        return {case: row["status"] for case, row in self.rows(number, configuration).items()}

    def stored_bytes(self):
        """Everything in the output folder, to search for what must not be there."""
        return b"".join(path.read_bytes() for path in self.output.rglob("*") if path.is_file())


def with_paths(code):
    """The code, with `Path` and `log` as one if it names either. The import is a third of a small program's time."""
    return _PATHS * bool(re.search(r"\b(Path|log)\b", code)) + textwrap.dedent(code)


def finish(process, expect=None, timeout=180):
    try:
        out, err = process.communicate(timeout=timeout)
    finally:
        process.kill()
    return _checked(subprocess.CompletedProcess(process.args, process.returncode, out, err), expect)


def _checked(done, expect):
    """No test should ever see a traceback or an unexpected exception."""
    result = Result(done.returncode, done.stdout, done.stderr)
    assert "\nTraceback" not in f"\n{result.err}" or "-v" in done.args, result.err
    assert "for the traceback" not in result.err, result.err
    assert expect is None or result.code == expect, result
    return result


def rules(*success, failure=()):
    return {"type": "rule_based", "success": list(success), "failure": list(failure)}


def says(*words):
    return {"output_contains": {"all": list(words)}}


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value
