import os
import shutil
import subprocess

import pytest

from skilled.errors import SkilledError
from skilled.plugin.files import read_folder
from skilled_plugins.commands.against.earlier import earlier_folder

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    done = subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Save")


@pytest.fixture
def skill(tmp_path, monkeypatch):
    """A Skill below the top of a repository, committed once and edited since."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "repo/skills/remboursé [v2]"
    folder.mkdir(parents=True)
    git(tmp_path / "repo", "init")
    (tmp_path / "repo/elsewhere.txt").write_text("not the Skill's")
    (folder / "SKILL.md").write_text("first\n")
    commit(tmp_path / "repo")
    (folder / "SKILL.md").write_text("edited\n")
    return folder


def files(old, skill):
    with earlier_folder(old, skill) as (_, folder):
        return {path: file.data for path, file in read_folder(folder)}


def test_a_revision_is_read_without_touching_the_repository(skill, tmp_path):
    hook = tmp_path / "repo/.git/hooks/post-index-change"
    (skill / "staged.md").write_text("staged")
    git(skill, "add", "staged.md")
    git(skill, "config", "core.splitIndex", "true")
    hook.write_text("#!/bin/sh\ntouch hook-ran\n")
    hook.chmod(0o755)
    before = dict(read_folder(tmp_path))
    with earlier_folder("HEAD", skill) as (_, folder):
        assert os.listdir(folder) == ["SKILL.md"]
        assert (folder / "SKILL.md").read_text() == "first\n"
    assert dict(read_folder(tmp_path)) == before
    assert not folder.exists()


def test_files_come_out_as_in_a_checkout(skill):
    (skill / ".gitattributes").write_text("*.md export-ignore text eol=crlf\n")
    (skill / "run.sh").write_text("true")
    (skill / "run.sh").chmod(0o755)
    (skill / "link").symlink_to("run.sh")
    commit(skill)
    with earlier_folder("HEAD", skill) as (_, folder):
        found = dict(read_folder(folder))
    assert found["SKILL.md"].data == b"edited\r\n"
    assert (found["run.sh"].kind, found["link"].kind) == ("executable", "link")


def test_a_skill_at_the_top_of_its_repository(skill, tmp_path):
    assert "elsewhere.txt" in files("HEAD", tmp_path / "repo")


def test_it_works_inside_a_git_hook(skill, monkeypatch):
    monkeypatch.setenv("GIT_DIR", ".git")
    monkeypatch.setenv("GIT_INDEX_FILE", ".git/index")
    assert files("HEAD", skill) == {"SKILL.md": b"first\n"}


def test_a_folder_needs_no_git(skill, tmp_path, monkeypatch):
    shutil.copytree(skill, tmp_path / "copy")
    monkeypatch.setenv("PATH", "")
    assert files("copy", skill) == {"SKILL.md": b"edited\n"}


def test_a_name_that_could_mean_either_is_refused_with_both_spellings(skill, tmp_path):
    git(skill, "tag", "v1")
    shutil.copytree(skill, tmp_path / "v1")
    with pytest.raises(SkilledError, match=r"both a folder and a git revision. Write ./v1 or v1~0"):
        files("v1", skill)
    assert (files("./v1", skill), files("v1~0", skill)) == ({"SKILL.md": b"edited\n"}, {"SKILL.md": b"first\n"})


@pytest.mark.parametrize("name", ["nowhere", "", "--all", "HEAD~5", "HEAD..HEAD", "^HEAD"])
def test_an_unknown_name_is_refused(skill, name):
    with pytest.raises(SkilledError, match=r"is not a folder, and .*repo has no such git revision"):
        files(name, skill)


def test_a_shallow_clone_is_told_to_fetch(skill, tmp_path):
    commit(skill)
    git(tmp_path, "clone", "--depth=1", (tmp_path / "repo").as_uri(), "shallow")
    with pytest.raises(SkilledError, match="The clone is shallow"):
        files("HEAD~1", tmp_path / "shallow/skills" / skill.name)


def test_a_revision_from_before_the_skill_is_refused(skill):
    (skill.parent / "new").mkdir()
    with pytest.raises(SkilledError, match="has nothing at skills/new/"):
        files("HEAD", skill.parent / "new")


def test_a_submodule_is_refused_and_not_left_empty(skill):
    git(
        skill,
        "update-index",
        "--add",
        "--cacheinfo",
        "160000",
        git(skill, "rev-parse", "HEAD"),
        f"skills/{skill.name}/lib",
    )
    git(skill, "commit", "-m", "Add a submodule")
    with pytest.raises(SkilledError, match="lib is a git submodule"):
        files("HEAD", skill)
