"""Watching which files are opened, with Linux's inotify. It follows a file under any name and through any mount.

Access times would miss everyday reads. Claude Code and Codex confine their commands by mounting the Skills read-only,
and such a mount records none. Nor does overlayfs, on which containers run, when GNU `cp` copies a file.
"""

from collections.abc import Callable

Untouched = Callable[[], list[str] | None]
"""What a sandbox's `watch` returns: it gives the files that were left alone, or None if it has lost track."""

_MODIFY, _ATTRIB, _OPEN, _DELETE_SELF, _MOVE_SELF = 0x2, 0x4, 0x20, 0x400, 0x800
_DONT_FOLLOW, _ONESHOT = 0x0200_0000, 0x8000_0000
FIRST_USE = _MODIFY | _ATTRIB | _OPEN | _DELETE_SELF | _MOVE_SELF | _DONT_FOLLOW | _ONESHOT
"""The mask of a watch that ends with its file's first use, so that no agent can fill the queue of events."""
