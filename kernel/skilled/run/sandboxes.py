"""A bench's sandboxes: prepared once, opened for each use, and all stopped by Ctrl-C."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar, copy_context
from typing import NoReturn, Protocol, TypeVar, cast

from skilled.contract.evidence import INTERRUPTED_FAULT, FaultError
from skilled.contract.report import WITH_SKILL
from skilled.contract.tree import Tree
from skilled.contract.workspace import Workspace
from skilled.plugin.files import Entries
from skilled.plugin.grader import GraderError
from skilled.plugin.sandbox import Command, Filtering, Provider, Reopening, Sandbox, Say
from skilled.run import staging
from skilled.run.network import NetworkUse
from skilled.run.restore import restore
from skilled.run.setup import Setup
from skilled.run.with_variables import with_variables

T = TypeVar("T")


class Metered(Protocol):
    """A sandbox that may be on another machine, whose load it can tell."""

    def machine_counters(self) -> str:
        """The lines of that machine's /proc/stat and /proc/meminfo. Another thread calls it while commands run."""


_METERED: ContextVar[list[Metered] | None] = ContextVar("metered", default=None)


def list_metered_in(sandboxes: list[Metered]) -> None:
    """From now on, each metered sandbox that this thread opens is in the list for as long as it is open."""
    _METERED.set(sandboxes)


class AbsentSandbox:
    """What a judge whose engine has no tools gets in place of a sandbox. It holds no file and runs nothing."""

    workspace, home, on_host = "/absent/workspace", "/absent/home", False

    def put(self, folder: str, tree: Tree) -> NoReturn:
        raise FaultError("setup", "a judge whose engine has no tools has no sandbox to put files in")

    def exec(self, command: Command) -> NoReturn:
        raise FaultError("setup", "a judge whose engine has no tools has no sandbox to run a command in")

    def get(self, path: str) -> Entries:
        return iter(())

    def stop(self) -> None:
        pass

    def close(self) -> None:
        pass


class Sandboxes:
    """The sandboxes of one `Bench`, and the provider that opens them."""

    def __init__(self, setup: Setup, say: Say) -> None:
        self._setup, self._say = setup, say
        self._provider: Provider | None = None
        self._preparing = threading.Lock()
        self._live: dict[int, Sandbox] = {}
        self._cancelled: Future[None] = Future()

    @property
    def cancelled(self) -> bool:
        return self._cancelled.done()

    def cancel(self) -> None:
        with suppress(InvalidStateError):
            self._cancelled.set_result(None)
        stoppers = [threading.Thread(target=_stop, args=[sandbox]) for sandbox in self._live.copy().values()]
        for stopper in stoppers:
            stopper.start()
        for stopper in stoppers:
            stopper.join()

    def close(self) -> None:
        if self._provider:
            self._provider.close()

    def provider(self) -> Provider:
        """Not before it is needed: grading with rules alone needs no sandbox."""
        with self._preparing:
            if self._provider is None:
                self._provider = self._prepare()
            return self._provider

    def _prepare(self) -> Provider:
        environment = self._setup.environment
        provider = environment.prepare(self._setup.programs(), self._say)
        if environment.filters_network:
            from skilled.run.network_proof import prove_network_policy

            with ExitStack() as undo:
                undo.callback(provider.close)
                prove_network_policy(provider, environment.type)
                undo.pop_all()
        return provider

    @contextmanager
    def open(
        self,
        old_path: str | None = None,
        inputs: Tree | None = None,
        network: NetworkUse | None = None,
        configuration: str = WITH_SKILL,
    ) -> Iterator[Sandbox]:
        """Under `allow_declared`, its set-up steps reach only `allowed_egress`, and then `network` is added."""
        provider, is_filtered = self.provider(), self._setup.environment.filters_network
        sandbox = provider.reopen(old_path) if old_path and isinstance(provider, Reopening) else provider.open()
        self._live[id(sandbox)] = sandbox
        if (metered := _METERED.get() if hasattr(sandbox, "machine_counters") else None) is not None:
            metered.append(cast(Metered, sandbox))
        try:
            self.unless_cancelled()
            variables = self._setup.environment.variables_for(configuration)
            staging.set_up(with_variables(sandbox, variables), provider.pending_steps, inputs)
            if is_filtered and network:
                cast(Filtering, sandbox).allow(network.servers())
            yield sandbox
        finally:
            if is_filtered and network:
                network.refused += cast(Filtering, sandbox).refused_hosts()
                network.has_reached_a_host = cast(Filtering, sandbox).has_reached_a_host()
            del self._live[id(sandbox)]
            if metered is not None:
                metered.remove(cast(Metered, sandbox))
            try:
                sandbox.close()
            except Exception as error:  # The trial's work is done, and worth more than a tidy exit.
                self._say(f"could not remove a sandbox: {error}")

    @contextmanager
    def open_copy(
        self, workspace: Workspace, network: NetworkUse | None = None, configuration: str = WITH_SKILL
    ) -> Iterator[Sandbox]:
        with self.open(workspace.evidence.workspace_path, workspace.inputs, network, configuration) as sandbox:
            restore(sandbox, workspace, bool(self._setup.environment.setup_steps), self._setup.hidden_paths)
            try:
                yield sandbox
            except GraderError as error:
                if self.cancelled:
                    raise GraderError(INTERRUPTED_FAULT.message, INTERRUPTED_FAULT.cause, error.usage) from None
                raise
            self.unless_cancelled()

    def unless_cancelled(self) -> None:
        """A process that we killed must not be taken for one that failed."""
        if self.cancelled:
            raise FaultError(INTERRUPTED_FAULT.cause, INTERRUPTED_FAULT.message)

    def until_cancelled(self, work: Callable[[], T]) -> T:
        """Stopping the sandbox does not end a call over the network, so that waits in a thread of its own."""
        done: Future[T] = Future()

        def attempt() -> None:
            try:
                done.set_result(work())
            except BaseException as error:  # Or a plugin's sys.exit would leave the trial waiting for ever.
                done.set_exception(error)

        threading.Thread(target=copy_context().run, args=[attempt], daemon=True).start()
        wait({done, cast(Future[T], self._cancelled)}, return_when=FIRST_COMPLETED)
        self.unless_cancelled()
        return done.result()


def _stop(sandbox: Sandbox) -> None:
    with suppress(Exception):  # Its own thread closes it, and reports what is wrong.
        sandbox.stop()
