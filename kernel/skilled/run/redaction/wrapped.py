"""Finding a credential that is broken over lines, as `base64`, an email or a narrow terminal leaves it."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

SHORTEST = 10
SIGN = 16
"""In lines of twice this length, one of a credential's first two stretches of this length is whole."""
_LINE_END = r"""[ \t"',\\]{0,5}?(?:\r?\n|(?:\\{1,4}r)?\\{1,4}n)"""
_MARGIN = r"""[ \t]*+(?:\d{1,9}+(?:[\t→:|]|\\t))?(?:[ \t"'#>|*]|\\")*+"""
_BREAKS = (f"({_LINE_END}{_MARGIN})", f"({_LINE_END}[+-]{_MARGIN})")
"""The second is for a diff, whose plus sign could also be a character of base64."""


class Piece(NamedTuple):
    """The part of a credential that stands on one line."""

    start: int
    """In the text."""
    secret: str
    first: int
    last: int
    """Where it starts and ends in the credential."""


def signs_of(secrets: Iterable[str]) -> dict[str, tuple[str, str]]:
    """For each credential that could be wrapped, two texts. What has neither of them does not hold it."""
    sizes = ((each, min(len(each) // 2, SIGN)) for each in secrets if len(each) >= SHORTEST and len(each.split()) == 1)
    return {secret: (secret[:size], secret[size : 2 * size]) for secret, size in sizes}


def pieces_in(text: str, secrets: list[str]) -> Iterator[Piece]:
    """In order, and none within another."""
    end = 0
    found = (piece for pattern in _BREAKS for piece in _pieces(re.split(pattern, text), secrets)) if secrets else ()
    for piece in sorted(found, key=lambda piece: (piece.start, piece.first - piece.last)):
        if piece.start >= end:
            end = piece.start + piece.last - piece.first
            yield piece


def _pieces(lines_and_breaks: list[str], secrets: list[str]) -> Iterator[Piece]:
    lines = lines_and_breaks[::2]
    in_text, in_joined = [0, *accumulate(map(len, lines_and_breaks))][::2], [0, *accumulate(map(len, lines))]
    joined = "".join(lines)
    for secret in secrets:
        start = -len(secret)
        while (start := joined.find(secret, start + len(secret))) >= 0:
            at, end = start, start + len(secret)
            while at < end:
                line = bisect_right(in_joined, at) - 1
                stop = min(in_joined[line + 1], end)
                yield Piece(in_text[line] + at - in_joined[line], secret, at - start, stop - start)
                at = stop
