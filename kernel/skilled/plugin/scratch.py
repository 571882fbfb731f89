"""Temporary folders that do not outlast a killed run: a lock tells the next one whether the owner is alive."""

import fcntl
import os
import subprocess
import tempfile
from contextlib import suppress
from functools import cache

PREFIX = "skilled-run-"


class ScratchFolder:
    def __init__(self, parent: str | None = None) -> None:
        _clear_abandoned(parent or tempfile.gettempdir())
        while True:
            self.path = os.path.realpath(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
            # Until it is locked, another run may take it for abandoned.
            with suppress(BlockingIOError, FileNotFoundError):
                self._lock = _locked(self.path)
                if os.path.isdir(self.path):
                    return
                os.close(self._lock)

    def close(self) -> None:
        _remove(self.path)
        os.close(self._lock)


def _locked(folder: str) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _remove(folder: str) -> None:
    """Agents leave read-only folders, and ones too deep for shutil."""
    if os.path.exists(folder):
        script = 'chmod -R u+rwx "$1"; rm -rf "$1"'
        subprocess.run(["/bin/sh", "-c", script, "sh", folder], capture_output=True, env={"PATH": os.defpath})


@cache
def _clear_abandoned(parent: str) -> None:
    with os.scandir(parent) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.name.startswith(PREFIX) and entry.stat(follow_symlinks=False).st_uid == os.getuid():
                    lock = _locked(entry.path)
                    _remove(entry.path)
                    os.close(lock)
