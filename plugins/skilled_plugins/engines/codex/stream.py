"""Reading `codex exec --json` while it runs. What the agent did is read afterwards, from the rollout."""

import re

from skilled.contract.evidence import Cause, ToolResult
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
        self._announced: set[str] = set()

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
        """Add what the rollout does not record."""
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
        return super().close(done)

    def _item(self, item: Event, is_done: bool) -> None:
        if item["type"] == "error":
            self.turn.warnings.append(f"Codex: {item['message']}")
            self._fell_back |= item["message"].startswith("Falling back from WebSockets")
            if rerouted := _REROUTED.match(item["message"]):
                self._rerouted = rerouted[1]
            return
        self.turn.heard()
        task, skill = self.turn.task, self.turn.skill
        if not ((task.on_tool_call or task.stop_on_activation) and (call := streamed_call(item))):
            return
        if call.id not in self._announced:
            self._announced.add(call.id)
            skill.begin_call(call)
            if task.on_tool_call:
                task.on_tool_call(call)
        if task.stop_on_activation and is_done:
            skill.watch(call, ToolResult(status="success", content=item.get("aggregated_output", "")))
            skill.end_call()


def failure_cause(message: str, answered: bool, code: str = "") -> Cause:
    """Only the rollout has the provider's `code`."""
    known = next((cause for start, cause in _CAUSES.items() if message.startswith(start)), None)
    return known or cause_of(_status(message), f"{message} {code}", answered)


def _status(message: str) -> int | None:
    """It gives the status only in words, and for a 400 only the body."""
    if status := _STATUS.search(message):
        return int(status[1])
    return 400 if message.startswith(("{", "Invalid prompt")) else None
