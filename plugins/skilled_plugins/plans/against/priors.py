"""What suites and regressions tend to look like.

These guesses choose the bets and where the next trial goes. A suite that they fit badly costs more trials or
gets less power, but never more false alarms. contrib/benchmarks/verdicts.py measures them.
"""

from collections.abc import Sequence
from functools import lru_cache
from operator import mul
from typing import NamedTuple

PASS_RATES = (0.98, 0.92, 0.7, 0.4, 0.02)
CANNOT_FALL = 0.1
DRIFT = 0.015
"""The chance that a case's stored trials say nothing about today's model."""
SELDOM = 0.25
"""A case seldom passes if less than this share of its trials do, and neither side always does."""
MOST_CACHED = 50_000

Mix = tuple[float, ...]
"""How common each of the pass rates is among a suite's cases, before the edit."""
STEADY: Mix = (0.51, 0.03, 0.27, 0.02, 0.17)
SHAKY: Mix = (0.04, 0.1, 0.58, 0.24, 0.04)
MIXES = {STEADY: 0.85, SHAKY: 0.15}

SHARES_KEPT = (0.03, 0.5, 0.6, 0.8)
Harm = tuple[float, ...]
"""How often a harmed case keeps each of those shares of its pass rate."""
FLAKY, AMONG_STEADY = 0.8, (1, 0.12, 1, 1)
"""How much less each is looked for in a flaky case of a steady suite. A partial fall in one is dear to prove."""
ANY_HARM: Harm = (0.5, 0.25, 0, 0.25)
BROKEN: Harm = (1, 0, 0, 0)
WEAKENED: Harm = (0, 0.5, 0, 0.5)


class EditEffect(NamedTuple):
    """What an edit did: it harmed about `cases` cases, or else `share` of them."""

    weight: float
    weight_as_gain: float
    """Its weight in the mirror test, where it stands for an improvement."""
    harm: Harm
    cases: float = 0
    share: float = 0

    def share_of(self, cases: int) -> float:
        return self.share or self.cases / (cases + self.cases)


NO_HARM = EditEffect(2, 2, ANY_HARM)
HARMS = (
    EditEffect(0.95, 0.5, (0.9, 0.1, 0, 0), cases=1),
    EditEffect(0.6, 0.25, (0.25, 0.75, 0, 0), cases=3),
    EditEffect(1.2, 0.7, (0, 0, 0.6, 0.4), share=0.75),
)


class SidesTally(NamedTuple):
    """A case's passes and failures on the side that may be the better, and on the side that may have fallen."""

    passed_before: int = 0
    failed_before: int = 0
    passed_now: int = 0
    failed_now: int = 0
    passed_stored: int = 0
    failed_stored: int = 0
    stored_are_now: bool = False
    """The stored trials are of the side that may have fallen, as when the test is for an improvement."""


def tally_of(before: Sequence[float], now: Sequence[float], stored: Sequence[float] = ()) -> SidesTally:
    """In a case that seldom passes, partial scores count as passes from the one that splits its trials most evenly."""
    scores = sorted([*before, *now, *stored])
    if scores.count(1) >= SELDOM * len(scores) or any(side and min(side) == 1 for side in (before, now)):
        least = 1.0
    elif scores[0] < scores[-1]:
        middle = len(scores) // 2
        cuts = (place for place in range(1, len(scores)) if scores[place - 1] < scores[place])
        least = scores[min(cuts, key=lambda place: abs(place - middle))]
    else:  # A score that both sides always get can still be lost.
        least = (scores[0] if now and (before or stored) else 0) or 1
    a, b, c = (sum(score >= least for score in side) for side in (before, now, stored))
    return SidesTally(a, len(before) - a, b, len(now) - b, c, len(stored) - c)


class Prediction(NamedTuple):
    """How well an explanation fits a case's trials, and its chances for the next: to pass, and for a pair to split."""

    fit: float
    before: float
    now: float
    fall: float
    rise: float


def if_unchanged(tally: SidesTally, mix: Mix = STEADY) -> Prediction:
    fit, passing, _, both = (column[0] for column in _sums(tally, mix))
    return _prediction(fit, passing, passing, both)


def if_harmed(tally: SidesTally, harm: Harm, mix: Mix = STEADY) -> Prediction:
    weights = (0, *harm)
    return _prediction(*[sum(map(mul, weights, column)) for column in _sums(tally, mix)])


def _prediction(fit: float, before: float, now: float, both: float) -> Prediction:
    fit = fit or 1e-300  # Hundreds of trials can be too unlikely for a float.
    return Prediction(fit, before / fit, now / fit, (before - both) / fit, (now - both) / fit)


@lru_cache(MOST_CACHED)
def _sums(tally: SidesTally, mix: Mix) -> tuple[tuple[float, ...], ...]:
    """For no harm and then each share kept: the fit, and that times the chance of a pass before, now and on both."""
    passed, failed, passed_now, failed_now, passed_stored, failed_stored, stored_are_now = tally
    drifted = DRIFT * sum(w * r**passed_stored * (1 - r) ** failed_stored for w, r in zip(mix, PASS_RATES, strict=True))
    rates = [(w * r**passed * (1 - r) ** failed, r) for w, r in zip(mix, PASS_RATES, strict=True)]
    can_fall = sum(w for w, r in zip(mix, PASS_RATES, strict=True) if r > CANNOT_FALL)
    falling = [(w / can_fall, r) for w, r in rates if r > CANNOT_FALL]
    rows = []
    for kept, if_flaky in zip((1, *SHARES_KEPT), (1, *AMONG_STEADY), strict=True):
        total = passing = both = 0.0
        for weight, before in rates if kept == 1 else falling:
            now = before * kept
            stored = now if stored_are_now else before
            fit = weight * now**passed_now * (1 - now) ** failed_now
            fit *= if_flaky if before < FLAKY and mix == STEADY else 1
            fit *= (1 - DRIFT) * stored**passed_stored * (1 - stored) ** failed_stored + drifted
            total, passing, both = total + fit, passing + fit * before, both + fit * before * now
        rows.append((total, passing, passing * kept, both))
    return tuple(zip(*rows, strict=True))
