"""Whether the old Skill still does as it did in its stored trials. It only steers."""

import math
from functools import lru_cache

from skilled_plugins.plans.against.priors import MIXES, MOST_CACHED, Mix, SidesTally, if_unchanged

ODDS = 40
"""The trials must be this many times as likely if the model has changed as if it has not."""
CASES_MOVED = 0.5
"""The share of the cases whose stored trials say nothing about a model that has changed."""


class Drift:
    """Weighs the fresh trials of the old Skill against the stored ones, over all the cases."""

    def __init__(self) -> None:
        self._tallies: dict[int, SidesTally] = {}
        self._if_same = {mix: math.log(weight) for mix, weight in MIXES.items()}
        self._if_changed = dict(self._if_same)

    def update(self, case: int, tally: SidesTally) -> None:
        was, self._tallies[case] = self._tallies.get(case, SidesTally()), tally
        for mix in MIXES:
            (same_before, changed_before), (same, changed) = _fits(was, mix), _fits(tally, mix)
            self._if_same[mix] += same - same_before
            self._if_changed[mix] += changed - changed_before

    @property
    def is_likely(self) -> bool:
        return max(self._if_changed.values()) - max(self._if_same.values()) >= math.log(ODDS)


@lru_cache(MOST_CACHED)
def _fits(tally: SidesTally, mix: Mix) -> tuple[float, float]:
    """The log of the likelihood of a case's old trials, fresh and stored: on the same model, and on a changed one."""

    def fit(passed: int, failed: int) -> float:
        return if_unchanged(SidesTally(passed, failed), mix).fit

    same = fit(tally.passed_before + tally.passed_stored, tally.failed_before + tally.failed_stored)
    apart = fit(tally.passed_before, tally.failed_before) * fit(tally.passed_stored, tally.failed_stored)
    return math.log(same), math.log(CASES_MOVED * apart + (1 - CASES_MOVED) * same)
