"""The usual plan: every case once on each arm."""

import re
from collections.abc import Iterator
from itertools import count
from math import comb

from skilled.contract.identity import digest
from skilled.contract.report import Role, configuration_of
from skilled.contract.slots import TrialPlace
from skilled.contract.statistics import FEWEST_MOVED_CASES, significant
from skilled.errors import SkilledError
from skilled.plugin import Agent, Arm, Case, Plan, Request, Suite, Trial


class EveryCase(Plan):
    """Each case once in each iteration, on each engine and model, and with a baseline also without the Skill."""

    def __init__(self, suite: Suite, request: Request) -> None:
        super().__init__(suite, request)
        if request.plan_kwargs:
            raise SkilledError(f"the plan '{request.plan}' has no setting '{min(request.plan_kwargs)}'")
        self._tasks = sum(case.checks.should_trigger is None for case in suite.cases)
        roles: list[Role] = ["candidate", "baseline"] if suite.baseline and self._tasks else ["candidate"]
        self.arms = [Arm.of(_arm_id(agent, role, suite), role, agent) for agent in suite.agents for role in roles]
        self.iterations = request.iterations or 1
        self.size = len(self.reported()) * self.iterations
        self._waiting = self.trials()

    def reported(self) -> list[TrialPlace]:
        return [(case.id, arm.id) for case in self.suite.cases for arm in self._arms_for(case)]

    def _arms_for(self, case: Case) -> list[Arm]:
        """A trigger test means nothing without the Skill."""
        return [arm for arm in self.arms if arm.role != "baseline" or case.checks.should_trigger is None]

    def trials(self) -> Iterator[Trial]:
        for iteration in range(self.iterations):
            for position, case in enumerate(self.suite.cases):
                # The arms take turns to go first, so that none always meets a cold prompt cache.
                first = (iteration + position) % (len(arms := self._arms_for(case)) or 1)
                yield from (Trial(case, arm, iteration) for arm in (*arms[first:], *arms[:first]))

    def next(self) -> Trial | None:
        return next(self._waiting, None)

    def advice(self) -> Iterator[str]:
        if self.suite.baseline and not self._tasks:
            yield "there is no baseline, since every case is a trigger test. Add a case with a task and a check."
        elif self.suite.baseline and self._tasks < FEWEST_MOVED_CASES:
            fewest = FEWEST_MOVED_CASES
            yield f"with fewer than {fewest} cases, a baseline cannot show that the Skill helps on other tasks."
        if len(self.suite.agents) > 1 and self._tasks:
            needed = _fewest_iterations(len(self.arms), self._tasks)
            if needed > self.iterations:
                yield (
                    f"this run is too small to prove any difference between its {len(self.arms)} arms, however large. "
                    f"That takes more cases, or at least --iteration {needed}."
                )


def _fewest_iterations(arms: int, tasks: int) -> int:
    """How many it takes for one arm that passes everything to be proven better than one that fails everything."""
    return next(n for n in count(1) if significant(comb(arms, 2) * 2 * (1 / comb(2 * n, n)) ** tasks))


def _arm_id(agent: Agent, role: Role, suite: Suite) -> str:
    """The configuration, and in a matrix the agent before it."""
    if not agent.label:
        return configuration_of(role)
    name = _folder_name(agent.label)
    # Some file systems ignore case.
    if sum(_folder_name(other.label).casefold() == name.casefold() for other in suite.agents) > 1:
        name += f"-{digest(agent.label)[:6]}"
    return f"{name}-{configuration_of(role)}"


def _folder_name(label: str) -> str:
    return re.sub(r"(?a)^\W|[^\w.+-]", "_", label.replace(" ", "-"))[:150]
