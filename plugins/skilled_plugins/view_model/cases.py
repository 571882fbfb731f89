"""What is said of the cases and trials of one arm."""

from collections.abc import Iterable, Iterator, Sequence

from skilled.contract.benchmark import tally
from skilled.contract.report import Fingerprints, Report, Row
from skilled_plugins.view_model import findings
from skilled_plugins.view_model.parts import NOT_RUN
from skilled_plugins.wording import count, not_offered, one_line, reasons


def planned_cases(reports: Sequence[Report]) -> Iterable[str]:
    """The cases of a run that stopped early, some of which may have no row."""
    stopped = (report.fingerprints for report in reports if not report.complete)
    return next(filter(None, stopped), Fingerprints()).cases


def lost_trials(rows: Sequence[Row]) -> Iterator[str]:
    """What to say of the trials that are missing."""
    yield from not_offered(rows)
    lost = [row for row in rows if row.is_missing and row.status == "ERROR" and row.error_cause != "not_offered"]
    if ours := sum(not row.is_baseline for row in lost):
        yield f"{count(ours, 'trial')} neither passed nor failed, through no fault of the Skill. --resume tries again."
    if theirs := [row for row in lost if row.is_baseline]:
        yield f"The baseline lacks {count(len(theirs), 'trial')}: {one_line(str(reasons(theirs[0])[0]))}"


def case_label(rows: Sequence[Row]) -> str:
    """One of `LABELS`, for a case's trials on one arm."""
    counts = tally(rows)
    if not counts.failed:
        return "missing" if counts.missing else "passed" if rows else NOT_RUN
    if counts.passed:
        return "flaky"
    return "failed" if any(row.status == "FAIL" for row in rows) else "error"


def case_note(trials: Sequence[Row | None]) -> str:
    """The counts of a case's repeats on one arm, by their final verdicts."""
    rows = [row for row in trials if row]
    retried = findings.passed_on_retry(rows)
    if len(trials) < 2 or not rows:
        return "passed only on a retry" if retried else ""
    counts, unrun = tally(rows), len(trials) - len(rows)
    parts = [
        counts.graded and f"passed {counts.passed} of {counts.graded}",
        retried and f"{retried} of them on a retry",
        counts.missing and f"{counts.missing} missing",
        unrun and f"{unrun} not run",
    ]
    return ", ".join(str(part) for part in parts if part)
