"""The size of a gain, from trials that had no part in finding or proving it."""

import math
from collections.abc import Sequence
from statistics import fmean

from skilled.contract.statistics import Estimate, Z

MOST_VARIANCE = 0.5
"""That of the difference between two coin tosses."""


def measured_gain(differences: Sequence[Sequence[float]]) -> Estimate:
    """The mean gain on these very cases, from each one's differences between the two trials of a pair.

    Only the spread within a case is chance. About four imagined pairs with the most spread keep the interval open
    when the pairs agree. A case with no pair may have changed in any way.
    """
    measured = [case for case in differences if case]
    means = [fmean(case) for case in measured]
    squares = math.fsum((x - mean) ** 2 for case, mean in zip(measured, means, strict=True) for x in case)
    variance = (squares + MOST_VARIANCE * Z**2) / (sum(len(case) - 1 for case in measured) + Z**2)
    error = Z * math.sqrt(variance * sum(1 / len(case) for case in measured))
    half_step = 0.5 / min(map(len, measured), default=1)  # Counts move in steps, which a normal curve does not.
    value = math.fsum(means) / len(differences)
    margin = (error + half_step + len(differences) - len(measured)) / len(differences)
    return Estimate(value=value, low=max(value - margin, -1), high=min(value + margin, 1))
