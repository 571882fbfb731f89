"""A stranger's plan: three variants of a Skill, and a fourth that it makes from their results."""

import json

import pytest

from skilled.api import read_results
from skilled.contract.coverage import never_ran
from skilled.contract.totals import by_agent
from support.plugins import install_plugin
from support.project import finish, rules, says, wait_for

PLAN = """
    import os
    from collections import deque
    from dataclasses import replace

    from skilled.contract.tree import File, Tree
    from skilled.plugin import Arm, Plan, Trial

    class Plugin(Plan):
        def __init__(self, suite, request):
            super().__init__(suite, request)
            self.places, self.waiting, self.winners, self.done = [], deque(), [], 0
            words = {"polite": "hello", "curt": os.environ.get("CURT", "what"), "warm": "hello friend"}
            self.arms = [self.add(name, text) for name, text in words.items()]

        def add(self, name, words):
            agent = self.suite.agents[0]
            files = Tree({**agent.skill.files, "words.txt": File(words.encode())})
            arm = Arm.of(name, "candidate", replace(agent, skill=replace(agent.skill, files=files)))
            self.waiting += [Trial(case, arm) for case in self.suite.cases]
            self.places += [(case.id, name) for case in self.suite.cases]
            return arm

        def reported(self):
            return self.places

        def next(self):
            return self.waiting.popleft() if self.waiting else None

        def finished(self, trial, row):
            self.done += 1
            self.winners += [trial.arm.id] * (row.status == "PASS")
            if self.done == 3 * len(self.suite.cases):
                self.add(os.environ.get("BEST", "best"), "hello " + " ".join(sorted(set(self.winners))))
"""
RESPONSES = {"polite": "hello", "curt": "what", "warm": "hello friend", "best": "hello polite warm"}


@pytest.fixture
def variants(project):
    install_plugin(project, "plans", "variants", PLAN)
    project.suite(project.python_agent("answer(Path('words.txt').read_text())"), judge=rules(says("hello")))
    project.case("a")
    project.case("b")
    return project


def test_its_report_opens_renders_resumes_and_compares_with_each_row_on_its_own_arm(variants):
    variants.run("--plan", "variants", "--max-trials", 7, "--parallelism", 3, expect=3)
    assert (variants.report()["complete"], variants.report()["planned_trials"]) == (False, 8)
    refusal = variants.run("--resume", env={"CURT": "no"}, expect=1).err
    assert "The Skill changed: words.txt (in the arm 'curt')" in refusal
    variants.run("--resume", "--drop-caps", expect=1)
    report = variants.report()
    assert (report["complete"], len(variants.calls())) == (True, 8)
    assert [(row["arm"], row["response"]) for row in report["case_results"]][::2] == list(RESPONSES.items())
    assert [arm["id"] for arm in report["arms"] if arm["added_later"]] == ["best"]

    formats = [word for name in ("html", "junit", "markdown") for word in ("--format", name)]
    variants.skilled("report", variants.iteration(), *formats, expect=0)
    for file in ("report.html", "report.xml", "report.md"):
        assert all(arm in (variants.iteration() / file).read_text() for arm in RESPONSES), file

    variants.run("--plan", "variants", env={"CURT": "hello"}, expect=0)
    found = variants.skilled("compare", variants.iteration(2), variants.iteration(1), "--format", "json", expect=0)
    assert {case["agent"] for case in json.loads(found.out)["cases"] if case["regression"]} == {"curt"}


def test_every_variant_is_regraded_with_its_own_skill_on_the_cases_that_it_had(variants):
    only_b_for_curt = PLAN.replace("for case in self.suite.cases]", "for case in self.suite.cases[name == 'curt':]]")
    install_plugin(variants, "plans", "some", only_b_for_curt.replace("3 * len(self.suite.cases)", "5"))
    variants.run("--plan", "some", expect=1)
    variants.write("evals/check.sh", '#!/bin/sh\ngrep -q "what\\|polite" "$EVAL_SKILL_DIR/words.txt"\n')
    engine = variants.python_agent("answer(Path('words.txt').read_text())")
    variants.suite(engine, judge={"type": "script", "script_path": "evals/check.sh"})
    assert "warning" not in variants.skilled("regrade", variants.iteration(), expect=1).err
    report = variants.report()
    passed = {(row["arm"], row["case_id"]) for row in report["case_results"] if row["status"] == "PASS"}
    assert passed == {("curt", "b"), ("best", "a"), ("best", "b")}
    assert (report["complete"], len(report["case_results"]), len(variants.calls())) == (True, 7, 7)

    variants.case("new")
    variants.skilled("regrade", variants.iteration(), expect=1)
    assert "only their own plan can run" in variants.run("--resume", expect=1).err
    assert len(variants.calls()) == 7


def test_a_run_killed_on_an_added_arm_is_incomplete_and_resumes(variants):
    agent = """
        words = Path("words.txt").read_text()
        while "polite" in words and case_id == "b" and log.with_name("hold").exists():
            time.sleep(0.02)
        answer(words)
    """
    variants.suite(variants.python_agent(agent), judge=rules(says("hello")))
    (hold := variants.base / "hold").touch()
    process = variants.start("run", "--plan", "variants")
    wait_for(lambda: len(variants.calls()) == 8)
    process.kill()
    finish(process)
    hold.unlink()
    partial = read_results(variants.output).report
    assert (partial.complete, partial.planned_trials, len(partial.case_results)) == (False, 8, 7)
    variants.run("--resume", expect=1)
    assert [(row["arm"], row["response"]) for row in variants.report()["case_results"]][1::2] == [*RESPONSES.items()]
    assert len(variants.calls()) == 9


def test_a_new_arm_cannot_take_the_id_of_another(variants):
    refusal = variants.run("--plan", "variants", env={"BEST": "Polite"}, expect=1).err
    assert "two different arms with the id 'Polite'" in refusal
    assert len(variants.calls()) == 6


def test_a_case_that_the_plan_did_not_choose_is_not_shown_as_never_run(variants):
    install_plugin(variants, "plans", "some", PLAN.replace("self.suite.cases", "self.suite.cases[1:]"))
    variants.run("--plan", "some", "--max-trials", 1, expect=3)
    parts = by_agent(read_results(variants.output).report)
    assert {arm: [row.case_id for row in never_ran([part])] for arm, part in parts.items()} == {
        "polite": [],
        "curt": ["b"],
        "warm": ["b"],
    }
