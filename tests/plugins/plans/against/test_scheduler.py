import copy
import math
import random
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilled_plugins.plans.against.betting import BettingTest, slip_ruled_out
from skilled_plugins.plans.against.priors import Pairs
from skilled_plugins.plans.against.scheduler import Scheduler

benchmark = SimpleNamespace(**runpy.run_path(Path(__file__).parents[4] / "contrib/benchmarks/verdicts.py"))
seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)
scores = st.sampled_from([0, 0.25, 1])


def drive(scheduler, score, pick=lambda running: 0, parallelism=1):
    """Run to the end, and return the trials in the order of their launch."""
    launched, running = [], []
    while True:
        while len(running) < parallelism and (scheduled := scheduler.next()):
            launched.append(scheduled)
            running.append(scheduled)
        if not running:
            return launched
        scheduled = running.pop(pick(running))
        scheduler.finished(scheduled, score(scheduled))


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


@pytest.mark.parametrize(("suite", "repeats"), [("20 cases", 200), ("8 cases", 300), ("Parallelism 8", 150)])
def test_false_alarms_stay_within_five_percent(suite, repeats):
    alarms, _, trials = benchmark.measure(suite, "No change", repeats)
    assert alarms <= 0.05
    assert trials <= 140


@pytest.mark.parametrize("change", ["One breaks", "Three halve", "All lose a fifth"])
def test_regressions_are_found_within_the_target(change):
    alarms, _, trials = benchmark.measure("20 cases", change, 100)
    assert not benchmark.misses("20 cases", change, alarms, trials)


def test_false_alarms_stay_within_five_percent_however_many_skills_changed():
    """Coin tosses come nearest to the bound. With the whole 5% each, one of five would raise the alarm far oftener."""
    suite, rng, rates = benchmark.Suite(cases=2, rates="coins"), random.Random(0), [0.5, 0.5]

    def alarms(skills):
        runs = ([benchmark.simulate(suite, rates, rates, rng, skills)[0] for _ in range(5)] for _ in range(80))
        return sum("regressed" in answers for answers in runs) / 80

    assert alarms(skills=5) <= 0.05 < alarms(skills=1)


@pytest.mark.parametrize("change", ["One breaks", "Three halve"])
def test_a_regression_is_still_found_among_twenty_changed_skills(change):
    alarms, _, trials = benchmark.measure_among(20, "8 cases", change, 50)
    assert alarms >= 0.9 and trials <= 80


def test_a_slip_that_happened_is_seldom_ruled_out():
    rng, rates = random.Random(0), [0.98, 0.98, 0.98, 0.98, 0.8, 0.7, 0.6, 0.03]

    def bound():
        scheduler = Scheduler(len(rates), seed=rng.getrandbits(32))
        drive(
            scheduler, lambda scheduled: rng.random() < rates[scheduled.case] * (0.9 if scheduled.side == "new" else 1)
        )
        return slip_ruled_out(Pairs(*map(sum, zip(*scheduler.tests[0].worse.pairs, strict=True)))) or 1

    assert sum(bound() <= 0.1 for _ in range(300)) <= 15
    assert slip_ruled_out(Pairs(passed=60)) == 0.1


def test_every_case_first_gets_one_pair_in_random_order():
    first = drive(Scheduler(20), breaks())[:40]
    assert sorted(first) == [(case, side, 1) for case in range(20) for side in ("new", "old")]
    assert (
        [scheduled.case for scheduled in first[::2]] == [scheduled.case for scheduled in first[1::2]] != list(range(20))
    )
    assert {scheduled.side for scheduled in first[::2]} == {"old", "new"}


def test_further_pairs_go_to_the_broken_case_until_it_is_confirmed():
    scheduler = Scheduler(20)
    later = drive(scheduler, breaks(7))[40:]
    assert {scheduled.case for scheduled in later} == {7}
    assert (scheduler.answer, scheduler.confirms(7)) == ("regressed", True)
    assert len(later) <= 20


def test_a_skill_that_breaks_everywhere_costs_one_round():
    scheduler = Scheduler(20)
    assert len(drive(scheduler, breaks(*range(20)))) == 40
    assert scheduler.answer == "regressed"


def test_a_fall_in_partial_credit_is_a_regression():
    scheduler = Scheduler(8)
    drive(scheduler, lambda scheduled: 0.25 if scheduled[:2] == (3, "new") else 0.5)
    assert (scheduler.answer, scheduler.confirms(3)) == ("regressed", True)


@pytest.mark.parametrize("seed", range(5))
def test_a_proven_improvement_does_not_hide_a_broken_case(seed):
    scheduler = Scheduler(20, seed=seed)
    drive(scheduler, lambda scheduled: (scheduled.side == "old") == (scheduled.case == 0))
    assert scheduler.tests[0].better.proven
    assert scheduler.answer == "regressed"


@seeded
@given(st.integers(1, 12), st.integers(1, 4), st.randoms(use_true_random=False), st.integers(0, 999))
def test_the_order_in_which_trials_finish_changes_nothing(cases, window, order, seed):
    def score(scheduled):
        return random.Random(f"{seed}{scheduled}").choice([1, 1, 1, 1, 0.5, 0, None])

    serial, parallel = (Scheduler(cases, window=window, seed=seed) for _ in range(2))
    launched = drive(serial, score)
    assert launched == drive(parallel, score, lambda running: order.randrange(len(running)), 2 * window)
    assert serial.answer == parallel.answer
    assert len(set(launched)) == len(launched) <= 2 * serial.most_pairs


def test_a_run_that_is_cut_short_is_incomplete_unless_it_has_proof():
    for score, answer in ((breaks(), "incomplete"), (breaks(*range(20)), "regressed")):
        scheduler = Scheduler(20)
        for _ in range(30):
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
