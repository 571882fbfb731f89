"""A judge's time limit."""

from pydantic import BeforeValidator
from pydantic_core import PydanticUseDefault


def _usual_for_zero(seconds: object) -> object:
    if seconds in (0, "0"):
        raise PydanticUseDefault
    return seconds


USUAL_FOR_ZERO = BeforeValidator(_usual_for_zero, json_schema_input_type=float)
"""In skill-up's suites, 0 means that the judge sets no limit of its own."""
