"""The view of `run --against`. The verdict comes with its own words."""

from collections.abc import Iterator

from skilled.contract.repeats import by_case
from skilled.contract.statistics import ALPHA
from skilled.contract.verdict import Verdict
from skilled.plugin import Results
from skilled_plugins.headlines import run_headline
from skilled_plugins.view_model.culprits import culprit_views
from skilled_plugins.view_model.facts import facts, setting, warnings
from skilled_plugins.view_model.figures import change_figures
from skilled_plugins.view_model.findings import never_activated_warning
from skilled_plugins.view_model.parts import AFTER, BEFORE, CaseView, ReportView
from skilled_plugins.view_model.verdicts import case_view, change_bars, label_counts
from skilled_plugins.wording import count, one_line


def against_view(results: Results, verdict: Verdict) -> ReportView:
    report, old_rows, new_rows = results.report, results.old_rows, results.new_rows or results.rows
    headline, cases = run_headline(results), against_cases(results, verdict)
    stopped = report.stop_reason if verdict.can_resume else None
    searched = verdict.bisection.trials if verdict.bisection else 0
    # A report that was copied without its folder holds only some of what was spent.
    is_whole = len(old_rows) + len(new_rows) >= verdict.trials
    spent = facts(results, [*old_rows, *new_rows, *results.mixture_rows]) if is_whole else setting(results.reports)
    spent |= {} if is_whole else {"Trials": f"{verdict.trials + searched:,}"}
    if searched:
        spent["Trials"] += f" ({searched:,} to find the cause)"
    on_models = int(verdict.models_differ)
    figures = change_figures(old_rows, new_rows, pass_rates=False)
    first_old, first_new = ([rows[0] for rows in by_case(side).values()] for side in (old_rows, new_rows))
    return ReportView(
        name=report.skill_name,
        tone=headline.tone,
        headline=headline.text,
        summary=label_counts(cases),
        alerts=[
            *verdict.notes[:on_models],
            *([f"The run stopped early: {one_line(stopped, 600)}"] if stopped else []),
            *never_activated_warning(report, new_rows),
        ],
        culprits=culprit_views(verdict),
        findings=verdict.notes[on_models:],
        methods=[
            "The evidence comes from pairs of trials, old and new, under a sequential test. If nothing got worse, "
            f"the chance of a false alarm is at most {verdict.alpha * 100:.2g}%.",
            "Further trials went to the cases in doubt, so a case's counts are no estimate of its pass rate.",
            *_search_methods(verdict),
        ],
        bars=change_bars("Change, first trials", first_old, first_new, verdict.verdict) if verdict.difference else [],
        measures=figures.table,
        caption=figures.caption,
        sides=[BEFORE, AFTER],
        cases=cases,
        sections={"Warnings": [warning for warning in warnings(results) if warning not in verdict.notes]},
        facts=spent,
    )


def _search_methods(verdict: Verdict) -> Iterator[str]:
    if (search := verdict.bisection) and search.trials:
        yield (
            f"The search for the cause tried mixtures of {count(search.parts, 'edit')}, "
            f"in {count(search.trials, 'trial')} that count towards the cost and towards no other figure."
        )
        yield (
            "A cause is confirmed on fresh trials, in which a coin decides whether it is undone. "
            f"The chance of confirming any edit whose undoing does not help is at most {ALPHA:.0%}."
        )


def against_cases(results: Results, verdict: Verdict) -> list[CaseView]:
    old, new = by_case(results.old_rows), by_case(results.new_rows or results.rows)
    return [case_view(case, verdict.verdict, old, new) for case in verdict.cases]
