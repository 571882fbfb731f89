"""The thread that keeps a pool's throttle supplied with readings."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from skilled.run.sandboxes import Metered
from skilled.run.work_items import WorkItems

EVERY_SECONDS = 0.5


class Monitor:
    """Reads the load until it is closed, and calls `on_reading` under the pool's lock after each."""

    def __init__(self, items: WorkItems, sandboxes: Sequence[Metered], on_reading: Callable[[], None]) -> None:
        self._items, self._sandboxes, self._on_reading = items, sandboxes, on_reading
        self._closed = threading.Event()
        with suppress(RuntimeError):  # With no thread to spare, the run stays narrow.
            threading.Thread(target=self._watch, name="monitor", daemon=True).start()

    def close(self) -> None:
        """It does not wait for the thread, which may be waiting for a sandbox."""
        with self._items.changed:
            self._closed.set()

    def _watch(self) -> None:
        from skilled.run.machine_load import Meter

        (meter := Meter()).read()
        last = self._items.clock()
        while not self._closed.wait(EVERY_SECONDS):
            load, now = meter.read(self._sandbox_counters()), self._items.clock()
            with self._items.changed:
                if not self._closed.is_set():
                    self._items.measured(load, now - last)
                    self._on_reading()
            last = now

    def _sandbox_counters(self) -> str | None:
        with suppress(Exception):  # There may be none, or it may have just been closed.
            return self._sandboxes[-1].machine_counters()
        return None
