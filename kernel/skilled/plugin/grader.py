"""The grader interface: evidence in, checks out."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Protocol

from skilled.contract.evidence import Cause, Evidence, FaultError
from skilled.contract.scoring import Findings, rubric_id
from skilled.contract.tree import Tree
from skilled.contract.usage import Usage
from skilled.contract.workspace import Workspace
from skilled.plugin.block import Block, Text
from skilled.plugin.engine import Engine
from skilled.plugin.sandbox import Program, Sandbox


class OpenCopy(Protocol):
    """The type of `Work.open_copy`."""

    def __call__(self, workspace: Workspace) -> AbstractContextManager[Sandbox]:
        """Open a fresh sandbox, set up like the agent's, that holds a copy of a workspace."""


@dataclass(frozen=True)
class Work:
    """One trial's work, as a grader is given it.

    The workspace holds none of the installed Skills' untouched files. The other members of a panel get the same
    objects, so change nothing.
    """

    case_id: str
    evidence: Evidence
    workspace: Workspace
    open_copy: OpenCopy
    installed: Tree = field(default_factory=Tree)
    """The Skills' files as the agent had them, so that a blind grader knows what to leave out."""
    skill: Tree = field(default_factory=Tree)
    """The files of the Skill under test, relative to its own folder. A baseline trial has them too."""
    hide_credentials: Callable[[str], str] = str
    """For text that a grader takes out of a packed file and shows to a model. The rest has its markers already."""


class GraderError(FaultError):
    """The error of a grader that could reach no verdict.

    The trial is missing data whatever the cause. `usage` is what trying cost.
    """

    def __init__(
        self,
        message: str,
        cause: Cause = "infrastructure",
        usage: Usage | None = None,
        retry_after_seconds: float | None = None,
    ) -> None:
        super().__init__(cause, message, retry_after_seconds)
        self.usage = usage


class Grader(Block):
    """A way of judging a trial's work, and the `judge` block that configures it.

    A plugin subclasses it, adds its settings as fields and writes `grade`. The kernel turns its findings into a
    verdict.
    """

    executes: ClassVar[bool] = False
    """Whether it opens a sandbox. It may be a property, where that depends on the settings."""
    minds_redaction: ClassVar[bool] = False
    """Whether it calls `Evidence.require_real` on what it reads. If not, that is done for all the texts."""

    type: Text
    id: Text | None = None

    @abstractmethod
    def grade(self, work: Work) -> Findings:
        """Check one trial's work, and return the same criteria whatever the outcome.

        Any exception is missing data, never a score. It is called from several threads at once.
        """

    def rubric(self) -> object:
        """All the configuration that can change a grade, as JSON-like data."""
        return self.model_dump(mode="json", exclude={"id"}, exclude_defaults=True)

    @cached_property
    def rubric_id(self) -> str:
        """A digest of `type` and `rubric`. Grades compare only if theirs are equal."""
        return rubric_id([self.type, self.rubric()])

    @property
    def helpers_id(self) -> str | None:
        """A digest of the files that it reads and `rubric` leaves out. It counts in the fingerprint of the checks."""
        return None

    @property
    def threshold(self) -> float:
        """The share of checks that must pass."""
        return 1.0

    @property
    def is_empty(self) -> bool:
        """Whether it is known to check nothing."""
        return False

    @property
    def asks_exit_code(self) -> bool:
        """Whether a non-zero exit is for it to grade, rather than an agent error."""
        return False

    @property
    def accepts_silence(self) -> bool:
        """Whether it plainly asks for an empty reply. If no check does, an agent that did nothing fails unjudged."""
        return False

    def mentions(self, text: str) -> bool:
        """Whether its settings hold a text. An edit to one of the Skill's files is graded only if a check names it."""
        return text in repr(self)

    @property
    def reads_skill(self) -> bool:
        """Whether its verdict may depend on `Work.skill`, so that an edit reaches its cases whatever the agent read."""
        return True

    @property
    def reads_time(self) -> bool:
        """Whether it asks how long the agent took, which other trials could change."""
        return False

    @property
    def shortest_timeout(self) -> float | None:
        """The seconds after which it may give up on a program that it runs, and fail the work for that."""
        return None

    @property
    def last_turn(self) -> int:
        """The highest turn that it asks about by number, or 0."""
        return 0

    @property
    def tool_names(self) -> Sequence[str]:
        """The tools that it asks about by name."""
        return ()

    @property
    def needs_tools(self) -> bool:
        """Whether it asks about files or tool calls, which an agent with no tools cannot make."""
        return bool(self.tool_names)

    def programs(self) -> Sequence[Program]:
        """What it runs that a sandbox may well lack. Each must answer `--version` there before anything is spent."""
        return ()

    def obstacle(self, engine: Engine, inputs: Tree) -> str | None:
        """Why it could reach no verdict on this agent in a case with these files. Such a case is refused unpaid."""
        return None

    def without_tool_checks(self) -> "Grader | None":
        """For a sample that lists no tool calls: itself, less the checks that read them. None if none is left."""
        return None if self.tool_names else self

    def sees_more_than_format_1(self, workspace: Workspace) -> bool:
        """Whether it is shown more of this work than when format 1 was written. A verdict from then is not kept."""
        return False

    @property
    def agent(self) -> Engine | None:
        """The engine that it pays for verdicts. Such a verdict is kept until the rubric changes."""
        return None
