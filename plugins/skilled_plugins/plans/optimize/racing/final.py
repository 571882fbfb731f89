"""The finalist against the original, on fresh pairs of trials of the held-out cases.

First a betting test tries to prove that some case got better, putting pairs where that shows. A run that gets so far
has been lucky more often than not, so the gain is then measured on new pairs, the same number of each case.
Every case, among the working ones too, must be cleared of harm. The trials that remain look for more of it.
"""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from heapq import nlargest
from itertools import chain
from typing import Literal

from skilled.contract.statistics import ALPHA, Estimate
from skilled_plugins.plans.against.betting import BettingTest, fewest_pairs
from skilled_plugins.plans.optimize.racing.clearing import KEPT_FOR_A_FALL, MORE_IF_STRICT, PASSES_TO_CLEAR
from skilled_plugins.plans.optimize.racing.gain import measured_gain
from skilled_plugins.plans.optimize.racing.harm import VersionPair
from skilled_plugins.plans.optimize.racing.ledger import Ledger
from skilled_plugins.plans.optimize.racing.split import Split
from skilled_plugins.plans.optimize.racing.steps import ORIGINAL, Rounds, Score

ENOUGH_MEASURES, MOST_MEASURES = 48, 120
"""How many pairs measure the gain. They are rounded to the same number of each case."""
SHARE_FOR_MEASURING = 0.5
"""Of the trials that the proof and the clearing leave."""
ENOUGH_CHECKS = 4
"""How many more trials of each case are kept for seeking harm, once there is a leader."""
FILLINGS = (0, 1)
MOST_PAIRS_OF_A_CASE, MOST_PAIRS_AT_ONCE = 40, 4
WORTH_A_PAIR, WORTH_A_TRIAL = 0.0005, 0.001

Pair = tuple[Score, Score]
Finding = Literal[
    "proven", "not_proven", "worse", "no_net_gain", "held_out_at_ceiling", "too_few_trials", "missing_trials"
]


def trials_to_check(split: Split) -> int:
    """What clears steady cases. The finalist has one trial of each working case anyway, and two of each other."""
    usual = (PASSES_TO_CLEAR - 1) * len(split.working) + (PASSES_TO_CLEAR - 2) * len(split.held_out)
    return usual + MORE_IF_STRICT * len(split.must_not_fire)


def fewest_for_final(split: Split) -> int:
    """A pair of each case, some more for the proof, a pair of each to measure the gain, and the clearing."""
    return 2 * (2 * len(split.held_out) + 2 * fewest_pairs(ALPHA)) + trials_to_check(split)


def ample_for_final(split: Split) -> int:
    return fewest_for_final(split) + 2 * ENOUGH_MEASURES + ENOUGH_CHECKS * len(split.working + split.held_out)


class FinalTest:
    """Neither version may have had a trial of the held-out cases before, and both must have a score on the others."""

    def __init__(self, ledger: Ledger, split: Split, finalist: int) -> None:
        self.gain: Estimate | None = None
        self.possible_loss: float | None = None
        self.worse: tuple[str, ...] = ()
        self.in_doubt: tuple[str, ...] = ()
        self._is_proven = False
        self._ledger, self._cases, self._working = ledger, split.held_out, split.working
        self._versions = VersionPair(ledger, split.working + split.held_out, ORIGINAL, finalist, split.must_not_fire)
        self._numbers = {case: number for number, case in enumerate(self._cases)}
        self._pairs: Counter[str] = Counter()
        self._tests: dict[Score, BettingTest] = {None: BettingTest(len(self._cases))}
        """By the score that a missing trial is supposed to have had. None leaves its pair out."""

    @property
    def better(self) -> tuple[str, ...]:
        """The cases that seem to have gained."""
        return tuple(case for case, number in self._numbers.items() if self._tests[None].suspects(number))

    @property
    def not_cleared(self) -> tuple[str, ...]:
        """The cases that the answer waits for, once a gain has been proven."""
        return self._versions.at_worst().not_cleared() if self._is_proven else ()

    def run(self) -> Rounds[Finding]:
        while not self._versions.worse() and (cases := self._choose()) and (room := self._room()) >= 1:
            yield from self._run_pairs(cases := cases[: int(min(room, len(cases)))])
            for case in cases:
                self._settle(case)
        if finding := self._why_not():
            return finding
        self._is_proven = True
        # The held-out cases are cleared later, since the pairs that measure the gain do much of that.
        working = replace(self._versions, cases=self._working)
        yield from working.clear()
        self.worse = working.worse()
        if self.worse:
            return "worse"
        gain = yield from self._measure()
        if gain and gain.value <= 0 and self._room() >= 0:
            # Few pairs often hide a gain. The new ones are used alone, so the interval still holds.
            gain = yield from self._measure()
        if gain is None:
            return "missing_trials"
        if gain.value <= 0:
            return "no_net_gain"
        if finding := (yield from self._seek_harm()):
            return finding
        self.gain, self.possible_loss, self.in_doubt = gain, self._versions.possible_loss(), self._versions.in_doubt()
        return "proven"

    def _seek_harm(self) -> Rounds[Finding | None]:
        versions = self._versions
        yield from versions.clear()
        for trials in chain(versions.clear_well(), versions.seek_harm(WORTH_A_TRIAL, KEPT_FOR_A_FALL)):
            yield trials
            yield from versions.clear()
        is_hidden = versions.is_hidden_by_outage()
        out_of_trials = () if is_hidden else tuple(filter(versions.is_open, versions.not_cleared()))
        self.worse = versions.worse() or out_of_trials
        if self.worse:
            return "worse"
        if versions.net_gain() <= 0:
            return "no_net_gain"
        return "missing_trials" if is_hidden or self.not_cleared or versions.at_worst().net_gain() <= 0 else None

    def _room(self) -> float:
        """The pairs that fit, beside one of each case for measuring."""
        return self._ledger.left / 2 - len(self._cases)

    def _unmeasured(self) -> list[str]:
        return [case for case in self._cases if not self._pairs[case]]

    def _choose(self) -> list[str]:
        if unmeasured := self._unmeasured():
            return list(filter(self._versions.is_open, unmeasured))
        if not (test := next((test for test in self._tests.values() if not test.proven), None)):
            return []
        promises = {
            case: test.promise(number)
            for case, number in self._numbers.items()
            if self._versions.is_open(case) and self._pairs[case] < MOST_PAIRS_OF_A_CASE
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
            return None
        if any(proofs) or not all(map(self._versions.is_open, self._cases)):
            return "missing_trials"
        originals = (self._versions.tallies(case)[0] for case in self._cases)
        return "held_out_at_ceiling" if all(old.total == old.trials for old in originals) else "not_proven"

    def _run_pairs(self, cases: Sequence[str]) -> Rounds[None]:
        """The two trials of a pair start together, in a random order, so that drift in the model favours neither."""
        both, shuffled = (self._versions.old, self._versions.new), self._ledger.random.sample
        yield from self._ledger.run(
            (case, version) for case in shuffled(cases, len(cases)) for version in shuffled(both, 2)
        )

    def _latest(self, case: str) -> Pair:
        return self._ledger.scores(case, self._versions.old)[-1], self._ledger.scores(case, self._versions.new)[-1]

    def _settle(self, case: str) -> None:
        scores = self._latest(case)
        self._pairs[case] += None not in scores
        if None in scores and len(self._tests) == 1:
            self._tests |= {filling: copy.deepcopy(self._tests[None]) for filling in FILLINGS}
        for filling, test in self._tests.items():
            for old, new in _filled([scores], filling):
                test.settle(self._numbers[case], new, old)

    def _measure(self) -> Rounds[Estimate | None]:
        """The interval also holds what it would have been, had the missing trials all passed or all failed."""
        pairs: dict[str, list[Pair]] = {case: [] for case in self._cases}
        spare = self._ledger.left - (PASSES_TO_CLEAR - 1) * len(pairs)
        wanted = min(MOST_MEASURES, SHARE_FOR_MEASURING * spare / 2)
        for _ in range(max(1, round(wanted / len(pairs)))):
            yield from self._run_pairs(self._cases)
            for case, own in pairs.items():
                own.append(self._latest(case))
            if self._room() < 0 or all(None in own[-1] for own in pairs.values()):
                break
        measured, *supposed = (
            [[new - old for old, new in _filled(own, filling)] for own in pairs.values()]
            for filling in (None, *FILLINGS)
        )
        if 2 * sum(map(bool, measured)) <= len(pairs):
            return None
        others = map(measured_gain, supposed)
        return measured_gain(measured).covering(*(end for other in others for end in (other.low, other.high)))


def _filled(pairs: Iterable[Pair], filling: Score) -> Iterator[tuple[float, float]]:
    for pair in pairs:
        old, new = (filling if score is None else score for score in pair)
        if old is not None and new is not None:
            yield old, new
