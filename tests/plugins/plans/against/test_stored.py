import json
import shutil
import time

import pytest

from skilled import api
from skilled_plugins.plans.against import stored
from skilled_plugins.plans.against.pair_log import PairLog
from skilled_plugins.plans.against.scheduler import ScheduledTrial
from support.project import SKILL_MD, Project, rules, says


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Iterations 1 and 2 have a Skill that says hello, 3 regrades 2, and 4 has another Skill against the first."""
    project = Project(tmp_path_factory.mktemp("stored"))
    project.suite(project.shell_agent("cat SKILL.md"))
    project.case("a", judge=rules(says("hello")))
    project.run("--iteration=2", expect=0)
    project.skilled("regrade", str(project.output / "iteration-2"), expect=0)
    shutil.copytree(project.root, project.base / "old")
    project.write("SKILL.md", SKILL_MD.replace("hello", "goodbye"))
    project.run("--against", "../old", expect=1)
    return project.output


@pytest.fixture
def output(made, tmp_path):
    return shutil.copytree(made, tmp_path / "output")


def latest(output):
    return api.stored_iterations(output)[0]


def passes(output, side="old", change=lambda header, arm: None):
    """The stored trials that a new run like the latest would get for one of its arms."""
    iteration = latest(output)
    iteration.manifest.run_id = "another"
    arm = next(arm for arm in iteration.manifest.header.arms if arm.id == side)
    change(iteration.manifest.header, arm)
    return [trial.passed for trial in stored.stored_trials(iteration, arm).get("a", ())]


def fresh(output, side):
    return sum(slot.startswith(side) for _, slot in latest(output).stored)


def test_plain_runs_and_both_sides_count_and_a_regraded_trial_counts_once(output):
    assert json.loads((latest(output).folder / "verdict.json").read_bytes())["stored_trials"] == 2
    assert passes(output) == [True] * min(2 + fresh(output, "old"), stored.MOST_OF_A_CASE)
    assert passes(output, "new") == [False] * fresh(output, "new")


@pytest.mark.parametrize(
    "change",
    [
        lambda header, arm: arm.fingerprints.skill.update(more="1"),
        lambda header, arm: arm.fingerprints.engine.update(model="1"),
        lambda header, arm: arm.fingerprints.environment.update(image="1"),
        lambda header, arm: header.fingerprints.cases["a"].update(prompt="1"),
        lambda header, arm: header.fingerprints.checks.update(a="1"),
    ],
)
def test_a_trial_of_anything_else_does_not_count(output, change):
    stored.keep_trials(output)
    assert passes(output, change=change) == []


def test_old_trials_and_large_or_damaged_runs_are_passed_over(output, monkeypatch):
    (output / "iteration-1/_store/trials.jsonl").write_text("damaged\n")
    (output / "iteration-2/_store/run.json").write_text("{")
    (output / stored.KEPT_FILE).write_text('{"trials": [{"score": 7}]}')
    assert len(passes(output)) >= fresh(output, "old")
    with monkeypatch.context() as patch:
        patch.setattr(stored, "MOST_JOURNAL_BYTES", 10)
        assert passes(output) == []
    stored.keep_trials(output)
    monkeypatch.setattr(time, "time", lambda now=time.time(): now + 31 * 24 * 3600)  # noqa: B008
    assert passes(output) == []


def test_the_kept_file_stands_in_for_runs_that_are_gone_and_stays_small(output, monkeypatch):
    before = passes(output)
    stored.keep_trials(output)
    assert passes(output) == before
    for iteration in api.stored_iterations(output)[1:]:
        shutil.rmtree(iteration.folder)
    assert passes(output) == before
    monkeypatch.setattr(stored, "MOST_KEPT_BYTES", 600)
    stored.keep_trials(output)
    assert 300 < (output / stored.KEPT_FILE).stat().st_size <= 600


def test_a_resume_pairs_only_trials_that_were_a_pair_or_have_not_run(output):
    def admits(old, new):
        return PairLog(latest(output), ["a"]).admit(ScheduledTrial(0, "old", old), ScheduledTrial(0, "new", new))

    old, new = fresh(output, "old"), fresh(output, "new")
    assert admits(old, new) and admits(old + 1, new + 1)
    assert not admits(old, new - 1) and not admits(old + 1, 1)
