"""The view of a comparison in which a side is a matrix: the views of its agents, joined."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from skilled.contract.comparison import Comparison
from skilled.contract.fingerprints import attributed, first_few
from skilled.contract.verdict import Answer
from skilled_plugins.renderers.view_model.figures import joined_facts
from skilled_plugins.renderers.view_model.parts import AFTER, BEFORE, ReportView, Table, Tone
from skilled_plugins.verdict_wording import OTHER_CHECKS, OTHER_MODELS
from skilled_plugins.wording import count

OPENINGS: dict[Answer, str] = {
    "regressed": "Regressed",
    "incomplete": "Incomplete",
    "improved": "Did better",
    "no_change_found": "No regression seen",
}
GRAVEST_TONE_FIRST: list[Tone] = ["bad", "warn", "good", "plain"]


class ComparedAgent(NamedTuple):
    """An agent that both runs have."""

    name: str
    comparison: Comparison
    view: ReportView


def matrix_comparison_view(comparison: Comparison, agents: Sequence[ComparedAgent]) -> ReportView:
    views = {agent.name: agent.view for agent in agents}
    decisive = [agent.name for agent in agents if agent.comparison.verdict == comparison.verdict]
    answer = (
        f"{OPENINGS[comparison.verdict]} on {len(decisive)} of {count(len(agents), 'agent')}: {first_few(decisive)}."
    )
    alone = len(comparison.agents) - len(agents)  # The first warnings name those that only one run has.
    titles = dict.fromkeys(title for view in views.values() for title in view.sections)
    return ReportView(
        name=agents[0].view.name,
        tone=min((view.tone for view in views.values()), key=GRAVEST_TONE_FIRST.index),
        headline=" ".join(
            [*[OTHER_MODELS] * comparison.models_differ, *[OTHER_CHECKS] * comparison.checks_differ, answer]
        ),
        alerts=[*comparison.warnings[:alone], *attributed({name: view.alerts for name, view in views.items()})],
        findings=[
            *(f"{name}: {view.headline} {view.summary}".rstrip() for name, view in views.items()),
            *_allowance(agents),
            *attributed({name: view.findings for name, view in views.items()}),
        ],
        arms=_table(views),
        sides=[BEFORE, AFTER],
        cases=[replace(case, id=f"{case.id} ({name})") for name, view in views.items() for case in view.cases],
        sections={
            title: attributed({name: view.sections.get(title, []) for name, view in views.items()}) for title in titles
        },
        facts=joined_facts({name: view.facts for name, view in views.items()}),
    )


def _allowance(agents: Sequence[ComparedAgent]) -> list[str]:
    repeats = agents[0].comparison.repeats
    if not repeats or len(agents) < 2:
        return []
    return [
        f"Each agent is another chance of a false alarm, so a change counts only at p = {repeats.alpha:.2g} or less."
    ]


def _table(views: Mapping[str, ReportView]) -> Table:
    figures = {
        name: {label.partition(",")[0]: f"{before} → {now}" for label, before, now, _ in view.measures[1:]}
        for name, view in views.items()
    }
    labels = list(dict.fromkeys(label for each in figures.values() for label in each))
    lines = [(name, *(each.get(label, "") for label in labels)) for name, each in figures.items()]
    return [("", *labels), *lines] if labels else []
