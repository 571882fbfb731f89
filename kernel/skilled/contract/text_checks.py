"""Literal, case-sensitive checks on a text. Each returns what is wrong, or None."""

import json
from collections.abc import Iterable, Sequence

_as_json = json.JSONEncoder(ensure_ascii=False).encode


def quoted(texts: Iterable[str]) -> str:
    return ", ".join(map(_as_json, texts))


def lacks(text: str, wanted: Sequence[str]) -> str | None:
    missing = [word for word in wanted if word not in text]
    return f"does not contain {quoted(missing)}" if missing else None


def lacks_all(text: str, wanted: Sequence[str]) -> str | None:
    return f"contains none of {quoted(wanted)}" if wanted and not any(word in text for word in wanted) else None


def holds(text: str, forbidden: Sequence[str]) -> str | None:
    found = [word for word in forbidden if word in text]
    return f"contains {quoted(found)}" if found else None


def complaint(text: str, every: Sequence[str] = (), some: Sequence[str] = (), none: Sequence[str] = ()) -> str | None:
    return " and ".join(filter(None, (lacks(text, every), lacks_all(text, some), holds(text, none)))) or None
