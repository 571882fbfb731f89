"""The finalist against the original, on fresh pairs of trials of the held-out cases.

First a betting test tries to prove that some case got better, putting pairs where that shows. A run that gets so far
has been lucky more often than not, so the gain is then measured on new pairs, the same number of each case.
"""

import copy
from collections.abc import Sequence
from heapq import nlargest
from typing import Literal

from skilled.contract.statistics import ALPHA, Estimate
from skilled_plugins.plans.against.betting import BettingTest, fewest_pairs
from skilled_plugins.plans.optimize.racing.gain import measured_gain
from skilled_plugins.plans.optimize.racing.harm import Comparison
from skilled_plugins.plans.optimize.racing.steps import Rounds, Score

FEWEST_MEASURES, MOST_MEASURES = 1, 10
"""How many pairs of each case measure the gain."""
MOST_PAIRS_OF_A_CASE, MOST_PAIRS_AT_ONCE = 40, 4
WORTH_A_PAIR = 0.0005

Finding = Literal["proven", "not_proven", "worse", "held_out_at_ceiling", "too_few_trials", "missing_trials"]


def trials_for_final(cases: int, measures: int = FEWEST_MEASURES) -> int:
    """A pair of each case, twice the pairs of the shortest proof, and the pairs that measure the gain."""
    return 2 * (cases + 2 * fewest_pairs(ALPHA) + measures * cases)


class FinalTest:
    """Neither version may have had a trial of these cases before."""

    def __init__(self, versions: Comparison) -> None:
        self.gain: Estimate | None = None
        self.worse: tuple[str, ...] = ()
        self._versions, self._ledger, self._cases = versions, versions.ledger, versions.cases
        self._numbers = {case: number for number, case in enumerate(self._cases)}
        self._tests: dict[Score, BettingTest] = {None: BettingTest(len(self._cases))}
        """By the score that a missing trial is supposed to have had. None leaves its pair out."""

    @property
    def better(self) -> tuple[str, ...]:
        """The cases that seem to have gained."""
        return tuple(case for case, number in self._numbers.items() if self._tests[None].suspects(number))

    def run(self) -> Rounds[Finding]:
        while not self._versions.worse() and (cases := self._choose()) and (room := self._room()) >= 1:
            yield from self._run_pairs(cases := cases[: int(min(room, len(cases)))])
            for case in cases:
                self._settle(case)
        if finding := self._why_not():
            return finding
        measures = int(min(self._ledger.left // (2 * len(self._cases)), MOST_MEASURES))
        gain = yield from self._measure(max(measures, FEWEST_MEASURES))
        self.worse = self._versions.worse()
        if self.worse or gain.high < 0:
            return "worse"
        self.gain = gain
        return "proven"

    def _room(self) -> float:
        return self._ledger.left // 2 - FEWEST_MEASURES * len(self._cases)

    def _unmeasured(self) -> list[str]:
        return [case for case, number in self._numbers.items() if not any(self._tests[None].pairs[number])]

    def _choose(self) -> list[str]:
        if unmeasured := self._unmeasured():
            return list(filter(self._versions.is_open, unmeasured))
        if doubtful := list(self._versions.doubtful()):
            return doubtful
        if not (test := next((test for test in self._tests.values() if not test.proven), None)):
            return []
        promises = {
            case: test.promise(test.pairs[number])
            for case, number in self._numbers.items()
            if self._versions.is_open(case) and sum(test.pairs[number]) < MOST_PAIRS_OF_A_CASE
        }
        best = nlargest(min((self._ledger.window + 1) // 2, MOST_PAIRS_AT_ONCE), promises, key=promises.__getitem__)
        return [case for case in best if promises[case] >= max(WORTH_A_PAIR, promises[best[0]] / 2)]

    def _why_not(self) -> Finding | None:
        self.worse = self._versions.worse()
        if self.worse:
            return "worse"
        if unmeasured := self._unmeasured():
            return "too_few_trials" if all(map(self._versions.is_open, unmeasured)) else "missing_trials"
        proofs = [test.proven for test in self._tests.values()]
        if all(proofs):
            return "not_proven" if any(True for _ in self._versions.doubtful()) else None
        if any(proofs):
            return "missing_trials"
        originals = (self._versions.tallies(case)[0] for case in self._cases)
        return "held_out_at_ceiling" if all(old.total == old.trials for old in originals) else "not_proven"

    def _run_pairs(self, cases: Sequence[str]) -> Rounds[None]:
        """The two trials of a pair start together, in a random order, so that drift in the model favours neither."""
        both, shuffled = (self._versions.old, self._versions.new), self._ledger.random.sample
        yield from self._ledger.run(
            (case, version) for case in shuffled(cases, len(cases)) for version in shuffled(both, 2)
        )

    def _latest(self, case: str) -> tuple[Score, Score]:
        return self._ledger.scores(case, self._versions.old)[-1], self._ledger.scores(case, self._versions.new)[-1]

    def _settle(self, case: str) -> None:
        if None in (scores := self._latest(case)) and len(self._tests) == 1:
            self._tests |= {filling: copy.deepcopy(self._tests[None]) for filling in (0, 1)}
        for filling, test in self._tests.items():
            old, new = (filling if score is None else score for score in scores)
            if old is not None and new is not None:
                test.settle(self._numbers[case], new, old)

    def _measure(self, measures: int) -> Rounds[Estimate]:
        differences: dict[str, list[float]] = {case: [] for case in self._cases}
        for _ in range(measures):
            yield from self._run_pairs(self._cases)
            for case in self._cases:
                old, new = self._latest(case)
                if old is not None and new is not None:
                    differences[case].append(new - old)
        return measured_gain(list(differences.values()))
