"""The view of a run on one agent, with or without a baseline."""

from collections.abc import Iterator

from skilled.contract.benchmark import tally
from skilled.contract.report import Row
from skilled.plugin import Results
from skilled_plugins.headlines import SingleAgentRun
from skilled_plugins.view_model import findings
from skilled_plugins.view_model.cases import case_label, case_note, lost_trials, planned_cases
from skilled_plugins.view_model.facts import facts, incompleteness, warnings
from skilled_plugins.view_model.parts import WITH, WITHOUT, CaseView, ReportView, bars
from skilled_plugins.wording import by_kind, percent


def single_agent_view(results: Results, details: bool) -> ReportView:
    run = SingleAgentRun(results)
    headline, analysis = run.headline, run.analysis
    rate = analysis.with_skill.rate if analysis.with_skill else None
    view = ReportView(
        name=results.report.skill_name,
        tone=headline.tone,
        headline=headline.text,
        summary=_pass_rate(run),
        alerts=[
            *filter(None, [incompleteness(run.reports), run.model_difference]),
            *findings.never_activated_warning(results.report, run.ours),
            *lost_trials(run.rows),
        ],
        findings=[
            *findings.activation(results.report, run.ours, always=run.measures_lift),
            *findings.triggers(analysis),
            *findings.retries(run.ours),
        ],
        methods=list(findings.methods(analysis)),
        bars=[
            *bars(("Pass rate, mean over tasks", rate)),
            *findings.trigger_bars(analysis),
        ],
        sides=[WITH, WITHOUT] if run.has_baseline else ["Trials"],
        cases=list(single_agent_cases(run)) if details else [],
        sections={**findings.blind_checks(analysis), "Warnings": warnings(results)} if details else {},
        facts=facts(results, run.rows) if details else {},
    )
    if not run.measures_lift:
        return view
    from skilled_plugins.view_model.lift import with_lift

    return with_lift(view, run)


def _pass_rate(run: SingleAgentRun) -> str:
    """That of the tasks, or else of the trigger tests, by their final verdicts."""
    kinds = by_kind([*run.ours, *(row for row in run.unrun if not row.is_baseline)])
    noun, rows = next(iter(kinds.items()), ("", []))
    if not (counts := tally(rows)).graded:
        return ""
    name = "Pass rate" if noun == "case" else f"Pass rate of {noun}s"
    rate = f"{name} {percent(counts.passed / counts.graded)}: {counts.passed:,} of {counts.graded:,}"
    trials = " trials" * (len(run.reports) > 1)
    if not counts.missing:
        return f"{rate}{trials}."
    ids = {row.case_id for row in rows}
    unrun = sum(row.case_id in ids and not row.is_baseline for row in run.unrun)
    gaps = ", ".join(f"{n:,} {how}" for n, how in ((counts.missing - unrun, "missing"), (unrun, "not run")) if n)
    low, high = (percent((counts.passed + extra) / counts.total) for extra in (0, counts.missing))
    return f"{rate} graded{trials}, {gaps}, between {low} and {high} in all."


def single_agent_cases(run: SingleAgentRun) -> Iterator[CaseView]:
    grid: dict[str, list[list[Row | None]]] = {}

    def sides_of(case_id: str) -> list[list[Row | None]]:
        return grid.setdefault(case_id, [[None] * len(run.reports) for _ in range(1 + run.has_baseline)])

    for index, report in enumerate(run.reports):
        for row in report.case_results:
            side = sides_of(row.case_id)[row.is_baseline]
            if side[index]:
                side.append(row)  # Another tool's report, with a configuration of its own.
            else:
                side[index] = row
    for case_id in planned_cases(run.reports):
        sides_of(case_id)
    for case_id, sides in grid.items():
        ours = [row for row in sides[0] if row]
        is_planned = case_id in run.reports[-1].trigger_tests
        yield CaseView(case_id, case_label(ours), sides, ours, case_note(sides[0]), is_planned_trigger_test=is_planned)
