import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from skilled_plugins.commands.pre_commit import to_validate
from support.project import REPOSITORY, SKILL_MD
from support.repositories import OFFLINE_PIP, commit, copy_of_the_project, git


@pytest.mark.parametrize(
    ("files", "checked"),
    [
        (["README.md", "src/main.py"], []),
        (["a/SKILL.md", "a/references/gone.md", "a/evals/cases/x.yaml"], ["a/SKILL.md", "a/evals/eval.yaml"]),
        (["a/evals/fixtures/broken/SKILL.md"], ["a/SKILL.md", "a/evals/eval.yaml"]),
        (["evals/untested/scripts/x.py"], ["evals/untested/SKILL.md"]),
        (["plain/notes.md"], ["plain/evals/eval.yml"]),
        (["removed/SKILL.md"], []),
    ],
)
def test_finds_what_a_file_belongs_to(project, monkeypatch, files, checked):
    names = ["a/SKILL.md", "a/evals/eval.yaml", "a/evals/fixtures/broken/SKILL.md", "evals/untested/SKILL.md"]
    for name in [*names, "plain/evals/eval.yml"]:
        project.write(name, "")
    (project.root / "SKILL.md").unlink()
    monkeypatch.chdir(project.root)
    assert list(map(str, to_validate(files))) == checked


@pytest.mark.parametrize(
    ("file", "is_deleted", "reached"),
    [
        ("README.md", False, []),
        ("skills/refunds/SKILL.md", False, ["refunds"]),
        ("shared/deadlines.md", False, ["bare", "deliveries", "refunds"]),
        ("evals/apart/cases/a.yaml", False, ["apart"]),
        ("skilled.yaml", False, ["apart", "bare", "deliveries", "opening-hours", "refunds"]),
        ("commands/start.md", False, ["apart", "deliveries", "opening-hours", "refunds"]),
        ("fixtures/order.txt", False, ["apart"]),
        ("fixtures/order.txt", True, ["apart", "deliveries", "opening-hours", "refunds"]),
    ],
)
def test_finds_the_skills_that_a_file_outside_them_reaches(project, monkeypatch, file, is_deleted, reached):
    shutil.copytree(REPOSITORY / "contrib/examples/help-desk", project.root, dirs_exist_ok=True)
    (project.root / "SKILL.md").unlink()
    project.write("skilled.yaml", {"environment": {"type": "none"}, "engine": {"name": "claude_code"}})
    project.write("commands/start.md", "Start.")
    project.write("fixtures/order.txt", "1")
    project.write("skills/bare/SKILL.md", SKILL_MD.replace("greeter", "bare") + "[See](../../shared/deadlines.md)")
    project.write("skills/apart/SKILL.md", SKILL_MD.replace("greeter", "apart"))
    project.write("evals/apart/eval.yaml", {"schema_version": "v1alpha1"})
    project.write(
        "evals/apart/cases/a.yaml", {"input": {"prompt": "go"}, "context": {"repo_fixture": "../../fixtures"}}
    )
    git(project.root, "init", "--quiet")
    monkeypatch.chdir(project.root)
    if is_deleted:
        shutil.rmtree("fixtures")
    paths = to_validate([], [file]) if is_deleted else to_validate([file])
    assert sorted(path.parent.name for path in paths if path.name == "SKILL.md") == reached
    assert ("apart" in reached) == (Path("evals/apart/eval.yaml") in paths)


def test_deleting_a_skill_does_not_reach_a_suite_that_was_broken_anyway(project, monkeypatch):
    (project.root / "SKILL.md").unlink()
    for name in ("broken", "other"):
        project.write(f"skills/{name}/SKILL.md", SKILL_MD.replace("greeter", name))
        project.write(f"skills/{name}/evals/evals.json", "[]")
    git(project.root, "init", "--quiet")
    monkeypatch.chdir(project.root)
    assert to_validate([], ["skills/retired/SKILL.md", "skills/retired/evals/evals.json"]) == []


@pytest.mark.ci
def test_the_real_pre_commit_installs_the_documented_hook_and_stops_bad_commits(project):
    pytest.importorskip("pre_commit")
    source = copy_of_the_project(project.base / "skilled")
    config = re.search(r"```yaml\n(repos:.*?)```", (REPOSITORY / "docs/ci.md").read_text(), re.DOTALL)[1]
    project.write(".pre-commit-config.yaml", re.sub(r"https://\S+", str(source), config).replace("REF", commit(source)))
    project.write("SKILL.md", SKILL_MD + "See `references/tone.md`.\n")
    tone = project.write("references/tone.md", "Warm.")
    project.suite()
    project.case("a", expect={"must_contain": ["hello"]})
    git(project.root, "init", "--quiet")

    def hook():
        git(project.root, "add", "--all")
        env = project.env | OFFLINE_PIP | {"PIP_NO_COMPILE": "0", "VIRTUALENV_NO_SEED": "1"}
        command = [sys.executable, "-m", "pre_commit", "run"]
        done = subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True)
        return done.returncode, done.stdout

    assert hook()[0] == 0
    commit(project.root)
    project.case("unchecked")
    code, said = hook()
    assert code == 1 and "has no checks" in said
    git(project.root, "rm", "--quiet", "--force", "evals/cases/unchecked.yaml", tone)
    code, said = hook()
    assert code == 1 and "'references/tone.md' does not exist" in said
