"""What opens the trials' folders for the sandbox `none`."""

import itertools
import os
import re
from collections.abc import Sequence
from contextlib import ExitStack

from skilled.plugin import Environment, Program, Sandbox, SetupStep
from skilled.plugin.scratch import PREFIX, ScratchFolder, claim_folder
from skilled_plugins.sandboxes.descriptors import allow_many_descriptors
from skilled_plugins.sandboxes.host.sandbox import HostSandbox
from skilled_plugins.sandboxes.host.supervisor import remove
from skilled_plugins.sandboxes.host.supervisors import Supervisors
from skilled_plugins.sandboxes.unpacking import unpack_on_host

_WORKSPACE = re.compile(rf"(?P<trial>(?P<run>/.*/{PREFIX}\w+)/[0-9]+)/workspace")


class HostProvider:
    """Opens a folder on this machine for each trial."""

    identity = ""

    def __init__(self, environment: Environment, programs: Sequence[Program]) -> None:
        self.pending_steps: Sequence[SetupStep] = environment.setup_steps
        self._variables, self._numbers = environment.variables(), itertools.count()
        allow_many_descriptors()
        self._supervisors = Supervisors()
        self._variables |= unpack_on_host(programs, self._variables, f"{self._supervisors.folder}/unpacked")

    def open(self) -> Sandbox:
        os.mkdir(folder := f"{self._supervisors.folder}/{next(self._numbers)}")
        return HostSandbox(folder, self._variables, self._supervisors.take(), self._supervisors.give_back)

    def reopen(self, workspace: str) -> Sandbox:
        """A sandbox at an earlier trial's path. The folder may be another run's, and two runs may want it at once."""
        if not (earlier := _WORKSPACE.fullmatch(workspace)):
            return self.open()
        with ExitStack() as claims:
            try:
                claims.callback(ScratchFolder(path=earlier["run"]).close)
                while (lock := claim_folder(earlier["trial"])) is None:
                    pass
            except OSError:  # It was another machine's, or another user's.
                return self.open()
            claims.callback(os.close, lock)
            for name in os.listdir(earlier["trial"]):  # A run that was killed may have left these.
                remove(f"{earlier['trial']}/{name}")
            channel = self._supervisors.take()
            return HostSandbox(
                earlier["trial"], self._variables, channel, self._supervisors.give_back, claims.pop_all()
            )

    def close(self) -> None:
        self._supervisors.close()
