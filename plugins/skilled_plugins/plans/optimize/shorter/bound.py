"""The largest loss that pairs of trials cannot rule out.

Suppose that the cut loses `loss` of the pass rate, on average over the cases. A bet multiplies its evidence by
1 + stake * (loss - fall) for each pair, where `fall` is 1 if only the original passed, -1 if only the cut did, and
otherwise 0. Over a round with one pair of every case these factors average 1, so their product is expected to be at
most 1. The evidence therefore reaches 1/alpha with a chance of at most alpha, however many rounds are looked at.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

STAKES = (0.3, 0.6, 0.8, 0.95)
"""The evidence is their mean. Large stakes suit steady cases, and small ones flaky cases."""
_STEPS = 1000


class Pairs(NamedTuple):
    """How pairs of trials ended. A fall is a pair in which only the first side passed."""

    falls: int = 0
    rises: int = 0
    ties: int = 0

    def plus(self, outcomes: Iterable[tuple[bool, bool]]) -> "Pairs":
        falls = [first - second for first, second in outcomes]
        return Pairs(self.falls + falls.count(1), self.rises + falls.count(-1), self.ties + falls.count(0))


def largest_loss(pairs: Pairs, alpha: float) -> float:
    """An upper bound on the loss, from whole rounds."""
    return bisect_left(range(_STEPS), True, key=lambda loss: _is_ruled_out(loss / _STEPS, pairs, alpha)) / _STEPS


def proves_loss(pairs: Pairs, alpha: float) -> bool:
    """Whether the second side is worse. This holds for pairs of any cases, if each was chosen before its results."""
    return _is_ruled_out(0, Pairs(pairs.rises, pairs.falls, pairs.ties), alpha)


def chance_of_falls(pairs: Pairs) -> float:
    """The chance of so many falls among the split pairs if the sides were alike. It is a hint, and proves nothing."""
    split = pairs.falls + pairs.rises
    return sum(math.comb(split, falls) for falls in range(pairs.falls, split + 1)) / (1 << split)


def _is_ruled_out(loss: float, pairs: Pairs, alpha: float) -> bool:
    outcomes = ((pairs.falls, 1), (pairs.rises, -1), (pairs.ties, 0))
    logs = [sum(times * math.log1p(stake * (loss - fall)) for times, fall in outcomes) for stake in STAKES]
    top = max(logs)
    return top + math.log(sum(math.exp(log - top) for log in logs) / len(logs)) >= -math.log(alpha)
