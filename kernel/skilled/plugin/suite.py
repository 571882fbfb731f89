"""A suite that has been read and found sound, whatever its format."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from skilled.errors import Problem, SkilledError
from skilled.plugin.case import Case, RetryPolicy
from skilled.plugin.engine import Engine
from skilled.plugin.interference import Interference
from skilled.plugin.parallelism import MOST_WHEN_AUTO, AtOnce, Parallelism
from skilled.plugin.repository import Repository
from skilled.plugin.request import Overrides
from skilled.plugin.sandbox import Environment
from skilled.plugin.simulator import Simulator
from skilled.plugin.skill import Skill


@dataclass(frozen=True)
class Agent:
    """An engine with its model, and the Skills that the suite gives it."""

    engine: Engine
    skill: Skill | None
    """The Skill under test."""
    other_skills: tuple[Skill, ...] = ()
    label: str = ""
    """In a matrix: what tells it from the others."""
    siblings: tuple[Skill, ...] = ()
    """The Skills that only trigger tests get as well. Suites share this list, so it may hold their own Skills too."""
    sibling_globs: tuple[str, ...] = ()
    """The absolute globs by which the suite chose siblings, besides those of its repository."""
    sibling_warnings: tuple[str, ...] = ()
    """Of siblings that are left out, or installed only in part. They are kept in the report."""


@dataclass(frozen=True)
class Suite:
    """Cases, and the agent and sandbox to run them with, as a loader has read them.

    Every file has been read, so editing one during a run changes nothing.
    """

    path: Path
    root: Path
    """The folder of the Skill that it lies in."""
    name: str
    environment: Environment
    agents: tuple[Agent, ...]
    """A loader gives one. A matrix has one for each engine and model."""
    cases: tuple[Case, ...]
    overrides: Overrides
    """Those that it was read with, and whatever the loader chose for the user. A resume repeats them."""
    simulator: Simulator | None = None
    baseline: bool = False
    parallelism: Parallelism | None = None
    """As the suite or the request gives it. `at_once` has the default too."""
    retry_policy: RetryPolicy = RetryPolicy()  # noqa: RUF009
    formats: tuple[str, ...] = ()
    """The renderers to run when the request names none."""
    extra_formats: tuple[str, ...] = ()
    """Renderers that always run, for files that the tools of its format expect."""
    warnings: tuple[Problem, ...] = ()
    notices: tuple[str, ...] = ()
    """What the user should hear before a run, though nothing is wrong."""
    own_paths: tuple[Path, ...] = ()
    """The files and folders that it names, and the outputs. They hold answers, so no agent should read them."""
    test_folders: tuple[Path, ...] = ()
    """Folders in which anything may be an answer, unless the suite points the agent to it."""
    repository: Repository | None = None
    """Set when it was read as one of several."""
    filtered_out: tuple[str, ...] = ()
    """The ids of the cases that `include` and `exclude` left out, so that reports can say so."""

    optimizer: Engine | None = None
    """The engine that proposes edits to the Skill, if it is not to be the agent's own."""
    optimizer_needs_isolation: bool = True
    """False if its author trusts that engine, and the edits that it makes, not to look for the cases."""

    def __post_init__(self) -> None:
        # An id names a folder, so whatever the loader, two cases must not share one or lead out of the results.
        for case_id, count in Counter(case.id for case in self.cases).items():
            if count > 1:
                raise SkilledError(f"{self.path}: two cases have the id {case_id!r}")
            if not case_id or case_id.startswith(".") or "/" in case_id:
                raise SkilledError(f"{self.path}: {case_id!r} cannot be the id of a case, which names a folder")

    @property
    def at_once(self) -> AtOnce:
        """How many of its trials may be under way together. By default `auto`, unless they share something."""
        if isinstance(self.parallelism, int):
            return AtOnce(self.parallelism)
        shared = None if self.parallelism else self.interference.shared
        return AtOnce(1, shared=shared) if shared else AtOnce(MOST_WHEN_AUTO, is_auto=True)

    def can_overlap_grading(self, case: Case) -> bool:
        """Whether the case's judges may do their work while the next agent does its own."""
        return self.interference.can_overlap(case.checks.judges, self.at_once.is_auto)

    @cached_property
    def interference(self) -> Interference:
        return Interference(self.environment, [agent.engine for agent in self.agents], self.cases, self.simulator)

    @property
    def engine(self) -> Engine:
        """The first agent's engine."""
        return self.agents[0].engine

    @property
    def skill(self) -> Skill | None:
        """The first agent's Skill under test."""
        return self.agents[0].skill

    @property
    def other_skills(self) -> tuple[Skill, ...]:
        """The first agent's other Skills."""
        return self.agents[0].other_skills
