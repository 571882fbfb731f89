"""Noticing a full disk, on which even a command that succeeds may not have written what it meant to.

A tool that runs out of space often removes its partial file. The disk is then only nearly full, or was full only
for a moment, so it is also measured while a command runs.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from skilled.contract.evidence import FaultError
from skilled.plugin import Command, Completed
from skilled.plugin.files import MIB

NEARLY_FULL_BYTES = 128 * MIB
ROOMY_BYTES = 2048 * MIB
_NO_SPACE = b"o space left on device"
Tick = Callable[[], None]
"""To be called several times a second while a command runs."""


class Disk(NamedTuple):
    """A disk's size and free space, in bytes."""

    size: int
    free: int

    @property
    def is_nearly_full(self) -> bool:
        return self.size >= MIB and self.free < max(MIB, min(self.size / 10, NEARLY_FULL_BYTES))


class Disks:
    """What all the trials of this process know about their disks."""

    last_full = 0.0
    """When any trial of this process last found its disk full."""


def check_disk(disk: Disk, written_by_trial: Callable[[], int], when_full: str, since: float) -> None:
    """Raise `FaultError` if the disk is nearly full, or was while the trial ran.

    It is the agent's fault if the trial took most of the disk. Otherwise no trial can work, so the run stops. `since`
    is when the sandbox opened, by `time.monotonic`: another trial may have filled the disk and gone.
    """
    if disk.is_nearly_full:
        if disk.free < MIB:
            Disks.last_full = time.monotonic()
        if (written := written_by_trial()) <= disk.size / 2:
            raise FaultError("setup", when_full)
        if disk.free < MIB:
            raise FaultError("agent", f"the trial filled the disk with {written // MIB} MiB")
    if Disks.last_full > since:
        raise FaultError("infrastructure", "another trial filled the disk while this one ran")


class DiskWatch:
    """One sandbox's disk. `measure` gives None when it cannot tell."""

    def __init__(
        self,
        measure: Callable[[], Disk | None],
        written_by_trial: Callable[[], int],
        when_full: str,
        every_seconds: float,
    ) -> None:
        self.measure, self.written_by_trial, self.when_full = measure, written_by_trial, when_full
        self.every_seconds, self._opened = every_seconds, time.monotonic()

    def check(self) -> None:
        if disk := self.measure():
            check_disk(disk, self.written_by_trial, self.when_full, self._opened)

    def run(self, command: Command, execute: Callable[[Command, Tick], Completed]) -> Completed:
        """Execute a command while watching the disk. Raises `FaultError` if the command was short of space."""
        seems_short = was_short = complained = False
        due = time.monotonic() + self.every_seconds

        def tick() -> None:
            nonlocal seems_short, was_short, due
            if not was_short and time.monotonic() >= due:
                with suppress(Exception):  # Whatever broke the sandbox is for the command to report.
                    # It takes a second look, since a file that is being removed has no name but still takes space.
                    was_short = seems_short and self._others_left_little()
                    seems_short = bool((disk := self.measure()) and disk.is_nearly_full and self._others_left_little())
                due = time.monotonic() + self.every_seconds

        def on_line(line: bytes) -> float | None:
            nonlocal complained
            complained = complained or _NO_SPACE in line
            return command.on_line(line) if command.on_line else None

        done = execute(replace(command, on_line=on_line) if command.on_line else command, tick)
        self.check()
        # Anyone can print the complaint, so the disk must bear it out.
        has_complaint = complained or _NO_SPACE in done.stderr or _NO_SPACE in done.stdout
        if was_short or ((seems_short or has_complaint) and self._others_left_little()):
            raise FaultError("infrastructure", "the trial ran out of space on a disk that others had filled")
        return done

    def _others_left_little(self) -> bool:
        # In this order, a file that the trial removes meanwhile is not taken for someone else's.
        written, disk = self.written_by_trial(), self.measure()
        return disk is not None and disk.free + written < disk.size / 2 and disk.free < ROOMY_BYTES
