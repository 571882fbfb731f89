"""The difference between two texts: the lines that changed, the words in them, and a few lines around."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from skilled_plugins.pages.matching import Edit, edits
from skilled_plugins.wording import count, excerpt

CONTEXT_LINES, CONTEXT_CHARACTERS = 3, 200
MARKUP_PER_PIECE = 30
MOST_PAIRED_LINES = 200
_LINE, _WORD = re.compile(r"[^\n]*\n|[^\n]+"), re.compile(r"\w+|[^\S\r\n]+|.", re.DOTALL)

Pieces = list[tuple[str, bool]]
"""A line's text, and whether each piece of it is what changed."""


class DiffLine(NamedTuple):
    """`number` is in the old text for a line that was removed, and otherwise in the new."""

    kind: Literal["same", "removed", "added", "gap"]
    number: int
    pieces: Pieces


@dataclass
class Diff:
    """The lines to show of a change, and how many were added and removed in all."""

    lines: list[DiffLine]
    added: int
    removed: int


def diff(before: str, after: str, limit: int) -> Diff:
    """It takes about `limit` characters at most. The lines around the changes are the first to be given up."""
    old, new = _LINE.findall(before), _LINE.findall(after)
    found, lines = edits(old, new), list[DiffLine]()
    for context in (CONTEXT_LINES, 0):
        lines, left = [], limit
        for line in _lines(old, new, found, context, limit // 3):
            if left < 0:
                lines.append(_gap("The other changes are left out"))
                break
            lines.append(line)
            left -= sum(len(text) + MARKUP_PER_PIECE for text, _ in line.pieces)
        else:
            break
    return Diff(lines, sum(len(edit.new) for edit in found), sum(len(edit.old) for edit in found))


def _lines(old: Sequence[str], new: Sequence[str], found: list[Edit], context: int, longest: int) -> Iterator[DiffLine]:
    done = 0
    for edit in found:
        yield from _unchanged(new, range(done, edit.new.start), context * (edit is not found[0]), context)
        pairs = zip(edit.old, edit.new[:MOST_PAIRED_LINES], strict=False)
        marked = [_changed_words(old[a], new[b]) for a, b in pairs]
        for side, (kind, text) in enumerate((("removed", old), ("added", new))):
            for index, place in enumerate(edit[side]):
                words = marked[index] if index < len(marked) else None
                pieces = _shortened(words[side], longest) if words else [(excerpt(_bare(text[place]), longest), False)]
                yield DiffLine(kind, place + 1, pieces)  # type: ignore[arg-type]
        done = edit.new.stop
    yield from _unchanged(new, range(done, len(new)), context * bool(found), 0)


def _unchanged(text: Sequence[str], places: range, first: int, last: int) -> Iterator[DiffLine]:
    hidden = places[first : max(len(places) - last, 0)]
    for place in places[:first] if len(hidden) > 1 else places:
        yield DiffLine("same", place + 1, [(_elided(_bare(text[place])), False)])
    if len(hidden) > 1:
        yield _gap(count(len(hidden), "unchanged line"))
        yield from _unchanged(text, range(hidden.stop, places.stop), last, 0)


def _changed_words(before: str, after: str) -> tuple[Pieces, Pieces] | None:
    """None if the lines have so little in common that marks would only distract."""
    words = _WORD.findall(before), _WORD.findall(after)
    found, sides = edits(*words), list[Pieces]()
    for side, text in enumerate(words):
        pieces, done = [], 0
        for places in (edit[side] for edit in found):
            pieces += [("".join(text[done : places.start]), False), ("".join(text[places.start : places.stop]), True)]
            done = places.stop
        sides.append([*pieces, ("".join(text[done:]), False)])
    shared = sum(len(text) for text, is_changed in sides[0] if not is_changed)
    return (sides[0], sides[1]) if 3 * shared >= min(len(before), len(after)) else None


def _shortened(pieces: Pieces, longest: int) -> Pieces:
    """A line's ending is shown only where it is what changed."""
    shown: Pieces = []
    for text, is_changed in pieces:
        if longest < 0:
            return [*shown, (" […]", False)]
        if text := excerpt(text.replace("\n", "↵"), max(longest, 100)) if is_changed else _elided(_bare(text)):
            shown.append((text, is_changed))
            longest -= len(text) if is_changed else MARKUP_PER_PIECE + len(text) // 4
    return shown


def _elided(text: str) -> str:
    keep = CONTEXT_CHARACTERS
    return text if len(text) <= 3 * keep else f"{text[:keep]} […] {text[-keep:]}"


def _bare(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


def _gap(text: str) -> DiffLine:
    return DiffLine("gap", 0, [(text, False)])
