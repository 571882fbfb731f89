"""The threads that carry out trials: those of one run, or of all the runs of a repository."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from skilled.contract.exit_codes import INTERRUPTED
from skilled.plugin.parallelism import AtOnce
from skilled.plugin.plan import Plan
from skilled.plugin.trial import Trial
from skilled.run.advice import SerialTrials, advice_on_parallelism
from skilled.run.loop import Loop, overlaps_grading
from skilled.run.monitor import Monitor
from skilled.run.sandboxes import Metered, list_metered_in
from skilled.run.work_items import WorkItem, WorkItems

_Work = Callable[[WorkItem], None]


class PooledRun(Protocol):
    """A run as the pool sees it. None of its methods raises."""

    at_once: AtOnce

    def start(self) -> Loop | None:
        """Make the checks and the folders. None if there is nothing to loop over."""

    def end(self) -> None:
        """Hear that its loop is over."""

    def cancel(self) -> None:
        """End the items under way."""


class Pool:
    """Takes the runs in order, and starts the next when those that have started leave a thread idle.

    `lock` is the one under which the runs call their plans.
    """

    def __init__(self, runs: Sequence[PooledRun], lock: threading.RLock) -> None:
        self._waiting, self._changed = deque(runs), threading.Condition(lock)
        self._places = {run: place for place, run in enumerate(runs)}
        self._loops: dict[PooledRun, Loop] = {}
        self._items, self._metered = WorkItems(self._changed, threading.Condition(lock)), list[Metered]()
        self._monitor: Monitor | None = None
        self._parallelism_told = self._items.throttle.parallelism
        self._serial: dict[PooledRun, SerialTrials] = {}
        self._workers: list[Future[None]] = []
        self.was_interrupted = False

    @property
    def advice(self) -> str | None:
        """Afterwards: what a wider run would have saved, if that is worth saying and the provider had room."""
        return (
            None if self.was_interrupted or self._items.was_refused else advice_on_parallelism([*self._serial.values()])
        )

    def run(self, most_threads: int) -> None:
        """Returns when every run that started has ended, also after Ctrl-C."""
        with ThreadPoolExecutor(most_threads, thread_name_prefix="trial") as threads:
            self._threads, self._most_threads = threads, most_threads
            try:
                with self._changed:
                    self._workers.append(threads.submit(self._work))
                while wait(self._workers.copy(), timeout=0.2).not_done:
                    pass  # A signal that reached another thread is handled only when this one wakes.
            except KeyboardInterrupt:
                self._interrupt()
        if self._monitor:
            self._monitor.close()
        for worker in self._workers:
            worker.result()

    def _keep_a_thread_idle(self) -> None:
        """Threads are made as they are needed, since they count against the same limit as the agents' processes."""
        if len(self._items) >= len(self._workers) < self._most_threads:
            try:
                self._workers.append(self._threads.submit(self._work))
            except RuntimeError:  # The machine has no more to give, or the run was interrupted.
                self._most_threads = len(self._workers)

    def _interrupt(self) -> None:
        with self._changed:
            self.was_interrupted = True
            self._waiting.clear()
            for loop in self._loops.values():
                loop.stop_signal.set(INTERRUPTED, "interrupted")
            started = [run for run in self._places if run in self._loops or self._items.has_any_of(run)]
        for run in started:
            run.cancel()

    def _work(self) -> None:
        list_metered_in(self._metered)
        while taken := self._take():
            item, work = taken
            try:
                work(item)
            finally:
                with self._changed:
                    self._items.leave(item)

    def _take(self) -> tuple[WorkItem, _Work] | None:
        """The next item, or None when all is over."""
        with self._changed:
            while not (taken := self._next_work()) and self._items:
                self._items.idle.wait()  # What is under way may bring more work, or cost less than was allowed for it.
            self._items.idle.notify()
            if not taken:
                return None
            item = self._items.begin(taken[0])
            self._keep_a_thread_idle()
            return item, taken[1]

    def _next_work(self) -> tuple[PooledRun, _Work] | None:
        for run, loop in self._loops.items():
            if not self._items.has_room_for(run):
                return None
            if trial := loop.take():
                return run, partial(self._run_trial, run, loop, trial)
            if loop.is_held and self._items:
                return None  # The budget is the same for those behind it.
            if not (loop.is_postponed or self._items.has_any_of(run)):
                loop.give_up_held_trial()
                del self._loops[run]
                return run, partial(self._end, run)
        if self._waiting and self._items.has_room_for(self._waiting[0]):
            return (run := self._waiting.popleft()), partial(self._start, run)
        if self._loops and not (self._waiting or self._items):
            for loop in self._loops.values():
                loop.stop_postponing()
            return self._next_work()
        return None

    def _run_trial(self, run: PooledRun, loop: Loop, trial: Trial, item: WorkItem) -> None:
        began = self._items.clock()
        loop.run_trial(trial, item)
        if serial := self._serial.get(run):
            serial.seconds.append((item.left_place_at or self._items.clock()) - began)

    def _end(self, run: PooledRun, item: WorkItem) -> None:
        run.end()

    def _start(self, run: PooledRun, item: WorkItem) -> None:
        if loop := run.start():
            with self._changed:
                # In order, so that a cap leaves a few Skills finished rather than many begun.
                self._loops = dict(sorted([*self._loops.items(), (run, loop)], key=lambda each: self._places[each[0]]))
                if self.was_interrupted:
                    loop.stop_signal.set(INTERRUPTED, "interrupted")
                if run.at_once.shared:
                    self._serial[run] = SerialTrials(run.at_once.shared)
                if not self._monitor and run.at_once.is_auto:
                    self._monitor = Monitor(self._items, self._metered, self._tell_parallelism)

    def _tell_parallelism(self) -> None:
        throttle = self._items.throttle
        loop = next((loop for run, loop in self._loops.items() if run.at_once.is_auto), None)
        if loop and throttle.parallelism != self._parallelism_told:
            self._parallelism_told = throttle.parallelism
            loop.observers.tell("parallelism_changed", parallelism=throttle.parallelism, reason=throttle.reason)


def threads_for(plan: Plan) -> int:
    """How many items of a plan can be under way: under a number, as many again may be graded."""
    at_once = plan.suite.at_once
    most = at_once.most * (2 if not at_once.is_auto and overlaps_grading(plan) else 1)
    return min(most, plan.size or most)


def run_on_own_pool(loop: Loop, cancel: Callable[[], None]) -> None:
    """Carry out the loop of a run that its owner has started and will finish."""
    (pool := Pool([_Started(loop.plan.suite.at_once, loop, cancel)], loop.plan_lock)).run(threads_for(loop.plan))
    if advice := pool.advice:
        loop.observers.say(advice)


@dataclass(eq=False)
class _Started:
    """The only run of a pool."""

    at_once: AtOnce
    loop: Loop
    cancel: Callable[[], None]

    def start(self) -> Loop:
        return self.loop

    def end(self) -> None:
        pass
