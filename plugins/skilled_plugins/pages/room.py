"""How much of a page one trial may take."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from markupsafe import Markup

from skilled.contract.tree import File

LONGEST_TEXT, SHORTEST_TEXT = 200_000, 200
LARGEST_ROOM = 4_000_000
FORMATTING_COST = 4
"""What a character counts as once it is formatted. That bounds the time which a page takes to write."""

T = TypeVar("T")
Publish = Callable[[File], str | None]
"""Makes a file's content available to the page, and returns what the script's `source` knows it by, if it can."""


@dataclass
class Room:
    """Half of the characters are for plain text, which always gets its part, and half for formatted views."""

    characters: int
    publish: Publish
    spent: int = 0
    """On formatted views."""

    @property
    def left(self) -> int:
        """For formatted views."""
        return self.characters // 2 - self.spent

    def take(self, characters: int) -> bool:
        """Whether there was that much left for formatting. If so, it is spent."""
        fits = characters <= self.left
        self.spent += characters * fits
        return fits

    def formatted(self, text: str, format: Callable[[str], Markup | None]) -> Markup | None:
        """A text as `format` makes it, if that fits."""
        cost = len(text) * FORMATTING_COST
        markup = format(text) if len(text) <= LONGEST_TEXT and self.take(cost) else None
        return markup if markup and self.take(max(len(markup) - cost, 0)) else None

    def longest_text(self, lengths: Sequence[int]) -> int:
        """The length to cut texts to. Short ones stay whole, and the long ones split what is left."""
        left = self.characters // 2
        for done, length in enumerate(sorted(lengths)):
            if length > (each := left // (len(lengths) - done)):
                return min(max(each, SHORTEST_TEXT), LONGEST_TEXT)
            left -= length
        return LONGEST_TEXT
