import pytest
from hypothesis import given

from skilled.contract.compare import compare
from skilled.contract.report import Report
from support.report_data import graded, report, reports, row


def compared(before, after):
    return compare(Report.model_validate(before), Report.model_validate(after))


def change(before, after, **after_report):
    (only,) = compared(report(before), report(after, **after_report)).cases
    return only


@pytest.mark.parametrize("status", ["FAIL", "ERROR", "SKIP"])
def test_a_pass_that_becomes_anything_else_is_a_regression(status):
    assert change(row(), row(status=status)).regression
    assert change(row(status=status), row()).improvement


def test_moving_between_verdicts_other_than_pass_is_only_a_change():
    moved = change(row(status="FAIL"), row(status="ERROR"))
    assert (moved.change, moved.regression, moved.improvement) == ("changed", False, False)


def test_a_falling_score_is_a_regression_without_a_change_of_verdict():
    fell = change(row("a", True, True, False, False), row("a", True, False, False, False))
    assert (fell.regression, fell.status_changed, fell.score.delta) == (True, False, -0.25)


def test_skipped_assertions_stay_in_a_comparable_score():
    after = row("a", False, False)
    after["grading"]["assertion_results"][1]["skipped"] = True
    assert change(row("a", True, False), after).score.delta == -0.5


def test_rows_pair_by_case_and_configuration():
    result = compared(report(row(), row("b")), report(row(configuration=None, status="FAIL"), row("b")))
    assert [(case.case_id, case.change) for case in result.cases] == [
        ("a", "removed"),
        ("b", "unchanged"),
        ("a", "added"),
    ]
    assert not result.has_regressions


@pytest.mark.parametrize("before", [report(), report(row("other", status="FAIL"))])
def test_reports_with_nothing_in_common_say_so(before):
    result = compared(before, report(row()))
    assert result.summary.improvements == 0
    assert "Nothing was compared" in result.warnings[0]


def renamed_assertion():
    grading = graded(False, False)
    grading["assertion_results"][0]["id"] = "new"
    return {"grading": grading}


@pytest.mark.parametrize(
    ("after", "reason"),
    [
        ({"prompt": "other"}, "prompts differ"),
        ({"prompt": ""}, "prompt is not recorded"),
        ({"status": "ERROR"}, "neither PASS nor FAIL"),
        ({"grading": None}, "absent, skipped or empty"),
        ({"grading": graded(status="SKIP")}, "absent, skipped or empty"),
        ({"grading": graded(False, False, rubric_id="r2")}, "rubric_id"),
        ({"grading": graded(False, False, scoring_version="skilled/3")}, "scoring_version"),
        ({"grading": graded(False, False, legacy=True)}, "lacks scoring metadata"),
        (renamed_assertion(), "assertion ids"),
        ({"judge_results": [{"id": "j", "type": "script", "status": "FAIL"}]}, "judges differ"),
    ],
)
def test_scores_that_are_not_comparable_give_the_reason(after, reason):
    pair = change(row("a", True, False), row("a", False, False) | after)
    assert pair.score is None
    assert not pair.regression
    assert reason in pair.warnings[0]


@pytest.mark.parametrize("field", ["skill_name", "schema_version"])
def test_another_skill_or_schema_bars_scores_but_not_verdicts(field):
    pair = change(row("a", True), row("a", False), **{field: "other"})
    assert (pair.score, pair.regression) == (None, True)


def test_legacy_rows_are_compared_by_their_texts_with_a_warning():
    before, after = row("a", True, False, legacy=True), row("a", False, False, legacy=True)
    result = compared(report(before), report(after))
    assert result.cases[0].score.delta == -0.5
    assert any("Regenerate both sides" in warning for warning in result.warnings)
    assert not any("expect." in warning for warning in result.warnings)
    after["grading"]["assertion_results"][0]["text"] = "expect.must_contain"
    result = compared(report(before), report(after))
    assert result.cases[0].score is None
    assert any("mix gates" in warning for warning in result.warnings)


def test_another_engine_model_or_version_is_a_warning_and_no_bar():
    other = {"engine_name": "e2", "model_name": "m2", "observed_configuration": {"version": "2"}}
    result = compared(report(row("a", True)), report(row("a", False), **other))
    assert result.summary.comparable_scores == 1
    assert sum("differs" in warning for warning in result.warnings) == 3


def test_missing_data_and_incomplete_runs_are_pointed_out():
    result = compared(report(row()), report(row(status="ERROR", error_kind="infrastructure"), complete=False))
    assert "missing data" in result.cases[0].warnings[-1]
    assert any("incomplete" in warning for warning in result.warnings)


@given(reports())
def test_a_report_compared_with_itself_has_no_change(data):
    result = compared(data, data)
    assert result.summary.unchanged == len(data["case_results"])
    assert "No fingerprint covers" in result.warnings[-2]
    assert "not proof of a cause" in result.warnings[-1]


@given(reports(), reports())
def test_swapping_the_sides_swaps_regressions_and_improvements(first, second):
    there, back = compared(first, second).summary, compared(second, first).summary
    assert (there.regressions, there.improvements, there.added) == (back.improvements, back.regressions, back.removed)
    assert there.comparable_scores == back.comparable_scores


@given(reports())
def test_reports_round_trip(data):
    read = Report.model_validate(data)
    assert Report.model_validate_json(read.to_json()).model_dump() == read.model_dump()


def single_run(marks, baseline="", skill="1", first_case="1"):
    """A case for each mark: P passes, F fails, and ? is lost to an outage."""
    ends = {"P": {}, "F": {"status": "FAIL"}, "?": {"status": "ERROR", "error_kind": "infrastructure"}}
    sides = {"with_skill": marks, "without_skill": baseline}
    rows = [row(str(n), configuration=name, **ends[mark]) for name in sides for n, mark in enumerate(sides[name])]
    cases = {str(n): {"turns": "1" if n else first_case} for n in range(len(marks))}
    return report(*rows, fingerprints={"skill": {"a": skill}, "cases": cases, "checks": dict.fromkeys(cases, "1")})


@pytest.mark.parametrize(
    ("before", "after", "answer"),
    [
        (single_run("PPPPPF"), single_run("FFFFPF"), ("incomplete", "unproven_drop", False)),
        (single_run("PPPPPF"), single_run("FFFFFP"), ("incomplete", "unproven_drop", False)),
        (single_run("PPPPPF"), single_run("FFFFFF"), ("regressed", None, False)),
        (single_run("PFFFF"), single_run("PPPPP"), ("no_change_found", None, False)),
        (single_run("FFFFF"), single_run("PPPPP"), ("improved", None, False)),
        (single_run("PPPP"), single_run("PPPP"), ("no_change_found", None, False)),
        (single_run("PPPP"), single_run("FFFF"), ("incomplete", "unproven_drop", False)),
        (single_run("PPPPP"), single_run("?????"), ("incomplete", "missing_trials", False)),
        (single_run("PPPPP"), single_run("PPPPF", skill="2"), ("regressed", None, True)),
        (single_run("PPPPP"), single_run("FFFFF", skill="2"), ("regressed", None, False)),
        (single_run("PP", "PP"), single_run("PP", "PF", skill="2"), ("no_change_found", None, False)),
        (single_run("PPPPP"), single_run("FPPPP", first_case="2"), ("regressed", None, True)),
        (single_run("PPPPP"), single_run("PPPPF", first_case="2"), ("incomplete", "unproven_drop", False)),
    ],
)
def test_trials_with_the_same_inputs_count_only_beyond_chance(before, after, answer):
    found = compared(before, after)
    assert (found.verdict, found.incomplete_reason, found.could_be_luck) == answer
    assert found.has_regressions == (found.verdict == "regressed")


@pytest.mark.parametrize(("should_trigger", "same_inputs"), [(None, True), (True, False)])
def test_an_edited_sibling_is_an_input_only_of_trigger_tests(should_trigger, same_inputs):
    before, after = single_run("PPPPP"), single_run("FPPPP")
    after["fingerprints"]["siblings"] = {"other": "2"}
    for side in (before, after):
        side["case_results"][0]["should_trigger"] = should_trigger
    found = compared(before, after)
    assert (found.cases[0].same_inputs, found.verdict != "regressed") == (same_inputs, same_inputs)


@pytest.mark.parametrize(("protocol", "verdict"), [("http", "regressed"), ("local", "incomplete")])
def test_a_custom_service_is_not_known_to_be_the_same(protocol, verdict):
    before, after = single_run("PPPPP"), single_run("PPPPF")
    for side in (before, after):
        side["applied_configuration"] = {"protocol": protocol}
    assert compared(before, after).verdict == verdict
