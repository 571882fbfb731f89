"""Telling that this machine killed a command for lack of memory, which all its programs share."""

import posixpath
import re
import signal
from contextlib import suppress
from pathlib import Path

from skilled.contract.evidence import FaultError
from skilled.plugin import Command, Completed

COUNTERS = Path("/proc/vmstat")


def kills_so_far() -> int:
    """How many processes Linux has killed for lack of memory. Other systems do not say."""
    with suppress(OSError):
        return sum(map(int, re.findall(rb"(?m)^oom_kill (\d+)", COUNTERS.read_bytes())))
    return 0


def check(command: Command, completed: Completed, kills_before: int) -> None:
    """Raise `FaultError` if the command was one of them. One that outlives its child has dealt with it."""
    if completed.ended == "exited" and completed.exit_code == 128 + signal.SIGKILL and kills_so_far() > kills_before:
        name = posixpath.basename(command.argv[0])
        raise FaultError("infrastructure", f"this machine ran out of memory and killed {name}. Lower --parallelism.")
