"""Which trial or pair is most worth its price to one test, and whether any still is.

A trial is worth the chance that its case was harmed, times how well it would tell that from no harm. A pair also brings
evidence, which counts as far as there is likely to be something to prove. The same rule seeks harm and gains.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple

from skilled_plugins.plans.against.betting import BettingTest
from skilled_plugins.plans.against.priors import SidesTally

Kind = Literal["before", "now", "pair"]

WORTH_A_TRIAL, OF_CASES, PER_CASE = 0.000375, 20, 0.92
"""The least worth of a trial in a suite of that many cases, and the power of the suite's size by which it falls."""
FREE_TRIALS, SPARE_CASES = 4.2, 5
"""Flaky cases always leave some doubt, so past this many trials a case the least worth grows with their square."""
WITH_STORED = 1.4
"""How many times as much a trial must be worth when every case is well known, which leaves less to chance."""
WELL_KNOWN = 3
"""So many stored trials make a case well known. A single one does not tell a steady case from a flaky one."""
IF_FEW_REACHED = 0.35
"""The power by which the least worth rises with the ratio of all cases to those that the edit reaches."""
BESIDE_THE_BEST = 0.96
"""A trial starts beside those under way only if it has this share of the worth of the best of them."""
REPEATED = 0.05
"""The least chance that a case's trial is still wanted once another of its trials has finished."""


class Offer(NamedTuple):
    """A trial or a pair of one case, and its worth for each trial."""

    worth: float
    case: int
    kind: Kind


def well_known(stored: Iterable[int], cases: int) -> float:
    """The share of the cases that are well known, from the number of stored trials of each case that has any."""
    return sum(min(trials, WELL_KNOWN) - 1 for trials in stored) / (WELL_KNOWN - 1) / max(cases, 1)


def least_worth(test: BettingTest, spent: float, stored: float) -> float:
    """`stored` is the share of the cases that are `well_known`."""
    cases = test.beliefs.size or 1
    rise = max(1, spent / (FREE_TRIALS * (cases + SPARE_CASES))) ** 2 * (len(test.pairs) / cases) ** IF_FEW_REACHED
    return float(WORTH_A_TRIAL * rise * (OF_CASES / cases) ** PER_CASE * WITH_STORED**stored)


def best_offer(
    test: BettingTest, running: Mapping[int, int], is_open: Callable[[int], bool]
) -> tuple[Offer | None, float]:
    """The best offer, and the worth that it needs in order not to wait for the trials under way."""
    beliefs, best, top = test.beliefs, None, 0.0
    for tally, cases in beliefs.alike.items():
        worth, kind = best_buy(test, tally)
        if best and worth <= best.worth:
            continue
        for case in filter(is_open, cases):
            top, under_way = max(top, worth), running.get(case, 0)
            left = worth * max(beliefs.harmed(case), REPEATED) ** under_way if under_way else worth
            if not best or left > best.worth:
                best = Offer(left, case, kind)
            if not under_way:
                break
    return best, BESIDE_THE_BEST * top


def best_buy(test: BettingTest, tally: SidesTally) -> tuple[float, Kind]:
    """What to run of a case with this tally, and its worth for each trial."""
    beliefs = test.beliefs
    views = beliefs.views(tally)
    before, now = beliefs.expect(views.told_before), beliefs.expect(views.told_now)
    pair = (before + now) / 2 + beliefs.any_harmed * beliefs.expect(views.gain)
    worth = max(pair, before, now)
    return worth, "pair" if worth == pair else "now" if worth == now else "before"
