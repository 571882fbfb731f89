"""A prepared bubblewrap environment, which starts each trial's namespaces before they are asked for."""

import collections
import contextlib
import re
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path

from skilled.contract.evidence import FaultError
from skilled.errors import SkilledError
from skilled.plugin import Command, Program, Sandbox, SetupStep
from skilled_plugins.sandboxes.bubblewrap import Bubblewrap
from skilled_plugins.sandboxes.bubblewrap.command import BwrapCommand
from skilled_plugins.sandboxes.bubblewrap.sandbox import BubblewrapSandbox
from skilled_plugins.sandboxes.descriptors import allow_many_descriptors
from skilled_plugins.sandboxes.host.supervisors import Supervisors

MOST_SPARES, TRIALS_FOR_A_SPARE = 2, 16
"""Spares that are left over were started in vain, so a run has one at first, and more once it has proved long."""
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_NO_NAMESPACES = re.compile(r"bwrap: .*(namespace|[ug]id map|loopback|mount proc|make / slave|pivot_root)")


class BubblewrapProvider:
    """Opens a `BubblewrapSandbox` for each trial, and keeps a few started so that none has to wait."""

    identity = ""

    def __init__(self, settings: Bubblewrap, programs: Sequence[Program]) -> None:
        self.pending_steps: Sequence[SetupStep] = settings.setup_steps
        self._settings, self._bwrap = settings, BwrapCommand(settings, programs)
        allow_many_descriptors()
        self._started, self._lock = 0, threading.Lock()
        # These supervise no trial. Their process is there to remove the folder if skilled is killed.
        self._folder_remover = Supervisors()
        self._spares: collections.deque[BubblewrapSandbox] = collections.deque()
        self._processes: list[subprocess.Popen[bytes]] = []
        with contextlib.ExitStack() as undo:
            undo.callback(self.close)
            self._bwrap.unpack(programs, f"{self._folder_remover.folder}/unpacked")
            self._try_one(settings.ready_timeout_seconds)
            undo.pop_all()

    def _try_one(self, timeout: float) -> None:
        """Start a spare, and see that it works. The command leaves nothing behind."""
        try:
            self._start_spare().exec(Command(["true"], timeout=timeout))
        except FaultError as error:
            reason = str(error).rstrip(".")
            raise SkilledError(f"bubblewrap cannot start a sandbox here: {reason}. {_advice(reason)}") from None

    def open(self) -> Sandbox:
        with self._lock:
            self._processes = [process for process in self._processes if process.poll() is None]
            while len(self._spares) <= min(1 + self._started // TRIALS_FOR_A_SPARE, MOST_SPARES):
                self._start_spare()
            sandbox = self._spares.popleft()
        if self._settings.filters_network:
            with contextlib.ExitStack() as undo:
                undo.callback(sandbox.close)
                sandbox.open_way_out(self._settings)
                undo.pop_all()
        return sandbox

    def _start_spare(self) -> BubblewrapSandbox:
        self._started += 1
        self._spares.append(spare := BubblewrapSandbox(f"{self._folder_remover.folder}/{self._started}", self._bwrap))
        self._processes.append(spare.process)
        return spare

    def close(self) -> None:
        while self._spares:
            self._spares.pop().close()
        for process in self._processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(timeout=5)
        self._folder_remover.close()


def _advice(reason: str) -> str:
    if not _NO_NAMESPACES.search(reason):
        return "Put that right, or use --sandbox docker."
    with contextlib.suppress(OSError):
        if APPARMOR_SWITCH.read_text().strip() == "1":
            return (
                "It needs unprivileged user namespaces, which AppArmor restricts on this machine. "
                "Give bwrap a profile that allows them, or use --sandbox docker."
            )
    return "It needs unprivileged user namespaces, which a container may forbid. Allow them, or use --sandbox docker."
