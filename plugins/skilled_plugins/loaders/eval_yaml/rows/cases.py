"""From a case with `for_each` to a case for each row. This needs none of the plugins or fixtures that it names."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skilled.errors import InvalidInput, Problem
from skilled.plugin.documents import Document, Place, display_path, refuse
from skilled_plugins.loaders.eval_yaml.case_lists import ListedCase
from skilled_plugins.loaders.eval_yaml.expansion import MAX_EXPANDED, TOO_LARGE, weight
from skilled_plugins.loaders.eval_yaml.rows.filling import CaseTemplate, PlacedError, Slot, columns_named
from skilled_plugins.loaders.eval_yaml.rows.ids import ID_COLUMN, row_ids
from skilled_plugins.loaders.eval_yaml.rows.placeholders import Filled
from skilled_plugins.loaders.eval_yaml.rows.table import MAX_BYTES, InputRow, InputTable, file_table, written_table
from skilled_plugins.loaders.eval_yaml.rows.uses import own_place
from skilled_plugins.settings.judges import SuiteSources


@dataclass(kw_only=True)
class RowCase(Document):
    """One row's case. A problem that the row's values may have caused is placed at the row, and names the case too."""

    case: Document
    slots: Sequence[Slot]
    row: tuple[int, int | None]
    """Its number, and its line if it is in a file of its own."""
    rows_file: Path | None
    texts: Sequence[Filled] = ()

    def problem(self, place: Place, message: str) -> Problem:
        found, (number, line) = self.case.problem(place, message), self.row
        if not self._may_differ(own_place(tuple(place))):
            return found
        where = f"{found.file}:{found.line}" if found.line else found.file
        text = f"row {number}: {found.message} (filled into {where})"
        if self.rows_file:
            return Problem(display_path(self.rows_file), line, text)
        return self.case.problem(["for_each", number - 1], "")._replace(message=text)

    def _may_differ(self, place: tuple[str | int, ...]) -> bool:
        filled = (own_place(slot.place[:-1] if slot.is_key else slot.place) for slot in self.slots)
        return place == ("id",) or any(place[: len(each)] == each[: len(place)] for each in filled)


def row_cases(
    case: Document, sources: SuiteSources, problems: list[Problem], files: dict[bytes, Path]
) -> Iterator[RowCase]:
    """A case for each row that is sound. It adds the rest to `problems`, and the file of the rows to `files`."""
    data = {key: value for key, value in case.data.items() if key != "for_each"}
    try:
        table = _table(case, data, sources, files)
        template = _template(case, data, table)
    except InvalidInput as invalid:
        problems += invalid.problems
        return
    except ValueError as error:
        problems.append(case.problem(["for_each"], str(error)))
        return
    is_id_filled = any(slot.place == ("id",) and slot.template.placeholders for slot in template.slots)
    ids = [None] * len(table.rows) if is_id_filled else _ids(case, template, table)
    first_rows: dict[str | None, int] = {}
    for row, case_id in zip(table.rows, ids, strict=True):
        made = RowCase(
            case.path, None, case=case, slots=template.slots, row=(row.number, row.line), rows_file=table.file
        )
        try:
            made.data, made.texts = template.fill(row.values)
            if not (is_id_filled or case_id):
                raise PlacedError(("id",), f"the column '{ID_COLUMN}' is empty")
            if case_id and (first := first_rows.setdefault(case_id, row.number)) != row.number:
                raise PlacedError((), f"has the same {'id' if ID_COLUMN in table.columns else 'values'} as row {first}")
        except PlacedError as error:
            problems.append(made.problem(error.place, str(error)))
        else:
            made.data |= {} if is_id_filled else {"id": case_id}
            yield made


def _table(case: Document, data: dict[str, Any], sources: SuiteSources, files: dict[bytes, Path]) -> InputTable:
    if isinstance(given := case.data["for_each"], list):
        return written_table(given)
    if not isinstance(given, str):
        raise ValueError("should be a list of rows, or the path of a CSV or JSON Lines file")
    sources.written = case.data
    source, file = sources.file(given, MAX_BYTES), sources.locate(given)
    files[source] = file
    try:
        return file_table(file, source, columns_named(data))
    except ValueError as error:
        raise refuse(file, str(error)) from None


def _template(case: Document, data: dict[str, Any], table: InputTable) -> CaseTemplate:
    template = CaseTemplate(data, table.columns)
    if template.errors:
        found = [case.problem(error.place, str(error)) for error in template.errors]
        # The header may be what is wrong, and the pre-commit hook goes by the files that problems name.
        also = [Problem(display_path(table.file), None, _columns_read(table))] if table.file else []
        raise InvalidInput([*found, *also])
    if not (uses := Counter(each.column for slot in template.slots for each in slot.template.placeholders)):
        raise ValueError(f"the case uses no column. Write one into it, as in {{{{{min(table.columns, default='')}}}}}")
    if weight(data) * len(table.rows) + sum(_size(row, uses) for row in table.rows) > MAX_EXPANDED:
        raise ValueError(TOO_LARGE)
    return template


def _columns_read(table: InputTable) -> str:
    return f"was read as having the columns {', '.join(map(repr, sorted(table.columns))):.300}"


def _size(row: InputRow, uses: Counter[str]) -> int:
    return sum(len(value) * uses[column] for column, value in row.values.items() if isinstance(value, str))


def _ids(case: Document, template: CaseTemplate, table: InputTable) -> Sequence[str | None]:
    if isinstance(written := case.data.get("id"), str):
        return row_ids(written, None, template.slots, table)
    return row_ids(case.path.stem, case.identity if isinstance(case, ListedCase) else None, template.slots, table)
