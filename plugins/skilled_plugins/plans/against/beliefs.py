"""Which cases seem harmed, given every trial so far. It only steers: nothing here is evidence."""

import math
from functools import cache, lru_cache
from operator import mul
from typing import NamedTuple

from skilled_plugins.plans.against.priors import (
    HARMS,
    MIXES,
    MOST_CACHED,
    NO_HARM,
    SidesTally,
    if_harmed,
    if_unchanged,
)

BOLDEST = 0.98
EFFECTS = (NO_HARM, *HARMS)

Column = tuple[float, ...]
"""A number for each world: for each mix, each of the effects."""


class Views(NamedTuple):
    """A case's trials as each of the worlds sees them."""

    fit: Column
    """The log of their likelihood."""
    harmed: Column
    fall: Column
    rise: Column
    told_before: Column
    told_now: Column
    """How much one more trial on that side would tell about harm."""
    gain: Column
    """What one more pair is expected to add to the evidence."""


class Beliefs:
    """The chance of each world: a kind of suite, and what the edit did to it. Cases are numbered."""

    def __init__(self, cases: int, *, is_mirror: bool = False) -> None:
        self._weights = tuple(effect.weight_as_gain if is_mirror else effect.weight for effect in EFFECTS)
        self.tallies = [SidesTally()] * cases
        self.alike: dict[SidesTally, dict[int, None]] = {SidesTally(): dict.fromkeys(range(cases))}
        """Cases with the same tally are equally in doubt, so the work for a trial does not grow with the suite."""
        self.size = cases
        """How many cases have not been left out."""
        self._logs: list[float] = []
        self._chances: list[float] = []

    def update(self, case: int, tally: SidesTally, *, left_out: bool = False) -> None:
        """Give a case its new tally. One that is left out counts for nothing, until it is updated again."""
        was, self.tallies[case] = self.tallies[case], tally
        was_left_out = case not in self.alike.get(was, ())
        if not was_left_out:
            del self.alike[was][case]
            if not self.alike[was]:
                del self.alike[was]
        if not left_out:
            self.alike.setdefault(tally, {})[case] = None
        self.size += was_left_out - left_out
        if was_left_out != left_out:
            self._logs = []
        elif self._logs and not left_out:
            changes = zip(self._logs, self.views(was).fit, self.views(tally).fit, strict=True)
            self._logs = [log - old + new for log, old, new in changes]
        self._chances = []

    @property
    def chances(self) -> list[float]:
        if not self._logs:
            self._logs = [math.log(of_mix * weight) for of_mix in MIXES.values() for weight in self._weights]
            for tally, cases in self.alike.items():
                fits = zip(self._logs, self.views(tally).fit, strict=True)
                self._logs = [log + len(cases) * fit for log, fit in fits]
        if not self._chances:
            top = max(self._logs)
            weights = [math.exp(log - top) for log in self._logs]
            total = sum(weights)
            self._chances = [weight / total for weight in weights]
        return self._chances

    def views(self, tally: SidesTally) -> Views:
        return _views(tally, self.size or 1)

    def expect(self, column: Column) -> float:
        return float(sum(map(mul, self.chances, column)))

    @property
    def any_harmed(self) -> float:
        """The chance that some case got worse."""
        return min(max(self.expect(_given_harm(self.size, self._weights)), 0), 1)

    def harmed(self, case: int) -> float:
        tally = self.tallies[case]
        return self.expect(self.views(tally).harmed) if case in self.alike.get(tally, ()) else 0

    def bet(self, case: int) -> float:
        """The share of a case's splits that would be falls, supposing that some case did get worse."""
        views, signs = self.views(self.tallies[case]), _given_harm(self.size, self._weights)
        return bet_on(*(self.expect(tuple(map(mul, signs, column))) for column in (views.fall, views.rise)))


def bet_on(falls: float, rises: float) -> float:
    """Never below a half, which keeps the test valid. A little is always held back, since the guess may be wrong."""
    return (BOLDEST * falls + (1 - BOLDEST) * rises) / (falls + rises) if falls > rises > 0 else 0.5


def winnings(bet: float, *, fell: bool) -> float:
    """The log of the factor by which a split pair multiplies the evidence."""
    return math.log(2 * (bet if fell else 1 - bet))


@lru_cache(MOST_CACHED)
def _views(tally: SidesTally, cases: int) -> Views:
    rows: list[Column] = []
    for mix in MIXES:
        same = if_unchanged(tally, mix)
        rows.append((math.log(same.fit), 0, same.fall, same.rise, 0, 0, 0))
        for effect in HARMS:
            share, (harmed_fit, before, now, fall, rise) = effect.share_of(cases), if_harmed(tally, effect.harm, mix)
            fit = share * harmed_fit + (1 - share) * same.fit
            harmed, bet = share * harmed_fit / fit, bet_on(fall, rise)
            by_chance = (1 - harmed) * same.fall
            splits = harmed * fall + by_chance, harmed * rise + by_chance
            told = harmed * _distance(before, same.before), harmed * _distance(now, same.now)
            gain = fall * winnings(bet, fell=True) + rise * winnings(bet, fell=False)
            rows.append((math.log(fit), harmed, *splits, *told, harmed * gain))
    return Views(*zip(*rows, strict=True))


def _distance(one: float, other: float) -> float:
    """How well one trial tells two pass rates apart: the square of their Hellinger distance."""
    return 1 - math.sqrt(one * other) - math.sqrt((1 - one) * (1 - other))


@cache
def _given_harm(cases: int, weights: Column) -> Column:
    """A harmful effect may happen to miss every case. That part of it looks like no harm, and is taken off."""
    harmless, *harmful = weights
    missed = sum(weight * (1 - effect.share_of(cases)) ** cases for weight, effect in zip(harmful, HARMS, strict=True))
    return (-missed / harmless, *[1] * len(HARMS)) * len(MIXES)
