"""A document's text for checks: the author's words alone, with none of our titles, row numbers or notes."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from skilled.contract.file import File
from skilled.contract.text_checks import contains
from skilled.plugin.block import search
from skilled_plugins.previews.content import BREAK_IN_A_WORD, CellTable, Paragraph, Part, StyledText, UnreadableDocument
from skilled_plugins.previews.documents import MOST_BYTES, TOO_LARGE, read_document

_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}


@dataclass(frozen=True)
class SearchableText:
    """The ways to read one file. It has a text if any of them does."""

    readings: Sequence[str]
    is_laid_out: bool = False
    """Its line breaks and spacing come from a layout, so a literal text matches with any."""
    is_cut: bool = False
    remark: str = ""
    """What may explain why a text is not found."""

    def contains(self, wanted: str) -> bool:
        if self.is_laid_out and not wanted.isspace():
            return any(contains(text, _evenly_spaced(wanted)) for text in self._evenly_spaced)
        return any(contains(text, wanted) for text in self.readings)

    def matches(self, pattern: str) -> bool:
        return any(search(pattern, text) for text in self.readings)

    @cached_property
    def _evenly_spaced(self) -> list[str]:
        return [_evenly_spaced(f" {text} ") for text in self.readings]


def document_text(name: str, file: File) -> SearchableText:
    """Raises `UnreadableDocument`."""
    if file.size > MOST_BYTES:
        raise UnreadableDocument(TOO_LARGE)
    parts = read_document(name, file.data, pictures=False)
    blocks = [block for part in parts for block in part.blocks]
    readings = ["\n".join(line for part in parts for line in _lines(part, shown)) for shown in (True, False)]
    if any(part.kind == "page" for part in parts):
        lines = readings[0].translate(_LIGATURES)
        readings = [lines.replace(BREAK_IN_A_WORD, "-"), lines.replace(BREAK_IN_A_WORD, "").replace("\n", " ")]
    cells = (
        cell for block in blocks if isinstance(block, CellTable) and block.numbers for row in block.rows for cell in row
    )
    remark = "" if readings[0].strip() else "it has no text"
    if any(cell.stored == "" and cell.text for cell in cells):
        remark = "it has formulas whose values were never worked out"
    is_cut = any(isinstance(block, Paragraph) and block.marks_a_cut for block in blocks)
    return SearchableText([*dict.fromkeys(readings)], is_laid_out=True, is_cut=is_cut, remark=remark)


def _lines(part: Part, as_shown: bool) -> Iterator[str]:
    """`as_shown` gives a sheet's cells with their number formats and formulas."""
    if is_sheet := part.kind == "sheet":
        yield part.name
    for block in part.blocks:
        if isinstance(block, CellTable):
            yield from ("\t".join(c.text if is_sheet and as_shown else _stored(c) for c in row) for row in block.rows)
        elif isinstance(block, Paragraph) and (block.kind != "note" or block.quoted):
            yield block.quoted or "".join(map(_stored, block.runs))


def _stored(run: StyledText) -> str:
    return run.text if run.stored is None else run.stored


def _evenly_spaced(text: str) -> str:
    return " " * text[0].isspace() + " ".join(text.split()) + " " * text[-1].isspace()
