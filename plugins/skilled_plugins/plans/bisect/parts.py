"""A change as a few parts, of which any can be undone and leave a Skill that can be installed."""

import os
import posixpath
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from skilled.contract.tree import parents
from skilled_plugins.plans.bisect.pieces import FileChange

MOST_PARTS = 64

Piece = tuple[str, int]
"""A file's path, and one of its pieces."""
Part = list[Piece]
T = TypeVar("T")


def split(changes: Mapping[str, FileChange], together: Iterable[Iterable[str]] = ()) -> list[Part]:
    """A part for each piece, unless it belongs with others. `together` are the files that come or go as one."""
    paths = sorted(changes, key=lambda path: (path != "SKILL.md", path.startswith("../"), path))
    leaders = {piece: piece for path in paths for piece in _pieces(changes, [path])}

    def leader(piece: Piece) -> Piece:
        while leaders[piece] != piece:
            leaders[piece] = leaders[leaders[piece]]
            piece = leaders[piece]
        return piece

    of_files = (_pieces(changes, files) for files in (*together, *_bound_files(changes)))
    of_hunks = ([(path, hunk) for hunk in hunks] for path in paths for hunks in changes[path].together)
    for group in (*of_files, *of_hunks, *_moves(changes)):
        for piece in group[1:]:
            leaders[leader(piece)] = leader(group[0])
    parts: dict[Piece, Part] = {}
    for piece in leaders:
        parts.setdefault(leader(piece), []).append(piece)
    return _within_limit([*parts.values()])


def _pieces(changes: Mapping[str, FileChange], paths: Iterable[str]) -> Part:
    return [(path, piece) for path in paths if path in changes for piece in changes[path].pieces]


def _bound_files(changes: Mapping[str, FileChange]) -> Iterator[list[str]]:
    """A file and the folder that took its place; a link and a target that came or went with it."""
    for path, change in changes.items():
        yield from ([folder, path] for folder in parents(path) if folder in changes)
        for link in (file for file in (change.before, change.after) if file and file.kind == "link"):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), os.fsdecode(link.data)))
            if (other := changes.get(target)) and not (other.before and other.after):
                yield [path, target]


def _moves(changes: Mapping[str, FileChange]) -> Iterator[Part]:
    """What was taken out in one place and put in at another. To undo half of that would lose it, or double it."""
    taken, put = dict[Hashable, Part](), dict[Hashable, Part]()
    for path, change in changes.items():
        if not (change.before and change.after):
            (taken if change.before else put).setdefault(change.before or change.after, []).extend(
                _pieces(changes, [path])
            )
        for number, (old, new) in enumerate(change.stretches):
            if bool(old) != bool(new) and (words := tuple((old + new).split())):
                (taken if old else put).setdefault(words, []).append((path, number))
    return (pieces + put[moved] for moved, pieces in taken.items() if moved in put)


def _within_limit(parts: list[Part]) -> list[Part]:
    """Neighbours are joined, first in the files that have the most."""
    by_file: dict[str, list[Part]] = {}
    for part in parts:
        by_file.setdefault(part[0][0], []).append(part)
    sizes = Counter(map(len, by_file.values()))
    fits = (
        most for most in range(MOST_PARTS, 0, -1) if sum(min(size, most) * n for size, n in sizes.items()) <= MOST_PARTS
    )
    most = next(fits, 1)
    return _joined([part for own in by_file.values() for part in _joined(own, most)], MOST_PARTS)


def _joined(lists: Sequence[list[T]], most: int) -> list[list[T]]:
    joined: list[list[T]] = [[] for _ in lists[:most]]
    for number, each in enumerate(lists):
        joined[number * len(joined) // len(lists)] += each
    return joined
