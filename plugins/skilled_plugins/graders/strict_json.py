"""Reading the JSON in which scripts and judges give their verdicts."""

import codecs
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from skilled.plugin.documents import dotted, parse_strict_json

M = TypeVar("M", bound=BaseModel)


def read_json(model: type[M], data: bytes) -> M:
    """Raises ValueError with a reason that quotes no value, since a cut of one could hold half a credential."""
    try:
        value = parse_strict_json(data.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        raise ValueError(f"it is not valid JSON: {error}") from None
    try:
        return model.model_validate(value)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        plainly = {"missing": "is missing", "model_type": "should be an object"}.get(first["type"])
        reason = plainly or first["msg"].partition(" ")[2]
        raise ValueError(f"{dotted(first['loc']) or 'it'} {reason}") from None
