"""The base of a reader of the events that a CLI prints during one turn."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

from skilled.contract.evidence import ToolCall
from skilled.contract.usage import Usage
from skilled.plugin import Completed
from skilled_plugins.engines.agent_cli.turn import Event, Turn
from skilled_plugins.engines.agent_cli.turn_limit import TurnCount


class Stream(ABC):
    """Reads the events of one turn into a `Turn`."""

    tool_names: ClassVar[Mapping[str, str]] = {}
    """From the CLI's names to `Bash`, `Read`, `Grep`, `Skill` and `TodoWrite`, which every agent's transcript uses."""

    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.session_id: str | None = None
        self._calls: dict[str, ToolCall] = {}
        """Those that have no result yet."""
        self._turns = TurnCount(turn.task, turn.skill)

    @abstractmethod
    def read(self, event: Event) -> None:
        """One line of standard output. A missing key or a wrong type may be left to raise."""

    def read_log(self, line: bytes) -> None:  # noqa: B027
        """One line of standard error."""

    def close(self, done: Completed) -> Usage:
        """Called once, when the CLI has ended. Returns what the turn consumed."""
        self.turn.skill.note_unanswered(self._calls.values())
        return self._usage()

    def _usage(self) -> Usage:
        return Usage()

    def _begin_call(self, call: ToolCall, request: str | None) -> None:
        """`request` names the reply of the main agent that made the call. It is None for a subagent's."""
        call = self._calls[call.id] = call.model_copy(update={"name": self.tool_names.get(call.name, call.name)})
        self.turn.call(call)
        if listener := self.turn.task.on_tool_call:
            listener(call)
        self.turn.skill.begin_call(call)
        if request is not None:
            self._turns.add(request, call)

    def _end_call(self, call_id: str, output: str, failed: bool) -> None:
        if not (call := self._calls.pop(call_id, None)):
            return
        self.turn.receive(call, output, failed)
        self.turn.skill.end_call()
        if call.name == "Skill" and isinstance(call.arguments, dict):
            self.turn.skill.note_name(str(call.arguments.get("skill")), loaded=not failed)
