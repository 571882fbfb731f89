"""Comparing JSON values, and putting them into evidence."""

import json
from collections.abc import Mapping, Sequence

from pydantic import JsonValue

from skilled.contract.text_checks import comparable
from skilled_plugins.wording import count

MAX_SHOWN_CHARACTERS = 300


def has_all(given: Mapping[str, JsonValue], wanted: Mapping[str, JsonValue]) -> bool:
    values = {comparable(key): value for key, value in given.items()}
    return all(comparable(key) in values and same_json(values[comparable(key)], wanted[key]) for key in wanted)


def same_json(one: JsonValue, other: JsonValue) -> bool:
    """As `==`, except that `true` is not `1` and texts that read the same are equal."""
    if isinstance(one, str) and isinstance(other, str):
        return comparable(one) == comparable(other)
    if isinstance(one, dict) and isinstance(other, dict):
        return len(one) == len(other) and has_all(one, other)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same_json, one, other))
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def shown(value: JsonValue) -> str:
    """A value of the agent's, whole or not at all: a cut could hold half a credential, which would not be hidden."""
    if len(text := json.dumps(value, ensure_ascii=False)) <= MAX_SHOWN_CHARACTERS:
        return text
    if isinstance(value, dict | list):
        kind, items = ("a list", "item") if isinstance(value, list) else ("an object", "key")
        return f"{kind} of {count(len(value), items)}"
    return f"a text of {len(value):,} characters" if isinstance(value, str) else "a long number"


def first_of(items: Sequence[str], most: int, joint: str = ", ") -> str:
    more = [f"and {len(items) - most:,} more"] * (len(items) > most)
    return joint.join([*items[:most], *more]) or "none"
