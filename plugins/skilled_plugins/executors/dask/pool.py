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
from skilled_plugins.wording import count

LOOK_SECONDS = 0.5
CheckWorker = Callable[[ClusterWorker], Awaitable[None]]
"""Raises `SkilledError` for a worker that must not take trials."""


class WorkerPool:
    def __init__(self, cluster: Cluster, say: Say, wait_seconds: float) -> None:
        self._cluster, self._say, self._wait_seconds = cluster, say, wait_seconds
        self._known: dict[str, ClusterWorker] = {}
        self._ready: list[ClusterWorker] = []
        self._refused: dict[str, str] = {}
        self._admissions: set[asyncio.Task[None]] = set()
        self._watchers: list[asyncio.Task[None]] = []
        self._changed = asyncio.Event()
        self._urgent = 0
        self._started = self.cancelled = False
        self.failure: str | None = None

    async def start(self, examine: CheckWorker) -> None:
        """The workers that are there at the start must all pass, since nothing says which of two is right."""
        self._watchers = [asyncio.create_task(self._follow_workers(examine)), asyncio.create_task(self._stay_alive())]
        await self._until(lambda: self.failure or self._refused or self._ready)
        with suppress(TimeoutError):  # One that is slow, or busy with other work, joins later.
            async with asyncio.timeout(self._cluster.timeout):
                await self._until(lambda: self.failure or self._refused or not self._admissions)
        if problem := self.failure or next(iter(self._refused.values()), None):
            raise SkilledError(problem)
        self._started = True
        threads = sum(member.threads for member in self._ready)
        self._say(f"Dask: {count(len(self._ready), 'worker')}, with room for {count(threads, 'trial')} at once")

    @asynccontextmanager
    async def slot(self, urgent: bool) -> AsyncIterator[ClusterWorker]:
        """A thread on the least busy worker. Grading is urgent, or it would queue behind every waiting trial."""
        self._urgent += urgent
        await self._until(lambda: self.failure or self.cancelled or (self._roomiest() and (urgent or not self._urgent)))
        self._urgent -= urgent
        member = self._roomiest()
        if not member or self.cancelled:
            raise self.stopped()
        member.busy += 1
        self._notify()
        try:
            yield member
        except StepLost:
            self._drop(member)
            raise
        finally:
            member.busy -= 1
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

    async def _tell_all(self, order: str) -> None:
        await asyncio.gather(*(member.tell(order) for member in self._known.values()))

    def _roomiest(self) -> ClusterWorker | None:
        member = min(self._ready, key=lambda member: member.busy / member.threads, default=None)
        return member if member and member.busy < member.threads else None

    def _notify(self) -> None:
        self._changed.set()
        self._changed.clear()

    async def _until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self._changed.wait()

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
                member = self._known[address] = ClusterWorker(self._cluster, address, present[address])
                self._admissions.add(worker_check := asyncio.create_task(self._admit(member, examine)))
                worker_check.add_done_callback(self._admitted)
            await asyncio.sleep(LOOK_SECONDS)

    async def _admit(self, member: ClusterWorker, examine: CheckWorker) -> None:
        try:
            await examine(member)
        except StepLost:
            self._drop(member)
        except SkilledError as error:
            self._refused[member.address] = f"the Dask worker {member.address} cannot take trials: {error}"
            self._drop(member)
            if self._started:
                self._say(self._refused[member.address])
        else:
            if self._known.get(member.address) is member:
                self._ready.append(member)
                if self._started:
                    self._say(f"the Dask worker {member.address} has joined")

    def _admitted(self, worker_check: asyncio.Task[None]) -> None:
        self._admissions.discard(worker_check)
        self._notify()

    def _drop(self, member: ClusterWorker) -> None:
        member.leave()
        if self._known.get(member.address) is member:
            del self._known[member.address]
        with suppress(ValueError):
            self._ready.remove(member)

    async def _stay_alive(self) -> None:
        staffed, told = time.monotonic(), False
        while not self.failure:
            await asyncio.sleep(LOOK_SECONDS / 5)
            waited = time.monotonic() - staffed
            self.check_connection()
            if self._ready:
                staffed, told = time.monotonic(), False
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
        for member in list(self._known.values()):
            self._drop(member)
        self._notify()
