"""Literal, case-sensitive checks on a text, each returning what is wrong or None, and ways to quote it."""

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


def abridged(text: str, limit: int, slack: int) -> str:
    """The start and the end of a text that is more than `slack` over the limit."""
    half = limit // 2
    extra = len(text) - 2 * half
    return text if extra <= slack else f"{text[:half]}\n[{extra:,} characters left out]\n{text[-half:]}"
