"""The standard that every case must meet before an edit or a cut is offered.

A case is cleared once a harmless change explains its trials some times better than each of the `HARMS` does. That test
is valid in any order of trials and however long they go on (Ville's inequality), so a resume may add to them.
"""

import math
from collections.abc import Container, Mapping
from functools import lru_cache

from skilled_plugins.plans.optimize.racing.beliefs import VersionTally, fit_of_no_harm

HARMS = ((0.98, 0.49), (0.98, 0.02), (0.7, 0.02))
"""Pass rates before and after: a steady case is halved or broken, or a flaky one is broken."""
CLEARED, WELL_CLEARED = 3, 12
"""The odds that every case must reach, and those that it is taken to while trials last. A steady case reaches them
with three passes in a row, and with five."""
STRICTNESS = 4
"""What the odds of harm are multiplied by for a case that must not fire."""
PASSES_TO_CLEAR, MORE_IF_STRICT = 3, 2
KEPT_FOR_A_FALL = 12
"""The trials that are held back from going beyond `CLEARED`, so that a late failure can be followed up."""
MOST_TO_CLEAR = 30
"""Trials of a case on one version."""

Tallies = Mapping[str, tuple[VersionTally, VersionTally]]
"""Each case's trials on the old version and on the new."""


def not_cleared(tallies: Tallies, odds: float, strict: Container[str] = ()) -> list[str]:
    """Those that are most in doubt come first."""
    doubts = {case: _doubt(*both) * (STRICTNESS if case in strict else 1) for case, both in tallies.items()}
    return sorted((case for case in doubts if doubts[case] * odds > 1), key=doubts.__getitem__, reverse=True)


def next_trials(tallies: Tallies, odds: float, most: float, strict: Container[str] = ()) -> list[tuple[str, bool]]:
    """Cases that are not cleared, each with whether its next trial is of the old version."""
    cases = not_cleared(tallies, odds, strict)
    cases = [case for case in cases if any(tally.trials < MOST_TO_CLEAR for tally in tallies[case])]
    return [(case, _is_old_next(*tallies[case])) for case in cases[: max(int(most), 0)]]


@lru_cache(maxsize=2**14)
def _doubt(old: VersionTally, new: VersionTally) -> float:
    """How many times better the likeliest harm explains the trials than a harmless change does."""
    return max(old.fit(before) * new.fit(after) for before, after in HARMS) / fit_of_no_harm(old, new)


def _is_old_next(old: VersionTally, new: VersionTally) -> bool:
    """Whether that is expected to remove more doubt, as it does by showing that the case was always flaky."""
    if max(old.trials, new.trials) >= MOST_TO_CLEAR:
        return old.trials < new.trials

    def doubt_after(*outcomes: tuple[VersionTally, VersionTally]) -> float:
        return sum(fit_of_no_harm(*each) * math.log(_doubt(*each)) for each in outcomes)

    return doubt_after((old.after(0), new), (old.after(1), new)) < doubt_after((old, new.after(0)), (old, new.after(1)))
