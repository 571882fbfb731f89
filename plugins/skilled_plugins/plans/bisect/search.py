"""Which mixture to try on which case, and when to stop. It runs nothing itself."""

import random
from collections import Counter, deque
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from skilled.contract.statistics import ALPHA
from skilled_plugins.plans.bisect.belief import Cause, CauseBelief, MixtureTally, Undone
from skilled_plugins.plans.bisect.confirming import FEWEST_A_SIDE, Confirmation
from skilled_plugins.plans.bisect.fallen import FallenCase

MOST_TRIALS, MOST_OF_A_CASE, MOST_CASES = 150, 100, 10
MOST_AT_ONCE = 4
"""Trials that run together cannot learn from each other."""
TRIES_TO_MEASURE = 4
WORTH_CONFIRMING, WORTH_NAMING, CURED, UNEXPLAINED = 0.8, 0.6, 0.95, 0.15
SECOND_LOOK = MixtureTally(good=2, bad=4)
"""On the new version, a suspect is let off after so many good trials, or traced after so many bad ones.

One good trial lets off a case that is not even a suspect.
"""
SMALLEST_FALL, TRIALS_TO_TELL = 0.28, 20
"""A smaller fall in a case's rate would take more trials than there are."""


class MixtureTrial(NamedTuple):
    """The nth trial of a case on a mixture, counting from 1."""

    case: int
    undone: Undone
    n: int


class FoundCause(NamedTuple):
    """A cause, the cases that it seems to explain, and the test of each of its parts that has had one."""

    cause: Cause
    cases: list[int]
    tests: dict[int, Confirmation]


@dataclass
class _Question:
    """One result that is wanted. A trial that goes missing is replaced by one on the same mixture."""

    case: int
    undone: Undone
    test: Confirmation | None = None
    scores: list[float | None] = field(default_factory=list)
    tries: int = 0
    most_tries: int = TRIES_TO_MEASURE


class CauseSearch:
    """Takes the fallen cases in turn, the clearest first: narrows down the cause, and then confirms it.

    Results are heard in the order of launch, and each choice is made at a fixed point in that order. So the same scores
    give the same search, whichever trial finishes first.
    """

    def __init__(self, cases: Sequence[FallenCase], *, window: int = 1, seed: int | str = 0) -> None:
        self.trials = 0
        self.lost_trials = False
        """It had to stop, since one mixture's trials kept going missing."""
        self._cases, self._window, self._random = cases, min(window, MOST_AT_ONCE), random.Random(seed)
        self._unspent_alpha = ALPHA
        self._beliefs: dict[int, CauseBelief] = {}
        self._tests: dict[tuple[int, int, Undone], Confirmation] = {}
        self._found: dict[Cause, FoundCause] = {}
        self._asked: Counter[int] = Counter()
        self._repeats: Counter[tuple[int, Undone]] = Counter()
        self._unsettled: deque[_Question] = deque()
        self._running: dict[MixtureTrial, _Question] = {}
        self._ready: deque[MixtureTrial] = deque()
        clearest = sorted(range(len(cases)), key=lambda case: _clearness(cases[case]), reverse=True)
        self._questions = self._of_cases(clearest[:MOST_CASES])
        self._ask()

    def next(self) -> MixtureTrial | None:
        """None until another trial finishes."""
        return self._ready.popleft() if self._ready else None

    def lost_earlier(self, trial: MixtureTrial) -> None:
        """Hear of a trial that went missing before a resume. It is replaced, however many did."""
        self._running[trial].most_tries += 1
        self.finished(trial, None)

    def finished(self, trial: MixtureTrial, score: float | None) -> None:
        """Hear a score from 0 to 1. None is a missing trial."""
        self.trials += 1
        self._running.pop(trial).scores.append(score)
        while self._unsettled and not self.lost_trials and len((first := self._unsettled[0]).scores) == first.tries:
            if (last := first.scores[-1]) is not None:
                self._settle(self._unsettled.popleft(), self._cases[first.case].went_well(last))
                self._ask()
            elif first.tries < first.most_tries:
                self._launch(first)
            else:
                self.lost_trials = True

    @property
    def done(self) -> bool:
        return not self._unsettled

    @property
    def traced(self) -> Collection[int]:
        """The cases that it has taken up and not let off."""
        return self._beliefs.keys()

    def findings(self) -> list[FoundCause]:
        """The causes that are confirmed, and then those that are only likely."""
        found = dict(self._found)
        explained = {case for finding in found.values() for case in finding.cases}
        for case, belief in self._beliefs.items():
            cause = belief.likeliest
            if case in explained or cause in self._found or belief.explained * belief.chances[cause] < WORTH_NAMING:
                continue
            found.setdefault(cause, FoundCause(cause, [], self._tests_of(case, cause))).cases.append(case)
        # A part that was proven stands, even if its partner could not be.
        named = {part for cause in found for part in cause.parts}
        for test in (test for test in self._tests.values() if test.proven and test.part not in named):
            cause = Cause(tuple(sorted({test.part, *test.also_undone})))
            found[cause] = FoundCause(cause, [test.case], self._tests_of(test.case, cause))
        return list(found.values())

    def _ask(self) -> None:
        while len(self._unsettled) < self._window and (question := next(self._questions, None)):
            self._asked[question.case] += 1
            self._unsettled.append(question)
            self._launch(question)

    def _launch(self, question: _Question) -> None:
        question.tries += 1
        self._repeats[place := (question.case, question.undone)] += 1
        self._running[trial := MixtureTrial(*place, self._repeats[place])] = question
        self._ready.append(trial)

    def _settle(self, question: _Question, went_well: bool) -> None:
        belief, test = self._beliefs[question.case], question.test
        if test and not test.proven:
            test.settle(test.part in question.undone, went_well, belief.rates)
            # If that proof is wrong, the error has been made. If not, the test had no need of its share.
            self._unspent_alpha += test.alpha * test.proven
        belief.hear(question.undone, went_well)

    def _of_cases(self, cases: Sequence[int]) -> Iterator[_Question | None]:
        """None waits for a result, and is given only while one is due."""
        for place, case in enumerate(cases):
            self._beliefs[case] = self._cases[case].belief([*self._found])
            if place and not (self._cases[case].is_proven or (yield from self._falls_again(case))):
                del self._beliefs[case]
                continue
            while self._unsettled or not self._is_over(case):
                yield None if self._is_over(case) else self._question(case)
            if self._is_explained(case):
                cause = self._cause(case)
                self._found.setdefault(cause, FoundCause(cause, [], self._tests_of(case, cause))).cases.append(case)

    def _falls_again(self, case: int) -> Generator[_Question | None, None, bool]:
        """Any case but the clearest may have fallen by mere chance, and that is slow to show by mixtures."""
        seen, enough = MixtureTally(), SECOND_LOOK.good if self._cases[case].is_suspect else 1
        while seen.good < enough and seen.bad < SECOND_LOOK.bad and self._asked.total() < MOST_TRIALS:
            yield (question := _Question(case, Undone()))
            while self._unsettled:
                yield None
            seen = seen.after(self._cases[case].went_well(question.scores[-1] or 0))
        return seen.bad == SECOND_LOOK.bad

    def _cause(self, case: int) -> Cause:
        return self._beliefs[case].likeliest

    def _is_explained(self, case: int) -> bool:
        belief, cause = self._beliefs[case], self._cause(case)
        if cause in self._found:
            was_tried = self._repeats[case, cause.cure] >= FEWEST_A_SIDE
            return was_tried and belief.chance_of_harm(cause.cure) <= 1 - CURED
        return sum(test.proven for test in self._tests_of(case, cause).values()) == len(cause.parts)

    def _is_over(self, case: int) -> bool:
        belief, asked = self._beliefs[case], self._asked[case]
        is_slight = asked >= TRIALS_TO_TELL and belief.rates.unharmed - belief.rates.harmed < SMALLEST_FALL
        is_spent = asked >= MOST_OF_A_CASE or self._asked.total() >= MOST_TRIALS
        return is_spent or is_slight or belief.explained < UNEXPLAINED or self._is_explained(case)

    def _question(self, case: int) -> _Question | None:
        belief, cause = self._beliefs[case], self._cause(case)
        if cause in self._found:
            return None if self._unsettled else _Question(case, cause.cure)
        if belief.chances[cause] < WORTH_CONFIRMING:
            return _Question(case, belief.most_telling(self._random))
        # The proof would not show that the cause has a partner, without which it is harmless.
        by_itself = Undone(self._cases[case].parts).difference(cause.parts)
        if belief.chance_of_harm(by_itself) < CURED and not self._repeats[case, by_itself]:
            return _Question(case, by_itself)
        test = next(test for part in cause.parts if not (test := self._test(case, cause, part)).proven)
        due = sum(question.test is test for question in self._unsettled)
        if due and test.could_be_proven_by(due):
            return None
        return _Question(case, test.mixture(is_undone=self._random.random() < 0.5), test)

    def _test(self, case: int, cause: Cause, part: int) -> Confirmation:
        """Each test gets half of the chance of an error that is left, so that all of them stay within it."""
        if (key := _key(case, cause, part)) not in self._tests:
            self._unspent_alpha /= 2
            self._tests[key] = Confirmation(*key, alpha=self._unspent_alpha)
        return self._tests[key]

    def _tests_of(self, case: int, cause: Cause) -> dict[int, Confirmation]:
        return {part: test for part in cause.parts if (test := self._tests.get(_key(case, cause, part)))}


def _key(case: int, cause: Cause, part: int) -> tuple[int, int, Undone]:
    """Where each of two parts does the harm, undoing one can show only once the other is undone."""
    return case, part, Undone(() if cause.together else cause.parts) - {part}


def _clearness(case: FallenCase) -> tuple[bool, bool, float]:
    belief = case._replace(parts=[0]).belief()
    return case.is_proven, case.is_suspect, belief.explained * (belief.rates.unharmed - belief.rates.harmed)
