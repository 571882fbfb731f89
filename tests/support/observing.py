"""Trials whose reads are observed, run in this process, and the edits that they are held against."""

from contextlib import closing
from dataclasses import replace

from skilled import api
from skilled.contract.tree import File, Tree
from skilled.plugin import Arm, Trial
from skilled.run.bench import Bench
from skilled.run.setup import Setup
from skilled_plugins.plans.against.spared import SkillEdit
from support.plugin_kit import skill_md, suite, write

BODY = "Greet them with AHOY."
FILES = {"SKILL.md": skill_md("greet", BODY), "references/a.md": "About a.\n", "references/b.md": "About b.\n"}
TASK = {"input": {"prompt": "Hello"}, "expect": {"must_not_contain": ["sorry"]}}
TRIGGER = {"input": {"prompt": "Hello"}, "should_trigger": True}


class Observed:
    """A Skill with a suite of one case."""

    def __init__(self, folder, engine="claude_code", case=TASK, files=None, **settings):
        write(folder / "greet", FILES | (files or {}) | suite("", engine, {"a": case}, **settings))
        self.load(folder / "greet")

    def load(self, folder):
        self.suite = api.load_suite(folder)
        self.agent, self.case = self.suite.agents[0], self.suite.cases[0]
        self.arm = Arm.of("new", "candidate", self.agent)
        self.setup = Setup.of(self.suite)
        self.folder = self.arm.skills.folders["greet"]

    def run(self, observe_reads=True):
        trial = Trial(self.case, self.arm, observe_reads=observe_reads)
        with closing(Bench(self.setup)) as bench:
            return bench.grade(trial, bench.act(trial))

    def edit(self, changes):
        """`changes` has the other version's text or `File` for each path, or None if it lacks the path."""
        given = {path: File(each.encode()) if isinstance(each, str) else each for path, each in changes.items()}
        files = Tree({path: file for path, file in {**self.agent.skill.files, **given}.items() if file})
        return self.against(skill=replace(self.agent.skill, files=files))

    def against(self, **agent):
        return SkillEdit(self.suite, self.arm, Arm.of("old", "reference", replace(self.agent, **agent)))
