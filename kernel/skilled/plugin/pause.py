"""The wait that a model's provider asked for. A run has one, so that a refusal to one trial holds back all."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from skilled.contract.evidence import Fault, FaultError
from skilled.plugin.sandbox import Say

MAX_PAUSE_SECONDS = 900
"""A provider that asks for more has closed the account for now, which is not worth sitting out."""
CUT_SHORT = Fault(cause="interrupted", message="the run stopped while it waited for the model's provider")


class Pause:
    """A time before which no call to a model may begin. Threads share it."""

    def __init__(self, stopped: threading.Event | None = None, of_all_runs: "Pause | None" = None) -> None:
        self._stopped, self._until, self._lock = stopped or threading.Event(), 0.0, threading.Lock()
        self._timer = of_all_runs or self
        self._say: Say = lambda message: None

    def extend(self, seconds: float) -> None:
        """Let no new call to a model begin for this long. A wait past the limit is ignored."""
        if seconds > MAX_PAUSE_SECONDS:
            return
        with (timer := self._timer)._lock:
            now = time.monotonic()
            is_news = now + seconds > max(timer._until, now) + 1
            timer._until = max(timer._until, now + seconds)
        if is_news:
            self._say(f"the model's provider asked for a pause, so every trial waits {seconds:.0f} s")

    def wait(self) -> bool:
        """Whether it was waited out. It is not when the run stops meanwhile."""
        while (left := self._timer._until - time.monotonic()) > 0:
            if self._stopped.wait(left):
                return False
        return True

    def sit_out(self) -> None:
        """Wait, and end the trial if the run stops meanwhile."""
        if not self.wait():
            raise FaultError(CUT_SHORT.cause, CUT_SHORT.message)

    @contextmanager
    def shared(self, say: Say, on_refusal: Callable[[], None] | None = None) -> Iterator[None]:
        """Make it the `current_pause` of the plugins that this thread calls, and hear their `note_refusal`."""
        self._say, token, listening = say, _CURRENT.set(self), _ON_REFUSAL.set(on_refusal)
        try:
            yield
        finally:
            _CURRENT.reset(token)
            _ON_REFUSAL.reset(listening)


_CURRENT: ContextVar[Pause] = ContextVar("pause")
_ON_REFUSAL: ContextVar[Callable[[], None] | None] = ContextVar("on_refusal", default=None)


def note_refusal() -> None:
    """Say that a provider had no room for a call which will be tried again, so that `parallelism: auto` narrows."""
    if listener := _ON_REFUSAL.get():
        listener()


def current_pause() -> Pause:
    """The run's pause. On another machine, or outside a run, a new one that nobody shares."""
    return _CURRENT.get(None) or Pause()
