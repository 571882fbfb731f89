"""What observers hear. An observer is a class that takes the run's `Options` and marks methods with `@hook`."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pluggy

from skilled import entry_points
from skilled.contract.report import Report, Row
from skilled.plugin import registry
from skilled.plugin.request import Options
from skilled.plugin.trial import Trial
from skilled.run.header import now
from skilled.run.outcome import INTERRUPTED, Outcome

__all__ = ["INTERRUPTED", "Hooks", "Observers", "Options", "Outcome", "RunInfo", "Trial", "hook", "now"]

hook = pluggy.HookimplMarker("skilled")
_spec = pluggy.HookspecMarker("skilled")


@dataclass(frozen=True)
class RunInfo:
    """What is known of a run when it starts."""

    run_id: str
    header: Report
    folders: Sequence[Path]
    trials: int | None
    """None when the plan decides as it goes."""
    parallelism: int


class Hooks:
    """The events of a run.

    Calls come one at a time, from any thread. A method may leave out the arguments that it does not need.
    """

    @_spec
    def notice(self, message: str) -> None:
        """Something worth a line: a download's progress, a pause for a rate limit."""

    @_spec
    def run_started(self, run: RunInfo) -> None:
        """The checks have passed."""

    @_spec
    def trial_started(self, trial: Trial) -> None:
        """Not called for a trial that was finished before a resume."""

    @_spec
    def trial_finished(self, trial: Trial, row: Row, resumed: bool) -> None:
        """Its record is on disk. `resumed` means that it was there before this command."""

    @_spec
    def run_finished(self, outcome: Outcome | None) -> None:
        """Always the last call. `outcome` is None if the run broke off without a report."""


class Observers:
    """A run's observers. Each has its own plugin manager, so that one that fails is dropped and spoils nothing."""

    def __init__(self, observers: Iterable[object] = ()) -> None:
        self._lock = threading.RLock()
        self._relays = {f"{type(observer).__name__} {n}": _relay(observer) for n, observer in enumerate(observers, 1)}

    @classmethod
    def installed(cls, options: Options) -> "Observers":
        observers, failures = cls(), []
        for name in entry_points.names("observers"):
            try:
                observers._relays[name] = _relay(registry.load("observers", name)(options))
            except Exception as error:
                failures.append(f"the observer '{name}' is left out: {error}")
        for failure in failures:
            observers.say(failure)
        return observers

    def say(self, message: str) -> None:
        self.tell("notice", message=message)

    def tell(self, event: str, **arguments: Any) -> None:
        with self._lock:
            for name, relay in self._relays.copy().items():
                try:
                    getattr(relay, event)(**arguments)
                except Exception as error:
                    self._relays.pop(name, None)
                    self.say(f"the observer '{name}' failed and is left out: {type(error).__name__}: {error}")


def _relay(observer: object) -> pluggy.HookRelay:
    manager = pluggy.PluginManager("skilled")
    manager.add_hookspecs(Hooks)
    manager.register(observer)
    manager.check_pending()
    return manager.hook
