"""Reading rows: written in the case, or in a CSV or JSON Lines file as people save one."""

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from skilled.plugin.block import UnquotedScalar
from skilled.plugin.documents import NotText, decode_text, refuse
from skilled.plugin.files import MIB
from skilled_plugins.loaders.eval_yaml.rows.footers import UnclearRow, footers_in

MAX_BYTES = 16 * MIB
MAX_ROWS = 100_000
MAX_COLUMNS = 1000
MOST_TITLE_ROWS = 20
LONE_VALUE = "item"
"""The column of a row that is written as one text."""
_NO_DELIMITER = "\0"
_FAILED_FORMULAS = frozenset(["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#VALUE!", "#ERROR!"])
_JSON_LINES, _CSV = (".jsonl", ".ndjson"), (".csv", ".tsv", ".txt")


class InputRow(NamedTuple):
    """A row's values by `column_name`. Its `number` is the one that a spreadsheet or an editor shows."""

    number: int
    line: int | None
    values: dict[str, Any]


@dataclass(frozen=True)
class InputTable:
    """The rows of a case. `file` is None if they are written in it."""

    rows: list[InputRow]
    columns: frozenset[str]
    file: Path | None = None


def column_name(written: str) -> str:
    """Letter case and spacing aside, since a spreadsheet shows little of either."""
    return " ".join(unicodedata.normalize("NFC", written).casefold().split())


def written_table(entries: list[Any]) -> InputTable:
    """Raises ValueError."""
    rows = []
    for number, entry in enumerate(entries, 1):
        if not isinstance(entry, dict | str):
            raise ValueError(f"row {number} should be a mapping of columns to values")
        rows.append(
            InputRow(number, None, _by_column(entry.items() if isinstance(entry, dict) else [(LONE_VALUE, entry)]))
        )
    return _table(rows, None)


def file_table(file: Path, source: bytes, wanted: Collection[str]) -> InputTable:
    """`wanted` are the columns that the case uses. Raises `InvalidInput`, or ValueError if no one line is at fault."""
    if (ending := file.suffix.lower()) not in (*_JSON_LINES, *_CSV):
        raise ValueError("should be a .csv, .tsv or .jsonl file. Save a spreadsheet as CSV UTF-8")
    text = _text(file, source)
    table = _table(_json_rows(file, text) if ending in _JSON_LINES else _csv_rows(file, text, wanted), file)
    try:
        footers = footers_in({row.number: row.values for row in table.rows}, wanted)
    except UnclearRow as error:
        raise refuse(file, str(error), next(row.line for row in table.rows if row.number == error.number)) from None
    return _table((row for row in table.rows if row.number not in footers), file) if footers else table


def _table(found: Iterable[InputRow], file: Path | None) -> InputTable:
    if not (rows := list(islice(found, MAX_ROWS + 1))):
        raise ValueError("has no rows")
    if len(rows) > MAX_ROWS:
        raise ValueError(f"has more than the limit of {MAX_ROWS:,} rows")
    return InputTable(rows, frozenset(name for row in rows for name in row.values), file)


def _by_column(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    named = [(column_name(name), value) for name, value in pairs]
    if len(values := dict(named)) < len(named):
        raise ValueError(f"has the column '{Counter(name for name, _ in named).most_common(1)[0][0]}' twice")
    return values


def _text(file: Path, source: bytes) -> str:
    """With any kind of line ending as a newline."""
    try:
        text = decode_text(source)
    except NotText as error:
        raise refuse(file, "is not UTF-8; save it as UTF-8, which Excel calls CSV UTF-8", error.line) from None
    if "\0" in text:
        raise refuse(file, "is not text; save it as UTF-8, which Excel calls CSV UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _json_rows(file: Path, text: str) -> Iterator[InputRow]:
    """Numbers keep their spelling, so that 1.10 is not looked for as 1.1."""
    decoder = json.JSONDecoder(parse_int=UnquotedScalar, parse_float=UnquotedScalar, object_pairs_hook=_by_column)
    for number, line in enumerate(text.split("\n"), 1):
        if not (line := line.removeprefix("\N{BYTE ORDER MARK}").strip()):
            continue
        try:
            values = decoder.decode(line)
        except (json.JSONDecodeError, RecursionError) as error:
            reason = getattr(error, "msg", "it is nested too deeply")
            raise refuse(file, f"is not valid JSON: {reason}. Each line holds one whole object", number) from None
        except ValueError as error:
            raise refuse(file, str(error), number) from None
        if not isinstance(values, dict):
            raise refuse(file, "should have one JSON object on each line", number)
        words = {name: UnquotedScalar(json.dumps(value)) for name, value in values.items() if isinstance(value, bool)}
        yield InputRow(number, number, values | words)


def _csv_rows(file: Path, text: str, wanted: Collection[str]) -> Iterator[InputRow]:
    delimiter, header_index = _layout(text[:MIB], wanted)
    header: list[str] = []
    reader, line, widest, narrowest = _reader(text, delimiter), 1, (0, 0, 0), MAX_BYTES
    try:
        for index, written in enumerate(reader):
            if index == header_index:
                header, width = _header(written), len(written)
                names = [*map(column_name, header)]
            elif header and any(cells := [*map(_cell, written)]) and cells[: len(header)] != header:
                # Every row may end in a spare delimiter. In only some, it was pushed there by one within a value.
                widest = max(widest, (len(cells), index, line), key=lambda row: row[0])
                narrowest = min(narrowest, len(cells))
                if (has_more := any(cells[len(header) :])) or widest[0] > max(width, narrowest):
                    index, line = (index, line) if has_more else widest[1:]
                    advice = f"Put double quotes around a value that holds {delimiter!r}, or name the column"
                    raise ValueError(f"row {index + 1} has more values than the header has columns. {advice}")
                _refuse_failed_formulas(index + 1, names, written, wanted)
                yield InputRow(index + 1, line, {name: cell for name, cell in zip(names, cells, strict=False) if name})
            line = reader.line_num + 1
    except csv.Error as error:
        advice = 'A quoted value must be closed, and a " inside it is written twice. It has at most 131,072 characters'
        raise refuse(file, f"is not valid CSV: {error}. {advice}", line) from None
    except ValueError as error:
        raise refuse(file, str(error), line) from None


def _refuse_failed_formulas(number: int, names: list[str], written: list[str], wanted: Collection[str]) -> None:
    """A spreadsheet also puts one in place of a text that starts with `-` or `=`."""
    if _FAILED_FORMULAS.isdisjoint(written):
        return
    for name, cell in zip(names, written, strict=False):
        if cell in _FAILED_FORMULAS and name in wanted:
            advice = f'Mend the cell, or write ="{cell}" if you mean that text'
            raise ValueError(f"row {number} has the spreadsheet error {cell} in the column '{name}'. {advice}")


def _reader(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)


def _cell(written: str) -> str:
    """A spreadsheet does not show the spaces around a value. Those of several lines may be code."""
    if kept_as_text := re.fullmatch(r'="([^"]*)"', written):  # How exports keep Excel from dropping leading zeros.
        return kept_as_text[1]
    return written if "\n" in written.strip() else written.strip()


def _header(cells: list[str]) -> list[str]:
    if any(map(_cell, cells[MAX_COLUMNS:])):
        raise ValueError(f"has more than the limit of {MAX_COLUMNS:,} columns")
    header = [*map(_cell, cells[:MAX_COLUMNS])]
    while header and not header[-1]:
        header.pop()
    _by_column((name, None) for name in header if name)
    return header


def _layout(text: str, wanted: Collection[str]) -> tuple[str, int]:
    """The delimiter and the index of the header: the first row that names most of the columns which the case uses.

    With one column there is no delimiter, so a comma in a value needs no quotes.
    """
    found = [((0, 0, 0), ",", 0)]
    for delimiter in (_NO_DELIMITER, ",", ";", "\t", "|"):
        with suppress(csv.Error):
            for index, cells in enumerate(islice(_reader(text, delimiter), MOST_TITLE_ROWS + 1)):
                if names := {column_name(cell) for cell in cells[: MAX_COLUMNS + 1]} - {""}:
                    found.append(((1 + len(names.intersection(wanted)), -index, len(cells)), delimiter, index))
    return max(found, key=lambda each: each[0])[1:]
