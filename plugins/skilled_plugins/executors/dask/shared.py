"""What the runners of one run have in common, since a matrix has several on one cluster."""

import asyncio
import threading
from collections import Counter
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class SharedState:
    """One event loop, and the load on each worker. Counted apart, two runners would queue for the same thread."""

    def __init__(self) -> None:
        self.busy = Counter[str]()
        """The steps under way, by the worker's address."""
        self.urgent = 0
        """How many steps are waiting that go before the others."""
        self.last_notice = ""
        self._runners = 0

    def join(self) -> None:
        """A runner starts. The first one starts the loop."""
        if not self._runners:
            self.changed, self._loop = asyncio.Event(), asyncio.new_event_loop()
            threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._runners += 1

    def leave(self) -> None:
        """A runner has closed. The last one stops the loop."""
        self._runners -= 1
        if not self._runners:
            self._loop.call_soon_threadsafe(self._loop.stop)

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Do some work on the loop, from another thread."""
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()
