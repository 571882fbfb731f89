"""Writing JSON data as text."""

import json
from collections.abc import Iterable, Iterator, Mapping

from pydantic_core import to_json


def value_as_text(value: object) -> str:
    """A text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def object_in_pieces(fields: Mapping[str, object], list_name: str, items: Iterable[object]) -> Iterator[str]:
    """An object with a line for each field, and last a list with a line for each item.

    Written whole, a report of 100 MB takes 300 MB more memory.
    """
    yield "{\n"
    yield from (f' "{name}": {to_json(value).decode()},\n' for name, value in fields.items() if name != list_name)
    yield f' "{list_name}": ['
    yield from (f"{',' if index else ''}\n  {to_json(item).decode()}" for index, item in enumerate(items))
    yield "\n ]\n}\n"
