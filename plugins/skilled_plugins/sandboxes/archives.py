"""Tar archives to and from a sandbox that has a file system of its own."""

import os
import re
import tempfile
from typing import IO

from skilled.contract.file import Attributes
from skilled.contract.tree import Tree
from skilled.plugin.files import MIB, NANOSECONDS, Entries, read_tar, write_tar

# An archive has whole seconds, too coarse for make. This works with GNU's tools and BusyBox's, and no path holds "//".
LIST_ATTRIBUTES = "find . -exec stat -c '%a %Y %y %n//' {} +"
_LISTED = re.compile(rb"([0-7]+) (-?[0-9]+) \S+ [0-9:]+\.([0-9]{9})(?: [-+][0-9]+)? \.(?:/(.*?))??//\n", re.DOTALL)


def packed(tree: Tree, owner: tuple[int, int], mtime: float) -> IO[bytes]:
    """An archive, on disk if it is large, with its position at its end."""
    archive = tempfile.SpooledTemporaryFile(MIB)  # noqa: SIM115
    write_tar(archive, tree, owner, mtime)
    return archive


def has_attributes(tree: Tree) -> bool:
    return any(file.mode is not None or file.mtime_ns is not None for file in tree.values())


def entries_of(archive: IO[bytes], is_folder: bool, listing: bytes = b"") -> Entries:
    """What `Sandbox.get` gives, from an archive of a folder's content or of one file.

    `listing` is what `LIST_ATTRIBUTES` printed in the folder.
    """
    exact = {
        os.fsdecode(found[4] or b"."): (int(found[1], 8), int(found[2]) * NANOSECONDS + int(found[3]))
        for found in _LISTED.finditer(listing)
    }
    for name, file in read_tar(archive):
        if not is_folder:
            yield ".", file
        elif name != ".":
            mode, mtime_ns = exact.pop(name, (file.mode, file.mtime_ns))
            yield name, file.with_attributes(Attributes(None if file.mode is None else mode, mtime_ns, file.hard_link))
