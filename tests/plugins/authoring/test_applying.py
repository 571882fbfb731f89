"""Writing several files into a Skill, all or none."""

import os
import shutil

import pytest

from skilled import api
from skilled.contract.tree import File, Tree
from skilled.errors import SkilledError
from skilled.plugin.files import read_folder, write_folder
from skilled_plugins.authoring.optimizing.applying import write_all_or_none
from support.project import SKILL_MD, Project

BEFORE = Tree({"SKILL.md": File(b"old", mode=0o640), "run.sh": File(b"old", "executable"), "old/a.md": File(b"a")})
WANTED = {"SKILL.md": File(b"new"), "run.sh": File(b"new", "executable"), "new/b.md": File(b"b"), "old/a.md": None}


def files_in(folder):
    return Tree(read_folder(folder)).without_implied_folders()


def test_files_are_added_replaced_and_removed_and_keep_their_modes(tmp_path):
    write_folder(tmp_path, BEFORE)
    write_all_or_none(tmp_path.resolve(), BEFORE, WANTED)
    assert files_in(tmp_path) == {path: file for path, file in WANTED.items() if file}
    assert (tmp_path / "SKILL.md").stat().st_mode & 0o777 == 0o640


def test_a_full_disk_at_the_last_file_leaves_the_skill_as_it_was(tmp_path, monkeypatch):
    def replace(source, target, real=os.replace):
        if target.name == "SKILL.md":
            raise OSError(28, "No space left on device")
        real(source, target)

    write_folder(tmp_path, BEFORE)
    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(SkilledError, match=r"not changed, since SKILL\.md cannot be written"):
        write_all_or_none(tmp_path.resolve(), BEFORE, WANTED)
    assert files_in(tmp_path) == BEFORE


def test_a_kill_between_files_leaves_nothing_that_counts_as_an_edit(tmp_path, monkeypatch):
    project = Project(tmp_path)
    project.suite()
    project.case("a")
    before = api.load_suite(project.root).skill.files
    wanted = {"SKILL.md": File(SKILL_MD.encode() + b"More."), "a.md": File(b"a")}

    def replace(source, target, real=os.replace):
        if target.name == "SKILL.md":
            shutil.copytree(project.root, tmp_path / "killed/greeter")
        real(source, target)

    monkeypatch.setattr(os, "replace", replace)
    write_all_or_none(project.root.resolve(), before, wanted)
    project = Project(tmp_path / "killed")
    now = api.load_suite(project.root).skill.files
    assert now == before | {"a.md": File(b"a")}
    monkeypatch.undo()
    write_all_or_none(project.root.resolve(), now, {"SKILL.md": wanted["SKILL.md"]})
    assert sorted(os.listdir(project.root)) == ["SKILL.md", "a.md", "evals"]


@pytest.mark.parametrize("obstacle", [{"new": File(b"..", "link")}, {"new/b.md": File(b"not installed")}])
def test_nothing_is_written_through_a_link_or_over_a_file_that_was_not_measured(tmp_path, obstacle):
    write_folder(tmp_path, Tree(BEFORE | obstacle).under("skill"))
    with pytest.raises(SkilledError, match="in the way of new/b"):
        write_all_or_none(tmp_path.resolve() / "skill", BEFORE, WANTED)
    assert files_in(tmp_path) == Tree(BEFORE | obstacle).under("skill")
