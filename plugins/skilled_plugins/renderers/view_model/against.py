"""The view of `run --against`. The verdict comes with its own words."""

from skilled.contract.repeats import by_case
from skilled.contract.verdict import Verdict
from skilled.plugin import Results
from skilled_plugins.renderers.view_model.figures import change_table, facts, in_common, setting, warnings
from skilled_plugins.renderers.view_model.findings import never_activated_warning
from skilled_plugins.renderers.view_model.parts import AFTER, BEFORE, ReportView
from skilled_plugins.renderers.view_model.verdicts import case_view, change_bars, tone_of
from skilled_plugins.wording import one_line


def against_view(results: Results, verdict: Verdict) -> ReportView:
    report, old_rows, new_rows = results.report, results.old_rows, results.new_rows or results.rows
    old, new = by_case(old_rows), by_case(new_rows)
    stopped = report.stop_reason if verdict.can_resume else None
    # A report that was copied without its folder holds only some of what was spent.
    is_whole = len(old_rows) + len(new_rows) >= verdict.trials
    on_models = int(verdict.models_differ)
    return ReportView(
        name=report.skill_name,
        tone=tone_of(verdict.verdict, verdict.cases),
        headline=verdict.summary,
        alerts=[
            *verdict.notes[:on_models],
            *([f"The run stopped early: {one_line(stopped, 600)}"] if stopped else []),
            *never_activated_warning(report, new_rows),
        ],
        findings=verdict.notes[on_models:],
        bars=change_bars("Change, first round", verdict.difference, verdict.verdict),
        measures=change_table(*in_common(old_rows, new_rows)),
        sides=[BEFORE, AFTER],
        cases=[case_view(case, verdict.verdict, old, new) for case in verdict.cases],
        sections={"Warnings": [warning for warning in warnings(results) if warning not in verdict.notes]},
        facts=facts(results, [*old_rows, *new_rows]) if is_whole else setting(results.reports),
    )
