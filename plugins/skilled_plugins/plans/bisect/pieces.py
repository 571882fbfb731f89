"""The change to one file, cut into pieces that can each be undone alone."""

import io
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from skilled.contract.tree import File
from skilled.plugin.frontmatter import FENCED
from skilled_plugins.pages.matching import edits
from skilled_plugins.plans.bisect.programs import belonging_together
from skilled_plugins.skills.shared_files import is_document

WHOLE, MODE, ENDINGS = -1, -2, -3
"""The pieces that are not hunks, which have the numbers of their stretches."""
LARGEST_SPLIT_PROGRAM = 200_000
_KEY = re.compile(r"""["']?([\w.-]+)["']?[ \t]*:""")
_ALIAS = re.compile(r"[:,\[-]\s*\*\w")


class Stretch(NamedTuple):
    """Some lines as they were and as they are."""

    old: str
    new: str

    @property
    def is_edited(self) -> bool:
        return _plain(self.old) != _plain(self.new)


class FileChange:
    """Two versions of a file, or only one."""

    def __init__(self, path: str, before: File | None, after: File | None) -> None:
        self.before, self.after = before, after
        self.stretches: list[Stretch] = []
        self.pieces = [WHOLE]
        self.together: list[list[int]] = []
        """The groups of hunks that cannot be undone apart."""
        if not (before and after and before.regular and after.regular):
            return
        is_split = is_document(path) or max(before.size, after.size) <= LARGEST_SPLIT_PROGRAM
        if is_split and (old := lines_of(before)) is not None and (new := lines_of(after)) is not None:
            self.stretches = list(_of_prose(old, new) if is_document(path) else _stretches(old, new))
            self.pieces = [
                *dict.fromkeys(self._piece(n) for n, each in enumerate(self.stretches) if each.old != each.new)
            ]
            if not is_document(path) and (hunks := [piece for piece in self.pieces if piece != ENDINGS]):
                # A program may not run with two kinds of line ending.
                self.together = (
                    [[*self.pieces]] if ENDINGS in self.pieces else [*belonging_together(self.stretches, hunks)]
                )
        elif before.same_content(after):
            self.pieces = []
        self.pieces += [MODE] * (before.kind != after.kind)

    def undoing(self, pieces: Collection[int]) -> File | None:
        """The new version, with some pieces as they were."""
        if not pieces or len(pieces) == len(self.pieces):
            return self.before if pieces else self.after
        assert self.before
        assert self.after
        text = (each.old if self._piece(n) in pieces else each.new for n, each in enumerate(self.stretches))
        content = "".join(text).encode() if self.stretches else (self.before if WHOLE in pieces else self.after).data
        like = self.before if MODE in pieces else self.after
        return File(content, like.kind, like.mode)

    def _piece(self, number: int) -> int:
        return number if self.stretches[number].is_edited else ENDINGS


def lines_of(file: File | None) -> list[str] | None:
    """With their endings, or None if it is not text. A file that is absent has none."""
    if file and not file.regular:
        return None
    try:
        lines = [line.decode() for line in io.BytesIO(file.data)] if file else []
    except UnicodeDecodeError:
        return None
    return None if file and b"\0" in file.data else lines


def _plain(text: str) -> str:
    """An editor that changes every line's ending must not make one hunk of the whole file."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def _of_prose(old: Sequence[str], new: Sequence[str]) -> Iterator[Stretch]:
    old_head, new_head = _frontmatter(old), _frontmatter(new)
    yield from _of_frontmatter(old_head, new_head)
    yield from _stretches(old[len(old_head) :], new[len(new_head) :])


def _stretches(old: Sequence[str], new: Sequence[str]) -> Iterator[Stretch]:
    was = now = 0
    for edit in edits([*map(_plain, old)], [*map(_plain, new)]):
        yield Stretch("".join(old[was : edit.old.start]), "".join(new[now : edit.new.start]))
        was, now = edit.old.stop, edit.new.stop
        yield Stretch("".join(old[edit.old.start : was]), "".join(new[edit.new.start : now]))
    yield Stretch("".join(old[was:]), "".join(new[now:]))


def _frontmatter(lines: Sequence[str]) -> Sequence[str]:
    """With its fences, unless the file ends within the last one."""
    found = FENCED.match("".join(lines).removeprefix("\ufeff"))
    return lines[: found[0].count("\n")] if found else []


def _of_frontmatter(old: Sequence[str], new: Sequence[str]) -> Iterator[Stretch]:
    """A stretch for each key, so that every mixture can be read. Where that is not sure, one for all of it."""
    before, after, whole = _by_key(old), _by_key(new), Stretch("".join(old), "".join(new))
    shared = [key for key in after if key in before]
    if not shared or shared != [key for key in before if key in after] or any(map(_ALIAS.search, whole)):
        yield whole
        return
    old_keys = iter(before)
    for key, text in after.items():
        while key in before and (old_key := next(old_keys)) != key:
            yield Stretch(before[old_key], "")
        yield Stretch(before.get(key, ""), text)


def _by_key(lines: Sequence[str]) -> dict[str, str]:
    """The lines of each key, and the fences. Empty if a key is there twice."""
    blocks, key = dict[str, str](), "(start)"
    for number, line in enumerate(lines, 1):
        if name := "(end)" if number == len(lines) else (found := _KEY.match(line)) and found[1]:
            if name in blocks:
                return {}
            key = name
        blocks[key] = blocks.get(key, "") + line
    return blocks
