"""What lists and rows share, since both make many cases of one file: their ids, and a limit on their size."""

import re
import unicodedata
from typing import Any

from skilled.contract.identity import digest
from skilled.plugin.files import MIB

MAX_EXPANDED = 256 * MIB
TOO_LARGE = f"would make more than the limit of {MAX_EXPANDED // MIB} MiB of cases. Put long texts in files"
VALUE_WEIGHT = 64
"""About what a value takes in memory besides its text."""
MOST_ID_CHARACTERS = 32
HASH_DIGITS = 10


def weight(data: Any) -> int:
    """Roughly the bytes that some data takes in each case that has it."""
    items = [*data, *data.values()] if isinstance(data, dict) else data if isinstance(data, list) else ()
    return VALUE_WEIGHT + (len(data) if isinstance(data, str) else sum(map(weight, items)))


def first_message(case: dict[str, Any]) -> str:
    """What the user says first in a case as it is written, which has not been checked."""
    said = case.get("input")
    turns = said.get("turns") if isinstance(said, dict) else None
    first = turns[0] if isinstance(turns, list) and turns else said
    text = first.get("prompt") or first.get("content") if isinstance(first, dict) else None
    return text if isinstance(text, str) else ""


def made_id(start: str, text: str, identity: object) -> str:
    """An id that does not depend on a case's place among the others: a text's first words, and a hash."""
    head = unicodedata.normalize("NFC", text[: 8 * MOST_ID_CHARACTERS]).lower()
    words = "-".join(re.findall(r"[^\W_]+", head))
    if len(words) > MOST_ID_CHARACTERS:
        words = words[: MOST_ID_CHARACTERS + 1].rpartition("-")[0] or words[:MOST_ID_CHARACTERS]
    return "-".join(filter(None, (start, words, digest(identity)[:HASH_DIGITS])))
