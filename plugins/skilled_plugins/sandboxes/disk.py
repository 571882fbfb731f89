"""Noticing a full disk, on which even a command that succeeds may not have written what it meant to."""

from collections.abc import Callable
from typing import NamedTuple

from skilled.contract.evidence import FaultError
from skilled.plugin.files import MIB


class Disk(NamedTuple):
    size: int
    free: int


def check_disk(disk: Disk, written_by_trial: Callable[[], int], when_full: str) -> None:
    """It is the agent's fault if the trial took most of the disk. Otherwise no trial can work, so the run stops."""
    if disk.free < MIB <= disk.size:
        if (written := written_by_trial()) > disk.size / 2:
            raise FaultError("agent", f"the trial filled the disk with {written // MIB} MiB")
        raise FaultError("setup", when_full)
