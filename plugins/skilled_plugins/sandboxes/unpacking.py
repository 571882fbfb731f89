"""Programs that unpack themselves when they are first run. That is done once, ahead of all trials."""

import contextlib
import os
import subprocess
from collections.abc import Mapping, Sequence

from skilled.plugin import Program

IN_SANDBOX = "/.skilled/unpacked"
SECONDS = 300
_PRINTS_VERSION = '[ -n "$("$0" --version 2>/dev/null | head -c 65536)" ]'
"""It reads past a wrapper's banner, and still ends a program that prints without end."""


def self_unpacking(programs: Sequence[Program], variables: Mapping[str, str]) -> list[Program]:
    """Those for which the suite names no folder of its own."""
    return [each for each in programs if each.unpacks_to and each.unpacks_to not in variables]


def unpack_on_host(
    programs: Sequence[Program], variables: Mapping[str, str], folder: str, prefix: Sequence[str] = ()
) -> dict[str, str]:
    """Run each after `prefix`, and return the variables that name `folder` to those that worked.

    One that fails is left to unpack itself in each trial, since a set-up step may yet install it.
    """
    found: dict[str, str] = {}
    for program in self_unpacking(programs, variables):
        named = {str(program.unpacks_to): folder}
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            argv, env = [*prefix, "sh", "-c", _PRINTS_VERSION, program.name], {"HOME": folder, **variables, **named}
            subprocess.run(argv, env=env, cwd=os.sep, input=b"", capture_output=True, timeout=SECONDS, check=True)
            found |= named
    return found
