"""Which of the parts that a cut keeps each case needs."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from skilled_plugins.plans.optimize.shorter.belief import LIKELY, ODDS_OF_NEED, SURE, Cut, NeedBelief
from skilled_plugins.plans.optimize.shorter.trials import AT_ONCE, CutTrials, Steps, scale

PASSES = ((0.3, 1), (0.15, 1), (0.15, math.inf), (0.07, math.inf), (0.02, math.inf))
"""The least that a trial must be expected to tell, in bits, and how many needs of a case to look for. Trials seldom
suffice for everything, so the answers that cost least come first."""
MOVE_ON = 0.8
"""A need that is this likely counts as found until the last passes."""
ODDS_IF_UNOPENED = 0.02
"""Not 0, since the line that mentions a file goes with it, and may itself be what a case needs."""


class Tracing:
    """What is known of the needs. It can be read between any two batches."""

    def __init__(self, trials: CutTrials) -> None:
        self.needs: dict[str, list[int]] = {case: [] for case in trials.results}
        self.traced: set[str] = set()
        """The cases that seem to need no kept part but those in `needs`."""
        self.unopened: dict[str, set[int]] = defaultdict(set)
        """For the caller to fill: the files without opening which each case has passed."""
        self._trials = trials
        self._kept: Sequence[int] = ()
        self._cut: Cut = frozenset()

    def steps(self, kept: Sequence[int], cut: Cut) -> Steps[None]:
        self._kept, self._cut = kept, cut
        for least, most_needs in PASSES:
            yield from self._pass(least, most_needs)

    def likely_needs(self) -> dict[str, list[int]]:
        """Those that are not sure enough for `needs`."""
        needed = self._needed()
        beliefs = {case: self._belief(case, needed) for case in self.needs if case not in self.traced}
        return {
            case: [part for part, chance in belief.chances.items() if chance >= LIKELY]
            for case, belief in beliefs.items()
        }

    def _pass(self, least: float, most_needs: float) -> Steps[None]:
        """A few cases at a time, so that a budget that runs out leaves few of them half done."""
        waiting = dict.fromkeys(case for case in self.needs if case not in self.traced)
        while True:
            needed = self._needed()
            most = min(int(AT_ONCE * scale(len(self.needs))), math.ceil(self._trials.left / 4))
            wanted: list[tuple[Cut, str]] = []
            for case in list(waiting):
                belief = self._settle(case, needed)
                bits, position = belief.best_trial()
                has_enough = len(self.needs[case]) + (max(belief.chances.values(), default=0) >= MOVE_ON) >= most_needs
                if case in self.traced or has_enough or bits < least:
                    del waiting[case]
                elif most > 0:
                    wanted.append((self._cut.union(list(belief.chances)[position:]), case))
                    if len(wanted) == most:
                        break
            if not wanted:
                return
            yield from self._trials.run(wanted)

    def _settle(self, case: str, needed: Counter[int]) -> NeedBelief:
        """Note what is sure of a case by now. The belief is about the other parts."""
        while True:
            belief = self._belief(case, needed)
            if not (found := [part for part, chance in belief.chances.items() if chance >= SURE]):
                break
            self.needs[case] += found
        if belief.doubt <= 1 - SURE:
            self.traced.add(case)
        return belief

    def _needed(self) -> Counter[int]:
        return Counter(part for parts in self.needs.values() for part in parts)

    def _belief(self, case: str, needed: Counter[int]) -> NeedBelief:
        """`needed` counts the cases that are known to need each part."""
        order = [part for part in self._kept if part not in self.needs[case]]
        # Most cases need some part, and few need a second.
        odds = (ODDS_OF_NEED if self.needs[case] else 1 / ODDS_OF_NEED) / (sum(needed[part] + 1 for part in order) or 1)
        each = {p: odds * (needed[p] + 1) * (ODDS_IF_UNOPENED if p in self.unopened[case] else 1) for p in order}
        return NeedBelief(self._trials.explanations(case, order, self._cut), each)
