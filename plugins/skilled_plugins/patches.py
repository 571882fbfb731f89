"""Changes to files as a patch that both `git apply` and `patch -p1` take, in the folder that the paths start from.

It has no `diff --git` lines. With those, git would take the paths from the top of the repository, and in a folder below
it would skip them all and report success. So modes, links and empty files cannot be shown.
"""

import difflib
import io
import os
import re
from collections.abc import Iterator

from skilled.contract.tree import File, Tree

_NEEDS_QUOTES = re.compile(rb'[\0-\x1f"\\\x7f-\xff]')


def changed_paths(before: Tree, after: Tree) -> list[str]:
    """The paths that were added, edited or removed, SKILL.md first."""
    changed = (path for path in before.keys() | after.keys() if before.get(path) != after.get(path))
    return sorted(changed, key=lambda path: (path != "SKILL.md", path))


def patch_between(before: Tree, after: Tree) -> bytes:
    return b"".join(unified_diff(path, before.get(path), after.get(path)) for path in changed_paths(before, after))


def unified_diff(path: str, before: File | None, after: File | None) -> bytes:
    """One file's part of a patch. None is a file that is not there."""
    old, new = (_header(f"{side}/{path}") if file else b"/dev/null" for side, file in (("a", before), ("b", after)))
    lines = difflib.diff_bytes(difflib.unified_diff, _lines(before), _lines(after), old, new)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)


def changed_lines(before: File | None, after: File | None) -> Iterator[tuple[bytes, bytes]]:
    """Each run of lines that was replaced, and what took its place."""
    old, new = _lines(before), _lines(after)
    for kind, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            yield b"".join(old[old_start:old_end]), b"".join(new[new_start:new_end])


def _lines(file: File | None) -> list[bytes]:
    """Only a line feed ends a line, as in git."""
    return io.BytesIO(file.data).readlines() if file else []


def _header(path: str) -> bytes:
    name = os.fsencode(path)
    if _NEEDS_QUOTES.search(name):
        return b'"%s"' % _NEEDS_QUOTES.sub(lambda found: b"\\%03o" % found[0][0], name)
    return name + b"\t" if b" " in name else name
