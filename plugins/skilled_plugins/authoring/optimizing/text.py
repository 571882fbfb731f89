"""An optimization's report as text."""

from collections.abc import Iterator
from itertools import groupby

from skilled_plugins.optimization.report import OptimizeReport
from skilled_plugins.optimization.shortening import part_lines
from skilled_plugins.optimization.wording import FATES, cost_in_words
from skilled_plugins.wording import count, one_line

MOST_PATCH_LINES = 200


def describe(report: OptimizeReport) -> str:
    """The answer first, then the change, the final test, each candidate's fate and the cost."""
    details = (section(report) for section in (_patch, _parts, _final_test, _candidates))
    return "\n\n".join(filter(None, map("\n".join, ([report.summary], *details, report.notes, _facts(report)))))


def _patch(report: OptimizeReport) -> Iterator[str]:
    lines = report.patch.replace("\r\n", "\n").split("\n")[:-1]
    yield from lines[:MOST_PATCH_LINES]
    if len(lines) > MOST_PATCH_LINES:
        yield f"... and {count(len(lines) - MOST_PATCH_LINES, 'more line')} in skill.patch"


def _parts(report: OptimizeReport) -> list[str]:
    return list(part_lines(report.shortening)) if report.shortening else []


def _final_test(report: OptimizeReport) -> Iterator[str]:
    """The trials went where a difference would show, so the counts are not added up."""
    if not (cases := [case for case in report.final_cases if case.original_trials or case.finalist_trials]):
        return
    yield f"Trials passed in the final test, by the original and by {report.finalist}:"
    widest = min(max(len(case.case_id) for case in cases), 60)
    for case in cases:
        old, new = f"{case.original_passes}/{case.original_trials}", f"{case.finalist_passes}/{case.finalist_trials}"
        yield f"  {one_line(case.case_id, 60):{widest}}  {old:>7}  {new:>7}{'  worse' * case.is_worse}"


def _candidates(report: OptimizeReport) -> Iterator[str]:
    """Several in a row that were dropped for one reason share a line."""
    yield from ["Candidates:"] if report.candidates else []
    for _, group in groupby(report.candidates, lambda each: (each.reason, each.fate == "dropped" or each.id)):
        first, *others = group
        name = f"{first.id} to {others[-1].id}" if others else first.id
        trials = f" after {count(first.trials, 'trial')}" * bool(first.trials)
        yield f"  {name}: {FATES[first.fate]}{trials}. {first.reason}".rstrip()
        yield from [f"    {one_line(first.description, 300)}"] if first.description and not others else []


def _facts(report: OptimizeReport) -> Iterator[str]:
    proposer = f", with edits by {report.proposer}" if report.proposer else ""
    proposer = ", which also wrote the edits" if report.proposer == report.agent else proposer
    yield f"Measured on {report.agent}{proposer}."
    yield cost_in_words(report)
