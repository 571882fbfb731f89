"""Watching files on this machine with Linux's inotify.

Access times will not do here. Claude Code and Codex confine their commands by mounting the Skills read-only, and a read
through such a mount leaves no access time.
"""

import ctypes
import os
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress

from skilled.plugin.sandbox import Untouched
from skilled.plugin.spool import Descriptor

_MODIFY, _ATTRIB, _OPEN, _DELETE_SELF, _MOVE_SELF = 0x2, 0x4, 0x20, 0x400, 0x800
_DONT_FOLLOW, _ONESHOT = 0x0200_0000, 0x8000_0000
# A watch ends with its first event, so no agent can fill the queue.
_FIRST_USE = _MODIFY | _ATTRIB | _OPEN | _DELETE_SELF | _MOVE_SELF | _DONT_FOLLOW | _ONESHOT
_EVENT = struct.Struct("i12x")  # The number of the watch. The event of a file's own watch has no name after it.
_OVERFLOW = -1


def watch_opens(folder: str, paths: Sequence[str]) -> Untouched | None:
    """`Watching.watch` for a folder on this machine. A file is followed under any name, and through any mount."""
    if sys.platform != "linux":
        return None
    libc = ctypes.CDLL(None)
    if (number := libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)) < 0:
        return None
    queue = Descriptor(number)

    def add(path: str) -> int:
        return int(libc.inotify_add_watch(number, os.fsencode(f"{folder}/{path}"), ctypes.c_uint32(_FIRST_USE)))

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
