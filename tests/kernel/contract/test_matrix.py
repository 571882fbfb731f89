"""The statistics of a run on several arms, against agents whose truth is known."""

import random

import pytest

from skilled.contract.matrix import analyse_matrix
from skilled.contract.statistics import holm
from support.matrices import arm, matrix_of
from support.reports import run_of


def analysed(*arms, **options):
    return analyse_matrix(matrix_of(*arms, **options).reports)


def cheap_and_dear(cheap_with, dear_without, costs=(0.01, 0.1)):
    fails = ["F" * len(case) for case in cheap_with]
    return analysed(
        arm("dear", dear_without, cost_usd=costs[1]),
        arm("dear", dear_without, "baseline", cost_usd=costs[1]),
        arm("cheap", cheap_with, cost_usd=costs[0]),
        arm("cheap", fails, "baseline", cost_usd=costs[0]),
    )


def drawn(dice, rates, repeats, lost=0.0):
    def trial(rate):
        return "?" if dice.random() < lost else "P" if dice.random() < rate else "F"

    return ["".join(trial(rate) for _ in range(times)) for rate, times in zip(rates, repeats, strict=True)]


def test_holm_gives_the_textbook_values():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.02, 0.02, 0.9]) == pytest.approx([0.06, 0.06, 0.9])


def test_an_ordinary_run_is_no_matrix():
    assert analyse_matrix(run_of(["P"], ["F"]).reports) is None
    assert analysed(arm("", ["P"], id="mine"), arm("", ["F"], "baseline", id="none")) is None


@pytest.mark.parametrize(
    ("cases", "repeats", "lost"), [(20, [1], 0), (8, [5], 0), (10, [1, 2, 6], 0.01)], ids=["once", "repeats", "uneven"]
)
@pytest.mark.ci
def test_identical_arms_give_a_false_claim_in_at_most_one_run_of_twenty(cases, repeats, lost):
    dice, runs, false = random.Random(1), 300, 0
    for _ in range(runs):
        rates = [dice.choice([0.1, 0.4, 0.5, 0.6, 0.9]) for _ in range(cases)]
        arms = [
            arm(agent, drawn(dice, rates, [dice.choice(repeats) for _ in rates], lost), role)
            for agent in "ab"
            for role in ("candidate", "baseline")
        ]
        matrix = analysed(*arms)
        claims = {way for each in matrix.differences for way in (each.on_these_cases, each.on_new_tasks)}
        false += claims != {"unclear"} or any(each.answer in ("better", "worse") for each in matrix.substitutions)
    assert false <= 0.05 * runs


def test_a_real_difference_is_found_and_the_bound_holds():
    dice, found, broken = random.Random(2), 0, 0
    for _ in range(40):
        matrix = cheap_and_dear(drawn(dice, [0.5] * 12, [5] * 12), drawn(dice, [0.9] * 12, [5] * 12))
        found += matrix.substitutions[0].answer == "worse"
        broken += matrix.substitutions[0].at_most_worse < 0.4
    assert found >= 36
    assert broken <= 2


def test_a_difference_that_is_clear_alone_may_not_be_among_many():
    two = [arm("a", ["P"] * 7), arm("b", ["F"] * 7)]
    assert analysed(*two).differences[0].on_these_cases == "better"
    among_many = analysed(*two, arm("c", ["P"] * 7), arm("d", ["P"] * 7)).differences[0]
    assert (among_many.on_these_cases, among_many.p) == ("unclear", pytest.approx(6 * 2 / 2**7))
    assert among_many.difference.low <= 0


def test_repeats_of_one_case_prove_nothing_about_new_tasks():
    (difference,) = analysed(arm("a", ["P" * 10]), arm("b", ["F" * 10])).differences
    assert (difference.on_these_cases, difference.on_new_tasks) == ("better", "unclear")


@pytest.mark.parametrize(
    ("cheap_with", "dear_without", "answer"),
    [
        (["P"] * 12, ["F"] * 12, "better"),
        (["F"] * 12, ["P"] * 12, "worse"),
        (["P"] * 20, ["P"] * 20, "at_most_worse"),
        (["PPPPP"] * 5, ["PPPPP"] * 5, "too_few_cases"),
        (["F"] * 4 + ["P"] * 3, ["P"] * 7, "too_few_cases"),
        (["P", "P", "?"], ["P"] * 3, "too_few_cases"),
        (["?"] * 10 + ["P"] * 10, ["P"] * 20, "incomplete"),
    ],
)
def test_whether_the_cheap_agent_with_the_skill_is_as_good_as_the_dear_one_without(cheap_with, dear_without, answer):
    (question,) = cheap_and_dear(cheap_with, dear_without).substitutions
    assert (question.candidate, question.baseline) == ("cheap-with_skill", "dear-without_skill")
    assert (question.answer, question.is_cheaper) == (answer, True)


def test_equal_results_are_no_proof_of_equality():
    few, many = (cheap_and_dear(["P"] * n, ["P"] * n).substitutions[0].at_most_worse for n in (10, 100))
    assert few > many > 0


@pytest.mark.parametrize("costs", [(None, None), (0.01, None), (None, 0.1), (0.0, 0.0)])
def test_without_costs_to_tell_the_question_is_asked_both_ways(costs):
    questions = cheap_and_dear(["P"] * 6, ["P"] * 6, costs).substitutions
    assert [each.is_cheaper for each in questions] == [False, False]


def test_cost_per_pass():
    partial = arm("partial", ["P", "T"], cost_usd=0.2)
    partial[1][1][0].cost_usd = None
    lines = analysed(
        arm("half", ["PP", "FF"], cost_usd=0.1, judge_usage={"cost_usd": 5.0}, reused_from="iteration-1"),
        arm("never", ["F", "F"], cost_usd=0.1),
        arm("silent", ["P", "P"]),
        partial,
    ).lines
    assert [(line.cost_usd, line.cost_per_pass_usd, line.cost_is_partial) for line in lines] == [
        (0.1, 0.2, False),
        (0.1, None, False),
        (None, None, False),
        (0.1, 0.2, True),
    ]


def test_a_case_that_one_arm_lost_is_in_no_arms_figures():
    matrix = analysed(arm("a", ["P", "F"]), arm("b", ["P", "?"]), arm("down", ["?", "?"]))
    assert (matrix.cases, matrix.cases_left_out) == (["c0"], ["c1"])
    assert [line.pass_rate and line.pass_rate.value for line in matrix.lines] == [1, 1, None]
    assert len(matrix.differences) == 1


def test_trigger_tests_are_in_no_figure_and_a_reused_trial_counts_once():
    record, tasks = arm("a", ["FF"], sample_id="same")
    _, triggers = arm("a", {"fires": "PP"}, should_trigger=True)
    matrix = analysed((record, tasks + triggers), arm("b", ["P?"]))
    assert (matrix.cases, matrix.cases_left_out, matrix.lines[0].pass_rate.value) == (["c0"], [], 0)
    assert analysed(arm("a", ["P" * 9], sample_id="same"), arm("b", ["F" * 9])).differences[0].p > 0.05


def test_no_claim_rests_on_trials_that_never_ran():
    arms = arm("a", ["P"] * 16), arm("b", ["F"] * 8)
    (difference,) = analysed(*arms, stopped=True).differences
    assert (difference.on_these_cases, difference.missing_could_change) == ("better", False)
    (difference,) = analysed(arm("a", ["P"] * 8), arm("b", ["F"] * 16), arm("c", []), stopped=True).differences
    assert difference.on_these_cases == "better"
    (difference,) = analysed(arm("a", ["PP"] + ["P"] * 7), arms[1], stopped=True).differences
    assert (difference.on_these_cases, difference.missing_could_change) == ("unclear", True)


def test_a_plans_own_arms_are_kept_apart_and_share_a_baseline():
    results = matrix_of(
        arm("", ["P", "P"], id="short"),
        arm("", ["P", "F"], "reference", id="released"),
        arm("", ["F", "F"], "baseline", id="none"),
    )
    matrix = analyse_matrix(results.reports)
    assert [(line.name, line.lift) for line in matrix.lines] == [("short", 1), ("released", 0.5), ("none", None)]
    assert (matrix.substitutions, results.report.benchmark) == ([], None)
