"""An optimization, as every page shows it. Its summary has the gain, and no other figure is shown as one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from skilled.contract.fingerprints import first_few
from skilled.contract.report import Row
from skilled_plugins.headlines import Tone
from skilled_plugins.optimization.report import Answer, Candidate, OptimizeReport
from skilled_plugins.optimization.shortening import part_table
from skilled_plugins.optimization.wording import FATES, cost_in_words
from skilled_plugins.view_model.culprits import CulpritLine, first_lines
from skilled_plugins.view_model.parts import CaseView, ReportView, Table
from skilled_plugins.wording import count

MOST_LINES, MOST_LINES_OF_A_CANDIDATE = 400, 100
_UNEVEN = "More trials go where a difference would show, so these counts cannot be added up to a pass rate."
TONES: dict[Answer, Tone] = {"improved": "good", "no_change_found": "plain", "incomplete": "warn"}


class PatchView(NamedTuple):
    """The first lines of a patch."""

    lines: list[CulpritLine]

    @property
    def diff(self) -> str:
        return "\n".join(map(str, self.lines))


class CandidateView(NamedTuple):
    """A candidate and its fate. Its description is the proposer's own, and is not checked."""

    id: str
    label: str
    tone: Tone
    reason: str
    description: str
    patch: PatchView


@dataclass
class OptimizationView:
    """All that an optimization's report says. Every string may hold an agent's text, and none holds markup."""

    name: str
    tone: Tone
    headline: str
    summary: str
    alerts: list[str]
    patch: PatchView
    findings: list[str]
    parts: Table
    final_test: Table
    candidates: list[CandidateView]
    facts: dict[str, str]
    caption: str
    """What to know of the counts in `final_test`."""


def optimization_view(report: OptimizeReport, is_running: bool = False) -> OptimizationView:
    is_waiting = is_running and report.verdict == "incomplete"
    facts = {"Goal": report.goal, "Measured on": report.agent, "Edits by": report.proposer}
    return OptimizationView(
        name=report.skill_name,
        tone="plain" if is_waiting else TONES[report.verdict],
        headline="The search is still under way." if is_waiting else report.summary,
        summary="" if is_waiting else _next_step(report),
        alerts=report.notes,
        patch=_patch(report.patch, MOST_LINES),
        findings=[*_split(report), cost_in_words(report)],
        parts=[*map(tuple, part_table(report.shortening))] if report.shortening else [],
        final_test=_final_test(report),
        candidates=[*map(_candidate, report.candidates)],
        facts={name: value for name, value in facts.items() if value},
        caption=_UNEVEN * (report.goal != "shorter"),
    )


def _next_step(report: OptimizeReport) -> str:
    if report.applied:
        return "The change has been applied to the Skill."
    if report.verdict == "improved":
        return "Read the change first. To write it into the Skill, use skilled optimize --apply."
    return "To go on, use skilled optimize --resume." * report.can_resume


def _split(report: OptimizeReport) -> list[str]:
    """A cut is tested on every case, so it has none."""
    if report.goal == "shorter" or not report.held_out_cases:
        return []
    working, held_out = count(len(report.working_cases), "case"), first_few(report.held_out_cases)
    return [f"The search worked on {working}. Held out: {held_out}."]


def _final_test(report: OptimizeReport) -> Table:
    rows = [
        (
            case.case_id + " (seems worse)" * case.is_worse,
            f"{case.original_passes}/{case.original_trials}",
            f"{case.finalist_passes}/{case.finalist_trials}",
        )
        for case in report.final_cases
        if case.original_trials or case.finalist_trials
    ]
    return [("Case", "Original", str(report.finalist)), *rows] if rows else []


def _candidate(candidate: Candidate) -> CandidateView:
    trials = f" It had {count(candidate.trials, 'trial')}." * bool(candidate.trials)
    return CandidateView(
        candidate.id,
        FATES[candidate.fate],
        "good" if candidate.fate == "proven" else "plain",
        (candidate.reason + trials).strip(),
        candidate.description,
        _patch(candidate.patch, MOST_LINES_OF_A_CANDIDATE),
    )


def _patch(patch: str, most: int) -> PatchView:
    return PatchView(first_lines(patch, most, "optimize.json"))


def trials_view(name: str, rows: Iterable[Row]) -> ReportView:
    """An optimization's trials, a line for each case and version. It has no figures: the search chose its trials."""
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(f"{row.case_id} ({row.arm})", []).append(row)
    return ReportView(
        name=name,
        tone="plain",
        headline="These are the trials of an optimization.",
        summary="The search chose which to run, so their counts are no measure of a gain. Its own report has that.",
        sides=["Trials"],
        cases=[CaseView(title, _label(group), [group], group) for title, group in sorted(groups.items())],
    )


def _label(rows: list[Row]) -> str:
    passed = {row.status == "PASS" for row in rows if not row.is_missing}
    return "missing" if not passed else "flaky" if len(passed) > 1 else "passed" if True in passed else "failed"
