"""The commands agree with each other, and what they suggest works, wherever in a repository they are typed."""

import shlex
import sys

import pytest

from skilled.errors import SkilledError
from skilled_plugins.machine import probes
from skilled_plugins.servers.view.folder import ViewedFolder
from support.layouts import CASE, EVALS_JSON, SETTINGS, lay, skill, suite
from support.machine import bare, with_lister
from support.project import Project
from support.repositories import commit
from support.viewing import viewing


@pytest.fixture
def kit(tmp_path):
    """A repository whose Skills notes and refunds pass."""
    project = Project(tmp_path.resolve(), "kit")
    (project.root / "SKILL.md").unlink()
    for name in ("notes", "refunds"):
        lay(project.root, skill(f"skills/{name}") | suite(f"skills/{name}/evals"))
    commit(project.root)
    return project


def break_notes(kit):
    kit.write("skills/notes/evals/cases/a.yaml", CASE.replace("hi}", "bye}"))


def test_report_and_regrade_take_the_newest_run_wherever_it_went(kit):
    notes = kit.root / "skills/notes"
    assert "there are no stored runs here" in kit.skilled("report", expect=1).err
    alone = kit.run("skills/notes", expect=0).out.splitlines()[0]
    assert kit.skilled("report", expect=0).out.startswith(alone)

    break_notes(kit)
    kit.run(expect=1)
    for words, folder in [([], notes), ([], notes / "evals/cases"), (["skills/notes"], kit.root)]:
        shown = kit.skilled("report", *words, cwd=folder, expect=0)
        assert "FAILED" in shown.out and "skilled-workspace/notes" in shown.err
    assert "notes: 2 runs" in kit.skilled("history", cwd=notes / "evals/cases", expect=0).out
    assert kit.skilled("report", "skills/notes-workspace", expect=0).out.startswith(alone)
    assert "notes failed" in kit.skilled("report", expect=0).out

    assert "skilled-workspace/notes/iteration-1, skilled-workspace/refunds/" in kit.skilled("regrade", expect=1).err
    kit.write("skills/notes/evals/cases/a.yaml", CASE)
    assert "skilled-workspace/notes/iteration-2" in kit.skilled("regrade", cwd=notes, expect=0).out

    kit.run("skills/notes", "skills/refunds", expect=0)
    shown = kit.skilled("report", expect=0)
    assert shown.out.startswith("All 2 Skills passed.") and "skills/skilled-workspace" in shown.err


def test_regrade_does_not_take_one_iteration_for_a_whole_run(kit):
    kit.run("skills/notes", "--iteration=2", expect=0)
    refused = kit.skilled("regrade", "skills/notes", expect=1).err
    assert "skills/notes-workspace/iteration-1, skills/notes-workspace/iteration-2" in refused


def test_the_report_of_a_repository_is_not_taken_for_a_broken_one(kit):
    kit.run(expect=0)
    assert kit.skilled("report", "skilled-workspace/report.json", expect=0).out.startswith("All 2 Skills passed.")
    for path in ("skilled-workspace", "skilled-workspace/report.json"):
        assert kit.skilled("compare", path, path, expect=0).out.startswith("No regression found in 2 Skills.")


@pytest.mark.parametrize("path", [".", "skills/notes"])
def test_a_capped_run_says_what_its_resume_still_needs(kit, path):
    kit.write("skills/notes/evals/cases/b.yaml", CASE)
    stopped = kit.run(path, "--max-trials=1", expect=3).err
    _, *words = shlex.split(stopped.partition("To run what is missing, add a higher --max-trials to: ")[2])
    kit.skilled(*words, "--max-trials=3", expect=0)


@pytest.mark.ci
def test_doctor_tries_every_suite_of_a_repository(kit):
    out = bare(kit).skilled("doctor").out
    assert "notes, refunds are valid: 2 cases for stub in the sandbox none, which can start" in out
    codex = "environment: {type: none}\nengine: {name: codex}\n"
    lay(kit.root, skill("skills/coder") | suite("skills/coder/evals", settings=codex))
    lay(kit.root, skill("skills/torn") | suite("skills/torn/evals", "cases: ["))
    unset = SETTINGS.replace("command: sh", "command: '${UNSET}'")
    lay(kit.root, skill("skills/blank") | suite("skills/blank/evals", settings=unset))
    failures = [line.split()[1] for line in kit.skilled("doctor", expect=1).out.splitlines() if "  FAIL " in line]
    assert failures == ["torn:", "blank:", "coder:"]


def test_an_agent_that_is_chosen_for_some_suites_is_not_said_of_all(kit):
    lay(kit.root, skill("skills/loose") | {"skills/loose/evals/evals.json": EVALS_JSON})
    done = with_lister(bare(kit)).run("--dry-run", "--sandbox=none", expect=0)
    assert "loose: Using --engine lister" in done.err


def test_a_new_skill_is_explained_in_a_sentence(kit):
    lay(kit.root, skill("skills/fresh") | suite("skills/fresh/evals", settings=SETTINGS))
    assert "It counts as new: revision 'HEAD' has nothing at skills/fresh/." in kit.run("--against=HEAD", expect=0).out


def test_a_sandbox_whose_extra_is_missing_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "opensandbox", None)
    environment = probes.plain_environment("opensandbox")
    for use in (environment.reach, lambda: environment.prepare([], print)):
        with pytest.raises(SkilledError, match=r"pip install 'skilled-eval\[opensandbox\]'"):
            use()


def test_a_line_begins_with_its_kind_during_a_run_as_well(kit):
    kit.write("skills/notes/evals/eval.yaml", SETTINGS.replace("command: sh", "command: no-such-program"))
    assert "\nerror: notes: " in "\n" + kit.run(expect=1).err


def test_the_app_shows_a_skills_part_in_its_repositorys_run_and_no_other(kit):
    kit.run(expect=0)
    with viewing(kit, "--no-browser", cwd=kit.root / "skills/notes") as app:
        own, other = (f"../skilled-workspace/{name}/iteration-1" for name in ("notes", "refunds"))
        assert own in app.get("", follow_redirects=True).text
        assert app.get("run", params={"name": own}).status_code == 200
        assert app.get("run", params={"name": other}).status_code == 404
    (kit.root / "skilled-workspace").rename(kit.base / "elsewhere")
    (kit.root / "skilled-workspace").symlink_to(kit.base / "elsewhere")
    notes = kit.root / "skills/notes"
    assert ViewedFolder(notes).places == [notes, kit.root / "skills/notes-workspace"]


def test_a_skills_name_in_place_of_its_folder_leads_to_the_folder(kit):
    lay(kit.root, skill("skills/help-desk", name="support") | suite("skills/help-desk/evals"))
    for command, typed in [("run", "support"), ("validate", "skills/helpdesk")]:
        assert "does not exist. Did you mean skills/help-desk?" in kit.skilled(command, typed, expect=1).err


def test_one_suites_many_problems_do_not_bury_the_other_skills(kit):
    lay(kit.root, {f"skills/notes/evals/cases/bad-{number}.yaml": "input: [" for number in range(20)})
    assert kit.skilled("validate", expect=1).err.count("/bad-") == 4
    assert kit.skilled("validate", "skills/notes", expect=1).err.count("/bad-") == 20
