import json
import os
import random
import shutil
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from skilled.api import SkilledError, load_suite
from skilled.plugin.files import read_folder
from skilled_plugins.plans.against.earlier import earlier_skills
from skilled_plugins.plans.against.earlier_repository import locate
from skilled_plugins.plans.against.revision import Revision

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


@contextmanager
def earlier_folder(old, skill):
    if isinstance(source := locate(old, skill), Path):
        yield source
        return
    with closing(Revision(old, source)) as revision:
        revision.fetch([skill])
        yield revision.place(skill)


def write(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def earlier(skill, *others):
    """The old side of a suite that lists these folders beside its own Skill."""
    entries = [{"path": str(path), "target": f"skills/{n}"} for n, path in enumerate([".", *others])]
    engine = {"name": "a", "custom": {"local": {"command": "true"}}}
    settings = {"environment": {"type": "none"}, "engine": engine, "skills": entries}
    write(skill, {"evals/eval.yaml": json.dumps(settings), "evals/cases/a.yaml": "input: {prompt: go}"})
    return earlier_skills("HEAD", load_suite(skill))


def texts(skill):
    return {path: file.data.decode() for path, file in skill.files.items()}


def files(old, skill):
    with earlier_folder(old, skill) as folder:
        return {path: file.data for path, file in read_folder(folder)}


def test_a_revision_is_read_without_touching_the_repository(skill, tmp_path):
    hook = tmp_path / "repo/.git/hooks/post-index-change"
    (skill / "staged.md").write_text("staged")
    git(skill, "add", "staged.md")
    git(skill, "config", "core.splitIndex", "true")
    hook.write_text("#!/bin/sh\ntouch hook-ran\n")
    hook.chmod(0o755)
    before = dict(read_folder(tmp_path))
    with earlier_folder("HEAD", skill) as folder:
        assert os.listdir(folder) == ["SKILL.md"]
        assert (folder / "SKILL.md").read_text() == "first\n"
    assert dict(read_folder(tmp_path)) == before


def test_files_come_out_as_in_a_checkout(skill):
    (skill / ".gitattributes").write_text("*.md export-ignore text eol=crlf\n")
    (skill / "run.sh").write_text("true")
    (skill / "run.sh").chmod(0o755)
    (skill / "link").symlink_to("run.sh")
    commit(skill)
    with earlier_folder("HEAD", skill) as folder:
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
    write(skill.parent / "new", {"SKILL.md": "new"})
    with pytest.raises(SkilledError, match="has nothing at skills/new/"):
        earlier(skill.parent / "new")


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


def test_what_git_ignores_is_the_same_on_both_sides_and_other_new_files_are_added(skill, tmp_path):
    write(tmp_path / "repo", {".gitignore": "node_modules\n*.built\n"})
    (skill / "tool").symlink_to("node_modules/dep/index.js")
    commit(skill)
    ignored = {"node_modules/dep/index.js": "1", "a.built": "2", "fresh/b.built": "3"}
    write(skill, {**ignored, "fresh/notes.md": "new"})
    found = earlier(skill)
    assert texts(found.skill) == {"SKILL.md": "edited\n", "tool": "node_modules/dep/index.js", **ignored}
    assert found.edits == "fresh/notes.md (added)"


def test_a_file_that_the_revision_tracked_comes_from_it_though_it_is_ignored_now(skill):
    write(skill, {"data": "then", "lib/x": "then", "out": "a file then"})
    commit(skill)
    git(skill, "rm", "-r", "--force", "data", "lib", "out")
    write(skill, {".gitignore": "data\nlib\nout\n", "data": "now", "lib": "a file now", "out/x": "now"})
    assert texts(earlier(skill).skill) == {
        "SKILL.md": "edited\n",
        "data": "then",
        "lib/x": "then",
        "out": "a file then",
    }


def test_other_skills_are_as_the_user_would_have_had_them(skill, tmp_path):
    rival, new, ignored, outside = (*(skill.parent / name for name in ("rival", "new", "vendor/x")), tmp_path / "out")
    write(skill.parent, {"rival/SKILL.md": "then", ".gitignore": "vendor\n*.built\n"})
    commit(tmp_path / "repo")
    write(rival, {"a.built": "built"})
    for folder in (rival, new, ignored, outside):
        write(folder, {"SKILL.md": "now"})
    found = earlier(skill, rival, new, ignored, outside)
    assert {other.name: texts(other) for other in found.other_skills} == {
        "rival": {"SKILL.md": "then", "a.built": "built"},
        "x": {"SKILL.md": "now"},
        "out": {"SKILL.md": "now"},
    }
    assert (found.edits, found.other_edits, found.outside) == ("", "new (added), rival", ("x", "out"))


def test_another_skill_in_a_submodule_comes_from_the_commit_that_was_pinned(skill, tmp_path):
    for name in ("pinned", "cloned"):
        write(skill.parent / name, {f"{name}/SKILL.md": "then"})
        git(skill.parent / name, "init")
        commit(skill.parent / name)
    git(skill.parent, "add", "pinned")
    git(skill.parent, "commit", "-m", "Pin")
    for name in ("pinned", "cloned"):
        write(skill.parent / name, {f"{name}/SKILL.md": "now"})
        commit(skill.parent / name)
    found = earlier(skill, "../pinned/pinned", "../cloned/cloned")
    assert [texts(other)["SKILL.md"] for other in found.other_skills] == ["then", "now"]
    assert found.outside == ("cloned",)


def test_a_link_out_of_the_skill_leads_to_the_file_as_it_was(skill, tmp_path):
    (skill / "shared.md").symlink_to("../../elsewhere.txt")
    commit(skill)
    (tmp_path / "repo/elsewhere.txt").write_text("edited")
    with earlier_folder("HEAD", skill) as folder:
        assert (folder / "shared.md").read_text() == "not the Skill's"


@pytest.mark.parametrize("seed", range(8))
def test_whatever_is_fetched_reads_as_it_did_when_it_was_committed(skill, tmp_path, seed):
    rng, top = random.Random(seed), tmp_path / "repo"
    folders = ["a", "a/b", "a.b", "a0", "c/d"]
    write(top, {f"{folder}/{name}": f"{folder} {name}" for folder in folders for name in "xy"})
    places = [*folders, *(f"{folder}/{name}" for folder in folders for name in ("x", "link"))]
    for folder in folders:
        target = top / rng.choice(places)
        (top / folder / "link").symlink_to(rng.choice([target, os.path.relpath(target, top / folder)]))
    commit(top)

    def read(path):
        return path.read_text() if os.path.isfile(path) else None

    paths = [top / place / rest for place in places for rest in ("", "y", "link", "link/y")]
    expected = {path: read(path) for path in rng.sample(paths, 20)}
    for folder in ("a", "a.b", "a0", "c"):
        shutil.rmtree(top / folder)
    with closing(Revision("HEAD", locate("HEAD", top))) as revision:
        for path, text in expected.items():
            revision.fetch([path])
            assert read(revision.place(path)) == text, path
