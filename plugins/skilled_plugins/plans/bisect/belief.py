"""How likely each part of a change is to be why one case fell. It only steers: `confirming.py` has the proof."""

import math
import random
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

Undone = frozenset[int]
"""A mixture: the new version, with the parts that have these numbers as they were in the old."""

GOOD_RATES = {0.97: 0.5, 0.8: 0.28, 0.6: 0.15, 0.4: 0.07}
BAD_RATES = {0.03: 0.5, 0.15: 0.12, 0.3: 0.12, 0.5: 0.18, 0.75: 0.08}
"""How often a case may do well without the harm and with it, and how usual each rate is."""
ALONE, SHARED = 0.8, 0.7
"""The chances, beforehand, that one part is the whole cause, and that a case fell for the same cause as another."""
STARTS = 3


class Cause(NamedTuple):
    """One part, or two of which each does the harm, or two that do it only `together`."""

    parts: tuple[int, ...]
    together: bool = False

    def harms(self, undone: Undone) -> bool:
        return undone.isdisjoint(self.parts) if self.together else not undone.issuperset(self.parts)

    @property
    def cure(self) -> Undone:
        """The least that has to be undone."""
        return frozenset(self.parts[:1] if self.together else self.parts)


class MixtureTally(NamedTuple):
    """How many of some trials went well, and how many did not."""

    good: int = 0
    bad: int = 0

    def after(self, went_well: bool) -> "MixtureTally":
        return MixtureTally(self.good + went_well, self.bad + (not went_well))


class CauseRates(NamedTuple):
    """The chance of a case's trials under some cause, and how often it then does well without the harm and with it."""

    fit: float
    unharmed: float
    harmed: float


class CauseBelief:
    """The chance of each cause of one case's fall, supposing that it did fall and has one of them."""

    def __init__(
        self, parts: Sequence[int], old: MixtureTally, new: MixtureTally, known: Collection[Cause] = ()
    ) -> None:
        self._parts = parts
        self._priors = dict(_priors(parts))
        for cause in (shared := [cause for cause in known if cause in self._priors]):
            self._priors[cause] += SHARED / (1 - SHARED) / len(shared)
        self._all = MixtureTally(old.good + new.good, old.bad + new.bad)
        self._harmed = dict.fromkeys(self._priors, new)
        """For each cause: the trials that it would have harmed."""
        self._weigh()

    def hear(self, undone: Undone, went_well: bool) -> None:
        self._all = self._all.after(went_well)
        after = {tally: tally.after(went_well) for tally in set(self._harmed.values())}
        self._harmed = {cause: after[tally] if cause.harms(undone) else tally for cause, tally in self._harmed.items()}
        self._weigh()

    def _weigh(self) -> None:
        rates = {
            tally: rates_of(MixtureTally(self._all.good - tally.good, self._all.bad - tally.bad), tally)
            for tally in set(self._harmed.values())
        }
        weights = {cause: prior * rates[self._harmed[cause]].fit for cause, prior in self._priors.items()}
        total = sum(weights.values())
        self.chances = {cause: weight / total for cause, weight in weights.items()}
        self.likeliest = max(weights, key=weights.__getitem__)
        self.rates = rates[self._harmed[self.likeliest]]
        fit = total / sum(self._priors.values())
        self.explained = fit / (fit + _fit_of_one_rate(self._all))
        """The chance that the parts matter to the case at all."""

    def chance_of_harm(self, undone: Undone) -> float:
        return sum(chance for cause, chance in self.chances.items() if cause.harms(undone))

    def most_telling(self, rng: random.Random) -> Undone:
        """A mixture that is about as likely to do harm as not."""
        # That chance is a sum of terms for the parts that are kept, and for the pairs of them.
        alone = dict.fromkeys(self._parts, 0.0)
        paired = {part: dict.fromkeys(self._parts, 0.0) for part in self._parts}
        for (parts, together), chance in self.chances.items():
            for part in () if together else parts:
                alone[part] += chance
            if parts[1:]:
                one, other = parts
                paired[one][other] = paired[other][one] = paired[one][other] + (chance if together else -chance)

        def balanced(share_kept: float) -> tuple[float, Undone]:
            undone, adds, excess = set(self._parts), dict(alone), -0.5
            order = rng.sample(self._parts, len(self._parts))
            forced = round(share_kept * len(order))
            for step, part in enumerate([*order[:forced], *order[::-1], *order]):
                sign = 1 if part in undone else -1
                if step < forced or abs(excess + sign * adds[part]) < abs(excess):
                    excess += sign * adds[part]
                    undone ^= {part}
                    for other, term in paired[part].items():
                        adds[other] += sign * term
            return abs(excess), frozenset(undone)

        return min((balanced(start / (STARTS - 1)) for start in range(STARTS)), key=lambda found: found[0])[1]


def _priors(parts: Sequence[int]) -> Iterator[tuple[Cause, float]]:
    yield from ((Cause((part,)), ALONE / len(parts)) for part in parts)
    pairs = list(combinations(parts, 2))
    for together in (False, True):
        yield from ((Cause(pair, together), (1 - ALONE) / 2 / len(pairs)) for pair in pairs)


def _chance(tally: MixtureTally, rate: float) -> float:
    return rate**tally.good * (1 - rate) ** tally.bad


_FALLS = [
    (good, bad, GOOD_RATES[good] * BAD_RATES[bad]) for good in GOOD_RATES for bad in BAD_RATES if good - bad > 0.15
]


@lru_cache(maxsize=1 << 16)
def rates_of(unharmed: MixtureTally, harmed: MixtureTally) -> CauseRates:
    fits = [(weight * _chance(unharmed, good) * _chance(harmed, bad), good, bad) for good, bad, weight in _FALLS]
    total = math.fsum(fit for fit, _, _ in fits)
    return CauseRates(total, *(math.fsum(each[0] * each[side] for each in fits) / total for side in (1, 2)))


def _fit_of_one_rate(tally: MixtureTally) -> float:
    rates = GOOD_RATES | {rate: weight / 4 for rate, weight in BAD_RATES.items()}
    return sum(weight * _chance(tally, rate) for rate, weight in rates.items()) / sum(rates.values())
