"""The temporary folder of a run. Its lock tells a later run whether the owner is still alive."""

import fcntl
import os
import tempfile
from contextlib import suppress

from skilled_plugins.sandboxes.descriptors import allow_many_descriptors
from skilled_plugins.sandboxes.host.keeper import remove

PREFIX = "skilled-run-"


class RunFolder:
    def __init__(self) -> None:
        allow_many_descriptors()
        _clear_abandoned()
        # It gets its real name once it is locked, so that no other run can take it for abandoned.
        draft = os.path.realpath(tempfile.mkdtemp(prefix="skilled-new-"))
        self._lock = _locked(draft)
        self.path = os.path.join(os.path.dirname(draft), PREFIX + os.urandom(4).hex())
        os.rename(draft, self.path)

    def close(self) -> None:
        if os.path.exists(self.path):
            remove(self.path)
        os.close(self._lock)


def _locked(folder: str) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _clear_abandoned() -> None:
    with os.scandir(tempfile.gettempdir()) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.name.startswith(PREFIX) and entry.stat(follow_symlinks=False).st_uid == os.getuid():
                    lock = _locked(entry.path)
                    remove(entry.path)
                    os.close(lock)
