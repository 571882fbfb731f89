"""A rule's JSON Schema, written in place or in a file of the suite's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from pydantic import JsonValue, TypeAdapter, ValidationInfo

from skilled.contract.identity import digest
from skilled.plugin.block import Data
from skilled.plugin.documents import NotText, decode_text, parse_strict_json
from skilled.plugin.files import MIB
from skilled.plugin.sources import naming_path, sources
from skilled_plugins.graders.ownership import read_answer

MAX_BYTES, MAX_DEPTH = 16 * MIB, 64


@dataclass(frozen=True)
class Schema:
    """A schema that is known to be sound. It holds only data, so that it can be sent to another machine."""

    title: str
    data: Any = field(repr=False)

    @cached_property
    def id(self) -> str:
        return digest(self.data)

    def faults(self, value: JsonValue) -> Iterator[tuple[Sequence[str | int], str]]:
        """The place of each part of a value that does not fit, and what is wrong with it."""
        from skilled_plugins.graders.rule_based.json_validator import faults

        return faults(self.data, value)


def read_schema(given: object, info: ValidationInfo) -> Schema:
    """The validator of `schema`."""
    if isinstance(given, dict):
        return _checked("its schema", _data().validate_python(given))
    if not isinstance(given, str):
        raise ValueError("should be a JSON Schema, or the path of a file with one")
    name, source, suite = str(given), read_answer(given, info).data, sources(info)
    if suite.skim:
        return Schema(name, {})
    with naming_path(name):
        return suite.once(("schema", name, source), lambda: _checked(f"the schema {name}", _parsed(name, source)))


def _parsed(name: str, source: bytes) -> Any:
    from skilled.plugin import yaml_data

    if len(source) > MAX_BYTES:
        raise ValueError(f"is larger than the limit of {MAX_BYTES // MIB} MiB")
    try:
        text = decode_text(source).encode()
    except NotText as error:
        raise ValueError(f"is not UTF-8 on line {error.line}; save it as UTF-8") from None
    if not name.lower().endswith((".yaml", ".yml")):
        try:
            return parse_strict_json(text)
        except ValueError as error:
            raise ValueError(f"is not valid JSON: {error}") from None
    try:
        return _data().validate_python(yaml_data.parse(text, is_test=True))
    except yaml_data.YamlError as error:
        message, line = error.args
        raise ValueError(f"on line {line} {message}" if line else message) from None


def _checked(title: str, data: Any) -> Schema:
    from skilled_plugins.graders.rule_based.json_validator import prepared

    if _is_deeper(data, MAX_DEPTH):
        raise ValueError(f"is nested more than {MAX_DEPTH} levels deep")
    return Schema(title, prepared(data))


def _is_deeper(data: Any, levels: int) -> bool:
    items = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return any(not levels or _is_deeper(item, levels - 1) for item in items)


@cache
def _data() -> TypeAdapter[JsonValue]:
    return TypeAdapter(Data)
