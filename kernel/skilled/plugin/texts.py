"""The strings in JSON data."""

from collections.abc import Iterator

from pydantic import JsonValue


def texts_in(data: JsonValue) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    for item in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from texts_in(item)
