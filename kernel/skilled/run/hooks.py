"""What observers hear. An observer is a class that takes the run's `Options` and marks methods with `@hook`."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pluggy

from skilled import entry_points
from skilled.contract.evidence import Evidence, ToolCall
from skilled.contract.report import Report, Row
from skilled.plugin import registry
from skilled.plugin.request import Options
from skilled.plugin.suite import Suite
from skilled.plugin.trial import Trial
from skilled.run.header import now
from skilled.run.outcome import Outcome, RepositoryOutcome

__all__ = [
    "Hooks",
    "Observers",
    "Options",
    "Outcome",
    "RepositoryInfo",
    "RepositoryOutcome",
    "RunInfo",
    "Trial",
    "hook",
    "now",
]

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
    """The most trials at once. `suite.at_once` says whether the run chooses a number up to that."""
    suite: Suite


class RepositoryInfo(NamedTuple):
    """What is known of a repository's run when it starts."""

    run_id: str
    name: str
    folder: Path
    """The output folder."""
    trials: Mapping[str, int | None]
    """By the name of each Skill that is to run. None where the plan decides as it goes."""
    parallelism: int
    is_auto: bool = False
    """Whether any suite has `parallelism: auto`."""

    @property
    def total_trials(self) -> int | None:
        """None if any plan decides as it goes."""
        return None if None in self.trials.values() else sum(filter(None, self.trials.values()))


class Hooks:
    """The events of a run.

    Calls come one at a time, from any thread. A method may leave out the arguments that it does not need.
    In a repository each Skill has a run of its own, several can be under way together, and `skill` tells them apart.
    Elsewhere it is empty. An installed observer with no `repository_started` is made anew for each Skill.
    """

    @_spec
    def repository_started(self, repository: RepositoryInfo) -> None:
        """The suites have been read, and no Skill's run has started."""

    @_spec
    def notice(self, message: str) -> None:
        """Something worth a line: a download's progress, a pause for a rate limit."""

    @_spec
    def run_started(self, run: RunInfo, skill: str) -> None:
        """The checks have passed."""

    @_spec
    def parallelism_changed(self, parallelism: int, reason: str) -> None:
        """Under `parallelism: auto`, which begins at 1. `reason` is `room`, `rate_limit`, `machine` or `timeout`."""

    @_spec
    def trial_started(self, trial: Trial, skill: str) -> None:
        """Not called for a trial that was finished before a resume."""

    @_spec
    def attempt_started(self, trial: Trial, variables: dict[str, str], skill: str) -> None:
        """The agent is about to be called, or called again. It gets what is added to `variables`.

        Those are in no fingerprint, so they must not bear on its work, tell which arm it is on, or be secret.
        """

    @_spec
    def tool_called(self, trial: Trial, call: ToolCall, skill: str) -> None:
        """The agent has begun a tool call. Only some engines say so, and only for trials on this machine."""

    @_spec
    def attempt_finished(self, trial: Trial, evidence: Evidence, skill: str) -> None:
        """Its sandbox is closed. `evidence` is of this attempt alone, and must not be changed."""

    @_spec
    def trial_graded(self, trial: Trial, row: Row, earlier: Row | None, started_at: float, skill: str) -> None:
        """One round of grading is over. An outage brings another. `row` includes what `earlier` had paid for."""

    @_spec
    def trial_finished(self, trial: Trial, row: Row, resumed: bool, skill: str) -> None:
        """Its record is on disk. `resumed` means that it was there before this command."""

    @_spec
    def run_finished(self, outcome: Outcome | None, skill: str) -> None:
        """Always a run's last call. `outcome` is None if the run broke off without a report."""

    @_spec
    def repository_finished(self, outcome: RepositoryOutcome | None) -> None:
        """Always the last call for a repository. `outcome` is None if it broke off without a report."""


class Observers:
    """A run's observers. Each has its own plugin manager, so that one that fails is dropped and spoils nothing."""

    def __init__(self, observers: Iterable[object] = ()) -> None:
        self._lock, self._skill = threading.RLock(), ""
        self._relays = {f"{type(observer).__name__} {n}": _relay(observer) for n, observer in enumerate(observers, 1)}
        self._of_this_skill: dict[str, pluggy.HookRelay] = {}
        self._for_each_skill: dict[str, Callable[[], object]] = {}

    @classmethod
    def installed(cls, options: Options, of_repository: bool = False) -> "Observers":
        observers, failures = cls(), []
        for name in entry_points.names("observers"):
            try:
                plugin = registry.load("observers", name)
                relay = _relay(plugin(options))
            except Exception as error:
                failures.append(f"the observer '{name}' is left out: {error}")
                continue
            if of_repository and not relay.repository_started.get_hookimpls():
                observers._for_each_skill[name] = partial(plugin, options)
            else:
                observers._relays[name] = relay
        for failure in failures:
            observers.say(failure)
        return observers

    def for_skill(self, name: str) -> "Observers":
        """The observers of one Skill's run in a repository."""
        observers = copy(self)
        observers._skill, observers._of_this_skill = name, {}
        for key, make in self._for_each_skill.items():
            try:
                observers._of_this_skill[key] = _relay(make())
            except Exception as error:
                observers.say(f"the observer '{key}' is left out: {error}")
        return observers

    def say(self, message: str, level: Literal["warning", "error"] | None = None) -> None:
        """Pass on a notice. Its level comes first and then, in a repository, the Skill's name."""
        self.tell("notice", message=": ".join([*filter(None, [level, self._skill]), message]))

    def tell(self, event: str, **arguments: Any) -> None:
        with self._lock:
            for relays in (self._relays, self._of_this_skill):
                for name, relay in relays.copy().items():
                    try:
                        if (call := getattr(relay, event)).get_hookimpls():
                            call(**arguments, skill=self._skill)
                    except Exception as error:
                        relays.pop(name, None)
                        self.say(f"the observer '{name}' failed and is left out: {type(error).__name__}: {error}")


def _relay(observer: object) -> pluggy.HookRelay:
    manager = pluggy.PluginManager("skilled")
    manager.add_hookspecs(Hooks)
    manager.register(observer)
    manager.check_pending()
    return manager.hook
