"""Reading a judge's reply. Nothing is guessed: what is not plainly a verdict on every criterion is refused."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Annotated

from pydantic import JsonValue, StrictBool, StrictInt, StringConstraints

from skilled.contract.usage import Record
from skilled_plugins.graders.agent_judge.quotes import VerdictLikeTexts
from skilled_plugins.graders.strict_json import read_json

MAX_CANDIDATES = 200
_FENCE = re.compile(r"\A\s*```\w*|```\s*\Z")
_OBJECT_START = re.compile(r'\{\s*"')


def _object(**properties: JsonValue) -> dict[str, JsonValue]:
    """In the form that strict structured output demands."""
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


def _schema(criterion: JsonValue, passed: JsonValue, **bounds: JsonValue) -> dict[str, JsonValue]:
    # Evidence comes first, so that the model looks before it decides.
    entry = _object(criterion=criterion, evidence={"type": "string"}, passed=passed)
    return _object(verdicts={"type": "array", "items": entry, **bounds})


SCHEMA = _schema({"type": "integer"}, {"type": "boolean"})


def exact_schema(count: int, may_be_undecided: bool) -> dict[str, JsonValue]:
    """For a bare model, which may be a small one. Left free, those invent criteria until their tokens run out."""
    passed: JsonValue = {"anyOf": [{"type": "boolean"}, {"type": "null"}]} if may_be_undecided else {"type": "boolean"}
    return _schema({"type": "integer", "enum": [*range(1, count + 1)]}, passed, minItems=count, maxItems=count)


class CriterionVerdict(Record):
    """The judge's answer on one criterion."""

    criterion: StrictInt
    evidence: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    passed: StrictBool


class _Answer(Record):
    verdicts: list[CriterionVerdict]


class Undecided(ValueError):
    """The error for a reply in which the judge says that it cannot decide a criterion."""

    def __init__(self, criterion: object, evidence: object) -> None:
        super().__init__(f"'passed' should be true or false for criterion {criterion}")
        self.criterion, self.evidence = criterion, evidence


def read_verdicts(
    reply: str, count: int, work: VerdictLikeTexts, password: str | None = None
) -> list[CriterionVerdict]:
    """One verdict for each criterion, in their order. Raises ValueError with what is wrong.

    An object is the judge's own if it is the whole reply, or directly follows the `password` that only the judge was
    told. Among other words it is so only if the work has nothing that it could be quoted from. A copy never is.
    """
    own = _marked_as_own(reply, password)
    found = [own] if own else list(dict.fromkeys(_answers(reply)))
    original = [answer for answer in found if not work.holds(_fields(answer, "criterion", "evidence", "passed"))]
    if found and not original:
        raise ValueError("its verdicts are a copy of some in the agent's work, and it gives none of its own")
    if len(original) != 1:
        raise ValueError(f"it holds {'more than one' if original else 'no'} JSON object with 'verdicts'")
    if entry := next((entry for entry in _entries(original[0]) if entry.get("passed", False) is None), None):
        raise Undecided(entry.get("criterion"), entry.get("evidence"))
    verdicts = sorted(read_json(_Answer, original[0].encode()).verdicts, key=lambda verdict: verdict.criterion)
    if (numbers := [verdict.criterion for verdict in verdicts]) != list(range(1, count + 1)):
        raise ValueError(f"it needs one verdict for each of criteria 1 to {count}, but has them for {numbers[:50]}")
    # A judge may shorten or reword the evidence in what it quotes.
    if not own and work.may_hold(_fields(original[0], "passed")):
        raise ValueError("its JSON object stands among other words, so it may be quoted from the agent's work")
    return verdicts


def _marked_as_own(reply: str, password: str | None) -> str | None:
    _, is_marked, rest = reply.rpartition(password) if password else ("", "", reply)
    text = _FENCE.sub("", rest.removeprefix("\ufeff")).strip()
    first = next(_answers(text), None)
    return first if first and (text.startswith(first) if is_marked else text == first) else None


def _fields(answer: str, *keys: str) -> list[str]:
    """Each of these keys of each entry, with its value."""
    return [f"{key} {entry.get(key)}" for entry in _entries(answer) for key in keys]


def _entries(answer: str) -> list[dict[str, JsonValue]]:
    entries = json.loads(answer)["verdicts"]
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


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
