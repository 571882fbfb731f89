import copy
import math
import random
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilled_plugins.plans.against.betting import BettingTest
from skilled_plugins.plans.against.priors import SidesTally, tally_of
from skilled_plugins.plans.against.scheduler import Scheduler, StoredScore
from skilled_plugins.plans.against.slip import slip_ruled_out

benchmark = SimpleNamespace(**runpy.run_path(Path(__file__).parents[4] / "contrib/benchmarks/verdicts.py"))
seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)
scores = st.sampled_from([0, 0.25, 1])


def drive(scheduler, score, pick=lambda running: 0, parallelism=1, spared=lambda scheduled: None):
    """Run to the end, and return the trials in the order of their launch."""
    launched, running = [], []
    while True:
        while len(running) < parallelism and (scheduled := scheduler.next()):
            launched.append(scheduled)
            running.append(scheduled)
        if not running:
            return launched
        scheduled = running.pop(pick(running))
        scheduler.finished(scheduled, score(scheduled), spared(scheduled))


def stored(cases, score=1, spared=None):
    return {case: [StoredScore(score, spared)] * 5 for case in range(cases)}


def breaks(*cases, to=0):
    return lambda scheduled: to if scheduled.side == "new" and scheduled.case in cases else 1


@seeded
@given(st.lists(st.tuples(st.integers(0, 3), scores, scores), max_size=50), st.integers(0, 3))
def test_after_any_history_the_next_bet_is_fair_and_never_backs_a_rise(history, case):
    """This is all that the bound on false alarms rests on."""
    test = BettingTest(4)
    for pair in history:
        test.settle(*pair)
    factors = []
    for pair in ((1, 0), (0, 1), (1, 1)):
        after = copy.deepcopy(test)
        after.settle(case, *pair)
        factors.append(math.exp(after.evidence - test.evidence))
    fall, rise, tie = factors
    assert (fall + rise, tie) == pytest.approx((2, 1))
    assert fall >= rise > 0


@seeded
@given(st.integers(1, 6), st.integers(1, 8), scores, st.integers(0, 999))
def test_only_pairs_that_were_launched_as_such_move_the_evidence(cases, window, before, seed):
    """Stored and single trials say that everything broke. Every pair is a tie."""
    scheduler = Scheduler(cases, window=window, seed=seed, stored=stored(cases, before))

    def score(scheduled):
        return scheduled.side == "old" and scheduled not in scheduler.partners.values()

    launched = drive(scheduler, score, parallelism=window)
    assert scheduler.tests[0].worse.evidence == scheduler.tests[0].better.evidence == 0
    assert all(abs(launched.index(new) - launched.index(old)) == 1 for new, old in scheduler.partners.items())


def test_a_pair_that_is_refused_is_no_evidence():
    scheduler = Scheduler(3, admit=lambda old, new: False)
    drive(scheduler, breaks(1))
    assert scheduler.tests[0].worse.evidence == 0


@seeded
@given(st.lists(st.tuples(st.integers(0, 3), scores, scores), max_size=50))
def test_the_cases_together_never_start_from_more_evidence_than_one(history):
    """This is what the bound on wrongly confirmed cases rests on. Ties leave each case with what it was given."""
    test = BettingTest(4)
    for case, before, now in history:
        test.beliefs.update(case, tally_of([before] * 3, [now] * 3))
        test.pay(test.bet(case), 1, 1)
    assert sum(test._own_evidence) <= 1


def test_the_benchmark_lists_a_shortfall_even_if_chance_could_explain_it():
    def found(share, trials):
        result = benchmark.Result(share, 0, trials, error=1)
        return [is_clear for _, is_clear in benchmark.shortfalls("20 cases", "One breaks", result, 600)]

    assert (found(0.98, 52), found(0.979, 52.1), found(0.96, 55)) == ([], [False, False], [True, True])


@pytest.mark.parametrize("suite", ["20 cases", "Stored, the model got worse", "Parallelism 8, stored"])
def test_false_alarms_stay_within_five_percent(suite):
    assert benchmark.measure(suite, "No change", 80).share <= 0.1  # Two standard errors above.


@pytest.mark.parametrize(
    ("suite", "change"),
    [
        *(("20 cases", change) for change in ("One breaks", "Three halve", "One is fixed", "A flaky case breaks")),
        *(("20 cases, stored", change) for change in ("No change", "One breaks", "All lose a fifth")),
        ("2 cases read the edit", "No change"),
    ],
)
def test_the_targets_are_met_as_far_as_a_few_runs_can_show(suite, change):
    found, (least, most) = benchmark.measure(suite, change, 40), benchmark.target(suite, change)
    assert found.share >= least - 0.1 and found.trials <= 1.15 * most


def test_a_single_stored_trial_does_not_cost_the_power_to_see_cases_halve():
    assert benchmark.measure("One stored trial", "Three halve", 200).share >= 0.93


def test_a_harmless_edit_takes_about_five_trials_a_case():
    assert benchmark.measure("20 cases", "No change", 40).trials <= 100


@pytest.mark.ci
def test_false_alarms_stay_within_five_percent_however_many_skills_changed():
    """Coin tosses come nearest to the bound. With the whole 5% each, one of five would raise the alarm far oftener."""
    suite, rng, rates = benchmark.Suite(cases=2, rates="coins"), random.Random(0), [0.5, 0.5]

    def alarms(skills):
        runs = ([benchmark.simulate(suite, rates, rates, rng, skills)[0] for _ in range(5)] for _ in range(40))
        return sum("regressed" in answers for answers in runs) / 40

    assert alarms(skills=5) <= 0.05 < alarms(skills=1)


@pytest.mark.parametrize("change", ["One breaks", "Three halve"])
def test_a_regression_is_still_found_among_twenty_changed_skills(change):
    alarms, _, trials, _ = benchmark.measure_among(20, "8 cases", change, 50)
    assert alarms >= 0.9 and trials <= 80


def test_a_slip_that_happened_is_seldom_ruled_out():
    rng, rates = random.Random(0), [0.98, 0.98, 0.98, 0.98, 0.8, 0.7, 0.6, 0.03]

    def bound():
        scheduler, passed = Scheduler(len(rates), seed=rng.getrandbits(32)), {}
        kept = {"old": 1, "new": 0.75}
        drive(scheduler, lambda each: passed.setdefault(each, rng.random() < rates[each.case] * kept[each.side]))
        return slip_ruled_out(scheduler, passed) or 1

    assert sum(bound() <= 0.25 for _ in range(100)) <= 5


def test_every_case_is_tried_on_both_sides_in_random_order():
    launched = drive(Scheduler(20), breaks())
    assert {(case, side, 1) for case in range(20) for side in ("new", "old")} <= set(launched)
    assert list(dict.fromkeys(scheduled.case for scheduled in launched)) != list(range(20))


def test_stored_trials_stand_in_for_the_old_side_of_a_case_that_passes():
    launched = drive(scheduler := Scheduler(20, stored=stored(20)), breaks())
    assert {scheduled.side for scheduled in launched} == {"new"} and scheduler.answer == "no_change_found"


@pytest.mark.parametrize("passes", [(), (2,)])
def test_a_model_that_got_worse_at_one_case_does_not_hide_its_fix(passes):
    scheduler = Scheduler(20, stored=stored(20), outdated=range(20))
    drive(scheduler, lambda scheduled: scheduled[:2] != (9, "old") or scheduled.n in passes)
    assert scheduler.answer == "improved"


@pytest.mark.parametrize("seed", range(5))
def test_stored_failures_do_not_hide_a_case_that_a_better_model_passed(seed):
    drive(scheduler := Scheduler(20, seed=seed, stored=stored(20) | stored(3, 0)), breaks(2))
    assert scheduler.answer == "regressed"


def test_stored_passes_do_not_blame_the_edit_for_a_worse_model():
    drive(scheduler := Scheduler(20, stored=stored(20)), lambda scheduled: scheduled.case > 2)
    assert scheduler.answer == "no_change_found"


@pytest.mark.parametrize("seed", range(5))
def test_stored_trials_that_the_old_skill_no_longer_bears_out_do_not_hide_a_fix(seed):
    """A worse model fails three cases on both sides, and one more with the old Skill alone."""
    scheduler = Scheduler(20, seed=seed, stored=stored(20))
    drive(scheduler, lambda scheduled: scheduled.case > 2 and scheduled[:2] != (9, "old"))
    assert (scheduler.answer, scheduler.dropped_stored) == ("improved", True)


def test_a_broken_case_casts_no_doubt_on_stored_trials():
    drive(scheduler := Scheduler(20, stored=stored(20)), breaks(1, 2, 3))
    assert (scheduler.answer, scheduler.dropped_stored) == ("regressed", False)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("passing", "misleading", "answer"),
    [("old", "old", "regressed"), ("old", "new", "regressed"), ("new", "new", "improved")],
)
def test_one_misleading_first_trial_does_not_hide_a_change(passing, misleading, answer, seed):
    """The exception is a lucky old pass of a case that was fixed, since only some cases get a second old trial."""
    scheduler = Scheduler(20, seed=seed)
    drive(scheduler, lambda each: each.case != 7 or (each.side == passing) != (each[1:] == (misleading, 1)))
    assert scheduler.answer == answer


def test_only_a_proven_gain_makes_the_search_for_harm_go_further(monkeypatch):
    def trials():
        return [len(drive(Scheduler(20), score)) for score in (breaks(), lambda each: each[:2] != (7, "old"))]

    unchanged, fixed = trials()
    monkeypatch.setattr("skilled_plugins.plans.against.scheduler.AFTER_A_GAIN", 1)
    unchanged_without, fixed_without = trials()
    assert unchanged == unchanged_without and fixed > fixed_without


@pytest.mark.parametrize("seed", range(5))
def test_further_pairs_go_to_the_broken_case_until_it_is_confirmed(seed):
    launched = drive(scheduler := Scheduler(20, seed=seed), breaks(7))
    assert {scheduled.case for scheduled in launched if scheduled.n > 1} == {7}
    assert (scheduler.answer, scheduler.confirms(7)) == ("regressed", True)
    assert {scheduled.case for scheduled in launched if scheduled.side == "new"} == set(range(20))


@pytest.mark.parametrize("earlier", [None, stored(20)])
def test_three_broken_cases_are_all_confirmed(earlier):
    drive(scheduler := Scheduler(20, stored=earlier), breaks(3, 9, 15))
    assert list(filter(scheduler.confirms, range(20))) == [3, 9, 15]


def test_a_skill_that_breaks_everywhere_costs_about_one_pair_a_case():
    scheduler = Scheduler(20)
    assert 40 <= len(drive(scheduler, breaks(*range(20)))) <= 55
    assert scheduler.answer == "regressed"


def trials_of(cases, launched):
    return {sum(scheduled.case == case for scheduled in launched) for case in cases}


def test_a_spared_case_gets_one_trial_and_a_second_if_it_failed():
    scheduler = Scheduler(20)
    launched = drive(scheduler, lambda scheduled: scheduled.case != 19, spared=lambda scheduled: scheduled.case > 1)
    assert (trials_of(range(2, 19), launched), trials_of([19], launched)) == ({1}, {2})
    assert len(launched) <= 40 and scheduler.answer == "no_change_found"


def test_an_edit_that_nothing_read_gets_a_second_look_but_not_from_trigger_tests():
    launched = drive(Scheduler(8, triggers={0, 1}), lambda scheduled: scheduled.case > 0, spared=lambda scheduled: True)
    assert (trials_of([0, 1], launched), trials_of(range(2, 8), launched)) == ({1}, {2})


def test_once_a_case_is_seen_to_read_only_sometimes_the_others_are_tried_again():
    def spared(scheduled):
        return not {0: scheduled.n == 1, 5: scheduled.n > 2}.get(scheduled.case)

    drive(scheduler := Scheduler(8), lambda each: spared(each) or breaks(5)(each), spared=spared)
    assert scheduler.answer == "regressed" and scheduler.tests[0].worse.suspects(5)


def test_a_stored_trial_that_read_the_edit_keeps_its_case_from_being_set_aside():
    scheduler = Scheduler(4, stored=stored(4, spared=True) | stored(1, spared=False))
    drive(scheduler, breaks(), spared=lambda scheduled: True)
    assert [case in scheduler.set_aside for case in range(4)] == [False, True, True, True]


def test_partial_scores_are_split_where_they_differ():
    assert tally_of([0.5, 0.5, 1], [0.25, 0.25]) == SidesTally(3, 0, 0, 2)
    assert tally_of([0.125, 0.375], [1]) == SidesTally(0, 2, 1, 0)
    assert tally_of([], [1], [0, 0.125, 0.125, 0.25, 0.375]) == SidesTally(0, 0, 1, 0, 0, 5)
    assert tally_of([0.5], [0.5]) == SidesTally(1, 0, 1, 0)
    assert (tally_of([], [0.5]), tally_of([0], [0])) == (SidesTally(0, 0, 0, 1), SidesTally(0, 1, 0, 1))


def test_a_fall_in_partial_credit_is_a_regression():
    scheduler = Scheduler(8)
    drive(scheduler, lambda scheduled: 0.25 if scheduled[:2] == (3, "new") else 0.5)
    assert (scheduler.answer, scheduler.confirms(3)) == ("regressed", True)


@pytest.mark.parametrize("seed", range(5))
def test_improvements_everywhere_else_do_not_hide_a_broken_case(seed):
    scheduler = Scheduler(20, seed=seed)
    drive(scheduler, lambda scheduled: (scheduled.side == "old") == (scheduled.case == 0))
    assert scheduler.answer == "regressed"


@seeded
@given(st.integers(1, 12), st.integers(1, 4), st.randoms(use_true_random=False), st.integers(0, 999))
@pytest.mark.ci
def test_the_order_in_which_trials_finish_changes_nothing(cases, window, order, seed):
    def score(scheduled):
        return random.Random(f"{seed}{scheduled}").choice([1, 1, 1, 1, 0.5, 0, None])

    serial, parallel = (Scheduler(cases, window=window, seed=seed) for _ in range(2))
    launched = drive(serial, score)
    assert launched == drive(parallel, score, lambda running: order.randrange(len(running)), window + 1)
    assert serial.answer == parallel.answer
    assert len(set(launched)) == len(launched) <= serial.most_trials


@pytest.mark.parametrize("seed", range(3))
def test_a_run_that_reaches_its_limit_has_still_tried_the_old_side_of_every_case(seed, monkeypatch):
    monkeypatch.setattr(Scheduler, "most_trials", 60)
    scheduler, rng = Scheduler(20, seed=seed, window=4), random.Random(seed)
    assert 59 <= len(drive(scheduler, lambda scheduled: rng.random() < 0.5)) <= 60
    assert scheduler.answer == "no_change_found"


def test_a_run_that_is_cut_short_is_incomplete_unless_it_has_proof():
    for score, answer in ((breaks(), "incomplete"), (breaks(*range(20)), "regressed")):
        scheduler = Scheduler(20)
        for _ in range(38):
            scheduler.finished(scheduled := scheduler.next(), score(scheduled))
        assert scheduler.answer == answer


@pytest.mark.parametrize(
    ("score", "answer"),
    [
        pytest.param(lambda scheduled: None if scheduled == (2, "new", 1) else 1, "no_change_found", id="one outage"),
        pytest.param(lambda scheduled: None, "incomplete", id="nothing measured"),
        pytest.param(breaks(2, to=None), "incomplete", id="a case never measured"),
        pytest.param(
            lambda scheduled: None if scheduled.case == 5 else breaks(2)(scheduled),
            "regressed",
            id="proof beside a lost case",
        ),
        pytest.param(
            lambda scheduled: None if scheduled.side == "new" and (scheduled.n + scheduled.case) % 2 else 1,
            "incomplete",
            id="the new side's failures come as errors",
        ),
    ],
)
def test_missing_trials_never_decide_unnoticed(score, answer):
    scheduler = Scheduler(8)
    assert len(drive(scheduler, score)) <= 80
    assert scheduler.answer == answer


def test_one_broken_case_among_thousands_is_found():
    scheduler = Scheduler(3000)
    assert len(drive(scheduler, breaks(1234))) < 6050
    assert (scheduler.answer, scheduler.confirms(1234)) == ("regressed", True)
