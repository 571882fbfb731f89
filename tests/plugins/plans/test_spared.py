"""Whether an edit spared a trial, first by the rules and then with agents that really read."""

import os
from dataclasses import replace

import pytest

from skilled.contract.evidence import Attempt
from skilled.contract.report import Row
from skilled.contract.tree import File, Tree
from skilled.plugin import Arm, Grader, Skill
from skilled_plugins.sandboxes.host.sandbox import HostSandbox
from support.agents import ScriptedModel, both_agents, each_conversation, quick_engine
from support.observing import BODY, FILES, TASK, TRIGGER, Observed
from support.plugin_kit import skill_md

A, B = {"references/a.md": "Edited."}, {"references/b.md": "Edited."}
NEW_BODY = {"SKILL.md": skill_md("greet", "Wave.")}


def row_of(observed, *read, **fields):
    paths = [f"{observed.folder}/{path}" for path in read]
    return Row(**{"case_id": "a", "status": "PASS", "skill_files_read": paths, "skills_chosen": []} | fields)


def shell_engine(script):
    return {"name": "sh", "custom": {"response_format": "text", "local": {"command": "sh", "args": ["-c", script]}}}


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return Observed(tmp_path_factory.mktemp("task"))


def test_a_trial_is_spared_by_an_edit_to_what_it_did_not_read(task):
    row = row_of(task, "SKILL.md", "references/a.md")
    assert [task.edit(each).spared(task.case, row) for each in (B, A, A | B, NEW_BODY)] == [True, False, False, False]
    assert task.edit(NEW_BODY).spared(task.case, row_of(task))


@pytest.mark.parametrize(
    "changes",
    [
        {"references/c.md": "Added."},
        {"references/b.md": None},
        {"references/b.md": None, "references/c.md": FILES["references/b.md"]},
        {"references/b.md": File(FILES["references/b.md"].encode(), "executable")},
        {"references/b.md": File(b"a.md", "link")},
        {"references/b.md": ""},
        {"SKILL.md": skill_md("greet", BODY, "Does something else.")},
        {"SKILL.md": FILES["SKILL.md"].replace("---\nG", "model: haiku\n---\nG")},
        {"SKILL.md": File(FILES["SKILL.md"].encode() + b"\xff")},
    ],
)
def test_what_can_be_met_without_opening_a_file_spares_nothing(tmp_path, changes):
    observed = Observed(tmp_path, "codex")
    edit = observed.edit(changes)
    assert (edit.can_spare(observed.case), edit.spared(observed.case, row_of(observed))) == (False, None)


def test_without_a_description_the_body_is_listed(tmp_path):
    observed = Observed(tmp_path, files={"SKILL.md": "---\nname: greet\n---\nGreets.\n"})
    assert not observed.edit({"SKILL.md": "---\nname: greet\n---\nWaves.\n"}).can_spare(observed.case)


@pytest.mark.parametrize(
    "fields",
    [
        {"skill_files_read": None},
        {"status": "ERROR", "error_kind": "infrastructure"},
        {"status": "ERROR", "error_kind": "agent", "error": "it timed out"},
        {"attempts": [Attempt(error_kind="agent", error="it timed out")]},
    ],
)
def test_a_trial_that_does_not_tell_leaves_it_in_doubt(task, fields):
    assert task.edit(B).spared(task.case, row_of(task, **fields)) is None


@pytest.mark.parametrize(("folder", "wanted"), [(".", True), ('"$EVAL_SKILL_DIR"', False)])
def test_a_check_that_reads_the_skill_is_reached_by_any_edit(tmp_path, folder, wanted):
    command = f"test -s {folder}/x"
    judges = [
        {"type": "rule_based", "success": [{"command_succeeds": {"run": command}}]},
        {"type": "script", "script_path": "evals/check.sh"},
    ]
    for judge in judges:
        observed = Observed(tmp_path, case=TASK | {"judge": judge}, files={"evals/check.sh": f"#!/bin/sh\n{command}"})
        assert observed.edit(B).can_spare(observed.case) is wanted


def test_so_is_one_that_runs_a_file_of_the_case_which_reads_it(tmp_path):
    judge = {"type": "rule_based", "success": [{"command_succeeds": "sh check.sh"}]}
    context = {"files": {"check.sh": 'cmp out.txt "$EVAL_SKILL_DIR/references/b.md"'}}
    observed = Observed(tmp_path, case=TASK | {"judge": judge, "context": context})
    assert not observed.edit(B).can_spare(observed.case)


def test_a_grader_that_does_not_say_may_read_it(task):
    class Strangers(Grader):
        def grade(self, work):
            raise NotImplementedError

    checks = replace(task.case.checks, judges=(Strangers(type="strangers"),))
    assert not task.edit(B).can_spare(replace(task.case, checks=checks))


def test_an_edit_to_a_set_up_file_reaches_every_case(tmp_path):
    step = {"run": "cat b.md", "files": ["references/b.md"]}
    observed = Observed(tmp_path, environment={"type": "none", "setup_steps": [step]})
    assert [observed.edit(each).can_spare(observed.case) for each in (A, B)] == [True, False]


def test_a_body_that_runs_a_command_may_fail_to_load(tmp_path):
    observed = Observed(tmp_path, case=TRIGGER)
    assert observed.edit(NEW_BODY).can_spare(observed.case)
    assert not observed.edit({"SKILL.md": skill_md("greet", "It is !`date`.")}).can_spare(observed.case)


def test_a_sibling_reaches_a_trigger_test_by_its_description_or_by_being_chosen(tmp_path):
    def wave(*words):
        return (Skill("wave", tmp_path / "wave", Tree({"SKILL.md": File(skill_md("wave", *words).encode())})),)

    observed = Observed(tmp_path, case=TRIGGER)
    observed.arm = Arm.of("new", "candidate", replace(observed.agent, siblings=wave("Lift a hand.")))
    rows = [row_of(observed, skills_chosen=chosen) for chosen in (["greet"], ["wave", "greet"], None)]
    assert [observed.against(siblings=wave("Nod.")).spared(observed.case, row) for row in rows] == [True, None, None]
    assert not observed.against(siblings=wave("Lift a hand.", "Greets too.")).can_spare(observed.case)


def test_our_own_reading_neither_counts_nor_hides_the_agents(tmp_path):
    observed = Observed(tmp_path, shell_engine("cp references/a.md out.txt; ls -lR"))
    assert observed.run().skill_files_read == ["references/a.md"]


def test_a_name_that_is_not_text_is_matched(tmp_path):
    observed = Observed(tmp_path, shell_engine("cksum caf* >/dev/null"), files={os.fsdecode(b"caf\xe9"): "Coffee."})
    assert observed.edit({os.fsdecode(b"caf\xe9"): "Tea."}).spared(observed.case, observed.run()) is False


def test_a_plain_trial_is_not_watched_and_a_watch_that_fails_costs_no_trial(tmp_path, monkeypatch):
    def watch(sandbox, paths):
        watched.append(paths)
        raise OSError("no watches are left")

    watched, observed = [], Observed(tmp_path, shell_engine("echo done"))
    monkeypatch.setattr(HostSandbox, "watch", watch)
    assert "skill_files_read" not in observed.run(observe_reads=False).model_dump() and not watched
    row = observed.run()
    assert (row.status, row.skill_files_read, len(watched)) == ("PASS", None, 1)
    monkeypatch.delattr(HostSandbox, "watch")
    assert observed.run().skill_files_read is None


def on_model(monkeypatch, observed, *script):
    with ScriptedModel(each_conversation(list(script))) as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        return observed.run()


@pytest.fixture
def user(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    return monkeypatch


@both_agents
def test_a_confined_agent_is_seen_to_read_one_reference_of_two(user, tmp_path, agent):
    """Their confinement mounts the Skill read-only, where a read leaves no access time."""
    observed = Observed(tmp_path, agent)
    row = on_model(user, observed, {"skill": "greet"}, {"shell": f"cd {observed.folder}; cat ref*/a*"}, "Done.")
    assert [observed.edit(each).spared(observed.case, row) for each in (A, B, NEW_BODY)] == [False, True, False]


@both_agents
def test_a_trigger_test_is_spared_by_a_new_body(user, tmp_path, agent):
    """With this many Skills in one folder, the engine would fetch all their files for itself."""
    others = {f"../{name}/SKILL.md": skill_md(name, "Nod.") for name in ("bow", "nod", "wave")}
    skills = [{"path": "."}, *({"path": os.path.dirname(path)} for path in others)]
    observed = Observed(tmp_path, quick_engine(agent), TRIGGER, others, skills=skills)
    row = on_model(user, observed, {"skill": "greet"}, {"text": "Done.", "sleep": 100})
    assert (row.status, row.skill_files_read) == ("PASS", [])
    assert observed.edit(NEW_BODY | A).spared(observed.case, row)
