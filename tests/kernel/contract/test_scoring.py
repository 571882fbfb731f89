import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilled.contract.benchmark import summarise, tally
from skilled.contract.report import Row
from skilled.contract.scoring import credit, score
from skilled.contract.usage import Usage, total
from skilled.plugin import Check, Findings
from support.report_data import graded, row

GATE_FAILED = {"status": "FAIL", "gates": {"passed": False}, "grading": graded(status="SKIP"), "has_judge": True}


def rows(*data):
    return [Row.model_validate(each) for each in data]


def error(kind, case_id="a", **fields):
    return row(case_id, status="ERROR", error_kind=kind, has_judge=True) | fields


def scored(passes, **more):
    return score("r", Findings([Check(n % 3, f"text {each}", each) for n, each in enumerate(passes)]), **more)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (row(**GATE_FAILED), 0),
        (row(**GATE_FAILED | {"has_judge": False}), None),
        (row("a", True, False, False, False), 0.25),
        (row("a", True, True, True, True), 1),
        (row(status="FAIL", grading=graded(True, status="FAIL", fail_reason="exited 1")), 0),
        (row(has_judge=False), None),
        (row(grading=graded(), has_judge=True), None),
        (error("agent"), 0),
        (error("infrastructure"), None),
        (error("grader"), None),
        (row("a", True, has_judge=True, attempts=[{"error_kind": "agent", "error": "slow"}]), 0),
        (row("a", True, has_judge=True, attempts=[{"error_kind": "infrastructure", "error": "429"}]), 1),
    ],
)
def test_credit(data, expected):
    assert credit(Row.model_validate(data)) == expected


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1))
def test_outcomes_never_alter_identities_or_the_denominator(outcomes):
    first, second = (scored(side) for side in zip(*outcomes, strict=True))
    ids = [assertion.id for assertion in first.assertion_results]
    assert ids == [assertion.id for assertion in second.assertion_results]
    assert len(set(ids)) == first.summary.total == second.summary.total == len(outcomes)


@given(st.lists(st.booleans(), min_size=1))
def test_a_failed_gate_never_outscores_a_judged_result(passes):
    gated, judged = rows(row(**GATE_FAILED), row("a", *passes))
    assert credit(gated) <= credit(judged)


def test_a_threshold_is_met_exactly_and_a_veto_overrules_it():
    assert scored([True] * 7 + [False] * 3, threshold=0.7).status == "PASS"
    assert scored([True] * 6 + [False] * 4, threshold=0.7).status == "FAIL"
    assert score("r", Findings([Check(1, "t", True)], veto="exit 1")).status == "FAIL"


def test_a_grader_cannot_have_a_skipped_check_pass():
    assert score("r", Findings([Check(1, "t", passed=True, skipped=True)])).summary.failed == 1


def test_agent_errors_fail_and_other_errors_are_missing():
    found = rows(row(), row(), *[row(status="FAIL")] * 3, error("agent"), error("infrastructure"), error("grader"))
    assert tally(found) == (2, 4, 2)
    assert summarise(found).with_skill.case_pass_rate.mean == pytest.approx(2 / 6)


def test_unknown_usage_is_in_no_average():
    known = row(usage_status="reported", input_tokens=100, cost_usd=0.5)
    measures = summarise(rows(known, row("b", usage_status="unavailable"))).with_skill
    assert (measures.input_tokens.mean, measures.cost_usd.mean) == (100, 0.5)
    assert summarise(rows(row(usage_status="unavailable"))).with_skill.input_tokens is None


def test_adding_an_unknown_usage_leaves_the_cost_unknown():
    both = total([Usage(status="reported", input_tokens=5, cost_usd=1.0), None, Usage()])
    assert (both.status, both.input_tokens, both.cost_usd) == ("partial", 5, None)


def test_a_missing_trial_cannot_make_a_lift():
    without = {"configuration": "without_skill"}
    found = rows(
        row("easy", True), row("easy", True, **without), error("infrastructure", "hard"), row("hard", False, **without)
    )
    assert summarise(found).delta["pass_rate"] == 0
