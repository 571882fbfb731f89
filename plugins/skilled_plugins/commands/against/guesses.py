"""What suites and regressions tend to look like.

These guesses choose the bets and where the next pair goes. A suite that they fit badly costs more
trials or gets less power, but never more false alarms. contrib/benchmarks/verdicts.py measures them.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

PASS_RATES = {0.99: 0.5, 0.92: 0.12, 0.7: 0.2, 0.4: 0.08, 0.02: 0.1}
"""A case's pass rate before the edit, and how common that rate is."""
CANNOT_FALL = 0.1
UNCHANGED = 2.0
"""The odds that an edit harms no case."""


class Story(NamedTuple):
    """A way for an edit to do harm: to `share` of the cases, or if that is None to about one."""

    weight: float
    share: float | None
    kept: tuple[float, ...]
    """How much of its pass rate a harmed case may keep."""


STORIES = (
    Story(0.35, None, (0.03, 0.03, 0.5)),
    Story(0.25, 0.15, (0.03, 0.5, 0.5)),
    Story(0.4, 0.9, (0.8, 0.8, 0.6)),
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


class Outlook(NamedTuple):
    """How well an explanation fits a case's pairs, and what it expects of the next."""

    fit: float
    fall: float
    rise: float


@cache
def if_unchanged(pairs: Pairs) -> Outlook:
    return _outlook(pairs, ((weight, rate, rate) for rate, weight in PASS_RATES.items()))


@cache
def if_harmed(pairs: Pairs, kept: tuple[float, ...]) -> Outlook:
    rates = [(weight, rate) for rate, weight in PASS_RATES.items() if rate > CANNOT_FALL]
    return _outlook(pairs, ((weight, rate, rate * share) for weight, rate in rates for share in kept))


def _outlook(pairs: Pairs, options: Iterable[tuple[float, float, float]]) -> Outlook:
    weights = total = falls = rises = 0.0
    for weight, before, now in options:
        fall, rise, passed, failed = (
            before * (1 - now),
            now * (1 - before),
            before * now,
            (1 - before) * (1 - now),
        )
        fit = weight * fall**pairs.falls * rise**pairs.rises * passed**pairs.passed * failed**pairs.failed
        weights, total, falls, rises = weights + weight, total + fit, falls + fit * fall, rises + fit * rise
    return Outlook(total / weights, falls / total, rises / total)
