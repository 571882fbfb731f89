"""The view of a run."""

from collections.abc import Iterator, Sequence

from skilled.contract.benchmark import BASELINE_SIDES, Tally, tally
from skilled.contract.coverage import model_difference, never_ran
from skilled.contract.repeats import analyse
from skilled.contract.report import Report, Row
from skilled.plugin import Results
from skilled_plugins.renderers.view_model import findings
from skilled_plugins.renderers.view_model.against import against_view
from skilled_plugins.renderers.view_model.cases import case_label, case_note, lost_trials, planned_cases
from skilled_plugins.renderers.view_model.figures import facts, incompleteness, lift_table, warnings
from skilled_plugins.renderers.view_model.matrix import matrix_view
from skilled_plugins.renderers.view_model.parts import WITH, WITHOUT, CaseView, ReportView, Tone, trigger_mark
from skilled_plugins.wording import count, percent


def run_view(results: Results) -> ReportView:
    """The view of any run: on one agent, on a matrix, or against an earlier Skill."""
    if results.verdict:
        return against_view(results, results.verdict)
    if matrix := results.matrix:
        return matrix_view(results, matrix)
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
            *lost_trials(rows),
        ],
        findings=list(findings.of_run(analysis, ours, stopped=bool(stopped), models_differ=bool(models))),
        bars=findings.chart(analysis),
        measures=lift_table(rows) if has_baseline else [],
        sides=[WITH, WITHOUT] if has_baseline else ["Trials"],
        cases=list(_cases(results.reports, has_baseline)),
        sections={**findings.blind_checks(analysis), "Warnings": warnings(results)},
        facts=facts(results, rows),
    )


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
    for case_id in planned_cases(reports):
        grid.setdefault(case_id, [[None] * len(reports) for _ in range(1 + has_baseline)])
    for case_id, sides in grid.items():
        ours = [row for row in sides[0] if row]
        note = ", ".join(filter(None, [trigger_mark(ours), case_note(case_id, sides[0])]))
        yield CaseView(case_id, case_label(ours), sides, ours, note, trigger_mark(ours))
