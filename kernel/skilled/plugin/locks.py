"""Locks on files and folders, between processes and threads. A process that dies lets go of its own."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


def open_locked(
    path: str | os.PathLike[str],
    flags: int = os.O_RDONLY,
    *,
    shared: bool = False,
    wait: bool = True,
    own: bool = False,
) -> int:
    """Open a file or folder and lock it. The lock lasts until the descriptor, and every copy of it, is closed.

    Without `wait`, a lock that is held raises `BlockingIOError`. With `own`, another user's raises `PermissionError`.
    """
    with ExitStack() as undo:
        undo.callback(os.close, descriptor := os.open(path, flags, 0o666))
        if own and os.fstat(descriptor).st_uid != os.getuid():
            raise PermissionError(f"{os.fspath(path)} belongs to another user")
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        undo.pop_all()
    return descriptor


@contextmanager
def locked(
    path: str | os.PathLike[str], flags: int = os.O_RDONLY, *, shared: bool = False, wait: bool = True
) -> Iterator[int]:
    """`open_locked` for the length of a `with` block."""
    descriptor = open_locked(path, flags, shared=shared, wait=wait)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def is_locked(path: str | os.PathLike[str]) -> bool:
    """Whether someone holds a lock that is not shared. Asking takes a shared one for a moment."""
    try:
        with suppress(FileNotFoundError):
            os.close(open_locked(path, shared=True, wait=False))
    except BlockingIOError:
        return True
    return False
