"""The time that a CLI loses to its provider's errors, which is not the agent's."""

import time

MAX_WAITED_SECONDS = 300
"""How long a CLI may wait in one turn. After that the trial starts again."""


class Waits:
    """The time that one turn has spent waiting for its provider."""

    def __init__(self) -> None:
        self._began = self._counted_until = self._last_progress = time.monotonic()
        self.retries = 0
        self.seconds = 0.0
        """All that it has announced, with what is still to come."""

    def note_progress(self) -> None:
        self._last_progress = time.monotonic()

    def add(self, delay: float) -> None:
        """Count the request that failed and the delay after it. Waits that overlap count once."""
        start, end = max(self._counted_until, self._last_progress), time.monotonic() + delay
        self.seconds += max(end - start, 0)
        self._counted_until = max(self._counted_until, end)

    @property
    def passed(self) -> float:
        return max(self.seconds - max(self._counted_until - time.monotonic(), 0), 0)

    @property
    def worked(self) -> float:
        """The rest of the time since the turn began."""
        return time.monotonic() - self._began - self.passed


def is_asked_for(attempt: int, delay: float) -> bool:
    """Whether it is the provider's `Retry-After`. A CLI's own delay doubles from about half a second or less."""
    return delay > 0.7 * 2.0 ** (min(attempt, 10) - 1)
