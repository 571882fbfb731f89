"""Noticing a full disk, on which even a command that succeeds may not have written what it meant to."""

import time
from collections.abc import Callable
from typing import NamedTuple

from skilled.contract.evidence import FaultError
from skilled.plugin.files import MIB


class Disk(NamedTuple):
    size: int
    free: int


class Disks:
    last_full = 0.0
    """When any trial of this process last found its disk full."""


def check_disk(disk: Disk, written_by_trial: Callable[[], int], when_full: str, since: float) -> None:
    """It is the agent's fault if the trial took most of the disk. Otherwise no trial can work, so the run stops.

    `since` is when the sandbox opened, by `time.monotonic`: another trial may have filled the disk and gone.
    """
    if disk.free < MIB <= disk.size:
        Disks.last_full = time.monotonic()
        if (written := written_by_trial()) > disk.size / 2:
            raise FaultError("agent", f"the trial filled the disk with {written // MIB} MiB")
        raise FaultError("setup", when_full)
    if Disks.last_full > since:
        raise FaultError("infrastructure", "another trial filled the disk while this one ran")
