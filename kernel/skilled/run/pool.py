"""The threads that carry out trials: those of one run, or of all the runs of a repository."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from skilled.plugin.plan import Plan
from skilled.plugin.trial import Trial
from skilled.plugin.width import Width
from skilled.run.advice import SerialTrials, advice_on_width
from skilled.run.loop import Loop, overlaps_grading
from skilled.run.monitor import Monitor
from skilled.run.outcome import INTERRUPTED
from skilled.run.sandboxes import Metered, list_metered_in
from skilled.run.steps import Step, Steps

_Work = Callable[[Step], None]


class PooledRun(Protocol):
    """A run as the pool sees it. None of its methods raises."""

    width: Width

    def start(self) -> Loop | None:
        """Make the checks and the folders. None if there is nothing to loop over."""

    def end(self) -> None:
        """Hear that its loop is over."""

    def cancel(self) -> None:
        """End the steps under way."""


class Pool:
    """Takes the runs in order, and starts the next when those that have started leave a thread idle.

    `lock` is the one under which the runs call their plans.
    """

    def __init__(self, runs: Sequence[PooledRun], lock: threading.RLock) -> None:
        self._waiting, self._changed = deque(runs), threading.Condition(lock)
        self._places = {run: place for place, run in enumerate(runs)}
        self._loops: dict[PooledRun, Loop] = {}
        self._steps, self._metered = Steps(self._changed, threading.Condition(lock)), list[Metered]()
        self._monitor: Monitor | None = None
        self._width_told = self._steps.throttle.width
        self._serial: dict[PooledRun, SerialTrials] = {}
        self.was_interrupted = False

    @property
    def advice(self) -> str | None:
        """Afterwards: what a wider run would have saved, if that is worth saying and the provider had room."""
        return None if self.was_interrupted or self._steps.was_refused else advice_on_width([*self._serial.values()])

    def run(self, width: int) -> None:
        """Returns when every run that started has ended, also after Ctrl-C. `width` is the number of threads."""
        workers: list[Future[None]] = []
        with ThreadPoolExecutor(width, thread_name_prefix="trial") as threads:
            try:
                with suppress(RuntimeError):  # The machine has no more threads to give. Those it gave will do.
                    for _ in range(width):
                        workers.append(threads.submit(self._work))
                while wait(workers, timeout=0.2).not_done:
                    pass  # A signal that reached another thread is handled only when this one wakes.
            except KeyboardInterrupt:
                self._interrupt()
        if self._monitor:
            self._monitor.close()
        for worker in workers:
            worker.result()

    def _interrupt(self) -> None:
        with self._changed:
            self.was_interrupted = True
            self._waiting.clear()
            for loop in self._loops.values():
                loop.stop_signal.set(INTERRUPTED, "interrupted")
            started = [run for run in self._places if run in self._loops or self._steps.has_any_of(run)]
        for run in started:
            run.cancel()

    def _work(self) -> None:
        list_metered_in(self._metered)
        while taken := self._take():
            step, work = taken
            try:
                work(step)
            finally:
                with self._changed:
                    self._steps.leave(step)

    def _take(self) -> tuple[Step, _Work] | None:
        """The next step, or None when all is over."""
        with self._changed:
            while not (taken := self._next_work()) and self._steps:
                self._steps.idle.wait()  # What is under way may bring more work, or cost less than was allowed for it.
            self._steps.idle.notify()
            return (self._steps.begin(taken[0]), taken[1]) if taken else None

    def _next_work(self) -> tuple[PooledRun, _Work] | None:
        for run, loop in self._loops.items():
            if not self._steps.has_room_for(run):
                return None
            if trial := loop.take():
                return run, partial(self._run_trial, run, loop, trial)
            if loop.is_held and self._steps:
                return None  # The budget is the same for those behind it.
            if not (loop.is_postponed or self._steps.has_any_of(run)):
                loop.give_up_held_trial()
                del self._loops[run]
                return run, partial(self._end, run)
        if self._waiting and self._steps.has_room_for(self._waiting[0]):
            return (run := self._waiting.popleft()), partial(self._start, run)
        if self._loops and not (self._waiting or self._steps):
            for loop in self._loops.values():
                loop.stop_postponing()
            return self._next_work()
        return None

    def _run_trial(self, run: PooledRun, loop: Loop, trial: Trial, step: Step) -> None:
        began = self._steps.clock()
        loop.run_trial(trial, step)
        if serial := self._serial.get(run):
            serial.seconds.append((step.left_place_at or self._steps.clock()) - began)

    def _end(self, run: PooledRun, step: Step) -> None:
        run.end()

    def _start(self, run: PooledRun, step: Step) -> None:
        if loop := run.start():
            with self._changed:
                # In order, so that a cap leaves a few Skills finished rather than many begun.
                self._loops = dict(sorted([*self._loops.items(), (run, loop)], key=lambda each: self._places[each[0]]))
                if self.was_interrupted:
                    loop.stop_signal.set(INTERRUPTED, "interrupted")
                if run.width.shared:
                    self._serial[run] = SerialTrials(run.width.shared)
                if not self._monitor and (run.width.is_auto or loop.overlaps):
                    self._monitor = Monitor(self._steps, self._metered, self._tell_width)

    def _tell_width(self) -> None:
        throttle = self._steps.throttle
        loop = next((loop for run, loop in self._loops.items() if run.width.is_auto), None)
        if loop and throttle.width != self._width_told:
            self._width_told = throttle.width
            loop.observers.tell("width_changed", width=throttle.width, reason=throttle.reason)


def threads_for(plan: Plan) -> int:
    """How many steps of a plan can be under way: under a fixed width, as many again may be graded."""
    width = plan.suite.width
    most = width.most * (2 if not width.is_auto and overlaps_grading(plan) else 1)
    return min(most, plan.size or most)


def run_on_own_pool(loop: Loop, cancel: Callable[[], None]) -> None:
    """Carry out the loop of a run that its owner has started and will finish."""
    (pool := Pool([_Started(loop.plan.suite.width, loop, cancel)], loop.plan_lock)).run(threads_for(loop.plan))
    if advice := pool.advice:
        loop.observers.say(advice)


@dataclass(eq=False)
class _Started:
    """The only run of a pool."""

    width: Width
    loop: Loop
    cancel: Callable[[], None]

    def start(self) -> Loop:
        return self.loop

    def end(self) -> None:
        pass
