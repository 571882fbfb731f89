"""What suites and regressions tend to look like.

These guesses choose the bets and where the next pair goes. A suite that they fit badly costs more trials or
gets less power, but never more false alarms. contrib/benchmarks/verdicts.py measures them.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

PASS_RATES = (0.99, 0.92, 0.7, 0.4, 0.02)
CANNOT_FALL = 0.1

Mix = tuple[float, ...]
"""How common each of the pass rates is among a suite's cases, before the edit."""
STEADY: Mix = (0.55, 0.11, 0.19, 0.05, 0.1)
SHAKY: Mix = (0.05, 0.1, 0.55, 0.27, 0.03)
MIXES = {STEADY: 0.8, SHAKY: 0.2}


class EditEffect(NamedTuple):
    """What an edit did: it harmed `share` of the cases, or if that is None about one."""

    weight: float
    share: float | None
    kept: tuple[float, ...] = (1,)
    """How much of its pass rate a harmed case may keep."""


NO_HARM = EditEffect(2, 0)
HARMS = (
    EditEffect(0.35, None, (0.03, 0.03, 0.5)),
    EditEffect(0.25, 0.15, (0.03, 0.5, 0.5)),
    EditEffect(0.4, 0.9, (0.8, 0.8, 0.6)),
)


class Pairs(NamedTuple):
    """How a case's pairs ended. A fall is a pair in which the later side did worse."""

    falls: int = 0
    rises: int = 0
    passed: int = 0
    failed: int = 0

    def after(self, before: float, now: float) -> "Pairs":
        falls, rises, passed, failed = self
        if before == now:
            return Pairs(falls, rises, passed + (now > 0), failed + (now == 0))
        return Pairs(falls + (before > now), rises + (before < now), passed, failed)


class Prediction(NamedTuple):
    """How well an explanation fits a case's pairs, and what it expects of the next."""

    fit: float
    fall: float
    rise: float


@cache
def if_unchanged(pairs: Pairs, mix: Mix = STEADY) -> Prediction:
    return _outlook(pairs, zip(mix, PASS_RATES, PASS_RATES, strict=True))


@cache
def if_harmed(pairs: Pairs, kept: tuple[float, ...], mix: Mix = STEADY) -> Prediction:
    rates = [(weight, rate) for weight, rate in zip(mix, PASS_RATES, strict=True) if rate > CANNOT_FALL]
    return _outlook(pairs, ((weight, rate, rate * share) for weight, rate in rates for share in kept))


def _outlook(pairs: Pairs, options: Iterable[tuple[float, float, float]]) -> Prediction:
    weights = total = falls = rises = 0.0
    for weight, before, now in options:
        fall, rise, passed, failed = before * (1 - now), now * (1 - before), before * now, (1 - before) * (1 - now)
        fit = weight * fall**pairs.falls * rise**pairs.rises * passed**pairs.passed * failed**pairs.failed
        weights, total, falls, rises = weights + weight, total + fit, falls + fit * fall, rises + fit * rise
    return Prediction(total / weights, falls / total, rises / total)
