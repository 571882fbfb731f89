"""Which trial or pair is most worth its price to one test, and whether any still is."""

from collections.abc import Callable, Iterator, Mapping
from operator import mul
from typing import Literal, NamedTuple

from skilled_plugins.plans.against.betting import BettingTest

Kind = Literal["before", "now", "pair"]

WORTH_A_TRIAL, OF_CASES, PER_CASE = 0.00028, 20, 0.78
"""The least worth of a trial in a suite of that many cases, and the power of the suite's size by which it falls."""
SPARE_CASES = 10
WITH_STORED = 1.5
"""How many times as much a trial must be worth when every case has stored trials, which leave less to chance."""
IF_FEW_REACHED = 0.6
"""The power by which the least worth rises with the ratio of all cases to those that the edit reaches."""
SHAKY_TRIALS, SHAKY_BAR = 1.4, 1.1
"""In a suite that is flaky throughout: how many times as many trials are free, and as much a trial must be worth."""
BESIDE_THE_BEST = 0.96
"""A trial starts beside those under way only if it has this share of the worth of the best of them."""
REPEATED = 0.05
"""The least chance that a case's trial is still wanted once another of its trials has finished."""
CLEAR_SUSPICION, CLEAR_GAIN = 0.048, 1.7
"""What interrupts the first round: a case with this chance of harm, whose pair promises this many times as much."""


class Thrift(NamedTuple):
    """How readily a test spends. Flaky cases always leave some doubt, so a long run asks more of each trial."""

    bar: float
    """A trial must have this many times the least worth."""
    free_trials: float
    """How many trials a case the run may take before the bar rises."""
    steepness: float
    proof: float
    """What evidence is worth, beside what a trial tells."""


FOR_WORSE = Thrift(bar=1, free_trials=2.9, steepness=2, proof=2)
FOR_BETTER = Thrift(bar=2.4, free_trials=4.3, steepness=3, proof=1)


class Offer(NamedTuple):
    """A trial or a pair of one case, and its worth for each trial."""

    worth: float
    case: int
    kind: Kind


def least_worth(test: BettingTest, thrift: Thrift, spent: float, stored: float) -> float:
    """`stored` is the share of the cases that have stored trials."""
    cases, shaky = test.beliefs.size or 1, test.beliefs.shaky
    free = thrift.free_trials * (cases + SPARE_CASES) * (1 + (SHAKY_TRIALS - 1) * shaky)
    rise = max(1, spent / free) ** thrift.steepness * (1 + (SHAKY_BAR - 1) * shaky)
    rise *= (len(test.pairs) / cases) ** IF_FEW_REACHED
    return float(WORTH_A_TRIAL * thrift.bar * rise * (OF_CASES / cases) ** PER_CASE * WITH_STORED**stored)


def best_offer(
    test: BettingTest, thrift: Thrift, running: Mapping[int, int], is_open: Callable[[int], bool]
) -> tuple[Offer | None, float]:
    """The best offer, and the worth that it needs in order not to wait for the trials under way."""
    beliefs, best, top = test.beliefs, None, 0.0
    for worth, kind, harmed, cases in _by_tally(test, thrift):
        if best and worth <= best.worth:
            continue
        for case in filter(is_open, cases):
            top, under_way = max(top, worth), running.get(case, 0)
            left = worth * max(beliefs.expect(harmed), REPEATED) ** under_way if under_way else worth
            if not best or left > best.worth:
                best = Offer(left, case, kind)
            if not under_way:
                break
    return best, BESIDE_THE_BEST * top


def _by_tally(test: BettingTest, thrift: Thrift) -> Iterator[tuple[float, Kind, tuple[float, ...], Mapping[int, None]]]:
    beliefs = test.beliefs
    chances, any_harmed = beliefs.chances, beliefs.any_harmed
    doubt, proof = 1 - any_harmed, thrift.proof * any_harmed
    for tally, cases in beliefs.alike.items():
        views = beliefs.views(tally)
        before = doubt * sum(map(mul, chances, views.told_before))
        now = doubt * sum(map(mul, chances, views.told_now))
        pair = (before + now) / 2 + proof * sum(map(mul, chances, views.gain))
        worth = max(pair, before, now)
        yield worth, "pair" if worth == pair else "now" if worth == now else "before", views.harmed, cases


def clear_suspect(test: BettingTest, untried: int, is_open: Callable[[int], bool]) -> int | None:
    """A case whose next pair promises far more evidence than that of a case that has had no trial."""
    beliefs = test.beliefs
    best, chosen = CLEAR_GAIN * test.promise(untried), None
    for tally, cases in beliefs.alike.items():
        views = beliefs.views(tally)
        is_clear = (gain := beliefs.expect(views.gain)) > best and beliefs.expect(views.harmed) >= CLEAR_SUSPICION
        if is_clear and (case := next(filter(is_open, cases), None)) is not None:
            best, chosen = gain, case
    return chosen
