"""The jobs that a pool has under way, and the rules by which they make room for each other.

A job is what one thread does for a run: its start, one trial, or its end.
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
    at_once: AtOnce
    """Limits the trials under way, its own and others', while any of its own is."""


@dataclass
class Jobs:
    """A pool's jobs. Its methods are called under `changed`."""

    changed: threading.Condition
    idle: threading.Condition
    """On the same lock. Threads with no job wait here, and wake each other in turn for as long as they find work."""
    throttle: Throttle = field(default_factory=Throttle)
    clock: Callable[[], float] = time.monotonic
    working: list["Job"] = field(default_factory=list)
    grading: list["Job"] = field(default_factory=list)
    """Those that have given their place to their run's next trial."""
    waiting: list["Job"] = field(default_factory=list)
    """Those that have stepped back. They go on in turn, before anything new begins."""
    last_in_time: float = math.inf
    """The seconds that the latest agent took which ended in time."""
    last_several_at: float = -math.inf
    """When a job last ended, or stepped back, beside another."""
    was_refused: bool = False
    """Whether a provider has refused any call."""

    def __len__(self) -> int:
        return len(self.working) + len(self.grading) + len(self.waiting)

    def notify(self) -> None:
        self.changed.notify_all()
        self.idle.notify()

    def has_any_of(self, run: LimitedRun) -> bool:
        return any(job.run is run for job in (*self.working, *self.grading, *self.waiting))

    def limit(self, run: LimitedRun) -> int:
        return self.throttle.parallelism if run.at_once.is_auto else run.at_once.most

    def has_room_for(self, run: LimitedRun) -> bool:
        return not self.waiting and self.fits(run)

    def fits(self, run: LimitedRun) -> bool:
        if self.working and self.working[0].is_alone:
            return False
        # Grading is only known to leave its own run's agents alone.
        others = [*self.working, *(job for job in self.grading if job.run is not run)]
        return all(len(others) < self.limit(each) for each in {run, *(job.run for job in others)})

    def exceeds_what_was_asked(self, run: LimitedRun) -> bool:
        """Whether skilled chose to have so much under way. What a number in the suite brings about is the user's."""
        return len(self.working) + len(self.grading) > (1 if run.at_once.is_auto else run.at_once.most)

    def begin(self, run: LimitedRun) -> "Job":
        self.enter(job := Job(self, run))
        return job

    def enter(self, job: "Job") -> None:
        self.working.append(job)
        for each in self.working:
            each.most_at_once = max(each.most_at_once, len(self.working) + len(self.grading))

    def leave(self, job: "Job") -> None:
        (self.grading if job in self.grading else self.working).remove(job)
        if self.working:
            self.last_several_at = self.clock()
        self.notify()

    def measured(self, load: Load, seconds: float) -> None:
        """Hear the load of the last few seconds."""
        self.throttle.measured(self.clock(), load, len(self.working))
        for job in (*self.working, *self.grading):
            if job.run.at_once.is_auto and self.exceeds_what_was_asked(job.run):
                job.overloaded_seconds += seconds if load.is_overloaded else 0
                job.was_short_of_memory |= not self.throttle.memory_has_room
        self.notify()


@dataclass(eq=False)
class Job:
    """A job under way, as its own thread sees it. Under a number, nothing here makes it wait for an agent."""

    _jobs: Jobs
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
        with (jobs := self._jobs).changed:
            self._began, self.most_at_once = jobs.clock(), len(jobs.working) + len(jobs.grading)
            self.overloaded_seconds, self.was_short_of_memory, self._was_refused = 0, False, False

    @property
    def ran_beside_others(self) -> bool:
        """Whether `auto` had others under way during the attempt."""
        jobs = self._jobs
        return self.run.at_once.is_auto and (len(jobs.working) > 1 or jobs.last_several_at > self._began)

    @property
    def runs_beside_more_than_asked(self) -> bool:
        return self._jobs.exceeds_what_was_asked(self.run)

    @property
    def seconds_alone(self) -> float:
        return self._jobs.clock() - self._jobs.last_several_at if self.run.at_once.is_auto else math.inf

    @property
    def was_overloaded(self) -> bool:
        """Whether the attempt lost time to jobs that skilled chose to run beside it."""
        return self.overloaded_seconds > OVERLOADED_SHARE * (self._jobs.clock() - self._began)

    @property
    def worst_slowdown(self) -> float:
        """By what factor the others can have slowed the attempt. Only swapping is worse than taking turns."""
        return math.inf if self.was_short_of_memory and self.was_overloaded else self.most_at_once

    def may_have_queued(self, seconds: float) -> bool:
        """For an agent that timed out after so long: whether those beside it came close to that too."""
        return self.ran_beside_others and self._jobs.last_in_time > seconds / 2

    def ended_in_time(self, seconds: float, timeout: float) -> None:
        if self.run.at_once.is_auto:
            with (jobs := self._jobs).changed:
                jobs.last_in_time = seconds
                if not (self._was_refused or self.is_alone):
                    jobs.throttle.finished(jobs.clock(), seconds / timeout, len(jobs.working))

    def refused(self) -> None:
        """A provider has refused a call of the attempt. Any thread may say so."""
        self._was_refused = self._jobs.was_refused = True
        if self.run.at_once.is_auto:
            with (jobs := self._jobs).changed:
                jobs.throttle.refused(jobs.clock(), self._began, len(jobs.working))

    def lacked_resources(self) -> None:
        if self.run.at_once.is_auto:
            with (jobs := self._jobs).changed:
                jobs.throttle.lacked_resources(jobs.clock(), self._began)

    def wait_for_room(self, stopped: threading.Event, alone: bool = False) -> bool:
        """Job back until the parallelism allows it, or until nothing else runs. False if the run stopped meanwhile."""
        with (jobs := self._jobs).changed:
            has_room = not self.run.at_once.is_auto or len(jobs.working) <= jobs.throttle.parallelism
            if self.is_alone or (has_room and not alone):
                return not stopped.is_set()
            jobs.leave(self)
            jobs.waiting.append(self)
            jobs.changed.wait_for(lambda: stopped.is_set() or self._has_its_turn(alone))
            jobs.waiting.remove(self)
            jobs.enter(self)
            self.is_alone = alone
            jobs.notify()
        return not stopped.is_set()

    def _has_its_turn(self, alone: bool) -> bool:
        jobs = self._jobs
        return jobs.waiting[0] is self and (not (jobs.working or jobs.grading) if alone else jobs.fits(self.run))

    def begin_grading(self, can_overlap: bool) -> None:
        """Wait until the run grades fewer than its limit. Then leave the place to the next trial, if that is safe."""
        with (jobs := self._jobs).changed:
            jobs.changed.wait_for(lambda: sum(each.run is self.run for each in jobs.grading) < jobs.limit(self.run))
            if can_overlap and not self.is_alone and jobs.throttle.machine_has_room:
                jobs.working.remove(self)
                jobs.grading.append(self)
                self.left_place_at = jobs.clock()
                jobs.notify()
