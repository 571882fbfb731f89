"""The cases whose fall a search has to explain."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from skilled_plugins.plans.against.scheduler import Scheduler
from skilled_plugins.plans.bisect.belief import Cause, CauseBelief, MixtureTally

MOST_UNSUSPECTED = 3
"""When a regression has no suspect, so many of the cases that did worst stand in."""
LEAST_UNSUSPECTED_FALL = 0.5
"""Any other case is looked at if its mean score fell by so much, and it never did better than at its worst before."""


class FallenCase(NamedTuple):
    """The scores of a case on both versions, and the numbers of the parts that can reach it."""

    old: Sequence[float]
    new: Sequence[float]
    parts: Sequence[int]
    is_proven: bool = False
    """Its own trials prove that it fell."""
    is_suspect: bool = True
    """If not, it has only had too few trials: the verdict stops at the first proof."""

    def went_well(self, score: float) -> bool:
        """Whether a score is more like the old version's than the new one's."""
        return score > (fmean(self.old) + fmean(self.new)) / 2

    def belief(self, known: Sequence[Cause] = ()) -> CauseBelief:
        results = ([*map(self.went_well, scores)] for scores in (self.old, self.new))
        old, new = (MixtureTally(sum(side), len(side) - sum(side)) for side in results)
        return CauseBelief(self.parts, old, new, known)


def fallen_cases(scheduler: Scheduler, parts_reaching: Callable[[int], Sequence[int]]) -> dict[int, FallenCase]:
    """Those of a regression, by their numbers."""
    measured = scheduler.tests[0]
    compared = {case: scores for case, scores in enumerate(measured.scores) if all(scores.values())}
    changes = {case: fmean(scores["new"]) - fmean(scores["old"]) for case, scores in compared.items()}
    worst = sorted((case for case in changes if changes[case] < 0), key=changes.__getitem__)[:MOST_UNSUSPECTED]
    suspects = {*filter(measured.worse.suspects, compared)} or {*worst}
    return {
        case: FallenCase(scores["old"], scores["new"], parts_reaching(case), scheduler.confirms(case), case in suspects)
        for case, scores in compared.items()
        if case in suspects or (changes[case] <= -LEAST_UNSUSPECTED_FALL and min(scores["old"]) >= max(scores["new"]))
    }
