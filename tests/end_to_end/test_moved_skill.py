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


@pytest.mark.parametrize("place", ["skills/welcomer", "plugins/desk/skills/greeter"])
def test_its_results_follow_it(greeter, tmp_path, place):
    greeter.run(expect=0)
    greeter.skilled("label", "polite", "--agree", expect=0)
    moved = renamed(greeter.root, tmp_path / place)
    assert f"have moved to ../{moved.name}-workspace" in greeter.run(cwd=moved, expect=0).err
    assert runs(moved) == runs(tmp_path) == [(moved, 2)] and not greeter.output.exists()
    (labels,) = find_labels(moved)
    assert len([*labels.labels]) == 1 and not labels.unmatched
    greeter.skilled("regrade", f"{moved}-workspace/iteration-1", cwd=moved, expect=0)


def test_results_that_were_moved_by_hand_are_one_history(greeter):
    api.run(api.Request(path=greeter.root))
    moved = renamed(greeter.root, greeter.base / "welcomer")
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
    assert runs(first) == []
    shutil.rmtree(second)
    (first / "SKILL.md").write_text("---\nname: first\ndescription: Counts coins.\n---\nCount.\n")
    assert runs(first) == [] and json.loads(file.read_bytes()) == manifest
