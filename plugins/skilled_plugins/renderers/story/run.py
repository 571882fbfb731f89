"""The story of a run."""

from collections.abc import Iterator, Sequence

from skilled.contract.benchmark import Tally, tally
from skilled.contract.repeats import Counts, analyse
from skilled.contract.report import Report, Row
from skilled.contract.scoring import first_try_passed
from skilled.plugin.renderer import Results
from skilled_plugins.renderers.story import findings
from skilled_plugins.renderers.story.against import against_story
from skilled_plugins.renderers.story.figures import facts, lift_table, warnings
from skilled_plugins.renderers.story.parts import WITH, WITHOUT, Bar, CaseStory, Story, Tone
from skilled_plugins.wording import count, one_line, percent, reasons


def run_story(results: Results) -> Story:
    if results.verdict:
        return against_story(results, results.verdict)
    rows = results.rows
    ours = [row for row in rows if not row.is_baseline]
    counts, analysis, has_baseline = tally(ours), analyse(rows), len(ours) < len(rows)
    stopped = incompleteness(results.reports)
    tone, headline = _headline(counts, "trial" if len(results.reports) > 1 else "case", bool(stopped))
    return Story(
        name=results.report.skill_name,
        tone=tone,
        headline=headline,
        summary=pass_rate(counts),
        alerts=[*filter(None, [stopped]), *findings.dormancy(results.report, ours), *_gaps(rows)],
        findings=list(findings.of_run(analysis, ours)),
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


def pass_rate(counts: Tally) -> str:
    if not counts.graded:
        return ""
    rate = f"Pass rate {percent(counts.passed / counts.graded)}: {counts.passed:,} of {counts.graded:,}"
    if not counts.missing:
        return f"{rate}."
    low, high = (percent((counts.passed + extra) / counts.total) for extra in (0, counts.missing))
    return f"{rate} graded, {counts.missing:,} missing, between {low} and {high} in all."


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
    lost = [row for row in rows if row.is_missing and row.status == "ERROR"]
    if ours := sum(not row.is_baseline for row in lost):
        yield f"{count(ours, 'trial')} neither passed nor failed, through no fault of the Skill. --resume tries again."
    if theirs := [row for row in lost if row.is_baseline]:
        yield f"The baseline lacks {count(len(theirs), 'trial')}: {one_line(str(reasons(theirs[0])[0]))}"


def _cases(reports: Sequence[Report], has_baseline: bool) -> Iterator[CaseStory]:
    grid: dict[str, list[list[Row | None]]] = {}
    for index, report in enumerate(reports):
        for row in report.case_results:
            sides = grid.setdefault(row.case_id, [[None] * len(reports) for _ in range(1 + has_baseline)])
            side = sides[row.is_baseline]
            if side[index]:
                side.append(row)  # Another tool's report, with a configuration of its own.
            else:
                side[index] = row
    for case_id, sides in grid.items():
        ours = [row for row in sides[0] if row]
        yield CaseStory(case_id, _label(ours), sides, ours, _note(case_id, ours))


def _label(rows: Sequence[Row]) -> str:
    counts = tally(rows)
    if not counts.failed:
        return "missing" if counts.missing or not rows else "passed"
    if counts.passed:
        return "flaky"
    return "failed" if any(row.status == "FAIL" for row in rows) else "error"


def _note(case_id: str, rows: Sequence[Row]) -> str:
    retried = findings.passed_on_retry(rows)
    if len(rows) < 2:
        return "passed only on a retry" if retried else "" if rows else "not run with the Skill"
    counts = Counts.of(case_id, [first_try_passed(row) for row in rows])
    parts = [
        counts.rate and f"passed {counts.passes} of {counts.trials} (likely {Bar('', counts.rate).interval})",
        retried and f"{retried} more on a retry",
        counts.missing and f"{counts.missing} missing",
    ]
    return ", ".join(str(part) for part in parts if part)
