"""The plan interface: which trials to run. The loop does the rest, whatever the plan."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from pydantic import Field, JsonValue

from skilled.contract.evidence import Evidence
from skilled.contract.iteration_report import iteration_report
from skilled.contract.report import FORMAT_VERSION, Report, Row
from skilled.contract.slots import TrialPlace
from skilled.contract.usage import Record
from skilled.contract.verdict import Verdict
from skilled.plugin.request import Overrides, Request
from skilled.plugin.sandbox import Say
from skilled.plugin.skill_layout import SkillLayout
from skilled.plugin.suite import Suite
from skilled.plugin.trial import Arm, Trial


class Manifest(Record):
    """What is stored of an iteration besides its trials."""

    format_version: int = Field(FORMAT_VERSION, le=FORMAT_VERSION)
    run_id: str
    index: int
    iterations: int
    suite: str
    """The suite file, relative to the iteration's folder."""
    loader: str | None = None
    overrides: Overrides
    plan: str
    choices: dict[str, JsonValue] = Field(default_factory=dict)
    """The plan's own settings, which a resume must repeat."""
    source: str | None = None
    """The name of the iteration whose trials this run takes over."""
    part_of: str | None = None
    """The id of the repository's run that it belongs to."""
    repository: list[str] = Field(default_factory=list)
    """The paths among whose Skills the suite was read, relative to the iteration's folder."""
    formats: list[str] = Field(default_factory=list)
    max_trials: int | None = None
    max_cost: float | None = None
    """The run's caps, which a resume keeps or replaces."""
    env_file: str | None = None
    """The name of the file that it was given variables from. A resume must be given one too."""
    reported: list[TrialPlace]
    """The trials that are rows of the report, in order."""
    header: Report

    def report(self, rows: Mapping[TrialPlace, Row | None], stop_reason: str | None) -> Report:
        """The iteration's report, from the rows that its trials have so far."""
        found = [row for place in self.reported if (row := rows.get(place))]
        report = iteration_report(self.header, self.reported, found, stop_reason)
        report.run_iterations = self.iterations if self.iterations > 1 else 0
        return report


@dataclass
class StoredTrial:
    """A trial as it is stored: what the agent did, and its row if it has been graded."""

    evidence: Evidence
    row: Row | None = None


class StoredIteration(Protocol):
    """An iteration-N folder, of this run or an earlier one. A plan only reads it."""

    folder: Path

    @property
    def manifest(self) -> Manifest:
        """What is stored of it besides its trials."""

    @property
    def suite_file(self) -> Path:
        """The path of its suite, which may have been edited or moved since."""

    @property
    def stored(self) -> Mapping[TrialPlace, StoredTrial]:
        """The latest state of each trial, less its transcript and files."""

    def damage(self, place: TrialPlace) -> str | None:
        """Why a stored trial's work cannot be graded again, if it cannot."""

    def export_trial(self, place: TrialPlace) -> StoredTrial:
        """A whole trial, for another run to grade: marked with its origin, and with nothing charged to that run."""

    def skills(self, arm_id: str) -> SkillLayout:
        """The Skills of an arm, as they were installed."""


class Plan(ABC):
    """A way of choosing trials. Making one starts nothing, and raises `SkilledError` for what it cannot do.

    A plugin subclasses it, sets `arms` in `__init__`, and writes `reported` and `next`. `next` and `finished` are
    called under one lock. On a resume the plan starts again from nothing, and the trials that were already done finish
    at once.
    """

    extends: ClassVar[str | None] = None
    """The name of a plan whose trials and `choices` it begins with. It stands in for that one, on a resume too."""
    arms: Sequence[Arm]
    """The arms that it starts with, candidates first. `next` may give a trial on an arm that is new."""
    size: int | None = None
    """How many trials there will be, if that is known."""
    iterations: int = 1
    verdicts_in_run: int = 1
    """How many Skills of a repository are tested together. It is set before `choices` or `begin` is called.

    A plan that gives a verdict divides its chance of a false alarm by it, so that the bound holds for the whole run.
    """
    source: StoredIteration | None = None
    """An iteration whose trials this run takes over, with its caps and what was spent under them."""

    def __init__(self, suite: Suite, request: Request) -> None:
        self.suite, self.request = suite, request
        self.say: Say = lambda message: None
        """From `begin` on, it passes a line to the run's observers."""

    @classmethod
    def complete(cls, request: Request, stored: Manifest | None) -> Request:
        """The request with this plan's defaults, and on a resume what `choices` stored.

        It is called before the suite is read. A plan that does not write `choices` has its `plan_kwargs` back already.
        """
        return request

    @abstractmethod
    def reported(self) -> Sequence[TrialPlace]:
        """The trials that make up each iteration's report. Asked at the start, and again at the end."""

    @abstractmethod
    def next(self) -> Trial | None:
        """The next trial to start, or None for nothing until another finishes.

        After None with no trial under way, the run is over. Each trial is given once.
        """

    def finished(self, trial: Trial, row: Row) -> None:  # noqa: B027
        """Hear a trial's result. It is called once for each trial that was started, interrupted ones too."""

    def choices(self) -> dict[str, JsonValue]:
        """Its own settings. They are stored, and a resume with different ones is refused."""
        return dict(self.request.plan_kwargs)

    def isolation_needed(self, arm: Arm) -> tuple[str, str] | None:
        """For an arm whose sandbox must be proven to isolate, as beside a baseline: why, and what else the user can do.

        They become the start and the end of the refusal's sentence.
        """
        return None

    def warnings(self) -> Iterable[str]:
        """What is worth knowing before anything is spent. They are kept in the report."""
        return ()

    def advice(self) -> Iterable[str]:
        """Warnings that are only of use beforehand."""
        return ()

    def first_trials(self) -> Sequence[str]:
        """The case of each trial that is sure to be run, for an estimate of the cost."""
        return [case for case, _ in self.reported()] * self.iterations

    def stored_header(self) -> Report | None:
        """The header to carry over from a stored run, if no agent will be called. No agent is then checked."""
        return None

    def begin(self, iterations: Sequence[StoredIteration]) -> None:  # noqa: B027
        """Hear that the run's folders are ready. Their manifests have its id, its arms and their fingerprints."""

    def reused(self, trial: Trial) -> tuple[StoredIteration, TrialPlace] | None:
        """Where another run's work lies, if that is to be graded instead of calling the agent."""
        return None

    def end(self, stop_reason: str | None) -> None:  # noqa: B027
        """Hear that the loop is over, and why if that was early. A plan with files of its own writes them now."""

    def verdict(self) -> Verdict | None:
        """The run's verdict, which decides the exit code. It is asked for when the loop ends, which may be early."""
        return None
