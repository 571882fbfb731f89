"""The view of a comparison: of two single runs by the documented rule, or of repeated runs by the test."""

from collections.abc import Iterator, Sequence

from skilled.contract.compare import NOT_PROOF
from skilled.contract.comparison import Comparison
from skilled.contract.contrast import Contrast
from skilled.contract.coverage import never_ran
from skilled.contract.fingerprints import NOT_COVERED, first_few
from skilled.contract.repeats import by_case, distinct
from skilled.contract.report import WITH_SKILL, WITHOUT_SKILL, Row
from skilled.plugin import Results
from skilled_plugins.headlines.change import PairedRows, comparison_headline, paired_rows
from skilled_plugins.verdict_wording import as_verdict
from skilled_plugins.view_model import contrast
from skilled_plugins.view_model.facts import setting
from skilled_plugins.view_model.figures import PASS_RATE, change_figures
from skilled_plugins.view_model.findings import never_activated_warning, retries
from skilled_plugins.view_model.parts import AFTER, BEFORE, NOT_RUN, STILL_PASSING, CaseView, ReportView
from skilled_plugins.view_model.verdicts import case_view, change_bars, label_counts
from skilled_plugins.wording import percent

TRIALS_COMPARED = "Trials compared"
ONE_SAMPLE = (
    "Agents vary from run to run, so one trial a side proves neither a change nor its absence. "
    "To tell a real change from luck, use: skilled run --against OLD"
)
REGRADE = (
    "A difference may come from the checks alone. To mark both sides alike, use `skilled regrade` on the earlier run."
)


def single_agent_comparison_view(comparison: Comparison, before: Results, after: Results) -> ReportView:
    changes = [f"{line}." for line in comparison.input_changes or ()]
    caveats = [NOT_COVERED, NOT_PROOF]
    headline, repeats = comparison_headline(comparison, before, after), comparison.repeats
    lone = _lone_baseline(before, after)
    pairs = [] if repeats else list(paired_rows(comparison, before, after))
    pairs = [pair for pair in pairs if not (lone and pair.change.configuration == WITHOUT_SKILL)]
    old, new = (distinct(row for row in side.rows if not row.is_baseline) for side in (before, after))
    unrun = {"added": _not_run(before), "removed": _not_run(after)}
    cases = list(_repeated_cases(repeats, old, new, unrun) if repeats else _single_cases(pairs, unrun))
    verdict = comparison.verdict  # The headline of a regression says this itself.
    is_unproven = verdict == "no_change_found" or (verdict == "improved" and comparison.could_be_luck)
    figures = change_figures(old, new, pass_rates=True)
    view = ReportView(
        name=after.report.skill_name or before.report.skill_name,
        tone=headline.tone,
        headline=headline.text,
        summary=label_counts(cases),
        alerts=[
            *(_lost_trials(pairs) if after.report.complete else ()),
            *(warning for warning in comparison.warnings if warning not in {*changes, *caveats}),
            *[REGRADE] * comparison.checks_differ,
            *never_activated_warning(after.report, new),
        ],
        findings=[
            *(contrast.findings(repeats, old, new) if repeats else [ONE_SAMPLE] * is_unproven),
            *retries([*old, *new]),
            *lone,
        ],
        methods=[*(contrast.methods(repeats, old, new) if repeats else ()), *caveats],
        measures=figures.table,
        caption=figures.caption,
        sides=[BEFORE, AFTER],
        cases=cases,
        sections={"What differs between the runs": changes, "Compared by verdict alone": _unscored(pairs)},
        facts=_facts(repeats, before, after),
    )
    if repeats and not repeats.shared_samples:
        shown = next((change for label, *_, change in figures.table if label == PASS_RATE.label), "")
        planned = [*old, *never_ran(before.reports)], [*new, *never_ran(after.reports)]
        view.bars = [bar._replace(shown_as=shown) for bar in change_bars("Change", *planned, repeats.verdict)]
    return view


def _lone_baseline(before: Results, after: Results) -> list[str]:
    """Trials that the other run was never asked for are not cases that were added or removed."""
    runs = {"earlier": before, "later": after}
    having = [name for name, run in runs.items() if any(row.is_baseline for row in run.rows)]
    if len(having) != 1:
        return []
    return [f"Only the {having[0]} run has trials without the Skill, and they are left out."]


def _not_run(side: Results) -> set[str]:
    """A case that a run stopped before, or filtered out, was neither added nor removed."""
    return {*side.report.filtered_out, *(row.case_id for row in never_ran(side.reports))}


def _repeated_cases(
    repeats: Contrast, before: Sequence[Row], after: Sequence[Row], unrun: dict[str, set[str]]
) -> Iterator[CaseView]:
    old, new = by_case(before), by_case(after)
    yield from (case_view(as_verdict(case), repeats.verdict, old, new) for case in repeats.cases)
    for change, case_ids in (("added", repeats.added), ("removed", repeats.removed)):
        for name in case_ids:
            label = NOT_RUN if name in unrun[change] else change
            yield CaseView(name, label, [old.get(name, []), new.get(name, [])], new.get(name, []))


def _single_cases(pairs: Sequence[PairedRows], unrun: dict[str, set[str]]) -> Iterator[CaseView]:
    # Rows with and without a configuration never pair, so their names must differ.
    mixed = {None, WITH_SKILL} <= {pair.change.configuration for pair in pairs}
    for pair in pairs:
        case, old, new = pair
        plain = case.configuration is None or (case.configuration == WITH_SKILL and not mixed)
        name = case.case_id if plain else f"{case.case_id} ({case.configuration})"
        label = NOT_RUN if case.case_id in unrun.get(case.change, ()) else _label(pair)
        yield CaseView(name, label, [[old], [new]], [new] if new else [], _note(pair))


def _label(pair: PairedRows) -> str:
    """One trial a side proves nothing, so no case is called regressed or improved."""
    case, old, new = pair
    if not (old and new):
        return case.change
    if not pair.is_measured:
        return "missing"
    if case.regression or case.improvement:
        return "did worse" if case.regression else "did better"
    return STILL_PASSING if new.status == "PASS" else "still failing"


def _note(pair: PairedRows) -> str:
    case, caveats = pair.change, _caveats(pair)
    statuses = " → ".join(dict.fromkeys(filter(None, (case.before_status, case.after_status))))
    moved = case.score and case.score.delta
    score = f", score {percent(case.score.before)} → {percent(case.score.after)}" if case.score and moved else ""
    return " ".join([f"{statuses}{score}{'.' if caveats else ''}", *caveats])


def _caveats(pair: PairedRows) -> list[str]:
    """A failed gate leaves no score, nor does having no judge. That is news only where it may hide a change."""
    case, old, new = pair
    gated = [when for when, row in (("before", old), ("now", new)) if row and row.gates and row.gates.failures]
    if not (old and new) or (not gated and (old.grading or new.grading)):
        return list(case.warnings)
    rest = [warning for warning in case.warnings if warning != case.score_warning]
    hidden = len(gated) == 1 and not case.status_changed
    return [f"A gate failed {gated[0]}, so only one side has a score.", *rest] if hidden else rest


def _lost_trials(pairs: Sequence[PairedRows]) -> Iterator[str]:
    if blameless := [case.case_id for case, _, new in pairs if case.regression and new and new.is_missing]:
        yield f"Counted as regressed only because the new trial is missing: {first_few(blameless)}."


def _unscored(pairs: Sequence[PairedRows]) -> list[str]:
    """A case that looks unchanged may hide a fall in its score. One with no judge has none to hide."""
    cases: dict[str, list[str]] = {}
    for pair in pairs:
        if pair.change.change == "unchanged" and pair.new and pair.new.grading:
            cases.setdefault(" ".join(_caveats(pair)), []).append(pair.change.case_id)
    return [f"{why} ({first_few(dict.fromkeys(ids))})" for why, ids in cases.items() if why]


def _facts(repeats: Contrast | None, before: Results, after: Results) -> dict[str, str]:
    old, new = setting(before.reports), setting(after.reports)
    sides = {name: [side.get(name, "not recorded") for side in (old, new)] for name in old | new}
    found = {name: " → ".join(dict.fromkeys(values)) for name, values in sides.items()}
    if repeats:
        then, now = sum(case.before.trials for case in repeats.cases), sum(case.after.trials for case in repeats.cases)
        found[TRIALS_COMPARED] = f"{then:,} before, {now:,} now"
    return found
