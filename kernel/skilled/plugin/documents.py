"""Reading YAML and JSON files into models, with every problem tied to a file and line."""

import codecs
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import jiter
from pydantic import BaseModel, JsonValue, ValidationError
from pydantic_core import ErrorDetails

from skilled.errors import MOST_SHOWN, InvalidInput, Problem, did_you_mean
from skilled.plugin.block import UnknownKey
from skilled.plugin.files import MIB
from skilled.plugin.sources import Sources, read_file

M = TypeVar("M", bound=BaseModel)
Place = Sequence[str | int]
MAX_YAML_BYTES = 16 * MIB
MAX_STRICT_BYTES = 64 * 1024
_PLAINLY = {
    "missing": "is required",
    "model_type": "should be a mapping of keys to values",
    "dict_type": "should be a mapping of keys to values",
    "tuple_type": "should be a list",
    "string_too_short": "should not be empty",
}


def display_path(path: Path) -> str:
    """A path as the user would type it from here."""
    return min(os.path.relpath(path), str(path), key=len) if path.is_absolute() and _is_nearby(path) else str(path)


def _is_nearby(path: Path) -> bool:
    """Whether it is below the folder above this one, or in the same git repository."""
    here = Path.cwd()
    shared = (folder for folder in here.parents if path.is_relative_to(folder))
    return path.is_relative_to(here.parent) or any(os.path.lexists(folder / ".git") for folder in shared)


def refuse(path: Path, message: str, line: int | None = None) -> InvalidInput:
    """The error to raise for one problem in a file."""
    return InvalidInput([Problem(display_path(path), line, message)])


def _bytes(path: Path, limit: int) -> bytes:
    try:
        return read_file(path, limit)
    except ValueError as error:
        raise refuse(path, str(error)) from None


class NotText(ValueError):
    """Bytes that `decode_text` cannot read, with the line of the first."""

    def __init__(self, line: int) -> None:
        super().__init__(line)
        self.line = line


def decode_text(source: bytes) -> str:
    """UTF-8, or UTF-16 with a byte-order mark. Raises `NotText`, since a letter that is replaced changes a check."""
    try:
        return source.decode("utf-16" if source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise NotText(error.object.count(b"\n", 0, error.start) + 1) from None


def parse_strict_json(source: bytes) -> Any:
    """The data in a JSON text. Raises ValueError, also for a repeated key and for NaN."""
    return jiter.from_json(source, catch_duplicate_keys=True, allow_inf_nan=False)


def texts_in(data: JsonValue) -> Iterator[str]:
    """Every string among the values of JSON data, at any depth."""
    if isinstance(data, str):
        yield data
    for item in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from texts_in(item)


def dotted(place: Place) -> str:
    """A place in a document, written as `cases.files[0]`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).removeprefix(".")


def explain(error: ErrorDetails) -> str:
    """A validation error in plain words."""
    value, kind = error["input"], error["type"]
    if isinstance(value, UnknownKey):
        return f"unknown key. {did_you_mean(str(error['loc'][-1]), value.allowed)}"
    if kind == "string_type" and isinstance(value, dict):
        return "should be text. Put quotes around text that holds ': ' or starts with '{'"
    message = _PLAINLY.get(kind) or error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    worth_quoting = kind not in _PLAINLY and kind != "value_error" and not isinstance(value, dict | list)
    return f"{message}, not {value!r:.60}" if worth_quoting else message


@dataclass
class Document:
    """A file's data. `source` is its YAML, which is only read for line numbers when there is a problem."""

    path: Path
    data: Any
    source: bytes = b""

    @classmethod
    def from_yaml(cls, path: Path) -> "Document":
        """Read a YAML file. Raises `InvalidInput`."""
        from skilled.plugin import yaml_data

        source = _bytes(path, MAX_YAML_BYTES)
        try:
            return cls(path, yaml_data.parse(source, is_test=True), source)
        except yaml_data.YamlError as error:
            raise refuse(path, *error.args) from None

    @classmethod
    def from_json(cls, path: Path, limit: int) -> "Document":
        """Read a JSON file of at most `limit` bytes. Raises `InvalidInput`."""
        source = _bytes(path, limit).removeprefix(codecs.BOM_UTF8)
        try:
            return cls(path, parse_strict_json(source))
        except ValueError as error:
            is_utf16 = source.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            reason = "it is UTF-16; save it as UTF-8" if is_utf16 else error if source.strip() else "it is empty"
            raise refuse(path, f"is not valid JSON: {reason}") from None

    @cached_property
    def _lines(self) -> dict[tuple[str | int, ...], int]:
        from skilled.plugin import yaml_data

        return yaml_data.line_numbers(self.source) if self.source else {}

    def problem(self, place: Place, message: str) -> Problem:
        """A problem at a place in the data, with the nearest line that is known."""
        place = tuple(part for part in place if part != "[key]")
        known = (self._lines.get(place[:length]) for length in range(len(place), -1, -1))
        line = next(filter(None, known), None)
        return Problem(display_path(self.path), line, f"{dotted(place)}: {message}" if place else message)

    def read(self, model: type[M], context: Sources | None = None, at: Place = ()) -> M:
        """Validate the data, or the part of it under the keys `at`."""
        data = self.data
        for key in at:
            data = data[key]
        try:
            return model.model_validate(data, context=context)
        except ValidationError as invalid:
            errors = invalid.errors(include_url=False)[:MOST_SHOWN]
            raise InvalidInput(self.problem([*at, *error["loc"]], explain(error)) for error in errors) from None


def read_block(model: type[M], name: str, sources: Sources) -> M:
    """Read a YAML file that the suite names. It raises ValueError, as a validator should."""
    sources.owned.add(path := sources.locate(name))
    try:
        return Document.from_yaml(path).read(model, sources)
    except InvalidInput as error:
        raise ValueError("; ".join(map(str, error.problems))) from None


def read_text(path: Path, limit: int) -> str:
    """A UTF-8 file, with any kind of line ending as a newline."""
    source = _bytes(path, limit)
    try:
        return source.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        raise refuse(path, "is not UTF-8; save it as UTF-8", source.count(b"\n", 0, error.start) + 1) from None


def parse_strict(path: Path, text: str | None = None, first_line: int = 1) -> dict[str, Any]:
    """Read a small mapping with strictyaml, as the Agent Skills reference validator does."""
    import strictyaml

    text = read_text(path, MAX_STRICT_BYTES) if text is None else text
    if len(text) > MAX_STRICT_BYTES:
        raise refuse(path, f"has more than {MAX_STRICT_BYTES // 1024} KiB of YAML", first_line)
    try:
        data = strictyaml.dirty_load(text, allow_flow_style=True).data
    except Exception as error:  # It raises bare AttributeError and RecursionError as well as its own.
        # The full message quotes the line, which may hold a key.
        mark, reason = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        message = f"is not valid YAML: {reason or 'it holds a control character or is nested too deeply'}"
        message += ". Put quotes around a value that holds ': ' or starts with a symbol"
        raise refuse(path, message, first_line + (mark.line if mark else 0)) from None
    if data and not isinstance(data, dict) and str(data).strip():
        raise refuse(path, "should be a mapping of keys to values", first_line)
    return data if isinstance(data, dict) else {}
