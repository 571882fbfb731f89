import pytest

from skilled.contract.evidence import Attempt
from skilled.contract.repeats import Analysis, analyse
from skilled.contract.report import Gates, Row
from support.rows import graded, rows


def lift(ours, theirs):
    return analyse(rows(ours) + rows(theirs, "without_skill")).lift


def test_no_rows_give_no_figures():
    assert analyse([]) == Analysis(with_skill=None, without_skill=None, lift=None, triggers=None)


def test_time_outs_are_failures_and_outages_are_missing():
    rates = analyse(rows(["PPPP", "PFT?", "????"])).with_skill
    assert [(case.passes, case.trials, case.missing) for case in rates.cases] == [(4, 4, 0), (1, 3, 1), (0, 0, 4)]
    assert rates.rate.value == pytest.approx((1 + 1 / 3) / 2)
    assert rates.cases[2].rate is None
    assert rates.flaky == ["c1"]


def test_a_retry_is_not_a_second_chance():
    retried = rows(["P"], attempts=[Attempt(error_kind="agent", error="timed out")])
    assert analyse(retried).with_skill.passes == 0


def test_repeating_the_same_cases_does_not_narrow_the_suites_interval():
    once, often = (analyse(rows(["P" * n] * 4 + ["F" * n])).with_skill.rate for n in (1, 100))
    assert once == often


def test_pass_at_k_is_averaged_over_cases():
    tries = analyse(rows(["PPPP", "PPFF"])).with_skill.tries
    assert [(each.k, each.any_passes, each.all_pass) for each in tries] == [(1, 0.75, 0.75), (3, 1, 0.5), (4, 1, 0.5)]


def test_a_reused_baseline_counts_once():
    analysis = analyse(rows(["PPP"]) + rows(["FFF"], "without_skill", sample_id="reused"))
    assert (analysis.with_skill.trials, analysis.without_skill.trials) == (3, 1)


def test_repeats_settle_these_cases_but_not_new_tasks():
    found = lift(["PPPPP"] * 3, ["FFFFF"] * 3)
    assert (found.on_these_cases, found.on_new_tasks, found.too_small) == ("helps", "unclear", True)
    assert found.difference.value == 1 and found.difference.low < 0


@pytest.mark.parametrize(("ours", "theirs", "word"), [("P", "F", "helps"), ("F", "P", "hurts")])
def test_six_cases_that_moved_speak_for_new_tasks(ours, theirs, word):
    found = lift([ours] * 6 + ["P"] * 4, [theirs] * 6 + ["P"] * 4)
    assert (found.on_these_cases, found.on_new_tasks, found.too_small, found.moved) == (word, word, False, 6)


def test_a_missing_side_makes_no_lift():
    found = lift(["P", "P"], ["P", "?"])
    assert (found.difference.value, found.cases) == (0, 1)


def test_missing_trials_are_flagged_only_when_they_matter():
    assert lift(["P"] * 6, ["F"] * 5 + ["?"]).missing_could_change
    assert not lift(["P"] * 12, ["F"] * 11 + ["?"]).missing_could_change


def test_trials_without_activation_stay_in_the_lift():
    ours = rows(["P"], skill_activation="loaded") + rows(["F"], skill_activation="not_used")
    found = analyse(ours + rows(["FF"], "without_skill")).lift
    assert (found.difference.value, found.activation.value) == (0.5, 0.5)


def test_checks_that_end_alike_on_both_sides_are_pointed_out():
    trials = [graded("a", "PPFP"), graded("a", "PPFF"), *[graded("a", "PFFP", "without_skill")] * 2]
    blind = analyse(trials).lift.blind_checks
    assert [(check.text, check.passed) for check in blind] == [("check 0", True), ("check 2", False)]


def test_gates_are_blind_when_they_are_all_that_a_case_checks():
    gates = Gates(passed=True, configured_rules=["must_contain"], expected={"must_contain": "it says hi"})
    trials = rows(["P"], gates=gates) + rows(["P"], "without_skill", gates=gates)
    assert [check.text for check in analyse(trials).lift.blind_checks] == ["it says hi"]


def test_triggers_have_their_own_figures():
    def probes(case, wanted, *seen):
        return [row for state in seen for row in rows({case: "P"}, should_trigger=wanted, skill_activation=state)]

    analysis = analyse(
        probes("yes", True, "loaded", "failed", "not_used", "unknown")
        + probes("no", False, "not_used", "not_used", "not_used", "loaded")
        + rows({"no": "?"}, should_trigger=False, skill_activation="not_used")
    )
    recall, false_fires = analysis.triggers.recall, analysis.triggers.false_fires
    assert (recall.passes, recall.trials, recall.missing) == (2, 3, 1)
    assert (false_fires.passes, false_fires.trials, false_fires.missing) == (1, 4, 1)
    assert false_fires.rate.low < 0.25 < false_fires.rate.high
    assert analysis.with_skill is None


def test_a_check_that_a_failed_trial_never_reached_is_not_called_blind():
    passing = {"case_id": "a", "status": "PASS", "grading": {"assertion_results": [{"text": "t", "passed": True}]}}
    crashed = {"case_id": "a", "status": "ERROR", "error_kind": "agent"}
    sides = [(passing, "with_skill"), (passing, "without_skill"), (crashed, "without_skill")]
    found = [Row(**fields, configuration=side) for fields, side in sides]
    assert [len(analyse(some).lift.blind_checks) for some in (found[:2], found)] == [1, 0]
