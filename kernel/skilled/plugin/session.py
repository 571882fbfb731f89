"""One conversation with an agent, and what each turn of it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from skilled.contract.evidence import Activation, Fault, Message, ToolCall, ToolTimes
from skilled.contract.tree import Tree
from skilled.contract.usage import Usage

ToolCallListener = Callable[[ToolCall], None]


@dataclass(frozen=True)
class Reply:
    """What an agent did in one turn. It has no running totals, and no user message in `transcript`.

    A turn that failed is still a reply, with a `fault`, so that what it spent is counted. `model` and
    `version` come from the agent's own records, never from what was asked for.
    """

    final_message: str = ""
    exit_code: int = 0
    stderr: str = ""
    transcript: Sequence[Message] = ()
    turns: int = 1
    usage: Usage = field(default_factory=Usage)
    model: str | None = None
    version: str | None = None
    activation: Activation = "unknown"
    denied_tools: Sequence[str] = ()
    warnings: Sequence[str] = ()
    artifacts: Tree = field(default_factory=Tree)
    fault: Fault | None = None
    models_used: Sequence[str] = ()
    """Every model that did any of the work, in forks and subagents too."""
    waited_seconds: float = 0
    """The time that went on waiting out the provider's errors, which is not counted as the agent's."""
    skills_chosen: Mapping[str, Activation] | None = None
    """In a trigger test: each Skill that the agent chose, in order, as `loaded` or `failed`. None if not known."""
    tool_times: Mapping[str, ToolTimes] = field(default_factory=dict)
    """By the id of each call whose times were observed. They are never estimated."""


class Session(Protocol):
    """A conversation that an engine has started."""

    def send(self, message: str, timeout: float) -> Reply:
        """Give the agent the user's next message, and wait up to `timeout` seconds for the end of its turn."""
