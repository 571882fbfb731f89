"""The connection to Dask. All of it runs on one event loop, so nothing here needs a lock against threads."""

import asyncio
import itertools
import os
import pickle
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from distributed import Client, Security

from skilled.errors import SkilledError
from skilled.plugin.sandbox import Say
from skilled_plugins.executors.dask import station
from skilled_plugins.executors.dask.parcel import Parcel
from skilled_plugins.executors.dask.station import Lost
from skilled_plugins.executors.dask.streamed import Incoming, outgoing

T = TypeVar("T")
UPLOADS_AT_ONCE = 8


class NotStarted(Lost):
    """The worker was lost before it was given the step."""


class Cluster:
    def __init__(self, address: str, tls_files: Mapping[str, str], timeout: float) -> None:
        self.address, self.timeout, self._tls_files = address, timeout, tls_files
        self.name = f"skilled-{os.urandom(8).hex()}"
        self.tickets = itertools.count()
        self.uploads = asyncio.Semaphore(UPLOADS_AT_ONCE)
        self.client: Any = None

    async def connect(self, say: Say) -> None:
        options = {"asynchronous": True, "set_as_default": False, "direct_to_workers": False, "name": "skilled"}
        try:
            security = Security(**self._tls_files)  # type: ignore[no-untyped-call]
            self.client = Client(self.address, timeout=self.timeout, security=security, **options)  # type: ignore[no-untyped-call]
            await self.client
        except Exception as error:
            reason = str(error.__cause__ or error) or type(error).__name__
            raise SkilledError(f"cannot connect to the Dask scheduler at {self.address}: {reason}") from None
        self.client.subscribe_topic(self.name, lambda event: say(str(event[1])))

    @property
    def is_connected(self) -> bool:
        """Dask would connect again, but the scheduler has by then dropped all our work."""
        stream = self.client.scheduler_comm
        return bool(self.client.status == "running" and stream and not stream.closed())

    async def workers(self) -> dict[str, int]:
        """Each worker's address and its number of threads."""
        return dict(await asyncio.wait_for(self.client.nthreads(), self.timeout))

    async def close(self) -> None:
        if self.client:
            with suppress(Exception):
                await self.client.close(timeout=5)


class _Call(NamedTuple):
    """Unpickling it makes the call. The scheduler then sees only bytes, and does not need skilled installed."""

    arguments: tuple[object, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return station.answer, self.arguments


class Member:
    """One worker's part in the run. Tasks are pinned to it, so that Dask never repeats one elsewhere."""

    def __init__(self, cluster: Cluster, address: str, threads: int) -> None:
        self._cluster, self.address, self.threads = cluster, address, threads
        self.busy = 0
        self._lease_key = f"{cluster.name}-{next(cluster.tickets)}"
        self._lease: Any = None
        self._held: set[str] = set()
        self._sending = asyncio.Lock()
        self._gone = asyncio.get_running_loop().create_future()

    async def begin(self) -> dict[str, str]:
        """Returns the versions that the worker has."""
        self._lease = self._submit(self._lease_key, station.begin, self._lease_key, self._cluster.name)
        versions: dict[str, str] = await self._result(self._lease)
        return versions

    async def perform(self, step: str, parcels: Sequence[Parcel], *others: object) -> Any:
        """The step's arguments are the parcels, which stay on the worker, and then the others, which do not."""
        ticket, sent = next(self._cluster.tickets), outgoing(others)
        try:
            for parcel in parcels:
                await self._supply(parcel)
            for piece in sent.pieces:
                await self._run(station.put_piece, ticket, piece)
        except Lost:
            raise NotStarted from None
        key, packed = f"skilled-{step}-{self._cluster.name[-16:]}-{ticket}", [parcel.data for parcel in parcels]
        task = self._submit(key, station.perform, self._lease_key, ticket, step, packed, sent.data)
        try:
            data, size = await self._result(task)
        finally:
            task.release()
        received = Incoming()
        while size and (piece := await self._run(station.get_piece, ticket)):
            received.add(piece)
        return received.load(data)

    async def tell(self, order: str) -> None:
        with suppress(Lost, TimeoutError):
            await asyncio.wait_for(self._run(station.tell, order), self._cluster.timeout)

    def leave(self) -> None:
        """Its steps under way are lost. If it is still alive, it ends them when the lease goes."""
        if not self._gone.done():
            self._gone.set_result(None)
            if self._lease:
                self._lease.release()

    async def _supply(self, parcel: Parcel) -> None:
        if not parcel.needs.keys() <= self._held:
            async with self._sending, self._cluster.uploads:
                for shipment in parcel.shipments(self._held):
                    await self._run(station.stock, shipment)
                    self._held.update(shipment.completes)

    def _submit(self, key: str, *call: object) -> Any:
        if self._gone.done() or not self._cluster.is_connected:
            raise NotStarted
        data = pickle.dumps(_Call(call))
        return self._cluster.client.submit(pickle.loads, data, key=key, workers=[self.address], pure=False)

    async def _result(self, task: Any) -> Any:
        result = pickle.loads(await self._unless_gone(task.result))
        if isinstance(result, Exception):
            raise result
        return result

    async def _run(self, function: Callable[..., object], *arguments: object) -> Any:
        run = self._cluster.client.run
        results: dict[str, Any] = await self._unless_gone(
            lambda: run(function, self._lease_key, *arguments, workers=[self.address])
        )
        if self.address not in results:
            raise Lost
        return results[self.address]

    async def _unless_gone(self, work: Callable[[], Awaitable[T]]) -> T:
        """A task that is pinned to a dead worker would wait for it for ever."""
        attempt = asyncio.create_task(_attempt(work))
        try:
            await asyncio.wait([attempt, self._gone], return_when=asyncio.FIRST_COMPLETED)
            if attempt.done() and not attempt.cancelled():
                return attempt.result()
            raise Lost
        finally:
            attempt.cancel()


async def _attempt(work: Callable[[], Awaitable[T]]) -> T:
    try:
        return await work()
    except ImportError as error:
        raise SkilledError(f"it lacks skilled ({error}). Install it there: pip install 'skilled-eval[dask]'") from None
    except (Exception, CancelledError) as error:
        raise Lost from error
