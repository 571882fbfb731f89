"""A suite that has been read and found sound."""

from dataclasses import dataclass
from pathlib import Path

from skilled.errors import Problem
from skilled.suite.case import Case
from skilled.suite.overrides import Overrides
from skilled.suite.schema import EvalFile
from skilled.suite.skill import Skill, Staging, stage


@dataclass(frozen=True)
class Suite:
    """Every file has been read, so editing one during a run changes nothing."""

    path: Path
    root: Path
    name: str
    settings: EvalFile
    overrides: Overrides
    skill: Skill | None
    """The Skill under test: the one at the root, or else the first listed."""
    other_skills: tuple[Skill, ...]
    cases: tuple[Case, ...]
    warnings: tuple[Problem, ...]
    own_paths: tuple[Path, ...] = ()
    """The suite's files and folders, and the outputs. They hold answers, so no agent should read them."""

    def staged(self, skill: Skill | None) -> Staging:
        """The workspace's Skills with one version of the Skill under test, or with none."""
        return stage([*([skill] if skill else []), *self.other_skills], self.settings.engine)
