"""Temporary folders that do not outlast a killed run: a lock tells the next one whether the owner is alive."""

import fcntl
import os
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from functools import cache

from skilled.plugin.locks import open_locked

PREFIX = "skilled-run-"
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class ScratchFolder:
    """A locked temporary folder, which `close` removes, or else the next run.

    With `path`, it is the folder of an earlier run, which is made again or, if that run is alive, shared.
    """

    def __init__(self, parent: str | None = None, path: str | None = None) -> None:
        _clear_abandoned(parent or tempfile.gettempdir())
        while True:
            self.path = path or os.path.realpath(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
            # Until it is locked, another run may take it for abandoned.
            if (lock := claim_folder(self.path, shared=True)) is not None:
                self._lock = lock
                return

    def close(self) -> None:
        with suppress(BlockingIOError):  # Whoever shares it removes it.
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove(self.path)
        os.close(self._lock)


def claim_folder(folder: str, shared: bool = False) -> int | None:
    """Make a folder if it is not there, and wait for a lock on it. None if it was removed meanwhile."""
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    with suppress(FileNotFoundError), ExitStack() as undo:
        undo.callback(os.close, descriptor := open_locked(folder, _FOLDER, shared=shared, own=True))
        if os.path.samestat(os.fstat(descriptor), os.lstat(folder)):
            undo.pop_all()
            return descriptor
    return None


def _remove(folder: str) -> None:
    """Remove a folder, even one that an agent made read-only or too deep for shutil."""
    with suppress(OSError):
        os.rmdir(folder)
    if os.path.exists(folder):
        script = 'chmod -R u+rwx "$1"; rm -rf "$1"'
        subprocess.run(["/bin/sh", "-c", script, "sh", folder], capture_output=True, env={"PATH": os.defpath})


@cache
def _clear_abandoned(parent: str) -> None:
    with os.scandir(parent) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.name.startswith(PREFIX):
                    lock = open_locked(entry.path, _FOLDER, wait=False, own=True)
                    _remove(entry.path)
                    os.close(lock)
