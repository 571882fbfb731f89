"""Two sides that are the same get no lift and no regression from luck, or from a model that changed between runs."""

import json
import re
import shutil

import pytest

from support.agents import ScriptedModel
from support.controls import set_refund, write_suite

TASKS = "123456"


@pytest.fixture
def run(project):
    """Runs six tasks on a model that passes those given: `alone` always, and `helped` once it has the Skill."""

    def run(*arguments, alone="", helped="", expect=None):
        def script(request):
            known = alone + helped * ("A refund is" in json.dumps(request.body))
            return "You get 42 EUR" if any(f"order {order}" in request.prompt for order in known) else "No idea"

        model.follow(script)
        return project.run(*arguments, env=model.env, expect=expect)

    write_suite(project, {"name": "chat", "model": {"provider": "anthropic", "name": "m"}})
    set_refund(project, 42)
    with ScriptedModel(lambda request: "") as model:
        yield run


def reused(project, number=None):
    return {case for case, row in project.rows(number, "without_skill").items() if row["reused_from"]}


@pytest.mark.parametrize(("then", "now"), [("", TASKS), (TASKS, "")], ids=["better", "worse"])
def test_a_model_that_changed_since_the_stored_baseline_gives_the_skill_no_effect(project, run, then, now):
    run("--baseline", alone=then)
    assert run("--reuse-baseline", alone=now).out.startswith("No effect of the Skill was seen")
    assert not reused(project)
    run("--reuse-baseline", "--max-trials=6", alone=now)
    assert {row["reused_from"] for row in project.rows(3, "without_skill").values()} == {"iteration-2"}


def test_three_fresh_trials_bear_out_a_real_lift_also_across_a_resume(project, run):
    run("--baseline", helped=TASKS)
    run("--reuse-baseline", "--max-trials=8", helped=TASKS, expect=3)
    assert not reused(project)
    assert run("--resume", "--max-trials=9", helped=TASKS, expect=0).out.startswith("The Skill helps")
    assert len(reused(project)) == 3
    run("--reuse-baseline", helped=TASKS)
    assert {row["reused_from"] for row in project.rows(3, "without_skill").values()} == {"iteration-1", None}


def test_single_runs_are_blamed_only_for_what_they_show(project, run):
    def compared(later, expect):
        sides = project.iteration(1), project.iteration(later)
        return project.skilled("compare", *sides, "--fail-on-regression", expect=expect).out.splitlines()[0]

    run(alone="12345")
    run(alone="3456")
    assert compared(2, 3).startswith("Incomplete: 2 of 6 cases did worse and 1 of 6 cases did better")
    assert compared(2, 3).endswith("two runs with `--iteration 5` can.")
    run()
    assert compared(3, 1).endswith("so the cause is the agent or its model, not the Skill.")
    set_refund(project, 24)
    run(alone="1234")
    assert compared(4, 1).startswith("Possible regression") and "--against" in compared(4, 1)


@pytest.mark.parametrize("seen_to_fail", [False, True])
def test_passes_from_days_ago_do_not_hide_the_fix_of_a_case_that_the_model_lost_since(project, run, seen_to_fail):
    (project.root / "SKILL.md").write_text((project.root / "SKILL.md").read_text().replace("A refund is", "It is"))
    shutil.copytree(project.root, project.base / "old")
    run("--iteration=4", alone=TASKS)
    for journal in project.output.glob("*/_store/trials.jsonl"):
        journal.write_text(re.sub(r'(?<="started_at":)\d+', lambda at: str(int(at[0]) - 10**5), journal.read_text()))
    if seen_to_fail:
        run(alone="12345")
    set_refund(project, 42)
    out = run("--against=../old", alone="12345", helped="6", expect=0).out
    assert out.startswith("Improved") and "stored trials" in out
