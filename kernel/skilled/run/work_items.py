"""The items that a pool has under way, and the rules by which they make room for each other.

An item is what one thread does for a run: its start, one trial, or its end.
"""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from skilled.plugin.parallelism import AtOnce
from skilled.run.throttle import Load, Throttle

OVERLOADED_SHARE = 0.1
"""With this much of an attempt spent on an overloaded machine, running out of time may not be the agent's doing."""


class LimitedRun(Protocol):
    """A run, of which the items know only its parallelism."""

    at_once: AtOnce
    """Limits the trials under way, its own and others', while any of its own is."""


@dataclass
class WorkItems:
    """A pool's items. Its methods are called under `changed`."""

    changed: threading.Condition
    idle: threading.Condition
    """On the same lock. Threads with no item wait here, and wake each other in turn for as long as they find work."""
    throttle: Throttle = field(default_factory=Throttle)
    clock: Callable[[], float] = time.monotonic
    working: list["WorkItem"] = field(default_factory=list)
    grading: list["WorkItem"] = field(default_factory=list)
    """Those that have given their place to their run's next trial."""
    waiting: list["WorkItem"] = field(default_factory=list)
    """Those that have stepped back. They go on in turn, before anything new begins."""
    last_in_time: float = math.inf
    """The seconds that the latest agent took which ended in time."""
    last_several_at: float = -math.inf
    """When an item last ended, or stepped back, beside another."""
    was_refused: bool = False
    """Whether a provider has refused any call."""

    def __len__(self) -> int:
        return len(self.working) + len(self.grading) + len(self.waiting)

    def notify(self) -> None:
        self.changed.notify_all()
        self.idle.notify()

    def has_any_of(self, run: LimitedRun) -> bool:
        return any(item.run is run for item in (*self.working, *self.grading, *self.waiting))

    def limit(self, run: LimitedRun) -> int:
        return self.throttle.parallelism if run.at_once.is_auto else run.at_once.most

    def has_room_for(self, run: LimitedRun) -> bool:
        return not self.waiting and self.fits(run)

    def fits(self, run: LimitedRun) -> bool:
        if self.working and self.working[0].is_alone:
            return False
        # Grading is only known to leave its own run's agents alone.
        others = [*self.working, *(item for item in self.grading if item.run is not run)]
        return all(len(others) < self.limit(each) for each in {run, *(item.run for item in others)})

    def exceeds_what_was_asked(self, run: LimitedRun) -> bool:
        """Whether skilled chose to have so much under way. What a number in the suite brings about is the user's."""
        return len(self.working) + len(self.grading) > (1 if run.at_once.is_auto else run.at_once.most)

    def begin(self, run: LimitedRun) -> "WorkItem":
        self.enter(item := WorkItem(self, run))
        return item

    def enter(self, item: "WorkItem") -> None:
        self.working.append(item)
        for each in self.working:
            each.most_at_once = max(each.most_at_once, len(self.working) + len(self.grading))

    def leave(self, item: "WorkItem") -> None:
        (self.grading if item in self.grading else self.working).remove(item)
        if self.working:
            self.last_several_at = self.clock()
        self.notify()

    def measured(self, load: Load, seconds: float) -> None:
        """Hear the load of the last few seconds."""
        self.throttle.measured(self.clock(), load, len(self.working))
        for item in (*self.working, *self.grading):
            if item.run.at_once.is_auto and self.exceeds_what_was_asked(item.run):
                item.overloaded_seconds += seconds if load.is_overloaded else 0
                item.was_short_of_memory |= not self.throttle.memory_has_room
        self.notify()


@dataclass(eq=False)
class WorkItem:
    """An item under way, as its own thread sees it. Under a number, nothing here makes it wait for an agent."""

    _items: WorkItems
    run: LimitedRun
    is_alone: bool = False
    overloaded_seconds: float = 0
    was_short_of_memory: bool = False
    most_at_once: int = 1
    """During the attempt, itself included."""
    left_place_at: float | None = None
    _began: float = 0
    _was_refused: bool = False

    def begin_attempt(self) -> None:
        with (items := self._items).changed:
            self._began, self.most_at_once = items.clock(), len(items.working) + len(items.grading)
            self.overloaded_seconds, self.was_short_of_memory, self._was_refused = 0, False, False

    @property
    def ran_beside_others(self) -> bool:
        """Whether `auto` had others under way during the attempt."""
        items = self._items
        return self.run.at_once.is_auto and (len(items.working) > 1 or items.last_several_at > self._began)

    @property
    def runs_beside_more_than_asked(self) -> bool:
        return self._items.exceeds_what_was_asked(self.run)

    @property
    def seconds_alone(self) -> float:
        return self._items.clock() - self._items.last_several_at if self.run.at_once.is_auto else math.inf

    @property
    def was_overloaded(self) -> bool:
        """Whether the attempt lost time to items that skilled chose to run beside it."""
        return self.overloaded_seconds > OVERLOADED_SHARE * (self._items.clock() - self._began)

    @property
    def worst_slowdown(self) -> float:
        """By what factor the others can have slowed the attempt. Only swapping is worse than taking turns."""
        return math.inf if self.was_short_of_memory and self.was_overloaded else self.most_at_once

    def may_have_queued(self, seconds: float) -> bool:
        """For an agent that timed out after so long: whether those beside it came close to that too."""
        return self.ran_beside_others and self._items.last_in_time > seconds / 2

    def ended_in_time(self, seconds: float, timeout: float) -> None:
        if self.run.at_once.is_auto:
            with (items := self._items).changed:
                items.last_in_time = seconds
                if not (self._was_refused or self.is_alone):
                    items.throttle.finished(items.clock(), seconds / timeout, len(items.working))

    def refused(self) -> None:
        """A provider has refused a call of the attempt. Any thread may say so."""
        self._was_refused = self._items.was_refused = True
        if self.run.at_once.is_auto:
            with (items := self._items).changed:
                items.throttle.refused(items.clock(), self._began, len(items.working))

    def lacked_resources(self) -> None:
        if self.run.at_once.is_auto:
            with (items := self._items).changed:
                items.throttle.lacked_resources(items.clock(), self._began)

    def wait_for_room(self, stopped: threading.Event, alone: bool = False) -> bool:
        """Step back until the parallelism allows it, or until nothing else runs. False if the run stopped meanwhile."""
        with (items := self._items).changed:
            has_room = not self.run.at_once.is_auto or len(items.working) <= items.throttle.parallelism
            if self.is_alone or (has_room and not alone):
                return not stopped.is_set()
            items.leave(self)
            items.waiting.append(self)
            items.changed.wait_for(lambda: stopped.is_set() or self._has_its_turn(alone))
            items.waiting.remove(self)
            items.enter(self)
            self.is_alone = alone
            items.notify()
        return not stopped.is_set()

    def _has_its_turn(self, alone: bool) -> bool:
        items = self._items
        return items.waiting[0] is self and (not (items.working or items.grading) if alone else items.fits(self.run))

    def begin_grading(self, can_overlap: bool) -> None:
        """Wait until the run grades fewer than its limit. Then leave the place to the next trial, if that is safe."""
        with (items := self._items).changed:
            items.changed.wait_for(lambda: sum(each.run is self.run for each in items.grading) < items.limit(self.run))
            if can_overlap and not self.is_alone and items.throttle.machine_has_room:
                items.working.remove(self)
                items.grading.append(self)
                self.left_place_at = items.clock()
                items.notify()
