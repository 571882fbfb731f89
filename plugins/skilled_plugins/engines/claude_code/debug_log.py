"""Claude Code's debug log. It is the only record of the retries in a Skill with `context: fork`."""

import os
import re
from datetime import datetime

from skilled.plugin.sandbox import Completed, Sandbox, get_file
from skilled_plugins.engines.agent_cli.turn import Turn

_REQUEST_EVENT = re.compile(
    rb"^(\d{4}-\d\d-\d\dT[\d:.]+Z) \[\w+\] (?:(API error \(attempt)|\[API REQUEST\]|Error in API request)", re.MULTILINE
)


class DebugLog:
    """Of one turn."""

    def __init__(self, sandbox: Sandbox, folder: str) -> None:
        self._sandbox, self.path = sandbox, f"{folder}/debug-{os.urandom(4).hex()}.log"

    def excuse_unseen_waits(self, turn: Turn, done: Completed, timeout: float) -> None:
        """A time-out is an outage if waits that could not be added to it took over a tenth of it."""
        if done.ended == "timeout" and not turn.finished:
            unseen = self._seconds_waited() - turn.waits.seconds
            if unseen > timeout / 10:
                turn.fail("outage", f"ran out of time after a forked Skill waited {unseen:.0f} s for the model")

    def _seconds_waited(self) -> float:
        """The time from each request that failed until the next, or until it was given up."""
        events = _REQUEST_EVENT.findall(get_file(self._sandbox, self.path) or b"")
        times = [datetime.fromisoformat(stamp.decode()).timestamp() for stamp, _ in events]
        return sum(end - start for (_, failed), start, end in zip(events, times, times[1:], strict=False) if failed)
