"""An optimization, as every page shows it. Only the final test gives a gain, so no other rate is shown as one."""

from dataclasses import dataclass
from typing import NamedTuple

from skilled_plugins.headlines import Tone
from skilled_plugins.optimization.report import Answer, Candidate, OptimizeReport
from skilled_plugins.optimization.shortening import part_table
from skilled_plugins.optimization.wording import FATES, cost_in_words, gain_in_words
from skilled_plugins.view_model.culprits import CulpritLine, patch_lines
from skilled_plugins.view_model.parts import ReportView, Table
from skilled_plugins.wording import count

MOST_LINES, MOST_LINES_OF_A_CANDIDATE = 400, 100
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

    caption = "More trials go where a difference would show, so these counts cannot be added up to a pass rate."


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
        findings=[*_gain(report), *_held_out(report), cost_in_words(report)],
        parts=[*map(tuple, part_table(report.shortening))] if report.shortening else [],
        final_test=_final_test(report),
        candidates=[*map(_candidate, report.candidates)],
        facts={name: value for name, value in facts.items() if value},
    )


def _next_step(report: OptimizeReport) -> str:
    if report.applied:
        return "The change has been applied to the Skill."
    if report.verdict == "improved":
        return "Read the change first. To write it into the Skill, use skilled optimize --apply."
    return "To go on, use skilled optimize --resume." * report.can_resume


def _gain(report: OptimizeReport) -> list[str]:
    is_shown = report.verdict == "improved" and report.gain
    return [f"The gain on the held-out cases is {gain_in_words(report.gain)}."] if is_shown and report.gain else []


def _held_out(report: OptimizeReport) -> list[str]:
    if not report.held_out_cases:
        return []
    split = f"The search had {count(len(report.working_cases), 'working case')}, and {len(report.held_out_cases):,}"
    uses = count(report.held_out_uses, "earlier final test") if report.held_out_uses else "No earlier final test"
    return [f"{split} held out. {uses} used these held-out cases."]


def _final_test(report: OptimizeReport) -> Table:
    rows = [
        (
            case.case_id + " (seems worse)" * case.is_worse,
            "held out" if case.case_id in report.held_out_cases else "working",
            f"{case.original_passes}/{case.original_trials}",
            f"{case.finalist_passes}/{case.finalist_trials}",
        )
        for case in report.final_cases
        if case.original_trials or case.finalist_trials
    ]
    return [("Case", "Kind", "Original", str(report.finalist)), *rows] if rows else []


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
    lines = list(patch_lines(patch, names_files=True))
    if rest := len(lines[most:]):
        lines[most:] = [CulpritLine("gap", 0, f"and {count(rest, 'more line')}, in optimize.json")]
    return PatchView(lines)


def trials_view(view: ReportView) -> ReportView:
    """The view of an optimization's trials, without the figures that compare arms: the search chose its trials."""
    return ReportView(
        name=view.name,
        tone="plain",
        headline="These are the trials of an optimization.",
        summary="The search chose which to run, so their counts are no measure of a gain. Its own report has that.",
        sides=view.sides,
        cases=view.cases,
        facts=view.facts,
    )
