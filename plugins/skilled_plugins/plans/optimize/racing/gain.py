"""The size of a gain, from trials that had no part in finding or proving it."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from statistics import fmean

from skilled.contract.statistics import Estimate, Z

MOST_VARIANCE = 0.5
"""That of the difference between two coin tosses."""
TOO_HIGH = 0.01
"""How often an interval may start above the true gain. Not 2.5%: the search for harm also favours lucky runs."""
MOST_ERRORS = 4
"""Luck of more standard errors than this comes once in 30,000 runs."""


def measured_gain(differences: Sequence[Sequence[float]]) -> Estimate:
    """The mean gain on these very cases, from each one's differences between the two trials of a pair.

    Only the spread within a case is chance. About four imagined pairs with the most spread keep the interval open
    when the pairs agree. A case with no pair may have changed in any way.
    """
    measured = [case for case in differences if case]
    means = [fmean(case) for case in measured]
    squares = math.fsum((x - mean) ** 2 for case, mean in zip(measured, means, strict=True) for x in case)
    variance = (squares + MOST_VARIANCE * Z**2) / (sum(len(case) - 1 for case in measured) + Z**2)
    error = math.sqrt(variance * sum(1 / len(case) for case in measured))
    half_step = 0.5 / min(map(len, measured), default=1)  # Counts move in steps, which a normal curve does not.
    total, slack = math.fsum(means), half_step + len(differences) - len(measured)
    below = _errors_below(total / error) if total > 0 else Z
    ends = (total, total - below * error - slack, total + Z * error + slack)
    value, low, high = (min(max(end / len(differences), -1), 1) for end in ends)
    return Estimate(value=round(value, 12), low=low, high=high)


def _errors_below(gain: float) -> float:
    """How far below a gain its interval starts, both in standard errors.

    Only gains above zero are reported, so a small one may be the luck of an edit that does harm. The interval starts
    at the true gain for which only `TOO_HIGH` of the reported ones would be as large as this.
    """

    def is_enough(errors: float) -> bool:
        return math.erfc(errors / math.sqrt(2)) <= TOO_HIGH * math.erfc((errors - gain) / math.sqrt(2))

    return bisect_left(range(100 * MOST_ERRORS), True, key=lambda hundredths: is_enough(hundredths / 100)) / 100
