"""Telling the rows of a table that are cases from the totals and notes that a spreadsheet saves with them."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any

Cells = dict[str, str]
"""The values of a row that are not empty, by column."""
_TOTALS = (
    r"(?:grand|sub)?[ -]?total(?:s|e|es|t)?(?: général| general| geral)?|totaal|summe|summa|somme|suma"
    r"|gesamt(?:summe|ergebnis)?|zwischensumme|ergebnis|razem|celkem|toplam|yhteensä|итого|всего"
    r"|[合总總小][计計]|総計|합계"
)
_ALSO_VALUES = re.compile(r"\W*(?:sum|som|soma|average|avg|mean|count)\b", re.IGNORECASE)
"""Labels that as often name an operation or a field in a real case."""
_LABEL = re.compile(rf"(?:\W*(?:{_TOTALS})|{_ALSO_VALUES.pattern})(?: \(.*\))?\W*", re.IGNORECASE)
_NOTE = re.compile(
    r"\W*(?:(?:sources?|notes?|applied filters|filters?):|(?:generated|exported|printed|created) (?:on|at|by|from)\b"
    r"|page \d|copyright\b|confidential\b|end of report)|©",
    re.IGNORECASE,
)
_LAST_LINE = re.compile(r"\(\d+ rows?(?: affected)?\)|```")
"""A database's count of rows, or the end of a block that was copied from a chat."""
_FIGURE = re.compile(r"(?:[A-Z]{3} )?\W{0,4}(\d(?:[\d.,:']|\s(?=\d))*)\W{0,3}(?:[A-Z]{3}|rows|records)?|=[A-Z]+\(.*\)")
MAX_LABEL_CHARACTERS, MOST_FOOTER_ROWS = 100, 20


class UnclearRow(ValueError):
    """A row at the end may be a case or a footer."""

    def __init__(self, number: int) -> None:
        advice = "Delete it, or if it is a case, move it above another"
        super().__init__(f"row {number} may be a total or a note, and not a case. {advice}")
        self.number = number


def footers_in(rows: Mapping[int, Mapping[str, Any]], wanted: Collection[str]) -> set[int]:
    """The numbers of the rows that are no cases. `wanted` are the columns that the case uses. Raises `UnclearRow`.

    A row is left out only if it both reads as a footer and lacks something that the cases have. One that only may be a
    footer is a case if a plain one follows it, so that the user has a way to say so.
    """
    filled = {number: _filled(values) for number, values in rows.items()}
    groups = {text for cells in filled.values() for text in cells.values()}
    labelled = {number for number, cells in filled.items() if _is_labelled(cells, groups)}
    if not (plain := [cells for number, cells in filled.items() if number not in labelled]):
        return set()
    shape = _Shape(plain, wanted)
    footers, unproven = {number for number in labelled if _is_total(filled[number], shape)}, None
    for _ in range(min(len(filled) - 1, MOST_FOOTER_ROWS)):
        number, cells = filled.popitem()
        above = [each for earlier, each in filled.items() if earlier not in footers] if number not in footers else []
        is_apart, is_labelled = number - 1 not in rows, number in labelled
        if number in footers or _is_surely_footer(cells, above, shape):
            unproven = None
        elif shape.lacks(cells) and (is_labelled or _is_note(cells)):
            # Only its wording speaks for it, unless something sets it off from the cases.
            unproven = None if is_apart or shape.has_word_for_figure(cells) or _sums(cells, above) else number
        elif is_labelled or _may_be_footer(cells, above, shape, is_apart):
            raise UnclearRow(number)
        else:
            break
        footers.add(number)
    if unproven:
        raise UnclearRow(unproven)
    return footers


class _Shape:
    """What most rows have in the columns that the case uses."""

    def __init__(self, rows: Sequence[Cells], wanted: Collection[str]) -> None:
        rows = [cells for cells in rows if len(cells) > 1] or rows
        uses = Counter(column for cells in rows for column in cells if column in wanted)
        self._rows, self._usual = rows, {column for column, count in uses.items() if 2 * count > len(rows)}
        self._are_figures: dict[str, bool] = {}

    def lacks(self, cells: Cells) -> bool:
        return not self._usual <= cells.keys()

    def has_word_for_figure(self, cells: Cells) -> bool:
        return any(self.holds_figures(column) for column in _words(cells))

    def holds_figures(self, column: str) -> bool:
        if column not in self._are_figures:
            values = [cells[column] for cells in self._rows if column in cells]
            self._are_figures[column] = bool(values) and all(map(_is_figure, values))
        return self._are_figures[column]


def _is_total(labelled: Cells, shape: _Shape) -> bool:
    """Whether a row with a label is a total wherever it stands."""
    return shape.has_word_for_figure(labelled) or (
        shape.lacks(labelled) and not any(map(_ALSO_VALUES.match, labelled.values()))
    )


def _is_surely_footer(cells: Cells, above: Sequence[Cells], shape: _Shape) -> bool:
    if len(cells) == 1 and _LAST_LINE.fullmatch("".join(cells.values())):
        return True
    return shape.lacks(cells) and 0 < len(cells) == _sums(cells, above)


def _is_note(cells: Cells) -> bool:
    return 0 < len(cells) <= 2 and bool(_NOTE.match(next(iter(cells.values()))))


def _may_be_footer(cells: Cells, above: Sequence[Cells], shape: _Shape, is_apart: bool) -> bool:
    """`is_apart` says that an empty row is above it."""
    if is_apart and _NOTE.match(next(iter(cells.values()), "")):
        return True
    if not (shape.lacks(cells) or shape.has_word_for_figure(cells)) or len(_words(cells)) > 1:
        return False
    is_unnamed = next(iter(above[0] if above else ()), None) not in cells and not _words(cells)
    return is_apart or is_unnamed or bool(_sums(cells, above))


def _filled(values: Mapping[str, Any]) -> Cells:
    return {column: text for column, value in values.items() if value is not None and (text := str(value).strip())}


def _is_figure(text: str) -> bool:
    return len(text) <= MAX_LABEL_CHARACTERS and bool(_FIGURE.fullmatch(text))


def _words(cells: Cells) -> list[str]:
    """The columns that hold something other than a figure."""
    return [column for column, text in cells.items() if not _is_figure(text)]


def _is_labelled(cells: Cells, groups: Collection[str]) -> bool:
    """Whether it has figures, and one other value such as `Total`, or `East Total` if `East` is among `groups`."""
    short = (text for text in cells.values() if len(text) <= MAX_LABEL_CHARACTERS)
    has_label = any(_LABEL.fullmatch(text) or (text.endswith(" Total") and text[:-6] in groups) for text in short)
    return has_label and len(cells) > len(_words(cells)) == 1


def _sums(cells: Cells, above: Sequence[Cells]) -> int:
    """How many of its values are the sum of their column, with either a point or a comma before the decimals."""

    def is_sum(column: str, point: str) -> bool:
        values = [_amount(each[column], point) for each in above if column in each]
        if len(values) < 2 or (own := _amount(cells[column], point)) == 2 * values[-1] - values[-2]:
            return False  # The 3 below 1 and 2 only counts on.
        return sum(values) == own != 0

    return sum(is_sum(column, ".") or is_sum(column, ",") for column in cells if _is_figure(cells[column]))


def _amount(text: str, point: str) -> Decimal:
    with suppress(InvalidOperation):
        if _is_figure(text):
            return Decimal(re.sub(rf"[^\d{point}-]", "", text).replace(point, "."))
    return Decimal("NaN")
