"""Watching files on this machine."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress

from skilled.plugin.spool import Descriptor
from skilled_plugins.sandboxes.watching import FIRST_USE, Untouched

_EVENT = struct.Struct("i12x")  # The number of the watch. The event of a file's own watch has no name after it.
_OVERFLOW = -1


def watch_on_host(folder: str, paths: Sequence[str]) -> Untouched | None:
    """A sandbox's `watch`, for a folder on this machine. The control is that opening a file is noticed."""
    if sys.platform != "linux":
        return None
    libc = ctypes.CDLL(None)
    if (number := libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)) < 0:
        return None
    queue = Descriptor(number)

    def add(path: str) -> int:
        return int(libc.inotify_add_watch(number, os.fsencode(f"{folder}/{path}"), ctypes.c_uint32(FIRST_USE)))

    control = add(paths[0])
    os.close(os.open(f"{folder}/{paths[0]}", os.O_RDONLY))
    if control not in set(_used(queue)):
        return None
    watches = {path: add(path) for path in paths}
    if min(watches.values()) < 0:
        return None

    def untouched() -> list[str] | None:
        used = set(_used(queue))
        return None if _OVERFLOW in used else [path for path, watch in watches.items() if watch not in used]

    return untouched


def _used(queue: Descriptor) -> Iterator[int]:
    with suppress(BlockingIOError):
        while events := os.read(queue.number, 4096 * _EVENT.size):
            yield from (watch for (watch,) in _EVENT.iter_unpack(events))
