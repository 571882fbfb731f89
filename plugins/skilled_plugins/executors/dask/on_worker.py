"""The worker's side: a `Bench` for each run, kept for as long as the run's client is connected."""

import asyncio
import pickle
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from distributed import Worker, get_worker

import skilled
from skilled import entry_points
from skilled.contract.evidence import Evidence
from skilled.contract.report import Row
from skilled.errors import SkilledError
from skilled.plugin import Trial
from skilled.run.executor import Bench, Checked, Setup
from skilled_plugins.executors.dask.streamed import IncomingPickle, outgoing
from skilled_plugins.executors.dask.transfer import ContentBatch, ContentCache

WATCH_SECONDS = 0.2
_states: dict[str, "WorkerState"] = {}


class StepLost(Exception):
    """A step has no result. It may have been under way."""


class WorkerState:
    """Its lease is the key of a task whose result the client holds. Dask drops that when the client goes."""

    def __init__(self, worker: Worker, lease: str, topic: str) -> None:
        self._worker, self._lease, self._topic = worker, lease, topic
        self.cache = ContentCache()
        self.incoming: defaultdict[int, IncomingPickle] = defaultdict(IncomingPickle)
        self.outgoing: dict[int, Iterator[bytes]] = {}
        self._bench: Bench | None = None
        self._changed = threading.Condition()
        self._step_ids: set[int] = set()
        self._under_way = 0
        self._checked = self._closed = False

    def perform(self, step_id: int, step: str, pickles: Sequence[bytes], others: bytes) -> tuple[bytes, int]:
        """The pickled result, and the size of the pieces that belong to it.

        Dask may run a task again, even on a new worker at the old address. That must not spend again.
        """
        with self._changed:
            if self._closed or step_id in self._step_ids or not (self._checked or step == "check"):
                raise StepLost
            self._step_ids.add(step_id)
            self._under_way += 1
        try:
            arguments = [*map(self.cache.unpack, pickles), *self.incoming.pop(step_id, IncomingPickle()).load(others)]
            result = outgoing(getattr(self, step)(*arguments))
            self.outgoing.update({step_id: result.pieces} if result.size else {})
            return result.data, result.size
        finally:
            with self._changed:
                self._under_way -= 1
                self._changed.notify_all()

    def check(self, setup: Setup, hidden: Sequence[str] | None) -> Checked:
        self._bench = Bench(setup, lambda message: self._worker.log_event(self._topic, message))
        checked = self._bench.check(hidden)
        self._checked = True
        return checked

    def act(self, trial: Trial) -> tuple[Evidence, Row | None]:
        """Rules cost nothing, so they are applied at once, which saves sending the evidence back."""
        assert self._bench
        evidence = self._bench.act(trial)
        is_cheap = not any(judge.executes or judge.agent for judge in trial.case.checks.judges)
        return evidence, self._bench.grade(trial, evidence) if is_cheap else None

    def grade(self, trial: Trial, evidence: Evidence, earlier: Row | None) -> Row:
        assert self._bench
        return self._bench.grade(trial, evidence, earlier)

    def cancel(self) -> None:
        if bench := self._bench:
            bench.cancel()

    def close(self) -> None:
        with self._changed:
            self._closed = True
        self.cancel()
        with self._changed:
            self._changed.wait_for(lambda: not self._under_way)
            _states.pop(self._lease, None)
            for held in (self.cache, self.incoming, self.outgoing):
                held.clear()
            bench, self._bench = self._bench, None
            if bench:
                bench.close()

    def watch(self) -> None:
        worker = self._worker
        while self._lease in worker.state.tasks and not worker.status.name.startswith("clos"):
            time.sleep(WATCH_SECONDS)
        self.close()


def versions() -> dict[str, str]:
    """Of skilled, and of the packages whose plugins take part in a trial."""
    points = (
        point for kind in ("engines", "sandboxes", "graders", "simulators") for point in entry_points.points(kind)
    )
    return {point.dist.name: point.dist.version for point in points if point.dist} | {
        "skilled-eval": skilled.__version__
    }


def begin(lease: str, topic: str) -> dict[str, str]:
    """The lease's own task."""
    if sys.getfilesystemencoding() != "utf-8":
        raise SkilledError("its file names are not UTF-8. Start it with PYTHONUTF8=1")
    state = WorkerState(get_worker(), lease, topic)
    if _states.setdefault(lease, state) is state:
        threading.Thread(target=state.watch, daemon=True).start()
    return versions()


def perform(lease: str, step_id: int, step: str, pickles: Sequence[bytes], others: bytes) -> object:
    if lease not in _states:
        raise StepLost
    return _states[lease].perform(step_id, step, pickles, others)


def answer(function: Any, *arguments: object) -> bytes:
    """An error is returned, not raised: Dask would log the task's arguments, which are the user's prompts."""
    try:
        return pickle.dumps(function(*arguments))
    except (StepLost, SkilledError) as error:
        return pickle.dumps(StepLost() if isinstance(error, StepLost) else SkilledError(str(error)))
    except Exception as error:
        return pickle.dumps(SkilledError(f"{type(error).__name__}: {error}"))


# These run on the worker's event loop, so they do not queue behind its trials.


def store_contents(lease: str, batch: ContentBatch) -> None:
    if state := _states.get(lease):
        state.cache.stock(batch)


def put_piece(lease: str, step_id: int, piece: bytes) -> None:
    if state := _states.get(lease):
        state.incoming[step_id].add(piece)


def get_piece(lease: str, step_id: int) -> bytes:
    """Empty after the last, which frees the files."""
    state = _states[lease]
    if not (piece := next(state.outgoing[step_id], b"")):
        del state.outgoing[step_id]
    return piece


async def tell(lease: str, method: str) -> None:
    if state := _states.get(lease):
        await asyncio.to_thread(getattr(state, method))
