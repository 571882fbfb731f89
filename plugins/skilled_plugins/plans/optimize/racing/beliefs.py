"""What a case's trials on two versions suggest, given what suites and edits tend to look like.

These guesses choose where trials go and which candidates are given up. No proof and no interval rests on them.
"""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

PASS_RATES = (0.98, 0.85, 0.7, 0.5, 0.25, 0.03)
Mix = tuple[float, ...]
"""How common each of the pass rates is among a suite's cases."""
USUAL: Mix = (0.35, 0.15, 0.15, 0.1, 0.07, 0.18)
FLAKY: Mix = (0.05, 0.2, 0.3, 0.25, 0.05, 0.15)
MIXES = {USUAL: 0.8, FLAKY: 0.2}
REPAIRED_SHARES = (0.3, 0.6, 0.9)
"""How many of the cases a good edit may help."""

Change = tuple[tuple[float, float], ...]
"""The ways in which an edit may change a case: the share of its passes that stays, and of its failures that goes."""
SAME: Change = ((1, 0),)
REPAIRED: Change = ((1, 0.95), (1, 0.9), (1, 0.5))
BROKEN: Change = ((0.03, 0), (0.03, 0), (0.45, 0))
SLIPPED: Change = ((0.75, 0),)


class VersionTally(NamedTuple):
    """A case's measured trials on one version."""

    total: float = 0
    trials: int = 0

    def after(self, score: float) -> "VersionTally":
        return VersionTally(self.total + score, self.trials + 1)

    @property
    def mean(self) -> float:
        return self.total / self.trials

    def fit(self, rate: float) -> float:
        return math.pow(rate, self.total) * math.pow(1 - rate, self.trials - self.total)


@lru_cache(maxsize=2**14)
def odds(change: Change, old: VersionTally, new: VersionTally) -> float:
    """How many times better a change explains the trials than no change does."""
    return _fit(change, old, new) / _fit(SAME, old, new)


def fit_of_no_harm(old: VersionTally, new: VersionTally) -> float:
    """The chance of the trials if the edit left the case as it was, or repaired it."""
    return 0.8 * _fit(SAME, old, new) + 0.2 * _fit(REPAIRED, old, new)


def odds_of_gain(cases: Iterable[tuple[VersionTally, VersionTally]]) -> float:
    """The same for an edit that repaired some of the cases."""
    each = [odds(REPAIRED, old, new) for old, new in cases]
    return sum(math.prod(1 - share + share * x for x in each) for share in REPAIRED_SHARES) / len(REPAIRED_SHARES)


def odds_of_slip(cases: Iterable[tuple[VersionTally, VersionTally]]) -> float:
    """The same for an edit that made all cases a little worse, but for those that it repaired.

    Many cases also fall by chance in a suite that is flaky throughout, so that is allowed for.
    """
    slipped, same = dict(MIXES), dict(MIXES)
    for old, new in cases:
        total = sum(same.values())  # Dividing by it keeps the products within a float's range.
        for mix in MIXES:
            repaired = _fit(REPAIRED, old, new, mix) / 4
            slipped[mix] *= (_fit(SLIPPED, old, new, mix) + repaired) / total
            same[mix] *= (_fit(SAME, old, new, mix) + repaired) / total
    return sum(slipped.values()) / sum(same.values())


@lru_cache(maxsize=2**14)
def worth_of_trial(
    change: Change, chance: float, old: VersionTally, new: VersionTally, *, on_old: bool = False
) -> float:
    """How far one more trial would tell an idle edit from one with this chance of changing the case (Hellinger)."""

    def passes(share: float) -> float:
        def fit(old: VersionTally, new: VersionTally) -> float:
            return (1 - share) * _fit(SAME, old, new) + share * _fit(change, old, new)

        return min(1, (fit(old.after(1), new) if on_old else fit(old, new.after(1))) / fit(old, new))

    changed, idle = passes(chance), passes(0)
    return 1 - math.sqrt(changed * idle) - math.sqrt((1 - changed) * (1 - idle))


@lru_cache(maxsize=2**14)
def _fit(change: Change, old: VersionTally, new: VersionTally, mix: Mix = USUAL) -> float:
    return sum(
        weight * old.fit(rate) * new.fit(rate * kept + (1 - rate) * mended) / len(change)
        for rate, weight in zip(PASS_RATES, mix, strict=True)
        for kept, mended in change
    )
