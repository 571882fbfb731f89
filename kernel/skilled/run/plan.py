"""A plan decides which trials to run. The loop does the rest, whatever the plan."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from pydantic import JsonValue

from skilled.contract.report import WITH_SKILL, WITHOUT_SKILL, Report, Row
from skilled.contract.verdict import Verdict
from skilled.run.executor import Runner
from skilled.run.header import checked_header
from skilled.run.journal import Slot, Stored
from skilled.run.store import Iteration
from skilled.run.trial import Trial
from skilled.suite.skill import Staging
from skilled.suite.suite import Suite


class Plan(ABC):
    """`next` and `finished` are called under one lock.

    On a resume the plan starts again from nothing, and the trials that were already done finish at once.
    """

    suite: Suite
    reported: Sequence[Slot]
    """The trials that make up each iteration's report."""
    size: int | None = None
    """How many trials there will be, if that is known."""
    iterations: int = 1
    skills: Staging
    """The Skills of the reported trials, which are stored for regrading."""

    @abstractmethod
    def next(self) -> Trial | None:
        """None means nothing until another trial finishes. With none under way, the run is over."""

    def finished(self, trial: Trial, row: Row) -> None:  # noqa: B027
        """Called once for each trial that was started, interrupted ones too."""

    def choices(self) -> dict[str, JsonValue]:
        """Its own settings. They are stored, and a resume with different ones is refused."""
        return {}

    def header(self, runner: Runner, hidden: Sequence[str] | None) -> Report:
        """Make the checks that come before any spending, and say what is about to be measured."""
        return checked_header(self.suite, runner.check(hidden))

    def begin(self, iterations: Sequence[Iteration]) -> None:  # noqa: B027
        """The run's folders are ready. Their manifests have its id and its fingerprints."""

    def is_free(self, trial: Trial) -> bool:
        """Whether another run's work is to be graded, instead of calling the agent."""
        return False

    def inherited(self, trial: Trial) -> Stored:
        """That work. Called outside the lock."""
        raise NotImplementedError

    def verdict(self) -> Verdict | None:
        """Asked when the loop is over, which may be early. A verdict decides the exit code."""
        return None

    @property
    def has_baseline(self) -> bool:
        return any(slot == WITHOUT_SKILL for _, slot in self.reported)


class EveryCase(Plan):
    """Each case once in each iteration. With a baseline, its two configurations run side by side."""

    def __init__(self, suite: Suite, iterations: int = 1) -> None:
        self.suite, self.iterations, self.skills = suite, iterations, suite.staged(suite.skill)
        self._stagings = {WITH_SKILL: self.skills, WITHOUT_SKILL: suite.staged(None)}
        self._slots = {
            case.id: [WITH_SKILL, WITHOUT_SKILL]
            if suite.settings.benchmark.enabled and case.checks.should_trigger is None
            else [WITH_SKILL]
            for case in suite.cases
        }
        self.reported = [(case_id, slot) for case_id, slots in self._slots.items() for slot in slots]
        self.size = len(self.reported) * iterations
        self._waiting = self.trials()

    def trials(self) -> Iterator[Trial]:
        for iteration in range(self.iterations):
            for position, case in enumerate(self.suite.cases):
                # They take turns to go first, so that neither always meets a cold prompt cache.
                for slot in self._slots[case.id][:: -1 if (iteration + position) % 2 else 1]:
                    withheld = self.skills if slot == WITHOUT_SKILL else None
                    yield Trial(case, self._stagings[slot], slot, iteration, withheld)

    def next(self) -> Trial | None:
        return next(self._waiting, None)
