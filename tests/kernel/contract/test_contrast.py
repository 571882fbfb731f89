import random

import pytest

from skilled.contract.contrast import Contrast, contrast
from support.rows import graded, rows

STEADY = ["PPPPP"] * 15
FLAKY, FLAKY_AGAIN = ["PPFPF", "FPPPP", "PFFPP", "PPPPP"], ["PFPPP", "PPFFP", "PPPFF", "PPFPP"]


def verdict(before, after, **options):
    return contrast(rows(before), rows(after), **options).verdict


def test_flaky_cases_raise_no_alarm():
    assert verdict(STEADY + FLAKY, STEADY + FLAKY_AGAIN) == "no_change_found"


def test_one_broken_case_is_named():
    found = contrast(rows(["PPPPP", *STEADY, *FLAKY]), rows(["FFFFF", *STEADY, *FLAKY_AGAIN]))
    assert found.verdict == "regressed"
    assert [(case.case_id, case.change) for case in found.cases if case.confirmed] == [("c0", "worse")]
    assert Contrast.model_validate_json(found.model_dump_json()) == found


def test_a_broad_slip_is_found_though_no_case_stands_out():
    found = contrast(rows(STEADY), rows(["PPFPP"] * 8 + STEADY[8:]))
    assert found.verdict == "regressed"
    assert not any(case.confirmed for case in found.cases)


def test_a_regression_outranks_an_improvement():
    assert verdict(["FFFFF"] * 5, ["PPPPP"] * 5) == "improved"
    assert verdict(["FFFFFF"] * 5 + ["PPPPPP"], ["PPPPPP"] * 5 + ["FFFFFF"]) == "regressed"


def test_too_few_repeats_are_told_so():
    found = contrast(rows(["PP"] * 5), rows(["FF"] + ["PP"] * 4))
    assert (found.verdict, found.too_few_repeats) == ("no_change_found", True)
    found = contrast(rows(["PPP"] * 5), rows(["FFF"] + ["PPP"] * 4))
    assert (found.verdict, found.too_few_repeats) == ("regressed", False)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (["PPPPP"], ["F????"], "incomplete"),
        (["PPP??"], ["FFF??"], "incomplete"),
        (["PP???"], ["FF???"], "incomplete"),
        (["?????", *STEADY], ["?????", *STEADY], "incomplete"),
        (["PPPP?", *STEADY], ["PPP?P", *STEADY], "no_change_found"),
        (["PPPPPP", "PPPPPP"], ["FFFFF?", "??????"], "regressed"),
    ],
)
def test_missing_trials_never_decide_unnoticed(before, after, expected):
    assert verdict(before, after) == expected


def test_a_stopped_run_can_only_show_a_regression():
    assert verdict(STEADY, STEADY, complete=False) == "incomplete"
    assert verdict(["PPPPP"], ["FFFFF"], complete=False) == "regressed"


def test_runs_with_no_case_in_common_show_nothing():
    found = contrast(rows({"a": "FFFFF"}), rows({"b": "PPPPP"}))
    assert (found.verdict, found.removed, found.added) == ("incomplete", ["a"], ["b"])


def test_baseline_rows_are_left_out():
    before, after = (rows(["PPPPP"]) + rows([side], "without_skill") for side in ("PPPPP", "FFFFF"))
    assert contrast(before, after).verdict == "no_change_found"


def test_a_regraded_copy_is_no_second_sample():
    before, after = ([graded("a", checks, sample_id=f"run {n}") for n in range(8)] for checks in "PF")
    found = contrast(before, after)
    assert (found.verdict, found.trials, found.shared_samples, found.regraded) == ("incomplete", 0, 8, ["a"])


def test_a_case_that_never_passes_can_still_get_worse():
    found = contrast([graded("a", "PPPF")] * 5, [graded("a", "PFFF")] * 5)
    assert (found.verdict, found.cases[0].scores, found.cases[0].confirmed) == ("regressed", (0.75, 0.25), True)


def test_credit_from_different_rubrics_is_not_compared():
    found = contrast([graded("a", "PPPF")] * 5, [graded("a", "PFFF", rubric="stricter")] * 5)
    assert (found.verdict, found.cases[0].scores) == ("incomplete", None)


def test_false_alarms_stay_within_five_percent():
    rng, rates = random.Random(1), [0.5, 0.6, 0.7, 0.8, 0.9, 0.98]

    def run():
        return ["".join("P" if rng.random() < rate else "F" for _ in range(5)) for rate in rates]

    assert sum(verdict(run(), run()) == "regressed" for _ in range(500)) <= 25
