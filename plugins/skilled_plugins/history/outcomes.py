"""How an iteration's trials went, read without their texts so that hundreds of runs take a moment."""

from collections.abc import Iterator
from contextlib import suppress
from typing import ClassVar, NamedTuple

from pydantic import ValidationError

from skilled.contract.evidence import Activation, ErrorKind
from skilled.contract.folders import RESULT
from skilled.contract.report import OrBlank, Row, Status
from skilled.contract.slots import TrialPlace, arm_and_repeat
from skilled.contract.usage import Record
from skilled.plugin import StoredIteration
from skilled.plugin.files import MIB
from skilled.plugin.sources import read_file
from skilled_plugins.history.folders import journal_of

MAX_REPORT_BYTES = 256 * MIB


class BriefRow(Record):
    """The part of a row that says whether it passed, and whether the Skill loaded."""

    case_id: str
    arm: str | None = None
    status: Status
    error_kind: OrBlank[ErrorKind] = None
    configuration: OrBlank[str] = None
    should_trigger: bool | None = None
    skill_activation: OrBlank[Activation] = None
    is_missing: ClassVar = Row.is_missing
    is_baseline: ClassVar = Row.is_baseline


class _BriefReport(Record):
    complete: bool = True
    case_results: list[BriefRow]


class _BriefEntry(Record):
    case_id: str
    slot: str
    evidence: Record | None = None
    row: BriefRow | None = None


class Outcomes(NamedTuple):
    """The graded trials that an iteration's report has, or would have if it were written now."""

    rows: list[BriefRow]
    is_complete: bool
    is_from_report: bool = False


def outcomes_of(iteration: StoredIteration) -> Outcomes:
    """From the report, or from the journal if that is missing, damaged, very large, or older than arms."""
    is_complete = False
    with suppress(ValueError):
        report = _BriefReport.model_validate_json(read_file(iteration.folder / RESULT, MAX_REPORT_BYTES))
        if all(row.arm for row in report.case_results):
            return Outcomes(report.case_results, report.complete, is_from_report=True)
        is_complete = report.complete
    latest: dict[TrialPlace, BriefRow | None] = {}
    reported = set(iteration.manifest.reported)
    for entry in _entries(iteration):
        if (entry.evidence or entry.row) and (entry.case_id, entry.slot) in reported:
            arm = {"arm": arm_and_repeat(entry.slot)[0]}
            latest[entry.case_id, entry.slot] = entry.row and entry.row.model_copy(update=arm)
    rows = [row for place in iteration.manifest.reported if (row := latest.get(place))]
    has_report = (iteration.folder / RESULT).exists()
    return Outcomes(rows, is_complete or (has_report and len(rows) == len(iteration.manifest.reported)))


def _entries(iteration: StoredIteration) -> Iterator[_BriefEntry]:
    with suppress(OSError), open(journal_of(iteration.folder), "rb") as lines:
        for line in lines:
            with suppress(ValidationError):  # The last may be half written.
                yield _BriefEntry.model_validate_json(line)
