"""The view of a run."""

from collections.abc import Iterator, Sequence

from skilled.contract.benchmark import BASELINE_SIDES, Tally, tally
from skilled.contract.coverage import model_difference, never_ran
from skilled.contract.repeats import Counts, analyse
from skilled.contract.report import Fingerprints, Report, Row
from skilled.contract.scoring import first_try_passed
from skilled.plugin import Results
from skilled_plugins.renderers.view_model import findings
from skilled_plugins.renderers.view_model.against import against_view
from skilled_plugins.renderers.view_model.figures import facts, lift_table, warnings
from skilled_plugins.renderers.view_model.parts import WITH, WITHOUT, Bar, CaseView, ReportView, Tone, trigger_mark
from skilled_plugins.wording import count, not_offered, one_line, percent, reasons


def run_view(results: Results) -> ReportView:
    if results.verdict:
        return against_view(results, results.verdict)
    rows, unrun = results.rows, never_ran(results.reports)
    ours, ours_unrun = ([row for row in some if not row.is_baseline] for some in (rows, unrun))
    counts, analysis = tally(ours), analyse([*rows, *unrun])
    has_baseline = any(row.is_baseline for row in (*rows, *unrun))
    stopped = incompleteness(results.reports)
    models = model_difference(ours, (row for row in rows if row.is_baseline), BASELINE_SIDES)
    tone, headline = _headline(counts, "trial" if len(results.reports) > 1 else "case", bool(stopped))
    return ReportView(
        name=results.report.skill_name,
        tone=tone,
        headline=headline,
        summary=" ".join(filter(None, [pass_rate(counts, len(ours_unrun)), _by_kind(ours)])),
        alerts=[
            *filter(None, [stopped, models]),
            *findings.never_activated_warning(results.report, ours),
            *_gaps(rows),
        ],
        findings=list(findings.of_run(analysis, ours, stopped=bool(stopped), models_differ=bool(models))),
        bars=findings.chart(analysis),
        measures=lift_table(rows) if has_baseline else [],
        sides=[WITH, WITHOUT] if has_baseline else ["Trials"],
        cases=list(_cases(results.reports, has_baseline)),
        sections={
            "Checks that fail with the Skill and without": findings.blind_checks(analysis, passed=False),
            "Checks that pass even without the Skill": findings.blind_checks(analysis, passed=True),
            "Warnings": warnings(results),
        },
        facts=facts(results, rows),
    )


def incompleteness(reports: Sequence[Report]) -> str | None:
    stopped = next((report for report in reports if not report.complete), None)
    if not stopped:
        return None
    ran = sum(len(report.case_results) for report in reports)
    planned = sum(report.planned_trials or len(report.case_results) for report in reports)
    reason = one_line(stopped.stop_reason or "it did not finish", 600).rstrip(".")
    share = f" Only {ran:,} of {count(planned, 'trial')} ran." if ran < planned else ""
    return f"This run is incomplete: {reason}.{share}"


def pass_rate(counts: Tally, unrun: int) -> str:
    if not counts.graded:
        return ""
    rate = f"Pass rate {percent(counts.passed / counts.graded)}: {counts.passed:,} of {counts.graded:,}"
    if not (unknown := counts.missing + unrun):
        return f"{rate}."
    gaps = ", ".join(f"{number:,} {how}" for number, how in ((counts.missing, "missing"), (unrun, "not run")) if number)
    low, high = (percent((counts.passed + extra) / (counts.graded + unknown)) for extra in (0, unknown))
    return f"{rate} graded, {gaps}, between {low} and {high} in all."


def _by_kind(rows: Sequence[Row]) -> str:
    """The other figures leave trigger tests out."""
    tasks, triggers = (tally([row for row in rows if (row.should_trigger is None) is kind]) for kind in (True, False))
    if not (tasks.graded and triggers.graded):
        return ""
    return f"Tasks: {tasks.passed:,} of {tasks.graded:,}. Trigger tests: {triggers.passed:,} of {triggers.graded:,}."


def _headline(counts: Tally, noun: str, stopped: bool) -> tuple[Tone, str]:
    if not counts.graded:
        why = f"{count(counts.missing, noun)} missing, none graded" if counts.missing else "no trial ran with the Skill"
        return "warn", f"Nothing was measured: {why}."
    graded = count(counts.graded, f"graded {noun}" if counts.missing or stopped else noun)
    if counts.failed:
        return "bad", f"{'Incomplete: ' if stopped else ''}{counts.failed:,} of {graded} failed."
    if counts.missing or stopped:
        return "warn", f"Incomplete: {graded} passed, but not everything was measured."
    return "good", f"All {graded} passed." if counts.graded > 1 else f"The {noun} passed."


def _gaps(rows: Sequence[Row]) -> Iterator[str]:
    yield from not_offered(rows)
    lost = [row for row in rows if row.is_missing and row.status == "ERROR" and row.error_cause != "not_offered"]
    if ours := sum(not row.is_baseline for row in lost):
        yield f"{count(ours, 'trial')} neither passed nor failed, through no fault of the Skill. --resume tries again."
    if theirs := [row for row in lost if row.is_baseline]:
        yield f"The baseline lacks {count(len(theirs), 'trial')}: {one_line(str(reasons(theirs[0])[0]))}"


def _cases(reports: Sequence[Report], has_baseline: bool) -> Iterator[CaseView]:
    grid: dict[str, list[list[Row | None]]] = {}
    for index, report in enumerate(reports):
        for row in report.case_results:
            sides = grid.setdefault(row.case_id, [[None] * len(reports) for _ in range(1 + has_baseline)])
            side = sides[row.is_baseline]
            if side[index]:
                side.append(row)  # Another tool's report, with a configuration of its own.
            else:
                side[index] = row
    stopped = (report.fingerprints for report in reports if not report.complete)
    for case_id in next(filter(None, stopped), Fingerprints()).cases:
        grid.setdefault(case_id, [[None] * len(reports) for _ in range(1 + has_baseline)])
    for case_id, sides in grid.items():
        ours = [row for row in sides[0] if row]
        note = ", ".join(filter(None, [trigger_mark(ours), _note(case_id, sides[0])]))
        yield CaseView(case_id, _label(ours), sides, ours, note, trigger_mark(ours))


def _label(rows: Sequence[Row]) -> str:
    counts = tally(rows)
    if not counts.failed:
        return "missing" if counts.missing else "passed" if rows else "not run"
    if counts.passed:
        return "flaky"
    return "failed" if any(row.status == "FAIL" for row in rows) else "error"


def _note(case_id: str, trials: Sequence[Row | None]) -> str:
    rows = [row for row in trials if row]
    retried = findings.passed_on_retry(rows)
    if len(trials) < 2 or not rows:
        return "passed only on a retry" if retried else ""
    counts = Counts.of(case_id, [first_try_passed(row) if row else None for row in trials])
    unrun, interval = len(trials) - len(rows), counts.rate_with_missing
    parts = [
        interval and f"passed {counts.passes} of {counts.trials} (likely {Bar('', interval).interval})",
        retried and f"{retried} more on a retry",
        counts.missing > unrun and f"{counts.missing - unrun} missing",
        unrun and f"{unrun} not run",
    ]
    return ", ".join(str(part) for part in parts if part)
