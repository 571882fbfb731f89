import os
import subprocess
import sys

import pytest
import yaml

from skilled_plugins.commands.pre_push import leave_hook_environment
from support.project import REPOSITORY, SKILL_MD
from support.repositories import commit, git


@pytest.mark.parametrize(("venv", "path"), [("/cache/py_env-python3", "/usr/bin"), ("/mine", "/mine/bin:/usr/bin")])
def test_a_suite_gets_the_users_python_and_not_that_of_the_hook(monkeypatch, venv, path):
    monkeypatch.setenv("VIRTUAL_ENV", venv)
    monkeypatch.setenv("PATH", f"{venv}/bin:/usr/bin")
    leave_hook_environment()
    assert os.environ["PATH"] == path


@pytest.mark.slow
def test_the_real_pre_commit_stops_a_push_that_made_a_skill_worse_and_spends_nothing_on_others(project):
    pytest.importorskip("pre_commit")
    hooks = {hook["id"]: hook for hook in yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())}
    hook = hooks["skilled-against"] | {"language": "system", "args": ["--max-trials=40"]}
    del hook["minimum_pre_commit_version"]
    project.write(".pre-commit-config.yaml", {"repos": [{"repo": "local", "hooks": [hook]}]})
    project.suite(project.python_agent('answer(Path("SKILL.md").read_text())'))
    project.case("a", expect={"must_contain": ["hello"]})
    commit(project.root)
    git(project.base, "init", "--quiet", "--bare", "remote")
    git(project.root, "remote", "add", "origin", project.base / "remote")

    def run(*command):
        done = subprocess.run(command, cwd=project.root, env=project.env, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    def push(branch="main"):
        return run("git", "push", "origin", branch)

    run(sys.executable, "-m", "pre_commit", "install", "--hook-type=pre-push")
    assert (push()[0], len(project.calls())) == (0, 1)
    project.case("a", "hi", expect={"must_contain": ["hello"]})
    commit(project.root)
    code, said = push()
    assert (code, len(project.calls())) == (0, 1) and "No Skill has changed" in said
    project.write("SKILL.md", SKILL_MD.replace("hello", "goodbye"))
    commit(project.root)
    code, said = push()
    assert code == 1 and "Regressed: a passed" in said
    git(project.root, "switch", "--quiet", "--detach", "HEAD~")
    code, said = push()
    assert code == 1 and "only what is checked out" in said
