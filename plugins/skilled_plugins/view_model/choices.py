"""The table of which Skill takes whose prompts, for one suite or for a repository."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from skilled.contract.choices import SkillChoices, count_choices
from skilled.contract.report import Report, Row
from skilled.plugin import Results
from skilled_plugins.view_model.parts import Table

TITLE = "Which Skill takes whose prompts, in trials"
HEADING = ("Skill", "Got its own prompts", "The rest went to", "False fires", "On the prompts of")
MAX_LINES, MAX_NAMES = 25, 3
ALWAYS_LISTED = 8
"""With no more Skills than this, those that did nothing wrong have a line too."""


def choices_in(runs: Iterable[Results]) -> list[SkillChoices]:
    """For the Skills as they are now, with the most mistakes first. Empty if there was only one to choose."""
    entries = count_choices(pair for results in runs for pair in _rows_by_report(results))
    return entries if len({entry.skill for entry in entries}) > 1 else []


def choice_tables(runs: Iterable[Results]) -> dict[str, Table]:
    """The table under its title, or nothing. The Skills that are not listed share one line."""
    if not (entries := choices_in(runs)):
        return {}
    listed = [entry for entry in entries if len(entries) <= ALWAYS_LISTED or entry.mistakes or entry.own_unmeasured]
    shown = {id(entry): _line(entry) for entry in listed[:MAX_LINES]}
    table = [HEADING, *shown.values()]
    if rest := [entry for entry in entries if id(entry) not in shown]:
        table.append(_line_for_all(rest, "the other" if shown else "all"))
    unclaimed = Counter[str]()
    for entry in (entry for entry in entries if entry.unclaimed):
        unclaimed[entry.skill] += entry.unclaimed
    if unclaimed:
        table.append(("(unclaimed prompts)", "", ", ".join(_commonest(unclaimed)), "", ""))
    return {TITLE: table}


def _rows_by_report(results: Results) -> list[tuple[Report, Sequence[Row]]]:
    """The report of a run with a verdict has only its first round."""
    if results.new_rows:
        return [(results.report, results.new_rows)]
    return [(report, report.case_results) for report in results.reports]


def _line(entry: SkillChoices) -> tuple[str, ...]:
    ruled_out = max(entry.false_fires - sum(entry.fired_on.values()), 0)
    return (
        f"{entry.skill} ({entry.agent})" if entry.agent else entry.skill,
        _got([entry]),
        ", ".join([*_commonest(entry.lost_to), *[f"no Skill ({entry.lost_to_none:,})"] * bool(entry.lost_to_none)]),
        f"{entry.false_fires:,} of {entry.other_trials:,}" if entry.other_trials else "not tested",
        ", ".join([*_commonest(entry.fired_on), *[f"unclaimed ({ruled_out:,})"] * bool(ruled_out)]),
    )


def _line_for_all(entries: Sequence[SkillChoices], which: str) -> tuple[str, ...]:
    return f"({which} {len(entries):,})", _got(entries), "", f"{sum(entry.false_fires for entry in entries):,}", ""


def _got(entries: Sequence[SkillChoices]) -> str:
    chosen, trials = sum(entry.own_chosen for entry in entries), sum(entry.own_trials for entry in entries)
    unmeasured = sum(entry.own_unmeasured for entry in entries)
    parts = [*[f"{chosen:,} of {trials:,}"] * bool(trials), *[f"{unmeasured:,} not measured"] * bool(unmeasured)]
    return ", ".join(parts) or "not tested"


def _commonest(counts: Mapping[str, int]) -> list[str]:
    names = sorted(counts, key=lambda name: (-counts[name], name))
    rest = [f"{len(names) - MAX_NAMES:,} more"] * (len(names) > MAX_NAMES)
    return [*(f"{name} ({counts[name]:,})" for name in names[:MAX_NAMES]), *rest]
