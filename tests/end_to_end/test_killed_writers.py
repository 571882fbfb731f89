"""Commands that write or remove a user's files, killed part of the way through and then given again."""

import json
import os
import signal
import subprocess
import sys
from itertools import count

import pytest

from skilled_plugins.authoring.drafting import draft
from skilled_plugins.authoring.drafting.session import DraftingSession
from skilled_plugins.authoring.import_tests import import_tests
from skilled_plugins.history.cleaning import plan_cleanup
from support.drafts import drafter, handing_in, task
from support.optimizing import RULE, SKILL_MD, calls, mendable, optimize, report_of

# A file that was about to be opened is left empty, as by a kill just after.
KILLED_AT_A_STEP = """
import itertools, os, sys
from skilled.cli import main
steps, last = itertools.count(1), int(sys.argv.pop())
def hook(event, arguments):
    is_opening = event == "open" and arguments[2] & os.O_CREAT
    if (is_opening or event == "os.rename") and "evals/" in str(arguments[0]) and next(steps) == last:
        if is_opening:
            os.close(os.open(arguments[0], arguments[2]))
        os.kill(os.getpid(), 9)
sys.addaudithook(hook)
main()
"""


@pytest.mark.parametrize("step", ["2", "6"])
def test_an_import_is_finished_by_the_same_command(project, step):
    cases = [{"id": name, "prompt": f"Greet {name}", "expectations": ["It greets"]} for name in "ab"]
    file = project.write("evals/evals.json", json.dumps(cases))
    command = [sys.executable, "-c", KILLED_AT_A_STEP, "import", file, "--engine=chat", "--sandbox=none", step]
    assert subprocess.run(command, cwd=project.root, env=project.env).returncode == -signal.SIGKILL
    assert not (project.root / "evals/eval.yaml").exists()
    assert all("It greets" in case.read_text() for case in project.root.glob("evals/cases/*.yaml"))
    import_tests(file, None, False, "chat", "none", None)
    written = sorted(path.name for path in (project.root / "evals").rglob("*"))
    assert written == ["a.yaml", "b.yaml", "cases", "eval.yaml", "evals.json"]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("last_save", [1, 3])
def test_drafting_pays_for_no_turn_twice(project, monkeypatch, last_save):
    """The first save is before the turn, and the third before the drafts join the suite."""
    drafter(project, handing_in(ann=task(), bo=task("Greet Bo.")), {}, {})
    project.case("ann", "Is this taken?", expect={"must_contain": ["yes"]})
    saves, save = count(1), DraftingSession.save

    def save_until_killed(session):
        if next(saves) > last_save:
            raise Killed
        save(session)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(DraftingSession, "save", save_until_killed)
        draft(project.root, 2)
    assert [each.status for each in draft(project.root, 2).drafts] == ["kept", "kept"]
    assert sorted(os.listdir(project.root / "evals/cases")) == ["ann-2.yaml", "ann.yaml", "bo.yaml"]
    assert len(project.calls()) == 1


@pytest.mark.parametrize(("step", "survivor"), [("rename", "iteration-1"), ("rmdir", "_store")])
def test_a_clean_up_is_finished_by_the_next(project, monkeypatch, step, survivor):
    project.suite()
    project.case("a", expect={"must_contain": ["hello"]})
    for iterations in (2, 1):
        project.run("--iteration", iterations, expect=0)
    carry_on = getattr(os, step)

    def until_killed(path, *arguments, **options):
        if os.path.basename(path) == survivor:
            raise Killed
        carry_on(path, *arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(os, step, until_killed)
        list(plan_cleanup(project.root, 1).carry_out())
    project.skilled("clean", "--keep=1", "--yes", expect=0)
    assert os.listdir(project.output) == ["iteration-3"]


def test_a_resume_finishes_applying_an_optimization(project):
    mendable(project)
    optimize(project, expect=0)
    paid = calls(project, "agent")
    project.write("SKILL.md", f"{SKILL_MD}{RULE}\n")  # As a kill during --apply leaves it.
    project.skilled("optimize", "--resume", "--apply", expect=0)
    assert (report_of(project)["applied"], calls(project, "agent")) == (True, paid)
