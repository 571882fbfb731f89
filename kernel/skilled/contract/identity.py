"""Stable names for values."""

import hashlib
import json

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest(value: object) -> str:
    """Name a JSON-like value. The order of keys does not matter."""
    return hashlib.sha256(_canonical(value).encode()).hexdigest()[:16]
