"""Claude Code's debug log. It is the only record of the retries in forked Skills and background subagents."""

import os
import re
from datetime import datetime

from skilled.plugin import Completed, Sandbox, get_file
from skilled_plugins.engines.agent_cli.turn import Turn

_ENTRY = re.compile(rb"^(\d{4}-\d\d-\d\dT[\d:.]+Z) \[\w+\] (.{0,200})", re.MULTILINE)
_FAILURE = b"API error (attempt"
_SUBAGENT_REQUEST = re.compile(rb"\[API REQUEST\] .* source=agent:")


class DebugLog:
    """The log of one turn."""

    def __init__(self, sandbox: Sandbox, folder: str) -> None:
        self._sandbox, self.path = sandbox, f"{folder}/debug-{os.urandom(4).hex()}.log"

    def excuse_unseen_waits(self, turn: Turn, done: Completed, timeout: float) -> None:
        """Running out of time is an outage if waits that could not be added to the time took over a tenth of it."""
        if not (done.ended != "exited" if turn.lingers else done.ended == "timeout" and not turn.finished):
            return
        entries = _ENTRY.findall(get_file(self._sandbox, self.path) or b"")
        has_unannounced = sum(text.startswith(_FAILURE) for _, text in entries) > turn.waits.retries
        if has_unannounced and (unseen := _seconds_waited(entries) - turn.waits.seconds) > timeout / 10:
            turn.fail("outage", f"ran out of time after a subagent waited {unseen:.0f} s for the model")


def _seconds_waited(entries: list[tuple[bytes, bytes]]) -> float:
    """The time from each failed request to a subagent's next one, or to the end of the log."""
    seconds, failed_at = 0.0, None
    for number, (stamp, text) in enumerate(entries, 1):
        now = datetime.fromisoformat(stamp.decode()).timestamp()
        if text.startswith(_FAILURE):
            failed_at = failed_at or now
        elif failed_at and (_SUBAGENT_REQUEST.match(text) or number == len(entries)):
            seconds, failed_at = seconds + now - failed_at, None
    return seconds
