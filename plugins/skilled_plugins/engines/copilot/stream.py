"""Reading `copilot --output-format json`."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence

from skilled.contract.evidence import Cause, ToolCall
from skilled.contract.usage import Usage
from skilled.plugin import Completed
from skilled_plugins.engines.agent_cli.stream import Stream
from skilled_plugins.engines.agent_cli.turn import Event, Turn
from skilled_plugins.engines.copilot.record import note_requests
from skilled_plugins.provider_errors import cause_of

MASK = "******"
_SHELLS_FOOTER = re.compile(r"<shellId: \S+ completed with exit code 0>\Z")
_ARGUMENT_NAMES = {("view", "path"): "file_path", ("grep", "paths"): "path", ("rg", "paths"): "path"}
_CAUSES: dict[str, Cause] = {"context_limit": "agent", "quota": "setup", "rate_limit": "outage"}


class CopilotStream(Stream):
    """Reads the events of one turn into a `Turn`."""

    tool_names = {"bash": "Bash", "view": "Read", "grep": "Grep", "rg": "Grep", "skill": "Skill"}  # noqa: RUF012

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self.recorded: Sequence[Event] = ()
        """This turn's part of the CLI's record. It is to be set before `close`, as is `served`."""
        self.served: Mapping[str, str | None] = {}
        self._failure: Event | None = None
        """The request that failed last, until the model answers again."""
        self._failures = self._answers = 0
        self._is_aborted = self._has_more_to_do = self._broke_off = False
        self._unsaid: list[str] = []
        """The text of a reply that met the token limit comes only in pieces, and the next reply goes on from it."""
        self._pieces: list[str] = []
        self._said: dict[str, tuple[int, str]] = {}
        """For each masked message's id, its place in the transcript and the text that it goes on from."""

    def read(self, event: Event) -> None:
        kind, data, is_main = event.get("type", ""), event.get("data") or {}, not event.get("agentId")
        self._check_names([kind, *event, *data])
        self._answers += kind == "model.call_finished" and data["outcome"] == "success"
        if self.turn.fault or self._is_aborted:
            self.turn.would_go_on |= kind.startswith("model.call_")  # A subagent in the background outlives an error.
            return  # It goes on printing while it is being stopped.
        if is_main:
            self._read_session(kind, data)
            self._read_step(kind, data)
        match kind:
            case "assistant.message":
                self._message(data, is_main)
            case "tool.execution_complete":
                self._end_call(data["toolCallId"], *_outcome(data))
            case "model.call_failure":
                self._failed(data)
            case "assistant.turn_retry":
                self.turn.waits.add(0)  # It says so only once the wait is over.
            case "session.error" if not is_main and (self._failure or data.get("statusCode")):
                self.turn.subagent_failed(self._cause(data), data["message"])
            case "result":
                self.turn.finished, self.turn.lingers = bool(self._answers), False
                self.session_id = event["sessionId"]

    def _read_session(self, kind: str, data: Event) -> None:
        turn = self.turn
        match kind:
            case "session.mcp_servers_loaded":
                self._check_servers(data["servers"])
            case "session.skills_loaded":
                sources = {each["name"]: each["source"] for each in data["skills"] if each["enabled"]}
                self._check_names(sources)  # The load of such a Skill would go unseen.
                bundled = [name for name, source in sources.items() if source == "builtin"]
                turn.warnings += [f"Copilot's own Skill '{name}' could not be switched off" for name in bundled]
            case "session.error":
                turn.fail(self._cause(data), data["message"])
                turn.finished = True
            case "abort":
                self._is_aborted = True

    def _read_step(self, kind: str, data: Event) -> None:
        turn = self.turn
        match kind:
            case "assistant.turn_start":
                turn.started, turn.finished, turn.lingers = True, False, False
                turn.skill.begin_step()
            case "assistant.message_delta":
                turn.heard()
                self._pieces.append(data["deltaContent"])
            case "assistant.reasoning_delta" | "assistant.tool_call_delta":
                turn.heard()
            case "assistant.turn_end":
                self._unsaid, self._pieces = self._unsaid + self._pieces, []
                self._check_turn_limit()
            case "assistant.idle" if self._answers and not (self._has_more_to_do or data.get("aborted")):
                turn.finished = turn.lingers = True  # It exits once its background commands have.

    def close(self, done: Completed) -> Usage:
        turn = self.turn
        if done.ended == "timeout" and turn.last_outage and not turn.triggered:
            turn.fail("outage", f"ran out of time while it waited for the model ({turn.last_outage})")
        self._broke_off = done.ended == "exited" and not (self.session_id or turn.fault or self._is_aborted)
        if self._broke_off:
            turn.finished = turn.lingers = False
        turn.say("".join(self._unsaid))
        try:
            self._unmask()
            return super().close(done)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            turn.fail("infrastructure", f"cannot read its record of the conversation ({error!r})")
            return Usage()

    def _usage(self) -> Usage:
        return note_requests(self.turn, self.recorded, self.served, math.inf if self._broke_off else self._answers)

    def _check_names(self, names: Iterable[str]) -> None:
        if masked := next((name for name in names if MASK in name), None):
            self.turn.fail("setup", f"it masks its key wherever that occurs, as in '{masked}'. Give it a longer key")

    def _check_servers(self, servers: Sequence[Event]) -> None:
        """The CLI has waited for them, and would go on without those that are not there."""
        wanted = {server.name for server in self.turn.task.mcp_servers}
        for server in servers:
            if server["name"] in wanted and server["status"] != "connected":
                reason = server.get("error") or f"its status is '{server['status']}'"
                self.turn.fail("setup", f"the MCP server '{server['name']}' did not start: {reason}")

    def _message(self, data: Event, is_main: bool) -> None:
        turn, calls = self.turn, [_call(each) for each in data.get("toolRequests") or ()]
        if "model" not in data:  # The CLI itself fetches a background task's result, which takes no turn.
            for call in calls:
                self._begin_call(call, None)
            return
        turn.heard()
        self._failure, self._failures = None, 0
        if is_main:
            turn.requests += not data.get("chunkIndex")
            turn.say(text := "".join([*self._unsaid, data["content"]]))
            if MASK in text:
                self._said[data["messageId"]] = len(turn.transcript) - 1, "".join(self._unsaid)
            self._unsaid, self._pieces, self._has_more_to_do = [], [], bool(calls)
        for call in calls:
            self._begin_call(call, data["messageId"] if is_main else None)
        # A step that may load a Skill is let run, so that the load is seen.
        if is_main and not any(call.name == "skill" or "SKILL.md" in str(call.arguments) for call in calls):
            self._check_turn_limit()

    def _check_turn_limit(self) -> None:
        if self._has_more_to_do and self._turns.is_spent:
            self.turn.fail_at_turn_limit()

    def _failed(self, data: Event) -> None:
        turn, status = self.turn, data.get("statusCode")
        self._failure, self._pieces = data, []
        self._failures += 1
        if self._cause(data) == "agent":
            return  # The context is full, and the CLI may yet shorten it.
        turn.retrying(self._failures, status, message := _complaint(data))
        turn.waits.add(0)
        if status == 429 and not turn.answered:
            turn.fail("outage", message)  # The wait may be long, and the run shares it among all trials.

    def _cause(self, data: Event) -> Cause:
        if known := _CAUSES.get(data.get("errorType", "")) if "message" in data else None:
            return known
        if self._failure:
            return cause_of(self._failure.get("statusCode"), _complaint(self._failure), self.turn.answered)
        if status := data.get("statusCode"):
            return cause_of(status, data["message"], self.turn.answered)
        if "exceeds the model's prompt budget" in data["message"]:
            return "agent"
        return "infrastructure" if self.turn.answered else "setup"

    def _unmask(self) -> None:
        """What it prints has ****** for all that looks like a credential, even `Bearer YOUR_TOKEN` in an answer.

        The agent can write to the record, so that is believed only where something is masked.
        """
        transcript = self.turn.transcript
        calls = {e.tool_call.id: e.tool_call for e in transcript if e.tool_call and MASK in str(e)}
        results = {e.tool_result.call_id: e.tool_result for e in transcript if e.tool_result and MASK in str(e)}
        for event in self.recorded:
            data = event["data"]
            if event["type"] == "tool.execution_complete" and data["toolCallId"] in results:
                results[data["toolCallId"]].content = _outcome(data)[0]
            if event["type"] != "assistant.message":
                continue
            if said := self._said.get(data["messageId"]):
                transcript[said[0]].content = said[1] + data["content"]
            for call in map(_call, data.get("toolRequests") or ()):
                if call.id in calls:
                    calls[call.id].arguments = call.arguments
        self.turn.final_message = next((str(e.content) for e in reversed(transcript) if e.role == "assistant"), "")


def _call(request: Event) -> ToolCall:
    name, arguments = request["name"], request.get("arguments")
    if request.get("mcpServerName"):
        name = f"mcp__{request['mcpServerName']}__{request['mcpToolName']}"
    elif isinstance(arguments, dict):
        arguments = {_ARGUMENT_NAMES.get((name, key), key): value for key, value in arguments.items()}
    return ToolCall(id=request["toolCallId"], name=name, arguments=arguments)


def _outcome(data: Event) -> tuple[str, bool]:
    """A tool's output, and whether it failed. The CLI calls a command a success whatever its exit code."""
    output = (data.get("result") or {}).get("content") or (data.get("error") or {}).get("message") or ""
    return _SHELLS_FOOTER.sub("", output), not data["success"] or bool(
        (data.get("shellExecution") or {}).get("exitCode")
    )


def _complaint(failure: Event) -> str:
    return f"{failure.get('statusCode') or ''} {failure.get('errorMessage') or 'no reply'}".strip()
