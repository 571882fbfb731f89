"""Fitting a reply into a model's context, and saying what was left out."""

import json
from typing import Any

from skilled_plugins.wording import excerpt

ToolReply = dict[str, Any]
MAX_REPLY_BYTES = 32 * 1024
MOST_ITEMS = 200
# Characters of a text and items of a list, tried in turn.
_LIMITS = ((4000, MOST_ITEMS), (2000, 100), (1000, 50), (1000, 25), (500, 12), (200, 5), (100, 1))


def as_json(reply: ToolReply) -> str:
    return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def bounded(reply: ToolReply) -> ToolReply:
    """The reply, cut to fit. Lists keep their first items, so what matters most must come first."""
    for characters, items in _LIMITS:
        cuts: dict[str, str] = {}
        short: ToolReply = _trim(reply, "", characters, items, cuts)
        short |= {"truncated": bool(cuts)} | ({"cut": cuts} if cuts else {})
        if len(as_json(short).encode()) <= MAX_REPLY_BYTES:
            break
    return short


def _trim(value: Any, place: str, characters: int, items: int, cuts: dict[str, str]) -> Any:
    if isinstance(value, dict):
        prefix = f"{place}." if place else ""
        return {key: _trim(item, prefix + key, characters, items, cuts) for key, item in value.items()}
    if isinstance(value, list):
        if len(value) > items:
            cuts[place] = f"only the first {items} of {len(value):,} are shown"
        return [_trim(item, f"{place}[]", characters, items, cuts) for item in value[:items]]
    if not isinstance(value, str):
        return value
    if len(value) > characters and len(short := excerpt(value, characters)) < len(value):
        value, cuts[place] = short, "the middle of a long text is left out"
    return value.encode(errors="backslashreplace").decode()  # A file's name need not be UTF-8.
