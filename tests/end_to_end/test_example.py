"""The README's first job: run the example, break it, and catch that."""

import re
import runpy
import shutil
import subprocess
import sys

import pytest

from support.agents import ScriptedModel, claude_then_codex, follows_skill
from support.examples import assert_page_shows
from support.project import REPOSITORY
from support.wheel import installed, wheel  # noqa: F401

EXAMPLES = REPOSITORY / "contrib/examples"
decide = runpy.run_path(str(EXAMPLES / "refund-policy/evals/stand_in.py"))["decide"]


def demo(project, *options, env=None):
    argv = [sys.executable, EXAMPLES / "demo.py", *options]
    done = subprocess.run(argv, env=project.env | (env or {}), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    (folder,) = project.tmp.glob("skilled-demo-*")
    return folder, done.stdout


def assert_only_the_edit_is_caught(project, folder):
    before, after = (folder / side / "iteration-1/report.json" for side in ("baseline", "candidate"))
    caught = project.skilled("compare", before, after, "--fail-on-regression", expect=1).out
    assert "refund-day-30" in caught
    assert "refund-day-3 " not in caught
    project.skilled("compare", before, before, "--fail-on-regression", expect=0)
    return before.read_text()


@pytest.mark.ci
def test_the_demo_catches_the_edit(project):
    folder, printed = demo(project)
    assert "stand-in" in printed
    assert_page_shows("README.md", printed)
    assert_only_the_edit_is_caught(project, folder)


@claude_then_codex
def test_a_real_agent_loads_the_example_skill_and_the_edit_is_caught(project, agent):
    def answer(read):
        # It can come only from what the CLI has shown to the model.
        return decide(read.replace("\\n", "\n"), re.search(r"(I bought|I opened|The toaster) .*?back\?", read)[0])

    with ScriptedModel(follows_skill("refund-policy", answer)) as model:
        folder, _ = demo(project, "--engine", agent, env=model.env)
    assert assert_only_the_edit_is_caught(project, folder).count('"skill_activation":"loaded"') == 6


@pytest.mark.ci
def test_it_installs_from_a_git_url_and_works_outside_the_checkout(project, installed):  # noqa: F811
    source = project.base / "source"
    for name in ("kernel", "plugins"):
        shutil.copytree(REPOSITORY / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPOSITORY / name, source)
    shutil.copytree(EXAMPLES / "refund-policy", project.base / "refund-policy")
    script = f"""
        (cd source; git init -q; git add .; git -c user.name=t -c user.email=t@localhost commit -qm x)
        pip install --quiet --no-deps --force-reinstall git+file://{source}
        rm -rf source
        skilled run refund-policy --format html
    """
    assert "6 of 6" in installed.shell(script, project.base, project.env).out
