"""The action's shell steps, run as a runner would run them, on a shallow clone of a throwaway repository."""

import re
import shlex
import subprocess

import yaml

from support.forked import forking_python
from support.project import REPOSITORY, SKILL_MD, Project, finish, rules, says
from support.repositories import commit, git

FOLDER = REPOSITORY / "contrib/github-action"
ACTION = yaml.safe_load((FOLDER / "action.yml").read_text())
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"]}
AWKWARD = "$(touch${IFS}ran);`touch${IFS}ran`'\""


class Runner:
    def __init__(self, base):
        (base / "origin").mkdir()
        self.skill = Project(base / "origin", f"-my {AWKWARD}")
        self.origin, self.checkout, self.temp = base / "origin", base / "checkout", base / "runner temp"
        self.temp.mkdir()
        self.skill.suite(self.skill.shell_agent("cat SKILL.md"))
        self.skill.case("a:b", judge=rules(says("hello")))
        self.first = commit(self.origin)
        python = self.skill.write("../../python", f'#!/bin/sh\nexec {shlex.join(forking_python())} "$@"\n', 0o755)
        self.context = {"inputs.path": self.skill.root.name, "steps.install.outputs.python": str(python.resolve())}

    def pull_request(self, edit=lambda: None, check_out="merge"):
        """The base branch moves on after the pull request's branch has left it. Returns its new tip."""
        git(self.origin, "switch", "--quiet", "--create", AWKWARD)
        edit()
        head = commit(self.origin)
        git(self.origin, "switch", "--quiet", "main")
        (self.origin / "later.txt").touch()
        tip = commit(self.origin)
        git(self.origin, "switch", "--quiet", "--create", "merge")
        git(self.origin, "merge", "--quiet", "--no-edit", "--no-ff", head)
        git(self.temp, "clone", "--quiet", "--depth=1", "--branch", check_out, self.origin.as_uri(), self.checkout)
        self.context |= {"github.event.pull_request.base.sha": tip, "github.event.pull_request.head.sha": head}
        return tip

    def value(self, expression):
        names = re.fullmatch(r"\$\{\{ (.*) \}\}", expression)[1].split(" || ")
        return next(filter(None, map(self.context.get, names)), "")

    def start(self, name, **env):
        env |= {key: self.value(expression) for key, expression in STEPS[name]["env"].items()}
        env |= {"GITHUB_ACTIONS": "true", "GITHUB_ACTION_PATH": FOLDER, "RUNNER_TEMP": self.temp}
        env |= {"GITHUB_OUTPUT": self.temp / name, "GITHUB_STEP_SUMMARY": self.temp / "summary"}
        (self.temp / name).write_text("")
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[name]["run"]]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.checkout, env=self.skill.env | env, **pipes)

    def finish(self, name, process, expect):
        result = finish(process, expect)
        for line in (self.temp / name).read_text().splitlines():
            key, _, value = line.partition("=")
            self.context[f"steps.{name}.outputs.{key}"] = value
        assert not list(self.checkout.rglob("ran"))
        return result

    def step(self, name, expect=0, **env):
        return self.finish(name, self.start(name, **env), expect)

    def base(self):
        self.step("base")
        found = self.context["steps.base.outputs.commit"]
        assert git(self.checkout, "cat-file", "-t", found) == "commit"
        return found

    def output(self, name):
        return self.value(ACTION["outputs"][name]["value"])

    def break_skill(self):
        self.skill.write("SKILL.md", SKILL_MD.replace("hello", "goodbye"))
