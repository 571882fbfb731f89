"""The threads that carry out trials: those of one run, or of all the runs of a repository."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from skilled.run.loop import Loop
from skilled.run.outcome import INTERRUPTED

_Step = Callable[[], None]


class PooledRun(Protocol):
    """A run as the pool sees it. None of its methods raises."""

    parallelism: int
    """The most trials that may be under way, its own and others', while any of its own is."""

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
        self._busy: list[PooledRun] = []
        """The run of each step under way."""
        self.was_interrupted = False

    def run(self, width: int) -> None:
        """Returns when every run that started has ended, also after Ctrl-C."""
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
        for worker in workers:
            worker.result()

    def _interrupt(self) -> None:
        with self._changed:
            self.was_interrupted = True
            self._waiting.clear()
            for loop in self._loops.values():
                loop.stop_signal.set(INTERRUPTED, "interrupted")
            started = {*self._loops, *self._busy}
        for run in started:
            run.cancel()

    def _work(self) -> None:
        while taken := self._take():
            run, step = taken
            try:
                step()
            finally:
                with self._changed:
                    self._busy.remove(run)
                    self._changed.notify_all()

    def _take(self) -> tuple[PooledRun, _Step] | None:
        """The next step, or None when all is over."""
        with self._changed:
            while not (taken := self._next_step()) and self._busy:
                self._changed.wait()  # What is under way may bring more work, or cost less than was allowed for it.
            self._busy += [taken[0]] if taken else []
            return taken

    def _next_step(self) -> tuple[PooledRun, _Step] | None:
        for run, loop in self._loops.items():
            if not self._has_room_for(run):
                return None
            if trial := loop.take():
                return run, partial(loop.run_trial, trial)
            if loop.is_held and self._busy:
                return None  # The budget is the same for those behind it.
            if run not in self._busy:
                loop.give_up_held_trial()
                del self._loops[run]
                return run, run.end
        if self._waiting and self._has_room_for(self._waiting[0]):
            return (run := self._waiting.popleft()), partial(self._start, run)
        return None

    def _has_room_for(self, run: PooledRun) -> bool:
        return all(len(self._busy) < each.parallelism for each in {run, *self._busy})

    def _start(self, run: PooledRun) -> None:
        if loop := run.start():
            with self._changed:
                # In order, so that a cap leaves a few Skills finished rather than many begun.
                self._loops = dict(sorted([*self._loops.items(), (run, loop)], key=lambda each: self._places[each[0]]))
                if self.was_interrupted:
                    loop.stop_signal.set(INTERRUPTED, "interrupted")


def run_on_own_pool(loop: Loop, cancel: Callable[[], None]) -> None:
    """Carry out the loop of a run that its owner has started and will finish."""
    most = loop.plan.suite.width.most
    Pool([_Started(most, loop, cancel)], loop.plan_lock).run(min(most, loop.plan.size or most))


@dataclass(eq=False)
class _Started:
    """The only run of a pool."""

    parallelism: int
    loop: Loop
    cancel: Callable[[], None]

    def start(self) -> Loop:
        return self.loop

    def end(self) -> None:
        pass
