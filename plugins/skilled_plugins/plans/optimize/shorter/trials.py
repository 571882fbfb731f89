"""The trials of a search for a cut. They know parts and cases only by number and id, and run nothing themselves."""

import random
from collections.abc import Container, Generator, Sequence
from typing import TypeVar

from skilled_plugins.plans.optimize.racing.beliefs import VersionTally
from skilled_plugins.plans.optimize.shorter.belief import Cut, CutResult, Explanation, explanations

T = TypeVar("T")
Steps = Generator[list[tuple[Cut, str]], Sequence[float], T]
"""It yields a batch of cuts and case ids, and is sent their scores."""

WHOLE: Cut = frozenset()
AT_ONCE, USUAL_CASES = 8, 40
"""Batches grow with a larger suite, but never with the parallelism, so that a run is the same at any."""


class CutTrials:
    """Each case's results so far, and the budget that is left."""

    def __init__(self, cases: Sequence[str], budget: int, coin: random.Random) -> None:
        self.budget, self.spent = budget, 0
        self.results: dict[str, list[CutResult]] = {case: [] for case in cases}
        self._coin = coin
        self._explained: dict[str, tuple[object, list[Explanation]]] = {}

    @property
    def left(self) -> int:
        return self.budget - self.spent

    def run(self, wanted: list[tuple[Cut, str]]) -> Steps[Sequence[float]]:
        scores = yield wanted
        self.spent += len(wanted)
        for (cut, case), score in zip(wanted, scores, strict=True):
            self.results[case].append(CutResult(cut, score))
        return scores

    def run_pairs(self, first: Cut, second: Cut, cases: Sequence[str]) -> Steps[list[tuple[float, float]]]:
        """A coin decides which side of a pair starts first."""
        steps = [self._coin.choice((1, -1)) for _ in cases]
        wanted = [(cut, case) for case, step in zip(cases, steps, strict=True) for cut in (first, second)[::step]]
        scores = yield from self.run(wanted)
        return [(scores[2 * n + (step < 0)], scores[2 * n + (step > 0)]) for n, step in enumerate(steps)]

    def tally(self, case: str, cuts: Container[Cut]) -> VersionTally:
        passes = [score == 1 for cut, score in self.results[case] if cut in cuts]
        return VersionTally(sum(passes), len(passes))

    def explanations(self, case: str, order: Sequence[int], always_cut: Cut) -> list[Explanation]:
        state = len(self.results[case]), order, always_cut
        if case not in self._explained or self._explained[case][0] != state:
            self._explained[case] = state, explanations(self.results[case], order, always_cut)
        return self._explained[case][1]


def scale(cases: int) -> float:
    """How many times as large as a usual suite this one is, or 1."""
    return max(cases / USUAL_CASES, 1)
