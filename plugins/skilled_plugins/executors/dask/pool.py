"""Which workers may take trials, and which of them has room."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from skilled.contract.evidence import INTERRUPTED_FAULT, FaultError
from skilled.errors import SkilledError
from skilled.plugin import Say
from skilled_plugins.executors.dask.cluster import Cluster, ClusterWorker
from skilled_plugins.executors.dask.on_worker import StepLost
from skilled_plugins.executors.dask.shared import SharedState
from skilled_plugins.wording import count

LOOK_SECONDS = 0.5
CheckWorker = Callable[[ClusterWorker], Awaitable[None]]
"""Raises `SkilledError` for a worker that must not take trials."""


class WorkerPool:
    """The workers that have passed one runner's checks."""

    def __init__(self, cluster: Cluster, shared: SharedState, say: Say, wait_seconds: float) -> None:
        self._cluster, self._shared, self._tell_user, self._wait_seconds = cluster, shared, say, wait_seconds
        self._known: dict[str, ClusterWorker] = {}
        self._ready: list[ClusterWorker] = []
        self._refused: dict[str, str] = {}
        self._admissions: set[asyncio.Task[None]] = set()
        self._watchers: list[asyncio.Task[None]] = []
        self._started = self.cancelled = False
        self.failure: str | None = None

    async def start(self, examine: CheckWorker) -> None:
        """Check the workers. All that are there at the start must pass: nothing says which of two is right."""
        self._watchers = [
            asyncio.create_task(self._follow_workers(examine)),
            asyncio.create_task(self._watch_for_no_workers()),
        ]
        await self._until(lambda: self.failure or self._refused or self._ready)
        with suppress(TimeoutError):  # One that is slow, or busy with other work, joins later.
            async with asyncio.timeout(self._cluster.timeout):
                await self._until(lambda: self.failure or self._refused or not self._admissions)
        if problem := self.failure or next(iter(self._refused.values()), None):
            raise SkilledError(problem)
        self._started = True
        threads = sum(worker.threads for worker in self._ready)
        self._say(f"Dask: {count(len(self._ready), 'worker')}, with room for {count(threads, 'trial')} at once")

    @asynccontextmanager
    async def reserve_thread(self, urgent: bool) -> AsyncIterator[ClusterWorker]:
        """A thread on the least busy worker. Grading is urgent, or it would queue behind every waiting trial."""
        self._shared.urgent += urgent
        await self._until(lambda: self.failure or self.cancelled or self._may_start(urgent))
        self._shared.urgent -= urgent
        worker = self._least_busy()
        self._notify()
        if not worker or self.cancelled:
            raise self.stopped()
        self._shared.busy[worker.address] += 1
        try:
            yield worker
        except StepLost:
            self._drop(worker)
            raise
        finally:
            self._shared.busy[worker.address] -= 1
            self._notify()

    def check_connection(self) -> None:
        if not self._cluster.is_connected:
            self._lose_scheduler()

    def stopped(self) -> FaultError:
        if self.cancelled or not self.failure:
            return FaultError(INTERRUPTED_FAULT.cause, INTERRUPTED_FAULT.message)
        return FaultError("setup", self.failure)

    async def cancel(self) -> None:
        self.cancelled = True
        self._notify()
        await self._tell_all("cancel")
        # A task may be queued behind somebody else's work.
        asyncio.get_running_loop().call_later(self._cluster.timeout, self._fail, INTERRUPTED_FAULT.message)

    async def close(self) -> None:
        for task in (*self._watchers, *self._admissions):
            task.cancel()
        await self._tell_all("close")
        self._fail("the run is over")

    async def _tell_all(self, method: str) -> None:
        await asyncio.gather(*(worker.tell(method) for worker in self._known.values()))

    def _say(self, message: str) -> None:
        """Each runner of a matrix sees the same workers come and go."""
        if message != self._shared.last_notice:
            self._shared.last_notice = message
            self._tell_user(message)

    def _may_start(self, urgent: bool) -> bool:
        return bool(self._least_busy()) and (urgent or not self._shared.urgent)

    def _least_busy(self) -> ClusterWorker | None:
        busy = self._shared.busy
        worker = min(self._ready, key=lambda worker: busy[worker.address] / worker.threads, default=None)
        return worker if worker and busy[worker.address] < worker.threads else None

    def _notify(self) -> None:
        self._shared.changed.set()
        self._shared.changed.clear()

    async def _until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self._shared.changed.wait()

    async def _follow_workers(self, examine: CheckWorker) -> None:
        while not self.failure:
            try:
                present = await self._cluster.workers()
            except Exception:
                self._lose_scheduler()
                return
            for address in self._known.keys() - present.keys():
                self._drop(self._known[address])
            self._refused = {address: reason for address, reason in self._refused.items() if address in present}
            for address in sorted(present.keys() - self._known.keys() - self._refused.keys()):
                worker = self._known[address] = ClusterWorker(self._cluster, address, present[address])
                self._admissions.add(admission := asyncio.create_task(self._admit(worker, examine)))
                admission.add_done_callback(self._admitted)
            await asyncio.sleep(LOOK_SECONDS)

    async def _admit(self, worker: ClusterWorker, examine: CheckWorker) -> None:
        try:
            await examine(worker)
        except StepLost:
            self._drop(worker)
        except SkilledError as error:
            self._refused[worker.address] = f"the Dask worker {worker.address} cannot take trials: {error}"
            self._drop(worker)
            if self._started:
                self._say(self._refused[worker.address])
        else:
            if self._known.get(worker.address) is worker:
                self._ready.append(worker)
                if self._started:
                    self._say(f"the Dask worker {worker.address} has joined")

    def _admitted(self, admission: asyncio.Task[None]) -> None:
        self._admissions.discard(admission)
        self._notify()

    def _drop(self, worker: ClusterWorker) -> None:
        worker.leave()
        if self._known.get(worker.address) is worker:
            del self._known[worker.address]
        with suppress(ValueError):
            self._ready.remove(worker)

    async def _watch_for_no_workers(self) -> None:
        last_ready, told = time.monotonic(), False
        while not self.failure:
            await asyncio.sleep(LOOK_SECONDS / 5)
            waited = time.monotonic() - last_ready
            self.check_connection()
            if self._ready:
                last_ready, told = time.monotonic(), False
            elif self._admissions or self.failure:
                continue
            elif waited > self._wait_seconds:
                self._fail(f"the Dask cluster at {self._cluster.address} had no usable worker for {waited:.0f} s")
            elif waited > 2 * LOOK_SECONDS and not told:
                told = True
                self._say(f"waiting up to {self._wait_seconds:g} s for a Dask worker")

    def _lose_scheduler(self) -> None:
        self._fail(f"the connection to the Dask scheduler at {self._cluster.address} was lost")

    def _fail(self, reason: str) -> None:
        self.failure = self.failure or reason
        for worker in list(self._known.values()):
            self._drop(worker)
        self._notify()
