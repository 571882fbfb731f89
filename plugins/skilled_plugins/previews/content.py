"""A document's content, whatever its format. Every string is plain text."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from skilled.errors import SkilledError

MOST_PARTS = 200
MOST_CHARACTERS = 1_000_000


class UnreadableDocument(SkilledError):
    """A document that cannot be shown. The message says why, and does not name the file."""


class DamagedDocument(UnreadableDocument):
    """A file that is not what its name says. Any other that cannot be read is past a limit of ours."""


BREAK_IN_A_WORD = "\ufffe"
"""What PDFium makes of a hyphen at the end of a line."""


class StyledText(NamedTuple):
    """A stretch of text in one style."""

    text: str
    bold: bool = False
    italic: bool = False
    stored: str | None = None
    """If `text` has a number format, a formula, or a mark of a change or a broken word: the bare value."""


@dataclass
class Paragraph:
    """`level` is that of a heading, or the depth of a list's item, from 1. A `note` is ours, not the author's."""

    runs: list[StyledText]
    kind: Literal["text", "heading", "item", "note"] = "text"
    level: int = 1
    marker: str = "•"
    quoted: str = ""
    """The words in a note that are the author's."""
    marks_a_cut: bool = False

    @property
    def text(self) -> str:
        return "".join(run.text for run in self.runs)


@dataclass
class CellTable:
    """Rows of cells. A sheet's rows have `numbers`, since its empty ones are left out."""

    rows: list[list[StyledText]]
    numbers: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, rows: Iterable[Iterable[str]]) -> "CellTable":
        return cls([[StyledText(cell) for cell in row] for row in rows])


@dataclass
class Picture:
    """`name` ends as a file of its format would. `data` is empty if pictures were not asked for."""

    name: str
    data: bytes
    description: str = ""


ContentBlock = Paragraph | CellTable | Picture


@dataclass
class Part:
    """A sheet, a slide, a page, or the body of a text."""

    kind: Literal["sheet", "slide", "page", "body"]
    title: str
    blocks: list[ContentBlock]
    image: Picture | None = None
    """The whole of it, as it would be printed."""
    name: str = ""
    """A sheet's own name. The rest of a title is ours."""


def note(text: str, quoted: str = "") -> Paragraph:
    return Paragraph([StyledText(text)], "note", quoted=quoted)


def cut(text: str) -> Paragraph:
    """A note that stands for text which is left out."""
    return Paragraph([StyledText(text)], "note", marks_a_cut=True)


def within_limits(parts: Iterable[Part]) -> Iterator[Part]:
    """The first parts of a document, and a note if there are more."""
    room = MOST_CHARACTERS
    for number, part in enumerate(parts):
        kept = 0
        while kept < len(part.blocks) and room > 0 and number < MOST_PARTS:
            room -= sum(map(len, _lines(part.blocks[kept])))
            kept += 1
        if kept < len(part.blocks) or number >= MOST_PARTS:
            yield replace(part, blocks=[*part.blocks[:kept], cut("The rest of the document is left out.")], image=None)
            return
        yield part


def as_text(parts: Iterable[Part]) -> str:
    """Text that reads like Markdown, with a line for each paragraph and for each row of a table."""
    texts = (
        "\n".join([*[f"[{part.title}]"] * bool(part.title), *(line for each in part.blocks for line in _lines(each))])
        for part in parts
    )
    return "\n\n".join(texts) + "\n"


def column_name(index: int) -> str:
    """A for 0, and AA for 26."""
    return (column_name(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def _lines(block: ContentBlock) -> Iterator[str]:
    if isinstance(block, Picture):
        yield f"[picture: {block.description}]" if block.description else "[picture]"
    elif isinstance(block, CellTable):
        if block.numbers:
            yield " | ".join(["row", *map(column_name, range(max(map(len, block.rows))))])
        for index, row in enumerate(block.rows):
            cells = (cell.text.replace("\n", " ").replace("|", "\\|") for cell in row)
            yield " | ".join([*map(str, block.numbers[index : index + 1]), *cells])
    elif block.kind == "note":
        yield f"[{block.text}]"
    else:
        starts = {"heading": "#" * block.level + " ", "item": f"{'  ' * (block.level - 1)}{block.marker} "}
        yield starts.get(block.kind, "") + block.text
