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
from skilled.plugin import Say
from skilled_plugins.executors.dask import on_worker
from skilled_plugins.executors.dask.on_worker import StepLost
from skilled_plugins.executors.dask.streamed import IncomingPickle, outgoing
from skilled_plugins.executors.dask.transfer import HashedPickle

T = TypeVar("T")
UPLOADS_AT_ONCE = 8


class NotStarted(StepLost):
    """The worker was lost before it was given the step."""


class Cluster:
    """One runner's connection to the scheduler."""

    def __init__(self, address: str, tls_files: Mapping[str, str], timeout: float) -> None:
        self.address, self.timeout, self._tls_files = address, timeout, tls_files
        self.name = f"skilled-{os.urandom(8).hex()}"
        self.step_ids = itertools.count()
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
        return on_worker.answer, self.arguments


class ClusterWorker:
    """One worker's part in the run. Tasks are pinned to it, so that Dask never repeats one elsewhere."""

    def __init__(self, cluster: Cluster, address: str, threads: int) -> None:
        self._cluster, self.address, self.threads = cluster, address, threads
        self._lease_key = f"{cluster.name}-{next(cluster.step_ids)}"
        self._lease: Any = None
        self._held: set[str] = set()
        self._sending = asyncio.Lock()
        self._gone = asyncio.get_running_loop().create_future()

    async def begin(self) -> dict[str, str]:
        """Returns the versions that the worker has."""
        self._lease = self._submit(self._lease_key, on_worker.begin, self._lease_key, self._cluster.name)
        versions: dict[str, str] = await self._result(self._lease)
        return versions

    async def perform(self, step: str, pickles: Sequence[HashedPickle], *others: object) -> Any:
        """The step's arguments are the pickles, which stay on the worker, and then the others, which do not."""
        step_id, sent = next(self._cluster.step_ids), outgoing(others)
        try:
            for pickled in pickles:
                await self._supply(pickled)
            for piece in sent.pieces:
                await self._run(on_worker.put_piece, step_id, piece)
        except StepLost:
            raise NotStarted from None
        key, packed = f"skilled-{step}-{self._cluster.name[-16:]}-{step_id}", [pickled.data for pickled in pickles]
        task = self._submit(key, on_worker.perform, self._lease_key, step_id, step, packed, sent.data)
        try:
            data, size = await self._result(task)
        finally:
            task.release()
        received = IncomingPickle()
        while size and (piece := await self._run(on_worker.get_piece, step_id)):
            received.add(piece)
        return received.load(data)

    async def tell(self, method: str) -> None:
        with suppress(StepLost, TimeoutError):
            await asyncio.wait_for(self._run(on_worker.tell, method), self._cluster.timeout)

    def leave(self) -> None:
        """Its steps under way are lost. If it is still alive, it ends them when the lease goes."""
        if not self._gone.done():
            self._gone.set_result(None)
            if self._lease:
                self._lease.release()

    async def _supply(self, pickled: HashedPickle) -> None:
        if not pickled.needs.keys() <= self._held:
            async with self._sending, self._cluster.uploads:
                for batch in pickled.batches(self._held):
                    await self._run(on_worker.store_contents, batch)
                    self._held.update(batch.completes)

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
            raise StepLost
        return results[self.address]

    async def _unless_gone(self, work: Callable[[], Awaitable[T]]) -> T:
        """A task that is pinned to a dead worker would wait for it for ever."""
        attempt = asyncio.create_task(_attempt(work))
        try:
            await asyncio.wait([attempt, self._gone], return_when=asyncio.FIRST_COMPLETED)
            if attempt.done() and not attempt.cancelled():
                return attempt.result()
            raise StepLost
        finally:
            attempt.cancel()


async def _attempt(work: Callable[[], Awaitable[T]]) -> T:
    try:
        return await work()
    except ImportError as error:
        raise SkilledError(f"it lacks skilled ({error}). Install it there: pip install 'skilled-eval[dask]'") from None
    except (Exception, CancelledError) as error:
        raise StepLost from error
