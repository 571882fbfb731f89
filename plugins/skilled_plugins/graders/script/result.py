"""The assertions that a script writes to EVAL_RESULT_PATH."""

from pydantic import StrictBool

from skilled.contract.usage import Record
from skilled.plugin import Check
from skilled.plugin.block import Text
from skilled_plugins.graders.strict_json import read_json


class _Assertion(Record):
    text: Text
    passed: StrictBool
    skipped: StrictBool = False
    evidence: str | None = None
    id: str | int | None = None


class _Result(Record):
    assertions: list[_Assertion]


def read_result(data: bytes) -> list[Check]:
    """Raises ValueError with the reason."""
    return [
        Check(
            each.text,
            each.text,
            each.passed,
            each.evidence or "",
            each.skipped,
            id=None if each.id is None else str(each.id),
        )
        for each in read_json(_Result, data).assertions
    ]
