"""How a goal plugs into the plan.

A goal's search is a generator, written as plain sequential code:

    budget = yield from experiment.budget(some_case_ids)
    experiment.add("cut-1", files)
    rows = yield from experiment.run([(ORIGINAL, "a"), ("cut-1", "a")])

Each `run` is a batch, whose trials go in parallel. A resume starts the generator anew and hands it the stored rows, so
it may depend on nothing but the suite, `seed`, `budget` and those rows. A cap, an outage or Ctrl-C never wakes it
again.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Sequence
from typing import Protocol, TypeVar

from skilled.contract.evidence import Evidence
from skilled.contract.report import Row
from skilled.contract.tree import Tree
from skilled.errors import SkilledError
from skilled.plugin import Arm, Case, Suite, Trial
from skilled_plugins.optimization.report import Conclusion
from skilled_plugins.plans.optimize.state import SearchState

ORIGINAL = "original"
"""The version that is the Skill as the user has it."""

T = TypeVar("T")
Steps = Generator[Sequence[Trial], Sequence[Row], T]
"""Work that takes trials, and its result."""


class Unmeasured(SkilledError):
    """Raised in a search that cannot go on without the trials that went missing last. A resume runs those again."""


class Experiment(Protocol):
    """What a search can do."""

    seed: str
    """The same on a resume."""
    state: SearchState
    """The caps and the width that the search began with."""
    observe_reads: bool
    """Set it to have each row say which of the Skill's files its trial read."""

    @property
    def spent(self) -> int:
        """How many of the budget's trials have been asked for."""

    def budget(self, case_ids: Sequence[str]) -> Steps[int]:
        """How many trials the whole search may take. Ask once, first. A resume with higher caps gets the same number.

        Under --max-cost, the original runs on a few of these cases to learn a trial's price. `run` reuses those rows.
        """

    def add(self, version: str, files: Tree) -> None:
        """Make an arm of the Skill with other files. They are as in `suite.skill.files`, and the id names a folder."""

    def run(self, wanted: Sequence[tuple[str, str]]) -> Steps[list[Row]]:
        """A fresh trial for each version and case id, started in this order. A pair may be there more than once.

        `first_try_passed` is never None for a row that comes back.
        """

    def trials(self, wanted: Sequence[tuple[str, str]]) -> list[Trial]:
        """The same trials, for a search that yields them itself. It may then be sent a row that is missing."""

    def files(self, version: str) -> Tree:
        """The files of a version."""

    def evidence(self, trial: Trial) -> Evidence:
        """What the agent did in a trial that has finished."""


class Goal(ABC):
    """A way of making the Skill better. Making one starts nothing, and raises `SkilledError` to decline a suite."""

    cases: Sequence[Case]
    """Those of the suite that it may run. A subclass sets them in `__init__`."""
    proposer: Arm | None = None
    """The arm that writes its candidates, if one does."""
    held_out: Sequence[str] = ()
    """The ids of the cases that have no say in the search. A resume with others is refused."""
    phase = ""
    """What the search's next trials are for, as a sentence. The user is told each new one."""

    def __init__(self, suite: Suite, max_trials: int | None) -> None:
        """The suite has one agent, and that has a Skill. `max_trials` is None under --max-cost alone."""
        self.suite, self.max_trials = suite, max_trials

    @abstractmethod
    def outlook(self) -> Iterable[str]:
        """Sentences for the user before anything is spent: what it will do, and what it can hope to prove."""

    def warnings(self) -> Iterable[str]:
        """What weakens its answer."""
        return ()

    def could_cheat(self, arm: Arm) -> bool:
        """Whether the answer would be worthless if this arm found the suite."""
        return False

    @abstractmethod
    def search(self, experiment: Experiment) -> Steps[None]:
        """Run trials until there is a conclusion."""

    @abstractmethod
    def conclusion(self) -> Conclusion:
        """What is known now. It is asked for when the loop ends, which may be in the middle of the search.

        The plan fills in each candidate's `patch` and `trials`, and makes skill.patch from the finalist's files.
        """
