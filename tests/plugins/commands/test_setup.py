import json
import os
import shutil

import pytest
from click.testing import CliRunner

from skilled.cli import cli
from skilled.errors import SkilledError
from skilled_plugins.authoring.workflow import WORKFLOW, installed

COPY = ".claude/skills/skilled-improve"


@pytest.fixture
def here(project, monkeypatch):
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("HOME", str(project.home))
    return project.root


def command(*arguments):
    words = ["setup", "--host", "claude-code", *map(str, arguments)]
    return CliRunner().invoke(cli, words, catch_exceptions=False).output


def snapshot(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_left_alone(project, reason):
    before = snapshot(project.base)
    for arguments in ([], ["--remove"]):
        with pytest.raises(SkilledError, match=reason):
            command(*arguments)
    assert snapshot(project.base) == before


@pytest.mark.parametrize(("host", "folder"), [("claude-code", ".claude"), ("codex", ".agents")])
def test_installs_the_skill_without_its_suite_and_nothing_else(project, host, folder):
    before = snapshot(project.base)
    project.skilled("setup", "--host", host, "--project", project.root, cwd=project.tmp, expect=0)
    added = {path for path, content in snapshot(project.base).items() if content and path not in before}
    names = ["SKILL.md", "references/cases.md", "references/evidence.md", ".skilled-setup.json"]
    assert added == {f"greeter/{folder}/skills/skilled-improve/{name}" for name in names}


def test_a_refusal_exits_1(project):
    assert "no agent is named 'chat'" in project.skilled("setup", "--host", "chat", expect=1).err
    project.write(f"{COPY}/SKILL.md", "Mine.")
    assert "not installed by" in project.skilled("setup", "--host", "claude-code", expect=1).err


def test_repeating_changes_nothing_and_removing_spares_the_neighbours(project, here):
    project.write(".claude/skills/other/SKILL.md", "Mine.")
    before = snapshot(here)
    assert "Installed" in command() and "up to date" in command()
    assert "Removed" in command("--remove") and "not installed" in command("--remove")
    assert snapshot(here) == before


def test_updates_an_older_copy(project, here, monkeypatch):
    older = shutil.copytree(WORKFLOW, project.base / "older" / WORKFLOW.name)
    (older / "SKILL.md").write_text("Older.")
    (older / "dropped.md").write_text("Dropped since.")
    with monkeypatch.context() as patch:
        patch.setattr(installed, "WORKFLOW", older)
        command()
    assert "Updated" in command()
    assert (here / COPY / "SKILL.md").read_bytes() == (WORKFLOW / "SKILL.md").read_bytes()
    assert not (here / COPY / "dropped.md").exists() and os.listdir(here / ".claude") == ["skills"]


def test_a_full_disk_leaves_no_half_copy(here, monkeypatch):
    def fail(folder, files):
        (folder / "new").mkdir()
        raise OSError("No space left on device")

    monkeypatch.setattr(installed, "write_folder", fail)
    with pytest.raises(OSError):
        command()
    assert snapshot(here / ".claude") == {"skills": False}


def test_line_endings_and_the_finder_are_not_edits(here):
    command()
    for path in filter(os.path.isfile, list((here / COPY).rglob("*"))):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    (here / COPY / ".DS_Store").write_bytes(b"\0")
    assert "up to date" in command() and "Removed" in command("--remove")


@pytest.mark.parametrize("name", ["SKILL.md", "notes.md", "evals/eval.yaml"])
def test_keeps_a_copy_with_a_changed_or_added_file(project, here, name):
    command()
    project.write(f"{COPY}/{name}", "Mine.")
    assert_left_alone(project, f"edited.*{name}")


def test_keeps_a_copy_with_a_file_deleted_or_linked(project, here):
    command()
    moved = (here / COPY / "SKILL.md").rename(project.base / "moved.md")
    assert_left_alone(project, "edited")
    (here / COPY / "SKILL.md").symlink_to(moved)
    assert_left_alone(project, "edited")


@pytest.mark.parametrize("receipt", ["", "[]", "{}", json.dumps({"files": ["SKILL.md"]})])
def test_keeps_a_copy_whose_receipt_is_damaged(project, here, receipt):
    command()
    project.write(f"{COPY}/.skilled-setup.json", receipt)
    assert_left_alone(project, "not installed by")


@pytest.mark.parametrize("name", [".claude", ".claude/skills", COPY])
def test_never_writes_through_a_link_or_over_a_file(project, here, name):
    command()
    elsewhere = (here / name).rename(project.base / "elsewhere")
    for target in (elsewhere, project.base / "nothing"):
        (here / name).symlink_to(target)
        assert_left_alone(project, "symbolic link")
        (here / name).unlink()
    project.write(name, "A file.")
    assert_left_alone(project, "not a folder")


def test_the_home_folder_must_be_asked_for(project, here, monkeypatch):
    monkeypatch.chdir(project.home)
    with pytest.raises(SkilledError, match="every project"):
        command()
    assert "Installed" in command("--project", project.home)
