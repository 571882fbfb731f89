"""The table of which Skill takes whose prompts, for one suite or for a repository."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from skilled.contract.choices import SkillChoices, count_choices
from skilled.contract.report import Report, Row
from skilled.plugin import Results
from skilled_plugins.wording import count

TITLE = "Which Skill takes whose prompts"
HEADING = ("Skill", "Got its own prompts", "The rest went to", "False fires", "On the prompts of")
MAX_LINES, MAX_NAMES = 25, 3
ALWAYS_LISTED = 8
"""With no more Skills than this, those that did nothing wrong have a line too."""


class ChoiceTable(NamedTuple):
    """A table whose first row is its heading, and the sentences below it. It is empty with one Skill alone."""

    rows: Sequence[tuple[str, ...]] = ()
    notes: Sequence[str] = ()


def choice_table(runs: Iterable[Results]) -> ChoiceTable:
    """For the Skills as they are now. Those with the most mistakes come first."""
    entries = count_choices(pair for results in runs for pair in _rows_by_report(results))
    if len({entry.skill for entry in entries}) < 2:
        return ChoiceTable()
    telling = [entry for entry in entries if entry.mistakes or entry.own_unmeasured]
    shown = entries if len(entries) <= ALWAYS_LISTED else telling[:MAX_LINES]
    rows = [HEADING, *map(_line, shown)] if shown else []
    return ChoiceTable(rows, list(_notes(entries, len(shown), max(len(telling) - len(shown), 0))))


def _rows_by_report(results: Results) -> list[tuple[Report, Sequence[Row]]]:
    """The report of a run with a verdict has only its first round."""
    if results.verdict:
        return [(results.report, results.new_rows)]
    return [(report, report.case_results) for report in results.reports]


def _line(entry: SkillChoices) -> tuple[str, ...]:
    got = [f"{entry.own_chosen:,} of {entry.own_trials:,}"] * bool(entry.own_trials)
    got += [f"{entry.own_unmeasured:,} not measured"] * bool(entry.own_unmeasured)
    ruled_out = max(entry.false_fires - sum(entry.fired_on.values()), 0)
    return (
        f"{entry.skill} ({entry.agent})" if entry.agent else entry.skill,
        ", ".join(got) or "none tested",
        ", ".join([*_commonest(entry.lost_to), *[f"no Skill ({entry.lost_to_none:,})"] * bool(entry.lost_to_none)]),
        f"{entry.false_fires:,} of {entry.other_trials:,}" if entry.other_trials else "none tested",
        ", ".join([*_commonest(entry.fired_on), *[f"no Skill ({ruled_out:,})"] * bool(ruled_out)]),
    )


def _commonest(counts: Mapping[str, int]) -> list[str]:
    names = sorted(counts, key=lambda name: (-counts[name], name))
    rest = [f"{len(names) - MAX_NAMES:,} more"] * (len(names) > MAX_NAMES)
    return [*(f"{name} ({counts[name]:,})" for name in names[:MAX_NAMES]), *rest]


def _notes(entries: Sequence[SkillChoices], shown: int, left_out: int) -> Iterator[str]:
    noun = "Skill and agent pair" if any(entry.agent for entry in entries) else "Skill"
    if shown:
        yield "The counts are of trials. A false fire is on another Skill's prompt, or on one that its suite rules out."
    if left_out:
        yield f"Not shown, with fewer mistakes: {count(left_out, f'more {noun}')}."
    if sound := len(entries) - shown - left_out:
        yield f"{count(sound, f'other {noun}' if shown else noun)} lost no prompt and had no false fire."
    unclaimed = Counter[str]()
    for entry in (entry for entry in entries if entry.unclaimed):
        unclaimed[entry.skill] += entry.unclaimed
    if unclaimed:
        yield f"Prompts that no suite claims for its Skill went to {', '.join(_commonest(unclaimed))}."
