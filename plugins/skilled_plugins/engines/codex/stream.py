"""Reading `codex exec --json` while it runs. What the agent did is read afterwards, from the rollout.

The agent can edit that file, so the calls and tokens that were printed count even if it lacks them.
"""

import re
from collections import Counter

from skilled.contract.evidence import Cause, ToolCall, ToolResult
from skilled.contract.usage import Usage
from skilled.plugin import Completed
from skilled_plugins.engines.agent_cli.stream import Stream
from skilled_plugins.engines.agent_cli.turn import Event, Turn
from skilled_plugins.engines.codex.calls import streamed_call
from skilled_plugins.provider_errors import cause_of

_RETRY = re.compile(r"Reconnecting\.\.\. (\d+)/\d+ \((.*)\)", re.DOTALL)
_STATUS = re.compile(r"(?:unexpected status|last status:) (\d{3})")
_REROUTED = re.compile(r"model rerouted: \S+ -> (\S+)")
_UNLOADED = re.compile(r"failed to load skill .*")
_DELAY = re.compile(rb"retry\.attempt=(\d{1,6}) retry\.delay_ms=(\d{1,15})")
_REQUEST = re.compile(rb'event\.name="codex\.(?:api|websocket)_request"')
_WEBSOCKET = re.compile(r"url: wss?://|WebSocket", re.IGNORECASE)
_MASK = "[REDACTED_SECRET]"
_CAUSES: dict[str, Cause] = {
    "Codex ran out of room": "agent",
    "Quota exceeded": "setup",
    "Missing environment variable": "setup",
    "Your access token could not be refreshed": "setup",
}


class CodexStream(Stream):
    """Reads the events of one turn into a `Turn`."""

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._rerouted: str | None = None
        self._fell_back = False
        self._printed: dict[str, tuple[ToolCall, Event]] = {}
        self._so_far = Usage()

    def read(self, event: Event) -> None:
        match event.get("type"):
            case "thread.started":
                self.session_id = event["thread_id"]
            case "turn.started":
                self.turn.started = True
            case "item.started" | "item.completed":
                self._item(event["item"], is_done=event["type"] == "item.completed")
            case "error" if retry := _RETRY.match(event["message"]):
                self._retry(int(retry[1]), retry[2])
            case "turn.failed":
                self.turn.finished, message = True, event["error"]["message"]
                self.turn.fail(failure_cause(message, self.turn.answered), message)
            case "turn.completed":
                self.turn.finished = True
                self._so_far = usage_of(event["usage"]) if event.get("usage") else Usage()

    def read_log(self, line: bytes) -> None:
        """Codex says how long it will wait, and when it asks the model again, only on standard error."""
        if _REQUEST.search(line):
            self.turn.skill.begin_step()
        if wait := _DELAY.search(line):
            self.turn.waiting(int(wait[1]), int(wait[2]) / 1000)

    def _retry(self, attempt: int, message: str) -> None:
        """A WebSocket's errors say nothing of the model, since Codex goes on to try HTTPS."""
        if self._fell_back or not _WEBSOCKET.search(message):
            self.turn.retrying(attempt, _status(message), message)

    def close(self, done: Completed) -> Usage:
        """Add what the rollout does not record. Returns the main agent's usage in the whole conversation."""
        self._add_unrecorded_calls()
        stderr = done.stderr.decode(errors="replace")
        self.turn.served_by(self._rerouted)
        self.turn.read_skill()
        for complaint in _UNLOADED.findall(stderr):
            if self.turn.skill.is_in(complaint) and self.turn.skill.state != "loaded":
                self.turn.fail("infrastructure", f"the model was not offered the Skill: {complaint}")
            else:
                self.turn.warnings.append(f"Codex {complaint}")
        if not self.turn.started and (
            refusal := re.search(r"Input exceeds the maximum length[^.]*|No prompt provided", stderr)
        ):
            self.turn.fail("infrastructure", f"refused the prompt: {refusal[0]}")
        return self._so_far

    def _add_unrecorded_calls(self) -> None:
        turn = self.turn
        recorded = Counter(_what_ran(each.tool_call) for each in turn.transcript if each.tool_call)
        answer = [turn.transcript.pop()] if turn.transcript and turn.transcript[-1].role == "assistant" else []
        # A command that is printed with a credential masked stands for any that is left over.
        for call, item in sorted(self._printed.values(), key=lambda each: _MASK in _what_ran(each[0])[1]):
            key = _what_ran(call)
            if _MASK in key[1]:
                key = next((each for each in +recorded if each[0] == call.name), key)
            recorded[key] -= 1
            if recorded[key] < 0 and item["type"] in ("command_execution", "mcp_tool_call"):
                turn.call(call)
                if (status := item.get("status")) != "in_progress":
                    turn.receive(call, item.get("aggregated_output", ""), failed=status != "completed")
        turn.transcript += answer

    def _item(self, item: Event, is_done: bool) -> None:
        if item["type"] == "error":
            self.turn.warnings.append(f"Codex: {item['message']}")
            self._fell_back |= item["message"].startswith("Falling back from WebSockets")
            if rerouted := _REROUTED.match(item["message"]):
                self._rerouted = rerouted[1]
            return
        self.turn.heard()
        task, skill = self.turn.task, self.turn.skill
        if not (call := streamed_call(item)):
            return
        is_new, self._printed[call.id] = call.id not in self._printed, (call, item)
        if is_new:
            skill.begin_call(call)
            if task.on_tool_call:
                task.on_tool_call(call)
        if task.stop_on_activation and is_done:
            skill.watch(call, ToolResult(status="success", content=item.get("aggregated_output", "")))
            skill.end_call()


def _what_ran(call: ToolCall) -> tuple[str, str]:
    command = call.arguments.get("command") if call.name == "Bash" and isinstance(call.arguments, dict) else ""
    return call.name, str(command)


def failure_cause(message: str, answered: bool, code: str = "") -> Cause:
    """Only the rollout has the provider's `code`."""
    known = next((cause for start, cause in _CAUSES.items() if message.startswith(start)), None)
    return known or cause_of(_status(message), f"{message} {code}", answered)


def _status(message: str) -> int | None:
    """It gives the status only in words, and for a 400 only the body."""
    if status := _STATUS.search(message):
        return int(status[1])
    return 400 if message.startswith(("{", "Invalid prompt")) else None


def usage_of(counts: Event) -> Usage:
    """Its input includes what was read from the cache or written to it."""
    read, written = counts.get("cached_input_tokens", 0), counts.get("cache_write_input_tokens", 0)
    usage = Usage(
        status="reported",
        input_tokens=max(counts["input_tokens"] - read - written, 0),
        output_tokens=counts["output_tokens"],
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
    return usage if usage.tokens else Usage()  # Some gateways send zeros for what they do not know.
