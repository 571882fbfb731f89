"""What every format says about a comparison, read through the text renderer."""

import re

import pytest

from skilled.contract.report import GateFailure, Gates
from skilled.testing.results import row
from skilled_plugins.renderers.text import TextReport
from support.reports import compared, run_of, single, verbose
from support.rows import graded


def told(before, after):
    return compared(TextReport(), before, after)


@pytest.mark.parametrize(
    ("before", "after", "headline"),
    [
        (
            "PPF",
            "PFP",
            "Possible regression: 1 of 3 cases did worse, but one trial a side cannot tell a break from luck; "
            "`skilled run --against OLD` can.",
        ),
        ("PPPPPP", "FFFFFP", "Regressed: 5 of 6 cases did worse, which is more than luck would explain."),
        ("PF", "PP", "1 of 2 cases did better and none worse, on one trial a side, which could be luck."),
        ("PF", "PF", "No regression seen in 2 cases, on one trial a side."),
        ({"a": "F"}, {"b": "P"}, "Incomplete: the runs have no case in common, so nothing was compared."),
        ("??", "??", "Incomplete: the answer depends on trials that were lost to errors."),
        ("?P", "PP", "No regression seen in 2 cases, on one trial a side."),
        ("PP", "P?", "Counted as a regression: 1 of 2 cases passed before and went unmeasured now."),
        (["PPPPPP"], ["FFFFFF"], "Regressed: c0 passed 6 of 6 before and 0 of 6 now."),
        (["FFFFFF"], ["PPPPPP"], "Improved: c0 passed 0 of 6 before and 6 of 6 now."),
        (
            ["PPP"] * 9,
            ["PFP"] * 9,
            "Regressed: at least one case got worse, though the trials do not prove which.",
        ),
        (["PFPPPP"], ["PPPPPF"], "No change found in 1 case."),
        (["PPPPPP"], ["P?????"], "Incomplete: the answer depends on trials that were lost to errors."),
    ],
)
def test_the_verdict_comes_first(before, after, headline):
    assert told(run_of(before), run_of(after)).splitlines()[0] == headline


def test_a_regression_on_one_sample_points_to_against():
    assert "--against" in told(run_of("P"), run_of("F"))


def test_a_fall_in_score_is_shown_with_the_check_behind_it():
    text = told(single(graded("a", "PPPF", prompt="hi")), single(graded("a", "PFFF", prompt="hi")))
    assert "DID WORSE  a  FAIL, score 75% → 25%" in text
    assert "not met: check 1" in text


def test_scores_that_cannot_be_compared_say_why():
    before = single(graded("moved", "P", prompt="hi"), graded("still", "PF", prompt="hi"))
    text = told(
        before,
        single(graded("moved", "F", rubric="new", prompt="hi"), graded("still", "FF", rubric="new", prompt="hi")),
    )
    assert "PASS → FAIL. Scores are not comparable: the rubric changed" in text
    assert "the rubric changed (rubric_id differs). (still)" in text


def test_added_and_removed_cases_are_listed_apart():
    text = told(run_of({"kept": "P", "gone": "P"}), run_of({"kept": "P", "new": "F"}))
    assert "ADDED    new  FAIL" in text
    assert "REMOVED  gone  PASS" in text
    assert "1 added, 1 removed, 1 still passing." in text
    assert re.search(r"^Pass rate +100% +100% ", text, re.MULTILINE)


def test_a_regression_that_is_only_an_outage_says_so():
    assert "! Counted as regressed only because the new trial is missing" in told(run_of("PP"), run_of("P?"))


def test_with_repeats_only_a_steep_unconfirmed_fall_is_a_suspect():
    text = told(run_of({"steep": "PPP", "slight": "PPP"}), run_of({"steep": "PFF", "slight": "PPF"}))
    assert text.startswith("No change found in 2 cases, but 1 may have got worse.")
    assert text.index("SUSPECT    steep") < text.index("DID WORSE  slight")


def test_every_regression_is_listed():
    assert told(run_of("P" * 300), run_of("F" * 300)).count("DID WORSE") == 300


def test_a_baseline_row_is_named_as_one():
    assert "c0 (without_skill)" in told(run_of("P", "P"), run_of("P", "F"))


def test_a_baseline_that_only_one_run_has_is_not_a_list_of_removed_cases():
    text = told(run_of("PP", "FF"), run_of("PP"))
    assert "Only the earlier run has trials without the Skill" in text and "removed" not in text.lower()


def test_halves_round_alike_so_that_their_difference_is_the_true_one():
    assert "88% 13% -75 points" in " ".join(told(run_of("PPPPPPPF"), run_of("PFFFFFFF")).split())


def test_an_incomplete_side_cannot_show_an_improvement():
    text = told(single(row("a", False)), single(row("a"), complete=False))
    assert text.startswith("Incomplete")
    assert "The later run is incomplete" in text


def test_no_change_found_says_what_it_could_have_missed():
    with verbose():
        text = told(run_of(["PP", "PP", "PF"]), run_of(["PP", "PP", "FP"]))
    assert "c2, passed 1 of 2 trials now, so it could fail up to 98% of the time" in text
    assert "too few repeats" in text
    assert "not proof of a cause" in text


def test_a_failed_gate_is_mentioned_only_where_it_may_hide_a_change():
    gates = Gates(passed=False, failures=[GateFailure(rule="must_contain")])
    gated = single(graded("a", "F").model_copy(update={"gates": gates, "grading": None}))
    assert "A gate failed before" in told(gated, single(graded("a", "PF")))
    for text in told(gated, gated), told(gated, single(graded("a", "P"))):
        assert "not comparable" not in text and "A gate failed" not in text
