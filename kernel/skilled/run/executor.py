"""The executor interface: on which machine the two steps of a trial happen."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Protocol

from skilled.contract.evidence import Evidence
from skilled.contract.report import Row
from skilled.plugin.block import Block
from skilled.plugin.sandbox import Say
from skilled.plugin.trial import Trial
from skilled.run.bench import Bench
from skilled.run.budget import Budget
from skilled.run.conversation import Conversation
from skilled.run.isolation import require_isolation
from skilled.run.sandboxes import AbsentSandbox
from skilled.run.setup import Checked, Setup

__all__ = [
    "AbsentSandbox",
    "Bench",
    "Budget",
    "Checked",
    "Conversation",
    "Executor",
    "Runner",
    "Setup",
    "Trial",
    "require_isolation",
]


class Runner(Protocol):
    """Carries out the trials of one engine and model: a `Bench`, or something that passes each call on to one.

    The loop calls `act` and `grade` from one thread for each trial under way, and stores what they return.
    Neither raises for a trial that went wrong: that is in the result.
    """

    def check(self, hidden: Sequence[str] | None = None) -> Checked:
        """Prepare, and check the agent. Given host paths, also prove that sandboxes are isolated from them."""

    def act(self, trial: Trial) -> Evidence:
        """Run the agent on the trial's case."""

    def grade(self, trial: Trial, evidence: Evidence, earlier: Row | None = None) -> Row:
        """Apply the gates and judges. Verdicts in `earlier` that were paid for and whose rubric holds are kept."""

    def cancel(self) -> None:
        """End the steps under way, which then return as interrupted."""

    def close(self) -> None:
        """Free all that it holds."""


class Executor(Block):
    """The base of an executor plugin, which decides where trials run. `--executor-kwarg` fills its fields."""

    @abstractmethod
    def start(self, setup: Setup, say: Say) -> Runner:
        """A runner for one engine and model. A matrix starts several, which are then in use together."""
