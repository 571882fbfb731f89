"""What an agent did in a trial. Acting ends with it and grading starts from it."""

import logging
import re
from collections.abc import Sequence
from functools import cache
from operator import not_
from typing import Annotated, Literal

from pydantic import AliasChoices, BeforeValidator, Field, InstanceOf, JsonValue, TypeAdapter
from pydantic.json_schema import SkipJsonSchema

from skilled.contract.file import Attributes
from skilled.contract.text_checks import contains
from skilled.contract.tree import Tree
from skilled.contract.usage import Amount, Count, Record, Usage
from skilled.errors import SkilledError

ErrorKind = Literal["agent", "infrastructure", "grader"]
Activation = Literal["loaded", "failed", "not_used", "unknown"]
Cause = Literal[
    "timeout", "turn_limit", "crash", "agent", "outage", "setup", "infrastructure", "interrupted", "not_offered"
]
ToolTimes = tuple[float, float | None]
"""When a tool call began, and when it ended if it did, in seconds since 1970."""


class Fault(Record):
    """Why a trial could not finish. The cause decides whose fault it is and what the run does next.

    The agent answers for `timeout`, `turn_limit`, `crash` (a non-zero exit, excused when a check asks
    about the exit code) and `agent` (anything else of its own doing). The rest is missing data: an
    `outage` is tried again after a pause, `setup` (a bad key, a missing program) stops the run, and
    `infrastructure` and `interrupted` concern this trial alone. So does `not_offered`: the model was not
    shown the Skill, which trying again will not change.
    """

    cause: Cause
    message: str
    retry_after_seconds: Amount | None = None
    """For an outage: how long the provider asked to be left alone."""

    @property
    def kind(self) -> ErrorKind:
        return "agent" if self.cause in ("timeout", "turn_limit", "crash", "agent") else "infrastructure"


class FaultError(SkilledError):
    """Raised by a plugin to end a trial with a given cause."""

    def __init__(self, cause: Cause, message: str, retry_after_seconds: float | None = None) -> None:
        super().__init__(cause, message)
        message = message.encode(errors="replace").decode()
        self.fault = Fault(cause=cause, message=message, retry_after_seconds=retry_after_seconds)

    def __str__(self) -> str:
        return self.fault.message


def as_fault(error: Exception | SystemExit) -> Fault:
    """A plugin's complaint about the set-up will hold for every trial; a bug in it may not."""
    if isinstance(error, FaultError):
        return error.fault
    if isinstance(error, SkilledError):
        return FaultError("setup", str(error)).fault
    logging.getLogger("skilled").debug("a trial raised", exc_info=error)
    return FaultError("infrastructure", f"{type(error).__name__}: {error}").fault


INTERRUPTED_FAULT = Fault(cause="interrupted", message="the run was interrupted")


class ToolCall(Record):
    """One use of a tool by the agent. An MCP tool is named `mcp__server__tool`."""

    id: str = ""
    name: str
    arguments: JsonValue = None


class ToolResult(Record):
    """What a tool returned to the agent."""

    call_id: str = ""
    status: str = ""
    content: JsonValue = None


class Message(Record):
    """One entry of a transcript."""

    role: Literal["user", "assistant", "tool_call", "tool_result"]
    content: str | None = None
    turn: Count = 1
    tool_call: ToolCall | None = None
    tool_result: ToolResult | None = None


@cache
def transcript_type() -> TypeAdapter[list[Message]]:
    return TypeAdapter(list[Message])


def transcript_json(transcript: list[Message]) -> bytes:
    """As it is stored, and as grading scripts get it."""
    return transcript_type().dump_json(transcript, exclude_none=True)


class TurnResult(Record):
    """How one turn ended. `failed` means that the agent answered and the turn's post-condition did not hold."""

    turn_number: Count
    content: str = ""
    response: str = ""
    status: Literal["completed", "failed", "skipped", "error"]
    reason: str | None = None


class Attempt(Record):
    """An earlier try at the same trial, which ended in an error."""

    error_kind: ErrorKind
    error_cause: Cause | None = None
    error: str
    duration_ms: Count = 0
    usage: Usage | None = None


_BESIDE = Field(exclude=True, repr=False)
_FROM_MODE = BeforeValidator(lambda value: (value,) if isinstance(value, int) else value)  # As format 1 stored it.
Files = Annotated[InstanceOf[Tree], SkipJsonSchema(), _BESIDE]


class Evidence(Record):
    """All that is kept of what an agent did in one trial.

    `usage` is None when the agent was never called. Files are stored beside the JSON, not in it.
    """

    sample_id: str | None = None
    started_at: float = 0
    reused_from: str | None = None
    final_message: str = ""
    exit_code: int = 0
    stderr: str = ""
    transcript: list[Message] = Field(default_factory=list)
    lacks_transcript: bool = Field(False, exclude_if=not_)
    """The engine gave none in any turn, so `transcript` has only the messages, and the tool calls are not known."""
    turn_results: list[TurnResult] = Field(default_factory=list)
    broken_post_condition: str | None = None
    turns: Count = 0
    duration_ms: Count = 0
    usage: Usage | None = None
    simulator_usage: Usage | None = None
    observed_model: str | None = None
    models_used: list[str] = Field(default_factory=list)
    observed_version: str | None = None
    skill_activation: Activation = "unknown"
    skills_chosen: dict[str, Activation] | None = None
    """In a trigger test: each Skill that the agent chose, in order, and whether it loaded. None if not known."""
    answers_for: list[str] = Field(default_factory=list, exclude_if=not_)
    """The other Skills that a shared trigger test measured: each was offered, and its choice was waited for."""
    skill_files_read: list[str] | None = Field(None, exclude_if=lambda paths: paths is None)
    """The files of the suite's Skills that the agent may have read, from the workspace. It read no others.

    A SKILL.md that it only listed, or whose loading ended a trigger test, is left out. None if it is not known.
    """
    denied_tools: list[str] = Field(default_factory=list)
    refused_hosts: list[str] = Field(default_factory=list, exclude_if=not_)
    warnings: list[str] = Field(default_factory=list)
    fault: Fault | None = None
    attempts: list[Attempt] = Field(default_factory=list)
    workspace_path: str | None = None
    """Where the workspace lay, as the agent saw it."""
    workspace_not_kept: str | None = None
    """Why there is no record of the workspace, if there is none."""
    checksums: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each file in which the rest of this is stored."""
    deleted: Annotated[list[str], _BESIDE] = Field(default_factory=list)
    attributes: Annotated[dict[str, Annotated[Attributes, _FROM_MODE]], _BESIDE] = Field(
        default_factory=dict, validation_alias=AliasChoices("attributes", "modes")
    )
    """The modes, times and hard links of the files and folders that are not in `written`."""
    written: Files = Field(default_factory=Tree)
    """What the agent added or changed in the workspace."""
    originals: Files = Field(default_factory=Tree)
    """What the files in `written` that the agent edited held before. Only reports use it."""
    prepared: Files = Field(default_factory=Tree)
    """What set-up steps had left there beforehand."""
    artifacts: Files = Field(default_factory=Tree)
    """What is kept as plain files in the trial's outputs folder."""
    redactions: dict[str, str] | None = None
    """Each marker that stands for a credential, with digits that tell whether it has changed. Format 1 has none."""
    withheld: Files = Field(default_factory=Tree)
    """The packed files that may hold a credential, under the name of their tree. They are never stored."""
    unrevealed: Annotated[dict[str, str], _BESIDE] = Field(default_factory=dict)
    """For checks: each marker whose credential could not be put back, and why."""
    first_sent_at: Annotated[float | None, _BESIDE] = None
    """For observers, like the next two, and never stored: when the agent got its first message."""
    last_reply_at: Annotated[float | None, _BESIDE] = None
    """When its last turn ended. None if the run was interrupted and did not wait for that."""
    tool_times: Annotated[dict[tuple[int, str], ToolTimes], _BESIDE] = Field(default_factory=dict)
    """By turn and id, for the calls whose times were observed."""

    def for_skill(self, name: str) -> "Evidence":
        """The same trigger test, with the activation of another of the Skills that it had."""
        activation = (self.skills_chosen or {}).get(name, "not_used")
        return self.model_copy(update={"skill_activation": activation, "answers_for": [], "skill_files_read": None})

    def require_real(self, subject: str, text: str, unless_it_has: Sequence[str] = ()) -> None:
        """Raises `SkilledError` if a part of this evidence is still redacted, so that a check cannot be sure of it.

        A check that looks for any of some texts is sure once one of them is in what can be read.
        """
        if not (markers := [marker for marker in self.unrevealed if marker in text]):
            return
        readable = re.split("|".join(map(re.escape, markers)), text)
        if not any(contains(part, wanted) for part in readable for wanted in unless_it_has):
            raise SkilledError(f"{subject} cannot be checked: {self.unrevealed[markers[0]]}")
