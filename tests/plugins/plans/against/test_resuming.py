"""A resume goes on from the evidence that a run had, whatever the trials that it had lost turn out to be."""

import json
import random
import shutil

import pytest

from skilled_plugins.plans.against.lost_trials import LostTrials
from skilled_plugins.plans.against.scheduler import Scheduler
from support.project import SKILL_MD


def sit(folder, score, window, seed):
    """One command's work on a run. It gives the scheduler, and the evidence of harm by the purchases settled."""
    lost = LostTrials(folder)
    scheduler, evidence = Scheduler(6, window=window, seed=seed, stops=lost.stops), {}
    while trial := scheduler.next():
        scheduler.finished(trial, None if lost.was_lost(trial) else score(trial))
        lost.save(scheduler)
        evidence[scheduler.settled] = scheduler.tests[0].worse.evidence
    return scheduler, evidence


@pytest.mark.parametrize(("window", "seed"), [(1, 0), (4, 1), (4, 2)])
def test_each_resume_takes_the_same_course_and_never_starts_from_more_evidence(tmp_path, window, seed):
    (tmp_path / "_store").mkdir()
    coin, scores, before, course = random.Random(seed), {}, {}, []
    for chance_of_loss in (0.2, 0.2, 0):

        def score(trial, chance=chance_of_loss):
            if scores.get(trial) is None:
                scores[trial] = None if coin.random() < chance else coin.random() < 0.8
            return scores[trial]

        scheduler, evidence = sit(tmp_path, score, window, seed)
        assert list(scheduler.launched)[: len(course)] == course
        assert all(evidence[settled] <= then for settled, then in before.items())
        before, course = evidence, list(scheduler.launched)
    assert scheduler.lost and None not in scores.values() and scheduler.answer == "no_change_found"


def test_a_proof_that_hung_on_lost_trials_is_not_completed_by_a_resume_alone(tmp_path):
    """Both versions pass every other trial, out of step, and the passes of the new one get lost."""
    (tmp_path / "_store").mkdir()

    def score(trial):
        return trial.case > 0 or trial.n % 2 == (trial.side == "old")

    def with_losses(trial):
        return None if trial[:2] == (0, "new") and score(trial) else score(trial)

    first, _ = sit(tmp_path, with_losses, 1, 0)
    assert (first.tests[0].answer, first.answer) == ("regressed", "incomplete")
    assert sit(tmp_path, score, 1, 0)[0].answer == "no_change_found"


AGENT = """echo "$1" >> '{log}'; if grep -qs "BAD $1" skill/SKILL.md; then echo no; else echo "yes $1"; fi"""
JUDGE = """
echo >> '{base}/graded'
if grep -qsx "$(wc -l < '{base}/graded' | tr -d ' ')" '{base}/to-lose'; then echo broken > "$EVAL_RESULT_PATH"; exit; fi
test "$EVAL_FINAL_MESSAGE" != no
"""


@pytest.fixture
def project(project):
    """The gradings whose numbers are in ../to-lose end in an error."""
    agent = project.shell_agent(AGENT.format(log=project.base / "calls.log"))
    project.suite(agent, skills=[{"path": ".", "target": "skill"}], cases={"parallelism": 1})
    project.write("evals/graders/judge.sh", JUDGE.format(base=project.base))
    for case in "ab":
        project.case(case, prompt=case, judge={"type": "script", "script_path": "evals/graders/judge.sh"})
    project.write("SKILL.md", f"{SKILL_MD}\nOne\n\n## Two\n\nThree\n")
    shutil.copytree(project.root, project.base / "old")
    return project


def verdict(project):
    return json.loads((project.iteration() / "verdict.json").read_bytes())


def lose(project, numbers):
    (project.base / "to-lose").write_text("".join(f"{number}\n" for number in numbers))


def test_a_resume_leaves_a_proven_regression_and_its_cause_as_they_were(project):
    project.write("SKILL.md", f"{SKILL_MD}\nBAD a\n\n## Two\n\nFour\n")
    lose(project, [2])
    project.run("--against", "../old", expect=1)
    proven = verdict(project)
    lose(project, range(proven["trials"] + 1, proven["trials"] + 5))
    project.run("--resume", "--bisect", expect=1)
    assert verdict(project)["bisection"]["state"] == "missing_trials"
    project.run("--resume", expect=1)
    traced = verdict(project)
    assert (traced["cases"], sum(case["missing"] for case in traced["cases"])) == (proven["cases"], 1)
    assert [each["confirmed"] for each in traced["culprits"]] == [True]
    assert len(project.calls()) == proven["trials"] + traced["bisection"]["trials"]


def test_a_resume_grades_the_lost_trials_and_comes_to_an_answer(project):
    project.write("SKILL.md", f"{SKILL_MD}Reworded.\n")
    lose(project, range(1, 99))
    project.run("--against", "../old", expect=3)
    lose(project, [])
    project.run("--resume", expect=0)
    found = verdict(project)
    assert (found["trials"], [case["missing"] for case in found["cases"]]) == (len(project.calls()), [0, 0])
    assert project.statuses() == {"a": "PASS", "b": "PASS"}
