"""A workbook's sheets, with each value much as a spreadsheet program would show it."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal
from itertools import islice
from typing import Any

import openpyxl

from skilled_plugins.previews.content import CellTable, ContentBlock, Part, StyledText, cut, note

MOST_ROWS, MOST_COLUMNS, MOST_CELLS = 5000, 200, 50_000
_NUMBER_FORMAT = re.compile(r"(?P<before>[^#0?]*)(?P<whole>[#0,]*[#0])(?:\.(?P<places>0{1,15}))?(?P<after>[^#0?,.]*)")
_NOT_SHOWN = re.compile(r'\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|["\\]')


def read(data: bytes, pictures: bool) -> Iterator[Part]:
    formulas, values = (
        openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=data_only, keep_links=False)
        for data_only in (False, True)
    )
    for sheet, computed in zip(formulas.worksheets, values.worksheets, strict=True):
        hidden = "" if sheet.sheet_state == "visible" else " (hidden)"
        yield Part("sheet", f"Sheet: {sheet.title}{hidden}", list(_blocks(sheet, computed)), name=sheet.title)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        drawn = sum(name.startswith(("xl/charts/chart", "xl/media/")) for name in archive.namelist())
    if drawn:
        yield Part("body", "", [note(f"Charts and pictures in the workbook, which are not shown: {drawn}.")])


def _blocks(sheet: Any, computed: Any) -> Iterator[ContentBlock]:
    for each in (sheet, computed):
        each.reset_dimensions()  # The size that a file states is often wrong.
    table, cells, is_cut = CellTable([]), 0, False
    for number, (written, found) in enumerate(zip(sheet.rows, computed.rows, strict=True), 1):
        row = [_cell(*pair) for pair in islice(zip(written, found, strict=True), MOST_COLUMNS)]
        is_cut = is_cut or any(cell.value is not None for cell in written[MOST_COLUMNS:])
        while row and not row[-1].text:
            row.pop()
        if row and (len(table.rows) >= MOST_ROWS or (cells := cells + len(row)) > MOST_CELLS):
            yield from (table, cut(f"The rows from {number:,} on are left out."))
            break
        if row:
            table.rows.append(row)
            table.numbers.append(number)
    else:
        yield table if table.rows else note("The sheet is empty.")
    if is_cut:
        yield cut(f"The columns after the first {MOST_COLUMNS} are left out.")


def _cell(written: Any, computed: Any) -> StyledText:
    """A formula that no spreadsheet program has worked out has no value, so the formula is what there is to show."""
    if written.value is None:
        return StyledText("")
    text = "" if computed.value is None else _shown(computed.value, computed.number_format or "")
    if written.data_type == "f":
        formula = getattr(written.value, "text", written.value)  # That of an array is an object.
        text = f"{text} ({formula})" if text and isinstance(formula, str) else text or str(formula)
    stored = "" if computed.value is None else _shown(computed.value, "")
    return StyledText(text, bool(written.font.b), bool(written.font.i), stored)


def _shown(value: object, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return _number(value, number_format) if isinstance(value, int | float) else str(value)


def _number(value: float, number_format: str) -> str:
    """Decimal places, thousands, percent and currency signs are applied. Any other format gives the bare number."""
    sections = number_format.split(";")
    has_own_sign = value < 0 and len(sections) > 1
    found = _NUMBER_FORMAT.fullmatch(_NOT_SHOWN.sub(lambda part: part[1] or "", sections[has_own_sign]))
    if not found or not abs(value) < 1e10:
        return f"{value:.15g}"
    before, after, places = found["before"], found["after"], len(found["places"] or "")
    size = Decimal(str(abs(value))) * (100 if "%" in after and '"' not in number_format else 1)
    digits = format(size.quantize(Decimal(10) ** -places, ROUND_HALF_UP), ",f" if "," in found["whole"] else "f")
    # A format may mark a negative number by its colour alone.
    sign = "-" if value < 0 and not set(before + after) & set("-(") else ""
    return f"{sign}{before}{digits.zfill(found['whole'].count('0'))}{after}".strip()
