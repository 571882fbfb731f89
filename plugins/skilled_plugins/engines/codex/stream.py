"""Reading `codex exec --json` while it runs. What the agent did is read afterwards, from the rollout."""

import re

from skilled.contract.evidence import Cause, ToolCall, ToolResult
from skilled_plugins.engines.agent_cli.faults import cause_of
from skilled_plugins.engines.agent_cli.turn import Event, Turn

_RETRY = re.compile(r"Reconnecting\.\.\. (\d+)/\d+ \((.*)\)", re.DOTALL)
_STATUS = re.compile(r"(?:unexpected status|last status:) (\d{3})")
_REROUTED = re.compile(r"model rerouted: \S+ -> (\S+)")
_UNLOADED = re.compile(r"failed to load skill .*")
_CAUSES: dict[str, Cause] = {
    "Codex ran out of room": "agent",
    "Quota exceeded": "setup",
    "Missing environment variable": "setup",
    "Your access token could not be refreshed": "setup",
}


class Stream:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.thread_id: str | None = None
        self._rerouted: str | None = None

    def read(self, event: Event) -> None:
        match event.get("type"):
            case "thread.started":
                self.thread_id = event["thread_id"]
            case "turn.started":
                self.turn.started = True
            case "item.started" | "item.completed":
                self._item(event["item"])
            case "error" if retry := _RETRY.match(event["message"]):
                self.turn.retrying(int(retry[1]), _status(retry[2]), retry[2])
            case "turn.failed":
                self.turn.finished, message = True, event["error"]["message"]
                self.turn.fail(failure_cause(message, self.turn.answered), message)
            case "turn.completed":
                self.turn.finished = True

    def close(self, stderr: str) -> None:
        """Add what the rollout does not record."""
        self.turn.served_by(self._rerouted)
        for complaint in _UNLOADED.findall(stderr):
            self.turn.warnings.append(f"Codex {complaint}")
            if self.turn.skill.is_in(complaint):
                self.turn.skill.note(loaded=False)
        if not self.turn.started and (
            refusal := re.search(r"Input exceeds the maximum length[^.]*|No prompt provided", stderr)
        ):
            self.turn.fail("infrastructure", f"refused the prompt: {refusal[0]}")

    def _item(self, item: Event) -> None:
        if item["type"] == "error":
            self.turn.warnings.append(f"Codex: {item['message']}")
            if rerouted := _REROUTED.match(item["message"]):
                self._rerouted = rerouted[1]
            return
        self.turn.answered = True
        if item["type"] == "command_execution" and self.turn.task.stop_on_activation:
            call = ToolCall(name="Bash", arguments=item["command"])
            self.turn.skill.watch(call, ToolResult(status="success", content=item["aggregated_output"]))


def failure_cause(message: str, answered: bool) -> Cause:
    known = next((cause for start, cause in _CAUSES.items() if message.startswith(start)), None)
    return known or cause_of(_status(message), message, answered)


def _status(message: str) -> int | None:
    """It gives the status only in words, and for a 400 only the body."""
    if status := _STATUS.search(message):
        return int(status[1])
    return 400 if message.startswith(("{", "Invalid prompt")) else None
