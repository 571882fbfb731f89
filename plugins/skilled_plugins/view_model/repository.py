"""The view of a repository's run. A Skill gets its answer and its failures, and none of the figures of its own view."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from skilled.contract.alike import alike, said_once
from skilled.contract.fingerprints import first_few
from skilled.contract.summary import NEED_ATTENTION, SkillSummary, SkillVerdict
from skilled.plugin import RepositoryResults, Results
from skilled_plugins import repository_wording
from skilled_plugins.headlines import Tone, run_headline
from skilled_plugins.label_review import label_review
from skilled_plugins.view_model import failures
from skilled_plugins.view_model.choices import choice_tables
from skilled_plugins.view_model.culprits import CulpritView, culprit_views
from skilled_plugins.view_model.parts import CaseView, Table
from skilled_plugins.wording import Spending, one_line

TONES: dict[SkillVerdict, Tone] = {
    "regressed": "bad",
    "failed": "bad",
    "error": "bad",
    "incomplete": "warn",
    "improved": "good",
    "passed": "good",
}


class SkillView(NamedTuple):
    """What became of one Skill."""

    name: str
    label: str
    tone: Tone
    answer: str
    """The headline of its run, or why it has none. Empty if it was not meant to be run."""
    is_new: bool
    folder: str | None
    """Where its own reports are, relative to the repository's."""
    failures: list[CaseView]
    culprits: Sequence[CulpritView] = ()


@dataclass
class RepositoryView:
    """All that the report of a repository says: the answer, the Skills that need attention, and then the others."""

    name: str
    tone: Tone
    headline: str
    summary: str
    alerts: list[str]
    urgent: list[SkillView]
    tested: list[SkillView]
    """Those that were run, and need no attention."""
    untested: dict[str, list[str]]
    """The names of the others, by why they were not run."""
    facts: dict[str, str]
    tables: dict[str, Table] = field(default_factory=dict)


def repository_view(results: RepositoryResults) -> RepositoryView:
    summary = results.summary
    urgent, tested, untested = [], [], dict[str, list[str]]()
    for skill in summary.skills:
        view = skill_view(skill, results.skills.get(skill.name))
        if skill.verdict in NEED_ATTENTION:
            urgent.append(view)
        elif view.answer:
            tested.append(view)
        else:
            untested.setdefault(view.label, []).append(view.name + " (new)" * view.is_new)
    stopped = [f"The run stopped early: {one_line(reason, 600)}" for reason in [summary.stop_reason] if reason]
    return RepositoryView(
        name=summary.name,
        tone=TONES.get(summary.verdict, "plain"),
        headline=repository_wording.headline(summary),
        summary=repository_wording.tally(summary),
        alerts=[*stopped, *_refused_hosts(results)],
        urgent=urgent,
        tested=tested,
        untested=untested,
        facts=_facts(results),
        tables=choice_tables(results.skills.values()),
    )


def skill_view(skill: SkillSummary, results: Results | None) -> SkillView:
    is_urgent, tone = skill.verdict in NEED_ATTENTION, TONES.get(skill.verdict, "plain")
    if results and skill.verdict != "error":
        headline = run_headline(results)
        labels = review.sentences() if (review := label_review(results)) else ()
        answer, tone = " ".join([headline.text, *labels]), tone if is_urgent else headline.tone
    else:
        answer = skill.reason or "It was not started, or did not finish." * is_urgent
    return SkillView(
        name=skill.name,
        label=repository_wording.VERDICTS[skill.verdict],
        tone=tone,
        answer=" ".join(filter(None, [answer, answer and skill.note and f"It counts as new: {skill.note}."])),
        is_new=skill.change == "new",
        folder=skill.results,
        failures=failures(results) if results and is_urgent else [],
        culprits=culprit_views(results.verdict) if results else [],
    )


def with_alike_as_one(skills: Sequence[SkillView]) -> Iterator[SkillView]:
    """For a terminal: Skills that have no results for the same reason share an entry."""
    for _, of_verdict in groupby(skills, lambda skill: skill.label):
        by_name = {skill.name: skill for skill in of_verdict}
        yield from (skill for skill in by_name.values() if skill.folder)
        for group in alike((skill.name, skill.answer) for skill in by_name.values() if not skill.folder):
            first, (names, answer) = by_name[group[0][0]], said_once(group)
            yield first._replace(name=names, answer=answer, is_new=first.is_new and names == first.name)


def _refused_hosts(results: RepositoryResults) -> Iterator[str]:
    """A Skill that passed shows nothing else of its trials here."""
    for name, own in results.skills.items():
        if hosts := dict.fromkeys(host for row in own.rows for host in row.refused_hosts):
            yield one_line(f"In trials of {name}, the network policy refused {first_few(hosts)}.", 600)


def _facts(results: RepositoryResults) -> dict[str, str]:
    spending = Spending()
    for each in results.skills.values():
        for row in [*each.old_rows, *each.new_rows, *each.mixture_rows] or each.rows:
            spending.add(row)
    spent = {"Tokens": spending.tokens_text, "Cost": spending.cost_text} if spending.calls else {}
    return ({"Against": results.summary.against} if results.summary.against else {}) | spent
