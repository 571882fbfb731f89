"""Searching the records, a JSON event on each line, that an agent's CLI keeps in its home folder."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from skilled.plugin import Sandbox
from skilled_plugins.engines.json_text import parse_json


def records(sandbox: Sandbox, folder: str) -> list[bytes]:
    found = sandbox.get(f"{sandbox.home}/{folder}")
    return [file.data for path, file in found if file.regular and path.endswith(".jsonl")]


def events_with(text: bytes, record: bytes) -> Iterator[dict[str, Any]]:
    for line in (line for line in record.split(b"\n") if text in line):
        with suppress(ValueError):
            if isinstance(event := parse_json(line), dict):
                yield event
