"""Reading a judge's reply. Nothing is guessed: what is not plainly a verdict on every criterion is refused."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Annotated

from pydantic import JsonValue, StrictBool, StrictInt, StringConstraints

from skilled.contract.usage import Record
from skilled_plugins.graders.strict_json import read_json

MAX_CANDIDATES = 200
_OBJECT_START = re.compile(r'\{\s*"')


def _object(**properties: JsonValue) -> dict[str, JsonValue]:
    """In the form that strict structured output demands."""
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


# Evidence comes first, so that the model looks before it decides.
_ENTRY = _object(criterion={"type": "integer"}, evidence={"type": "string"}, passed={"type": "boolean"})
SCHEMA = _object(verdicts={"type": "array", "items": _ENTRY})


class Verdict(Record):
    criterion: StrictInt
    evidence: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    passed: StrictBool


class _Answer(Record):
    verdicts: list[Verdict]


def read_verdicts(reply: str, count: int, prompt: str) -> list[Verdict]:
    """One verdict for each criterion, in their order. Raises ValueError with what is wrong."""
    found = list(dict.fromkeys(_answers(reply)))
    if found != [reply.strip()]:
        # Among prose, an object that the prompt holds too is the judge quoting a verdict that the agent forged.
        found = [answer for answer in found if answer not in prompt]
    if len(found) != 1:
        raise ValueError(f"it holds {'more than one' if found else 'no'} JSON object with 'verdicts'")
    verdicts = sorted(read_json(_Answer, found[0].encode()).verdicts, key=lambda verdict: verdict.criterion)
    if (numbers := [verdict.criterion for verdict in verdicts]) != list(range(1, count + 1)):
        raise ValueError(f"it needs one verdict for each of criteria 1 to {count}, but has them for {numbers[:50]}")
    return verdicts


def _answers(reply: str) -> Iterator[str]:
    """The text of each outermost JSON object that has verdicts."""
    decoder, end = json.JSONDecoder(), 0
    starts = (match.start() for match in _OBJECT_START.finditer(reply) if match.start() >= end)
    for start in islice(starts, MAX_CANDIDATES):
        try:
            value, end = decoder.raw_decode(reply, start)
        except (ValueError, RecursionError):
            continue
        if "verdicts" in value:
            yield reply[start:end]
    if next(starts, None) is not None:
        raise ValueError("it holds too many JSON objects")
