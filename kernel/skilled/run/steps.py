"""The steps that a pool has under way, and the rules by which they make room for each other."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from skilled.plugin.width import Width
from skilled.run.throttle import Load, Throttle

OVERLOADED_SHARE = 0.1
"""With this much of an attempt spent on an overloaded machine, running out of time says nothing of the agent."""


class HasWidth(Protocol):
    width: Width
    """Limits the trials under way, its own and others', while any of its own is."""


@dataclass
class Steps:
    """A pool's steps. Its methods are called under `changed`."""

    changed: threading.Condition
    idle: threading.Condition
    """On the same lock. Threads with no step wait here, and wake each other in turn for as long as they find work."""
    throttle: Throttle = field(default_factory=Throttle)
    clock: Callable[[], float] = time.monotonic
    working: list["Step"] = field(default_factory=list)
    grading: list["Step"] = field(default_factory=list)
    """Those that have given their place to their run's next trial."""
    waiting: list["Step"] = field(default_factory=list)
    """Those that have stepped back. They go on in turn, before anything new begins."""
    last_in_time: float = math.inf
    """The seconds that the latest agent took which ended in time."""
    last_wide_at: float = -math.inf
    """When a step last ended, or stepped back, beside another."""
    was_refused: bool = False
    """Whether a provider has refused any call."""

    def __bool__(self) -> bool:
        return bool(self.working or self.grading or self.waiting)

    def notify(self) -> None:
        self.changed.notify_all()
        self.idle.notify()

    def has_any_of(self, run: HasWidth) -> bool:
        return any(step.run is run for step in (*self.working, *self.grading, *self.waiting))

    def limit(self, run: HasWidth) -> int:
        return self.throttle.width if run.width.is_auto else run.width.most

    def has_room_for(self, run: HasWidth) -> bool:
        return not self.waiting and self.fits(run)

    def fits(self, run: HasWidth) -> bool:
        if self.working and self.working[0].is_alone:
            return False
        # Grading is only known to leave its own run's agents alone.
        others = [*self.working, *(step for step in self.grading if step.run is not run)]
        return all(len(others) < self.limit(each) for each in {run, *(step.run for step in others)})

    def is_wider_than_asked(self, run: HasWidth) -> bool:
        """Whether skilled chose to have so much under way. What a number in the suite brings about is the user's."""
        return len(self.working) + len(self.grading) > (1 if run.width.is_auto else run.width.most)

    def begin(self, run: HasWidth) -> "Step":
        self.working.append(step := Step(self, run))
        return step

    def leave(self, step: "Step") -> None:
        (self.grading if step in self.grading else self.working).remove(step)
        if self.working:
            self.last_wide_at = self.clock()
        self.notify()

    def measured(self, load: Load, seconds: float) -> None:
        """Hear the load of the last few seconds."""
        self.throttle.measured(self.clock(), load, len(self.working))
        for step in (*self.working, *self.grading) if load.is_overloaded else ():
            if self.is_wider_than_asked(step.run):
                step.overloaded_seconds += seconds
        self.notify()


@dataclass(eq=False)
class Step:
    """A step under way, as its own thread sees it. Under a fixed width, nothing here makes it wait for an agent."""

    _steps: Steps
    run: HasWidth
    is_alone: bool = False
    overloaded_seconds: float = 0
    left_place_at: float | None = None
    _began: float = 0
    _was_refused: bool = False

    def begin_attempt(self) -> None:
        self._began, self.overloaded_seconds, self._was_refused = self._steps.clock(), 0, False

    @property
    def had_company(self) -> bool:
        """Whether `auto` had others under way during the attempt."""
        steps = self._steps
        return self.run.width.is_auto and (len(steps.working) > 1 or steps.last_wide_at > self._began)

    @property
    def has_unasked_company(self) -> bool:
        return self._steps.is_wider_than_asked(self.run)

    @property
    def seconds_since_company(self) -> float:
        return self._steps.clock() - self._steps.last_wide_at if self.run.width.is_auto else math.inf

    @property
    def was_overloaded(self) -> bool:
        """Whether the attempt lost time to steps that skilled chose to run beside it."""
        return self.overloaded_seconds > OVERLOADED_SHARE * (self._steps.clock() - self._began)

    def may_have_queued(self, seconds: float) -> bool:
        """For an agent that timed out after so long: whether those beside it came close to that too."""
        return self.had_company and self._steps.last_in_time > seconds / 2

    def ended_in_time(self, seconds: float, timeout: float) -> None:
        if self.run.width.is_auto:
            with (steps := self._steps).changed:
                steps.last_in_time = seconds
                if not (self._was_refused or self.is_alone):
                    steps.throttle.finished(steps.clock(), seconds / timeout, len(steps.working))

    def refused(self) -> None:
        """A provider has refused a call of the attempt. Any thread may say so."""
        self._was_refused = self._steps.was_refused = True
        if self.run.width.is_auto:
            with (steps := self._steps).changed:
                steps.throttle.refused(steps.clock(), self._began, len(steps.working))

    def crowded_out(self) -> None:
        if self.run.width.is_auto:
            with (steps := self._steps).changed:
                steps.throttle.crowded_out(steps.clock(), self._began)

    def wait_for_room(self, stopped: threading.Event, alone: bool = False) -> bool:
        """Step back until the width allows it, or until nothing else runs. False if the run stopped meanwhile."""
        with (steps := self._steps).changed:
            has_room = not self.run.width.is_auto or len(steps.working) <= steps.throttle.width
            if self.is_alone or (has_room and not alone):
                return not stopped.is_set()
            steps.leave(self)
            steps.waiting.append(self)
            steps.changed.wait_for(lambda: stopped.is_set() or self._has_its_turn(alone))
            steps.waiting.remove(self)
            steps.working.append(self)
            self.is_alone = alone
            steps.notify()
        return not stopped.is_set()

    def _has_its_turn(self, alone: bool) -> bool:
        steps = self._steps
        return steps.waiting[0] is self and (not (steps.working or steps.grading) if alone else steps.fits(self.run))

    def begin_grading(self, can_overlap: bool) -> None:
        """Wait until the run grades fewer than its width. Then leave the place to the next trial, if that is safe."""
        with (steps := self._steps).changed:
            steps.changed.wait_for(lambda: sum(each.run is self.run for each in steps.grading) < steps.limit(self.run))
            if can_overlap and not self.is_alone and steps.throttle.machine_has_room:
                steps.working.remove(self)
                steps.grading.append(self)
                self.left_place_at = steps.clock()
                steps.notify()
