"""A suite that has been read and found sound, whatever its format."""

from dataclasses import dataclass
from pathlib import Path

from skilled.errors import Problem
from skilled.plugin.case import Case, RetryPolicy
from skilled.plugin.engine import Engine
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


@dataclass(frozen=True)
class Suite:
    """Every file has been read, so editing one during a run changes nothing."""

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
    parallelism: int = 1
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

    @property
    def engine(self) -> Engine:
        """That of the first agent, as are `skill` and `other_skills`."""
        return self.agents[0].engine

    @property
    def skill(self) -> Skill | None:
        return self.agents[0].skill

    @property
    def other_skills(self) -> tuple[Skill, ...]:
        return self.agents[0].other_skills
