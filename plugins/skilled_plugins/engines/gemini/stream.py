"""Reading the events of one turn of Gemini CLI, and completing them from its records."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from skilled.contract.evidence import ToolCall
from skilled_plugins.engines.agent_cli.stream import Stream
from skilled_plugins.engines.agent_cli.turn import Event, Turn
from skilled_plugins.engines.gemini import errors
from skilled_plugins.engines.gemini.errors import ModelError
from skilled_plugins.engines.gemini.message import PROMPT
from skilled_plugins.engines.gemini.records import RecordedCall

_MCP_TROUBLE = b"MCP issues detected"
_MCP_TITLE = re.compile(r"(\S+) \((\S+) MCP Server\)")
_CITATIONS = "Citations:\n"
_HOOK = "a SessionStart hook adds to the prompt, so the message cannot be handed over as text. Remove the hook"


class GeminiStream(Stream):
    """Events come as they happen, but give only what a person would be shown of a tool's result."""

    tool_names: ClassVar[Mapping[str, str]] = {
        "run_shell_command": "Bash",
        "read_file": "Read",
        "grep_search": "Grep",
        "activate_skill": "Skill",
        "write_todos": "TodoWrite",
    }

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self.named_model: str | None = None
        self.result: Event = {}
        self.complaints: list[str] = []
        """What it reported as an error and did not stop for at once."""
        self.is_in_reply = False
        """Whether the model has spoken since the last results of tools."""
        self.characters_said = 0
        self.is_over_limit = self.has_mcp_trouble = False
        self.has_delegated = False
        self._words: list[str] = []
        self._retry_lines: list[str] = []

    def read(self, event: Event) -> None:
        match event.get("type"), event.get("role"):
            case "init", _:
                self.turn.started, self.session_id, self.named_model = True, event["session_id"], event["model"]
            case "message", "user" if event["content"] != PROMPT:
                self.turn.fail("setup", _HOOK)
            case "message", "assistant":
                self._note_reply()
                self._words.append(event["content"])
                self.characters_said += 0 if event["content"].startswith(_CITATIONS) else len(event["content"])
            case "tool_use", _ if self.is_over_limit:  # A fixture's settings can lift the CLI's limit.
                self.turn.fail_at_turn_limit()
            case "tool_use", _:
                self._note_reply()
                self._say()
                call = self._call(event["tool_id"], event["tool_name"], event.get("parameters"))
                self._begin_call(call, str(self.turn.requests))
                self.has_delegated |= call.name == "invoke_agent"
            case "tool_result", _:
                self._note_result(event)
            case "error", _:
                self.complaints.append(event["message"])
                self.is_over_limit |= event["message"] == "Maximum session turns exceeded"
            case "result", _:
                self.result, error = event, event.get("error", {}).get("type")
                self.is_over_limit |= error == "FatalTurnLimitedError"
                self.turn.finished = error != "FatalCancellationError"  # It gives a result when interrupted, too.

    def read_log(self, line: bytes) -> None:
        if line.startswith(_MCP_TROUBLE):
            self.has_mcp_trouble = True
        if errors.RETRY.match(text := line.decode(errors="replace").strip()):
            self._retry_lines = [text]
        elif self._retry_lines:
            self._retry_lines.append(text)
        if self._retry_lines and errors.END_OF_RETRY.search(text):
            self._note_retry(" ".join(self._retry_lines))
            self._retry_lines.clear()

    def _note_retry(self, text: str) -> None:
        turn, attempt, error = self.turn, int(errors.RETRY.findall(text)[0]), ModelError(text)
        turn.retrying(attempt, error.status, text)
        # Its first wait is already long, and after its last attempt it may turn to another model.
        if not turn.answered or errors.GAVE_UP in text:
            turn.fail("outage", turn.last_outage or text, error.retry_after)
        else:
            turn.waiting(attempt, error.retry_after or errors.own_delay(attempt), is_asked=bool(error.retry_after))

    def complete(self, calls: Mapping[str, RecordedCall], subagent_calls: Mapping[str, RecordedCall]) -> None:
        """Write the transcript anew, with the results that the model was given and the subagents' calls."""
        self._say()
        turn, later = self.turn, sorted(subagent_calls.values(), key=lambda call: call.ended_at)
        messages, turn.transcript = turn.transcript, []
        made: dict[str, ToolCall] = {}
        for message in messages:
            if (result := message.tool_result) and (recorded := calls.get(result.call_id)):
                while later and later[0].ended_at <= recorded.ended_at:
                    self._replay(later.pop(0))
                turn.receive(made[result.call_id], recorded.output, recorded.failed)
            elif (call := message.tool_call) and call.id in calls:
                made[call.id] = _with_whole_name(call, calls[call.id])
                turn.call(made[call.id])
            else:
                turn.transcript.append(message)
        for recorded in later:
            self._replay(recorded)

    def _note_reply(self) -> None:
        self.turn.heard()
        if not self.is_in_reply:
            self.is_in_reply = True
            self.turn.requests += 1
            self.turn.skill.begin_step()

    def _say(self) -> None:
        self.turn.say("".join(self._words))
        self._words.clear()

    def _note_result(self, event: Event) -> None:
        self.is_in_reply = False
        call, failed = self._calls.get(event["tool_id"]), event["status"] != "success"
        if call and not failed and self.turn.task.stop_on_activation and (path := _read_in_full(call)):
            self.turn.skill.note_path(path)  # The event does not show what was read.
        self._end_call(event["tool_id"], event.get("error", {}).get("message") or event.get("output", ""), failed)
        # The next request is on its way already. Interrupted, it would be billed and not counted.
        self.is_over_limit |= not self._calls and self._turns.is_spent

    def _replay(self, recorded: RecordedCall) -> None:
        self._begin_call(_with_whole_name(self._call(recorded.id, recorded.name, recorded.arguments), recorded), None)
        self._end_call(recorded.id, recorded.output, recorded.failed)

    def _call(self, call_id: str, name: str, arguments: Any) -> ToolCall:
        if name == "activate_skill":
            arguments = {"skill": (arguments or {}).get("name")}
        servers = [server.name for server in self.turn.task.mcp_servers if name.startswith(f"mcp_{server.name}_")]
        if server := max(servers, key=len, default=None):
            name = f"mcp__{server}__{name.removeprefix(f'mcp_{server}_')}"
        return ToolCall(id=call_id, name=name, arguments=arguments)


def _read_in_full(call: ToolCall) -> str | None:
    arguments = call.arguments if call.name == "Read" and isinstance(call.arguments, dict) else {}
    return str(arguments["file_path"]) if arguments.keys() == {"file_path"} else None


def _with_whole_name(call: ToolCall, recorded: RecordedCall) -> ToolCall:
    """The CLI shortens the long name of an MCP tool, and keeps the whole of it in the tool's title."""
    title = _MCP_TITLE.fullmatch(recorded.title)
    return call.model_copy(update={"name": f"mcp__{title[2]}__{title[1]}"}) if title else call
