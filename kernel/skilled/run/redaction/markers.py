"""What stands in stored evidence where a credential stood, and telling whether a value is still the same one."""

import hashlib
import os
import re
from collections.abc import Mapping
from functools import cache

MARKER = re.compile(r"\[redacted ([^\]\s,]{1,200})[^\]\n]{0,60}\]")


def new_marker(label: str, markers: Mapping[str, str]) -> str:
    is_taken = f"[redacted {label}]" in markers.values()
    return f"[redacted {label} {len(markers)}]" if is_taken else f"[redacted {label}]"


def marker_of_piece(marker: str, first: int, last: int) -> str:
    """For the part of a credential that stood on one line."""
    return f"{marker[:-1]}, characters {first + 1} to {last}]"


def whole_of(marker: str) -> tuple[str, slice]:
    """The marker of the whole credential, and the part of it that this one stands for."""
    piece = re.fullmatch(r"(.*), characters (\d+) to (\d+)\]", marker)
    return (f"{piece[1]}]", slice(int(piece[2]) - 1, int(piece[3]))) if piece else (marker, slice(None))


def variable_of(marker: str) -> str:
    return found[1] if (found := MARKER.match(marker)) else marker


@cache
def check_digits(variable: str, value: str) -> str:
    """Enough to notice that a credential has changed, and too few and too slow to be of use in guessing it."""
    return hashlib.pbkdf2_hmac("sha256", os.fsencode(value), os.fsencode(variable), 20_000, dklen=2).hex()
