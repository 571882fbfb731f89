"""Literal, case-sensitive checks on a text, each returning what is wrong or None, and ways to quote it."""

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence

_as_json = json.JSONEncoder(ensure_ascii=False).encode
_NO_BREAK_SPACES = "\u00a0\u2007\u202f"
_SHOWN_AS = {"\r\n": "\n", "\u2010": "-", "\u2011": "-"} | dict.fromkeys("\u00ad\u200b\u200e\u200f\u2060\ufeff", "")
_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]{0,64}[@-~]")
_UNSEEN = frozenset(["\x1b", *(written[0] for written in _SHOWN_AS)])


def comparable(text: str) -> str:
    """The one spelling of texts that read the same: composed letters (NFC), and plain spaces for no-break ones."""
    if text.isascii():
        return text
    for space in _NO_BREAK_SPACES:
        text = text.replace(space, " ")
    return unicodedata.normalize("NFC", text)


def as_shown(text: str, wanted: str = "") -> str:
    """A text without colour codes and invisible marks, and with plain hyphens and line ends.

    If what is `wanted` has one of those, the check is about them, and they stay.
    """
    if not _UNSEEN.isdisjoint(wanted):
        return text
    for written, shown in _SHOWN_AS.items():
        text = text.replace(written, shown) if written[0] in text else text
    return without_colours(text)


def without_colours(text: str) -> str:
    """A text without the codes that colour it in a terminal, or move the cursor."""
    return _TERMINAL_CODE.sub("", text) if "\x1b" in text else text


def contains(text: str, wanted: str) -> bool:
    """A check for nothing but a space is about which space it is, so that one is looked for as written."""
    return wanted in text if wanted.isspace() else comparable(wanted) in comparable(as_shown(text, wanted))


def quoted(texts: Iterable[str]) -> str:
    return ", ".join(map(_as_json, texts))


def lacks(text: str, wanted: Sequence[str]) -> str | None:
    missing = [word for word in wanted if not contains(text, word)]
    return f"does not contain {quoted(missing)}" if missing else None


def lacks_all(text: str, wanted: Sequence[str]) -> str | None:
    is_met = not wanted or any(contains(text, word) for word in wanted)
    return None if is_met else f"contains none of {quoted(wanted)}"


def holds(text: str, forbidden: Sequence[str]) -> str | None:
    found = [word for word in forbidden if contains(text, word)]
    return f"contains {quoted(found)}" if found else None


def text_mismatch(
    text: str, every: Sequence[str] = (), some: Sequence[str] = (), none: Sequence[str] = ()
) -> str | None:
    return " and ".join(filter(None, (lacks(text, every), lacks_all(text, some), holds(text, none)))) or None


def abridged(text: str, limit: int, slack: int) -> str:
    """The start and the end of a text that is more than `slack` over the limit."""
    half = limit // 2
    extra = len(text) - 2 * half
    return text if extra <= slack else f"{text[:half]}\n[{extra:,} characters left out]\n{text[-half:]}"
