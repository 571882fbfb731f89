"""A Skill that is renamed or moved keeps its runs, its stored trials and its labels."""

import json
import shutil

import pytest

from skilled import api
from skilled_plugins.history.labelled import find_labels
from skilled_plugins.history.skills import read_history
from skilled_plugins.plans.against.stored import stored_trials
from support.project import Project
from support.repositories import commit, git

TEXT = "---\nname: {}\ndescription: Greets sailors.\n---\nGreet a sailor with Ahoy, and ask about the wind.\n"


@pytest.fixture
def greeter(tmp_path):
    """skills/greeter in a repository."""
    git(tmp_path, "init", "-q")
    (tmp_path / "skills").mkdir()
    project = Project(tmp_path / "skills")
    project.write("SKILL.md", TEXT.format("greeter"))
    project.suite()
    project.case("polite", expect={"must_contain": ["hello"]})
    return project


def renamed(skill, folder):
    folder.parent.mkdir(parents=True, exist_ok=True)
    skill.rename(folder)
    (folder / "SKILL.md").write_text(TEXT.format(folder.name))
    return folder


def runs(path):
    return [(skill.folder, len(skill.runs)) for skill in read_history(path).skills]


def test_its_results_follow_it_when_it_is_run(greeter, tmp_path):
    greeter.run(expect=0)
    greeter.skilled("label", "polite", "--agree", expect=0)
    moved = renamed(greeter.root, tmp_path / "skills/welcomer")
    for command in (["run", "--dry-run"], ["history"], ["report"]):
        assert "The results in ../greeter-workspace are" in greeter.skilled(*command, cwd=moved).text
    greeter.skilled("clean", "--keep", 0, "--dry-run", cwd=moved)
    assert greeter.output.exists()
    assert "have moved to ../welcomer-workspace" in greeter.run(cwd=moved, expect=0).err
    assert runs(moved) == runs(tmp_path) == [(moved, 2)] and not greeter.output.exists()
    (labels,) = find_labels(moved)
    assert len([*labels.labels]) == 1 and not labels.unmatched
    greeter.skilled("regrade", f"{moved}-workspace/iteration-1", cwd=moved, expect=0)


def test_results_that_were_put_away_stay_there(greeter, tmp_path):
    api.run(api.Request(path=greeter.root))
    (tmp_path / "archive").mkdir()
    archived = greeter.output.rename(tmp_path / "archive/greeter-workspace")
    assert api.follow_moves(greeter.root / "evals/eval.yaml") == [] and archived.exists()


def test_results_that_were_moved_by_hand_are_one_history(greeter):
    api.run(api.Request(path=greeter.root))
    moved = renamed(greeter.root, greeter.base / "desk/welcomer")
    greeter.output.rename(f"{moved}-workspace")
    api.run(api.Request(path=moved))
    assert runs(moved) == [(moved, 2)]


def test_the_runs_of_a_repository_count_for_a_renamed_skill(greeter, tmp_path):
    shutil.copytree(greeter.root, other := greeter.base / "other")
    (other / "SKILL.md").write_text("---\nname: other\ndescription: Counts coins.\n---\nCount.\n")
    commit(tmp_path)
    api.run(api.Request(path=tmp_path))
    moved = renamed(greeter.root, greeter.base / "welcomer")
    api.run(api.Request(path=tmp_path, against="HEAD", max_trials=1))
    assert runs(moved) == [(moved, 2)]
    newest = api.stored_iteration(tmp_path / "skilled-workspace/welcomer/iteration-1")
    assert stored_trials(newest, next(arm for arm in newest.manifest.header.arms if arm.role == "reference"))


def test_a_stranger_or_one_of_two_copies_takes_nothing(greeter):
    api.run(api.Request(path=greeter.root))
    manifest = json.loads((file := greeter.iteration() / "_store/run.json").read_bytes())
    first = renamed(greeter.root, greeter.base / "first")
    shutil.copytree(first, second := greeter.base / "second")
    assert api.follow_moves(first / "evals/eval.yaml") == []
    shutil.rmtree(second)
    (first / "SKILL.md").write_text("---\nname: greeter\ndescription: Counts coins.\n---\nCount.\n")
    assert api.follow_moves(first / "evals/eval.yaml") == [] and json.loads(file.read_bytes()) == manifest
