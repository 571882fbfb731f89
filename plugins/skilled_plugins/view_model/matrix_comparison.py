"""The view of a comparison in which a side is a matrix: the views of its agents, joined."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from skilled.contract.comparison import Comparison
from skilled.contract.fingerprints import attributed
from skilled.contract.pairing import split_run
from skilled.plugin import Results
from skilled_plugins.headlines import Headline
from skilled_plugins.headlines.change import comparison_headline
from skilled_plugins.view_model.comparison import single_agent_comparison_view
from skilled_plugins.view_model.facts import joined_facts
from skilled_plugins.view_model.parts import AFTER, BEFORE, ReportView, Table

SHARED_ALLOWANCE = "Each agent is another chance of a false alarm, so they share the 5% equally."


def matrix_comparison_view(comparison: Comparison, before: Results, after: Results) -> ReportView:
    old, new = split_run(before.reports), split_run(after.reports)
    views, answers = dict[str, ReportView](), list[str]()
    for each in comparison.agents:
        if each.comparison:
            sides = replace(before, reports=old[each.before or ""]), replace(after, reports=new[each.after or ""])
            views[each.agent] = view = single_agent_comparison_view(each.comparison, *sides)
            answers.append(
                f"{each.agent}: {comparison_headline(each.comparison, *sides).answer} {view.summary}".rstrip()
            )

    headline = comparison_headline(comparison, before, after)
    view = joined_view(after.report.skill_name or before.report.skill_name, headline, views)
    alone = len(comparison.agents) - len(views)  # The first warnings name those that only one run has.
    is_shared = len(views) > 1 and any(each.comparison and each.comparison.repeats for each in comparison.agents)
    view.alerts[:0] = comparison.warnings[:alone]
    view.findings[:0] = answers
    view.methods[:0] = [SHARED_ALLOWANCE] * is_shared
    return view


def joined_view(subject: str, headline: Headline, views: Mapping[str, ReportView]) -> ReportView:
    """The views of several comparisons as one. What does not hold for all of them says whose it is."""

    def joined(lines: Callable[[ReportView], list[str]]) -> list[str]:
        return attributed({name: lines(view) for name, view in views.items()})

    titles = dict.fromkeys(title for view in views.values() for title in view.sections)
    return ReportView(
        name=subject,
        tone=headline.tone,
        headline=headline.text,
        alerts=joined(lambda view: view.alerts),
        findings=joined(lambda view: view.findings),
        methods=joined(lambda view: view.methods),
        arms=_table(views),
        caption=" ".join(joined(lambda view: [view.caption] * bool(view.caption))),
        sides=[BEFORE, AFTER],
        cases=[replace(case, id=f"{case.id} ({name})") for name, view in views.items() for case in view.cases],
        sections={
            title: attributed({name: view.sections.get(title, []) for name, view in views.items()}) for title in titles
        },
        facts=joined_facts({name: view.facts for name, view in views.items()}),
    )


def _table(views: Mapping[str, ReportView]) -> Table:
    figures = {
        name: {label: f"{before} → {now}" for label, before, now, _ in view.measures[1:]}
        for name, view in views.items()
    }
    labels = list(dict.fromkeys(label for each in figures.values() for label in each))
    lines = [(name, *(each.get(label, "") for label in labels)) for name, each in figures.items()]
    return [("", *labels), *lines] if labels else []
