"""The results of a search so far, and what is left of its budget."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from skilled_plugins.plans.optimize.racing.beliefs import VersionTally
from skilled_plugins.plans.optimize.racing.steps import Proposal, Rounds, Score, Step, VersionTrial

TRIES_TO_MEASURE = 3
PRICE_MARGIN = 1.1
"""Later trials may cost more than the earlier ones did, and a cap must not cut the final test short."""


class SearchCaps(NamedTuple):
    """The caps on a search. A proposer's call counts as a trial."""

    trials: int | None = None
    cost: float | None = None


class StepResult(NamedTuple):
    """How a step ended. A proposal has no score if the proposer could not be reached."""

    score: Score
    cost: float | None = None
    dropped: str = ""


class Ledger:
    """Results are entered a round at a time and in the order of launch, so it never matters which came first."""

    def __init__(self, budget: SearchCaps, window: int = 1, seed: int | str = 0) -> None:
        self.budget, self.window, self.random = budget, window, random.Random(seed)
        self.proposals: dict[int, StepResult] = {}
        self.steps = self.measured = 0
        self._scores: dict[tuple[str, int], list[Score]] = defaultdict(list)
        self._tallies: dict[tuple[str, int], VersionTally] = defaultdict(VersionTally)
        self._cost = self._cost_of_trials = self._dearest = 0.0
        self._priced_trials = 0

    def enter(self, step: Step, result: StepResult) -> None:
        self.steps += 1
        self._cost += result.cost or 0
        if isinstance(step, Proposal):
            self.proposals[step.candidate] = result
            return
        self._scores[step.case, step.version].append(result.score)
        if result.score is not None:
            self.measured += 1
            self._tallies[step.case, step.version] = self.tally(step.case, step.version).after(result.score)
            if result.cost is not None:
                self._cost_of_trials += result.cost
                self._priced_trials += 1
                self._dearest = max(self._dearest, result.cost)

    @property
    def left(self) -> float:
        """How many more trials are expected to fit."""
        return self._fit_at(self._price if self._cost_of_trials else 0)

    @property
    def surely_left(self) -> float:
        """The same, if each costs as much as the dearest so far. The run's own cap reckons so."""
        return self._fit_at(self._dearest)

    def _fit_at(self, price: float) -> float:
        """A cap on cost sets no limit until a trial has cost something."""
        left = math.inf if self.budget.trials is None else self.budget.trials - self.steps
        return left if self.budget.cost is None or not price else min(left, (self.budget.cost - self._cost) // price)

    @property
    def trials_per_proposal(self) -> float:
        """What the next proposal is expected to take of `left`."""
        if self.budget.cost is None or not self._cost_of_trials or not self.proposals:
            return 1
        return max(1, (self._cost - self._cost_of_trials) / len(self.proposals) / self._price)

    @property
    def _price(self) -> float:
        return PRICE_MARGIN * self._cost_of_trials / self._priced_trials

    def scores(self, case: str, version: int) -> list[Score]:
        return self._scores[case, version]

    def tally(self, case: str, version: int) -> VersionTally:
        return self._tallies[case, version]

    def is_open(self, case: str, version: int) -> bool:
        """A case whose trials keep going missing is given up."""
        measured = self.tally(case, version).trials
        return len(self.scores(case, version)) - measured < TRIES_TO_MEASURE + measured

    def run(self, wanted: Iterable[tuple[str, int]]) -> Rounds[None]:
        """One trial for each case and version, none of which may be named twice."""
        yield [VersionTrial(case, version, len(self.scores(case, version)) + 1) for case, version in wanted]

    def measure(self, cases: Iterable[str], version: int, keep: float) -> Rounds[None]:
        """Get a score for each case that has none, as long as `keep` trials remain."""
        cases = list(cases)
        while todo := [case for case in cases if not self.tally(case, version).trials and self.is_open(case, version)]:
            if self.left - len(todo) < keep:
                return
            yield from self.run((case, version) for case in todo)
