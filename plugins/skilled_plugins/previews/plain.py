"""Files that are text already."""

import codecs
import csv
import io
from collections import Counter
from itertools import islice

from skilled_plugins.previews.content import CellTable


def decoded(data: bytes) -> str | None:
    """A file's text. None if it is not text."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    text = data.decode(encoding, errors="replace")
    return None if "\0" in text[:8000] else text


def table_of(text: str) -> CellTable | None:
    """The rows of a CSV or TSV file. None if it has none, or cannot be read as one."""
    try:
        delimiter = max(",;\t|", key=lambda each: _regularity(text[:20_000], each))
        rows = [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) if any(row)]
    except csv.Error:
        return None
    return CellTable.of(rows) if rows else None


def _regularity(sample: str, delimiter: str) -> tuple[int, int]:
    """How many rows a delimiter splits into the same number of cells, and that number."""
    rows = [*islice(filter(any, csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter)), 50)]
    widths = Counter(len(row) for row in rows if len(row) > 1)
    # One that splits only a few rows is a part of their text.
    return max(((times, width) for width, times in widths.items() if 2 * widths.total() >= len(rows)), default=(0, 0))
