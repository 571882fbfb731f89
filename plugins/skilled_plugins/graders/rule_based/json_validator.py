"""JSON Schema validation that fetches nothing, and whose patterns are RE2's and cannot hang."""

import datetime
import json
import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from fractions import Fraction
from functools import cache
from typing import Any

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from pydantic import JsonValue
from referencing import Registry, Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from skilled.plugin.block import regex, search
from skilled.plugin.documents import dotted
from skilled_plugins.graders.rule_based.values import first_of, shown

_READ_BY_OTHERS = {"then", "else", "minContains", "maxContains", "exclusiveMinimum", "exclusiveMaximum"}
_CODE_POINT = re.compile(r"\\u([0-9a-fA-F]{4})|\\.")
_DATE_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)
# Named, since the library's own list depends on what else is installed.
_FORMATS = FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])
Errors = Iterator[ValidationError]


def prepared(schema: Any) -> dict[str, Any]:
    """The schema with its dialect spelled out, and named only at the top. Raises ValueError if it is unsound."""
    if not isinstance(schema, dict):
        raise ValueError("should be a JSON Schema, which is an object")
    uri = schema.get("$schema", Draft202012Validator.META_SCHEMA["$id"])
    dialect = validators.validator_for({"$schema": str(uri)}, default=None)
    if not dialect or "allOf" not in dialect.VALIDATORS:
        raise ValueError("has a $schema that is not draft 4, 6, 7, 2019-09 or 2020-12")
    if schema.keys().isdisjoint(dialect.VALIDATORS):
        raise ValueError("checks nothing: it has no keyword such as 'type' or 'required'")
    uri = dialect.ID_OF(dialect.META_SCHEMA)
    specification, keywords = specification_with(uri), set[str]()
    _check_shape(schema, dialect)
    resolver = Registry().resolver_with_root(specification.create_resource(schema))
    for part in _parts(schema, resolver, specification, dialect):
        part.pop("$schema", None)  # The library would switch to its own validator for this part.
        keywords.update(part)
        _check_keywords(part, dialect)
    if keywords >= {"patternProperties", "unevaluatedProperties"}:
        raise ValueError("has both patternProperties and unevaluatedProperties. Use additionalProperties")
    return {"$schema": uri, **schema}


def faults(schema: dict[str, Any], value: JsonValue) -> Iterator[tuple[Sequence[str | int], str]]:
    """`schema` comes from `prepared`."""
    keywords = {key: each for key, each in schema.items() if key != "$schema"}
    validator = _validator(validators.validator_for(schema))(keywords, registry=Registry(), format_checker=_FORMATS)
    for error in (best_match([each]) for each in validator.iter_errors(value)):
        if error.validator in ("required", "additionalProperties"):
            yield error.absolute_path, f"does not fit: {error.message}"
        else:
            rule = f"{error.validator}: {shown(error.validator_value)}" if error.validator else "false"
            yield error.absolute_path, f"is {shown(error.instance)}, where the schema has {rule}"


def _parts(root: Any, resolver: Any, specification: Specification[Any], dialect: Any) -> Iterator[Any]:
    """Every object that validation can take for a schema. References may lead through any number of them."""
    pending, seen = [(root, resolver)], set[int]()
    while pending:
        schema, resolver = pending.pop()
        if isinstance(schema, dict) and id(schema) not in seen:
            seen.add(id(schema))
            yield schema
            pending += _next_parts(schema, resolver, specification, dialect, seen)


def _next_parts(
    schema: dict[str, Any], resolver: Any, specification: Specification[Any], dialect: Any, seen: set[int]
) -> Iterator[tuple[Any, Any]]:
    """Those that it refers to or holds, each with its resolver."""
    for reference in (schema[key] for key in ("$ref", "$dynamicRef") if key in schema):
        try:
            target = resolver.lookup(reference)
        except Unresolvable:
            raise ValueError(f"refers to '{reference}', which is not within it. Nothing is fetched") from None
        if id(target.contents) not in seen:
            _check_shape(target.contents, dialect)
        yield target.contents, target.resolver
    # The library passes over `dependencies` if the first of them is a list.
    dependencies = schema.get("dependencies", {}).values() if "dependencies" in dialect.VALIDATORS else ()
    for inner in (*specification.subresources_of(schema), *dependencies):
        if isinstance(inner, dict):
            yield inner, resolver.in_subresource(specification.create_resource(inner))


def _check_shape(schema: Any, dialect: Any) -> None:
    try:
        dialect.check_schema(schema, format_checker=None)
    except SchemaError as error:
        raise ValueError(f"is not a valid JSON Schema: at {dotted(['$', *error.path])}, {error.message:.300}") from None


def _check_keywords(schema: dict[str, Any], dialect: Any) -> None:
    """A schema may have keys of its own. One that is nearly a keyword is a slip, and would check nothing."""
    for key in schema.keys() - dialect.VALIDATORS.keys() - _READ_BY_OTHERS:
        if not key.startswith("x-") and (meant := get_close_matches(key, dialect.VALIDATORS, 1, 0.82)):
            raise ValueError(f"has the unknown keyword '{key}'. Did you mean '{meant[0]}'?")
    for pattern in (schema.get("pattern", ""), *schema.get("patternProperties", ())):
        regex(_for_re2(pattern))


@cache
def _for_re2(pattern: str) -> str:
    return _CODE_POINT.sub(lambda found: rf"\x{{{found[1]}}}" if found[1] else found[0], pattern)


@cache
def _validator(dialect: Any) -> Any:
    patterns = {"pattern": _pattern, "patternProperties": _pattern_properties, "additionalProperties": _additional}
    return validators.extend(dialect, patterns | {"multipleOf": _multiple_of, "uniqueItems": _unique_items})


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Errors:
    if isinstance(value, str) and not search(_for_re2(pattern), value):
        yield ValidationError("")


def _pattern_properties(validator: Any, schemas: dict[str, Any], value: Any, schema: Any) -> Errors:
    for key in value if isinstance(value, dict) else ():
        for pattern in (pattern for pattern in schemas if search(_for_re2(pattern), key)):
            yield from validator.descend(value[key], schemas[pattern], path=key, schema_path=pattern)


def _additional(validator: Any, allowed: Any, value: Any, schema: Any) -> Errors:
    unnamed = [key for key in value if key not in schema.get("properties", ())] if isinstance(value, dict) else []
    patterns = [*map(_for_re2, schema.get("patternProperties", ()))]
    others = [key for key in unnamed if not any(search(pattern, key) for pattern in patterns)]
    if allowed is False and others:
        yield ValidationError(f"it may not have {first_of([*map(shown, others)], 5)}")
    for key in others if isinstance(allowed, dict) else ():
        yield from validator.descend(value[key], allowed, path=key)


def _multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Errors:
    """As the numbers are written, since in floating point 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("")


def _unique_items(validator: Any, is_wanted: bool, value: Any, schema: Any) -> Errors:
    """The library compares every pair of objects."""
    if is_wanted and isinstance(value, list):
        items = json.loads(json.dumps(value), parse_float=lambda text: int(n) if (n := float(text)).is_integer() else n)
        if len({json.dumps(item, sort_keys=True) for item in items}) < len(value):
            yield ValidationError("")


def _is_date_time(value: object) -> bool:
    return not isinstance(value, str) or bool(
        _DATE_TIME.fullmatch(text := value.upper()) and datetime.datetime.fromisoformat(text)
    )


_FORMATS.checks("date-time", raises=ValueError)(_is_date_time)
