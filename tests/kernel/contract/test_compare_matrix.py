"""Comparing runs that have several agents."""

import json
import random
from itertools import pairwise

import pytest

from skilled.contract.compare import compare_runs
from skilled.contract.report import ArmRecord, Configuration, Report
from skilled.errors import SkilledError
from support.rows import rows


def matrix(engine="e", **agents):
    """Each model has outcomes for each case, a letter to an iteration."""
    arms = [
        ArmRecord(
            id=model, role="candidate", engine=engine, agent=model, requested_configuration=Configuration(model=model)
        )
        for model in agents
    ]
    return [
        Report(
            arms=arms,
            case_results=[row for model, cases in agents.items() for row in rows([c[n] for c in cases], arm=model)],
        )
        for n in range(len(next(iter(agents.values()))[0]))
    ]


def plain(model, outcome):
    return [Report(engine_name="e", model_name=model, case_results=rows([outcome]))]


def test_a_gain_on_one_agent_does_not_hide_a_loss_on_another():
    found = compare_runs(matrix(a=["P"], b=["F"]), matrix(b=["P"], a=["F"]))
    assert (found.verdict, found.has_regressions, found.summary.matched) == ("regressed", True, 2)
    assert {case.agent: case.regression for case in found.cases} == {"a": True, "b": False}


def test_an_agent_that_could_not_have_shown_a_regression_leaves_the_whole_incomplete():
    found = compare_runs(matrix(a=["F"], b=["F"]), matrix(a=["P"], b=["F"]))
    assert (found.verdict, found.incomplete_reason) == ("incomplete", "nothing_passed")


def test_the_same_names_on_another_engine_are_compared_with_a_warning():
    found = compare_runs(matrix(a=["P"], b=["P"]), matrix("other", a=["P"], b=["P"]))
    assert (found.summary.matched, found.warnings[0]) == (2, "The engine differs: e before, other after.")


def test_a_plain_run_is_compared_with_its_own_agent_or_refused():
    found = compare_runs(matrix(a=["F"], b=["P"]), plain("b", "F"))
    assert (found.verdict, [(each.before, each.after) for each in found.agents]) == (
        "regressed",
        [("b", ""), ("a", None)],
    )
    with pytest.raises(SkilledError, match="e with c before; e with a, e with b after"):
        compare_runs(plain("c", "P"), matrix(a=["P"], b=["P"]))


def test_two_plain_runs_have_no_agents_in_their_json():
    written = json.loads(compare_runs(plain("a", "P"), plain("b", "P")).model_dump_json())
    assert "agents" not in written
    assert "agent" not in written["cases"][0]


def test_more_agents_need_more_evidence():
    """Three passes and then three failures have a chance of just 1 in 20."""
    assert compare_runs(matrix(a=["PPP"]), matrix(a=["FFF"])).verdict == "regressed"
    assert compare_runs(matrix(a=["PPP"], b=["PPP"]), matrix(a=["FFF"], b=["PPP"])).verdict == "incomplete"
    assert compare_runs(matrix(a=["PPPP"], b=["PPPP"]), matrix(a=["FFFF"], b=["PPPP"])).verdict == "regressed"


@pytest.mark.ci
def test_false_alarms_are_bounded_for_the_whole_matrix():
    chance = random.Random(1)

    def noise():
        return matrix(**{model: ["".join(chance.choices("PF", k=5)) for _ in range(3)] for model in "abcdef"})

    runs = [noise() for _ in range(201)]
    assert sum(compare_runs(*pair).has_regressions for pair in pairwise(runs)) <= 10
