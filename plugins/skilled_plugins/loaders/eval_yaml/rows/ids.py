"""The id of each row's case. It never depends on the row's place, and if possible not on its answers."""

from collections import Counter
from collections.abc import Iterable, Sequence

from skilled_plugins.loaders.eval_yaml.expansion import made_id
from skilled_plugins.loaders.eval_yaml.rows.filling import Slot
from skilled_plugins.loaders.eval_yaml.rows.table import InputRow, InputTable
from skilled_plugins.loaders.eval_yaml.rows.uses import own_place

ID_COLUMN = "id"
_FIRST_MESSAGE = (("input", "prompt"), ("input", "turns", 0, "content"))
_TASK = ("input", "context", "user_simulator", "mcp")
_CHECKS_OF_A_TURN = {"post_condition", "capture"}


def row_ids(start: str, identity: object, slots: Sequence[Slot], table: InputTable) -> list[str | None]:
    """`identity` tells the case from others with the same `start`. None for a row whose `id` column is empty."""
    if ID_COLUMN in table.columns:
        names = (row.values.get(ID_COLUMN) for row in table.rows)
        return [f"{start}-{name}" if isinstance(name, str) and name.strip() else None for name in names]
    # An agent may be told the id, so its words come only from what the agent is told anyway.
    said = _columns(slot for slot in slots if slot.place in _FIRST_MESSAGE)
    task = sorted(_columns(slot for slot in slots if _is_of_the_task(slot)))
    every = sorted(_columns(slots))
    tasks = [_values(row, task) for row in table.rows]
    counts = Counter(tasks)
    return [
        made_id(start, " ".join(_values(row, said)), [identity, own if counts[own] == 1 else _values(row, every)])
        for row, own in zip(table.rows, tasks, strict=True)
    ]


def _is_of_the_task(slot: Slot) -> bool:
    return own_place(slot.place)[0] in _TASK and _CHECKS_OF_A_TURN.isdisjoint(slot.place)


def _columns(slots: Iterable[Slot]) -> list[str]:
    return list(dict.fromkeys(each.column for slot in slots for each in slot.template.placeholders))


def _values(row: InputRow, columns: Sequence[str]) -> tuple[str, ...]:
    return tuple(value if isinstance(value := row.values.get(column), str) else "" for column in columns)
