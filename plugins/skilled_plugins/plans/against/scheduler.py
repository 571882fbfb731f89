"""Which pair of trials to run next, and when to stop. It runs nothing itself."""

import copy
import math
import random
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, NamedTuple

from skilled.contract.statistics import ALPHA
from skilled.contract.verdict import Answer
from skilled_plugins.plans.against.betting import BettingTest
from skilled_plugins.plans.against.priors import Pairs, if_harmed, if_unchanged

Side = Literal["old", "new"]
Score = float | None
"""From 0 for an outright failure to 1 for a full pass. None is a missing trial."""

WORTH_A_PAIR = 0.007
"""A case gets another pair while it promises this much evidence, divided by the number of cases."""
SIDE_INTEREST = 0.15
PAIRS_PER_CASE, SPARE_PAIRS, MOST_PAIRS_OF_A_CASE = 10, 40, 60
TRIES_TO_MEASURE = 3
HINT = math.log(3)
"""With this much evidence of harm, a run whose alpha is smaller gets more pairs to reach its proof."""
MOST_TO_CONFIRM = 3
BROKEN, WEAKENED = (0.03,), (0.5, 0.8)


class ScheduledTrial(NamedTuple):
    """One trial: the nth of a case on one side, counting from 1."""

    case: int
    side: Side
    n: int


@dataclass
class BothTests:
    """The tests for worse and for better. A missing trial gets the score `filling`, and None leaves its pair out."""

    worse: BettingTest
    better: BettingTest
    filling: Score = None

    def settle(self, case: int, old: Score, new: Score) -> None:
        old, new = (self.filling if score is None else score for score in (old, new))
        if old is not None and new is not None:
            self.worse.settle(case, old, new)
            self.better.settle(case, new, old)

    @property
    def answer(self) -> Answer:
        return "regressed" if self.worse.proven else "improved" if self.better.proven else "no_change_found"


@dataclass
class _Pair:
    case: int
    scores: dict[Side, Score] = field(default_factory=dict)


class Scheduler:
    """Hands out one pair for each case, then more where the doubt is, `window` pairs at a time.

    Pairs are settled in the order of launch, since failures often finish sooner, and each choice is made
    at a fixed point in that order. So the same scores give the same run, whichever trial finishes first.
    """

    def __init__(self, cases: int, *, window: int = 1, seed: int | str = 0, alpha: float = ALPHA) -> None:
        self.alpha = alpha
        self.tests = [BothTests(BettingTest(cases, alpha), BettingTest(cases, alpha))]
        self._window, self._random = window, random.Random(seed)
        self._launched = [0] * cases
        self._pairs: dict[tuple[int, int], _Pair] = {}
        self._unsettled: deque[_Pair] = deque()
        self._running: Counter[int] = Counter()
        self._ready: deque[ScheduledTrial] = deque()
        self._unmeasured: deque[int] = deque()
        for case in self._random.sample(range(cases), cases):
            self._launch(case)

    def next(self) -> ScheduledTrial | None:
        """None until another trial finishes."""
        return self._ready.popleft() if self._ready else None

    def finished(self, scheduled: ScheduledTrial, score: Score) -> None:
        self._pairs[scheduled.case, scheduled.n].scores[scheduled.side] = score
        while self._unsettled and len(self._unsettled[0].scores) == 2:
            self._settle(self._unsettled.popleft())
            while len(self._unsettled) < self._window and (case := self._choose()) is not None:
                self._launch(case)

    @property
    def most_pairs(self) -> int:
        return round((PAIRS_PER_CASE * len(self._launched) + SPARE_PAIRS) * self._stretch)

    @property
    def _stretch(self) -> float:
        """The pairs that a proof takes grow with the logarithm of 1/alpha. A harmless edit seldom pays for that."""
        is_hinted = any(both.worse.evidence >= HINT or both.worse.proven for both in self.tests)
        return math.log(self.alpha, ALPHA) if is_hinted else 1

    @property
    def done(self) -> bool:
        return not self._unsettled

    @property
    def never_measured(self) -> list[int]:
        return [case for case, pairs in enumerate(self.tests[0].worse.pairs) if not any(pairs)]

    def confirms(self, case: int) -> bool:
        return all(case in both.worse.confirmed for both in self.tests)

    @property
    def answer(self) -> Answer:
        """A regression stands once it is proven. Any other answer needs every case and the whole run."""
        found, *others = {both.answer for both in self.tests}
        settled = found == "regressed" or (self.done and not self.never_measured)
        return found if settled and not others else "incomplete"

    def _launch(self, case: int) -> None:
        self._launched[case] += 1
        self._running[case] += 1
        pair = self._pairs[case, self._launched[case]] = _Pair(case)
        self._unsettled.append(pair)
        sides: tuple[Side, Side] = ("old", "new") if self._random.random() < 0.5 else ("new", "old")
        self._ready.extend(ScheduledTrial(case, side, self._launched[case]) for side in sides)

    def _settle(self, pair: _Pair) -> None:
        self._running[pair.case] -= 1
        measured = self.tests[0]
        if None in pair.scores.values() and len(self.tests) == 1:
            self.tests += [BothTests(*copy.deepcopy((measured.worse, measured.better)), x) for x in (0, 1)]
        for both in self.tests:
            both.settle(pair.case, pair.scores["old"], pair.scores["new"])
        if not any(measured.worse.pairs[pair.case]) and self._launched[pair.case] < TRIES_TO_MEASURE:
            self._unmeasured.append(pair.case)

    def _choose(self) -> int | None:
        if len(self._pairs) >= self.most_pairs:
            return None
        if all(both.worse.proven for both in self.tests):
            return self._to_confirm()
        if self._unmeasured:
            return self._unmeasured.popleft()
        promise, case = max(self._offers(), default=(0.0, 0))
        # Flaky cases always leave some doubt. The longer the run, the more a pair has to promise.
        bar = WORTH_A_PAIR * max(1, 4 * len(self._pairs) / self.most_pairs) ** 3
        return case if promise * len(self._launched) >= bar else None

    def _offers(self) -> Iterator[tuple[float, int]]:
        """Improvements and supposed outcomes are followed up only on a strong hint, or to reach agreement."""
        agreed = len({both.answer for both in self.tests}) == 1
        for both in (both for both in self.tests if not both.worse.proven):
            interest = SIDE_INTEREST if agreed and both.filling is not None else 1.0
            yield from self._offers_of(both.worse, interest)
            if not both.better.proven:
                yield from self._offers_of(both.better, interest * SIDE_INTEREST if agreed else 1.0)

    def _offers_of(self, test: BettingTest, interest: float) -> Iterator[tuple[float, int]]:
        """A pair that is still running may settle the doubt, so a second one is worth less."""
        for pairs, cases in test.alike.items():
            promise = interest * test.promise(pairs)
            for case in filter(self._is_open, cases):
                yield promise / 4 ** self._running[case], case
                if not self._running[case]:
                    break

    def _is_open(self, case: int) -> bool:
        """A case whose trials keep going missing is given up."""
        measured = sum(self.tests[0].worse.pairs[case])
        lost = self._launched[case] - self._running[case] - measured
        return self._launched[case] < MOST_PAIRS_OF_A_CASE * self._stretch and lost < TRIES_TO_MEASURE + measured

    def _to_confirm(self) -> int | None:
        """When a few cases look broken outright, a handful of pairs can name them for certain."""
        test = self.tests[0].worse
        broken = (case for pairs, cases in test.alike.items() if _looks_broken(pairs) for case in cases)
        few = list(islice(broken, MOST_TO_CONFIRM + 1))
        waiting = (case for case in few if not self.confirms(case) and not self._running[case])
        return next(filter(self._is_open, waiting), None) if len(few) <= MOST_TO_CONFIRM else None


def _looks_broken(pairs: Pairs) -> bool:
    return if_harmed(pairs, BROKEN).fit > 2.5 * max(if_harmed(pairs, WEAKENED).fit, if_unchanged(pairs).fit)
