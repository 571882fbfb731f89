"""The story of a comparison: of two single runs by the documented rule, or of repeated runs by the test."""

from collections.abc import Iterator

from skilled.contract.benchmark import tally
from skilled.contract.compare import NOT_PROOF, CaseChange, Comparison, Totals
from skilled.contract.fingerprints import NOT_COVERED, some
from skilled.contract.repeats import analyse
from skilled.contract.report import WITH_SKILL, Row
from skilled.plugin.renderer import Results
from skilled_plugins.renderers.story import contrast
from skilled_plugins.renderers.story.figures import change_table, in_common, setting
from skilled_plugins.renderers.story.findings import dormancy
from skilled_plugins.renderers.story.parts import AFTER, BEFORE, CaseStory, Story, Tone, bars
from skilled_plugins.wording import count, percent

ONE_SAMPLE = (
    "This rests on one trial a side, and agents vary from run to run. "
    "To tell a real regression from luck, use: skilled run --against OLD"
)


def comparison_story(comparison: Comparison, before: Results, after: Results) -> Story:
    changes = [f"{line}." for line in comparison.input_changes or ()]
    caveats = [NOT_COVERED, NOT_PROOF]
    repeats = comparison.repeats
    tone, headline = contrast.headline(repeats) if repeats else _headline(comparison.summary, before, after)
    shared = in_common(before.rows, after.rows)
    old, new = (analyse(rows).with_skill for rows in shared)
    return Story(
        name=after.report.skill_name or before.report.skill_name,
        tone=tone,
        headline=headline,
        summary="" if repeats else _summary(comparison.summary),
        alerts=[
            *([] if repeats else _lost_trials(comparison, after)),
            *(warning for warning in comparison.warnings if warning not in {*changes, *caveats}),
            *dormancy(after.report, [row for row in after.rows if not row.is_baseline]),
        ],
        findings=list(contrast.findings(repeats, old, new)) if repeats else [ONE_SAMPLE] * comparison.has_regressions,
        bars=[
            *bars((BEFORE, old.rate if old else None), (AFTER, new.rate if new else None)),
            *bars(("Change", repeats.difference if repeats else None), signed=True),
        ],
        measures=change_table(*shared),
        sides=[BEFORE, AFTER],
        cases=list(contrast.cases(repeats, before, after) if repeats else _cases(comparison, before, after)),
        sections={
            "What differs between the runs": changes,
            "Compared by verdict alone": [] if repeats else _unscored(comparison, before, after),
            "Limits of a comparison": caveats,
        },
        facts=_facts(before, after),
    )


def _headline(totals: Totals, before: Results, after: Results) -> tuple[Tone, str]:
    if not totals.matched:
        return "warn", "Nothing was compared."
    paired = any(row.is_baseline for row in after.report.case_results)
    matched = count(totals.matched, "result" if paired else "case")
    if totals.regressions:
        return "bad", f"Regressed: {totals.regressions:,} of {matched} got worse."
    if not all(side.report.complete and not tally(side.report.case_results).missing for side in (before, after)):
        return "warn", f"Incomplete: no regression in {matched}, but not everything was measured."
    if totals.improvements:
        return "good", f"Improved: {totals.improvements:,} of {matched} got better, and none got worse."
    return "plain", f"No regression and no improvement in {matched}."


def _lost_trials(comparison: Comparison, after: Results) -> Iterator[str]:
    lost = {(row.case_id, row.configuration) for row in after.report.case_results if row.is_missing}
    if blameless := [
        case.case_id for case in comparison.cases if case.regression and (case.case_id, case.configuration) in lost
    ]:
        yield f"Counted as regressed only because the new trial is missing: {some(blameless)}."


def _summary(totals: Totals) -> str:
    return (
        f"{count(totals.regressions, 'regression')}, {count(totals.improvements, 'improvement')}, "
        f"{totals.unchanged:,} unchanged, {totals.added:,} added, {totals.removed:,} removed."
    )


def _cases(comparison: Comparison, before: Results, after: Results) -> Iterator[CaseStory]:
    old, new = _by_key(before), _by_key(after)
    # Rows with and without a configuration never pair, so their names must differ.
    mixed = {None, WITH_SKILL} <= {case.configuration for case in comparison.cases}
    for case in comparison.cases:
        key = case.case_id, case.configuration
        plain = case.configuration is None or (case.configuration == WITH_SKILL and not mixed)
        name = case.case_id if plain else f"{case.case_id} ({case.configuration})"
        subject: list[Row] = [new[key]] if key in new else []
        note = _note(case, _caveats(case, old.get(key), new.get(key)))
        yield CaseStory(name, _label(case), [[old.get(key)], [new.get(key)]], subject, note)


def _by_key(side: Results) -> dict[tuple[str, str | None], Row]:
    return {(row.case_id, row.configuration): row for row in side.report.case_results}


def _caveats(case: CaseChange, old: Row | None, new: Row | None) -> list[str]:
    """A failed gate leaves no score. That is news only where it may hide a change."""
    gated = [when for when, row in (("before", old), ("now", new)) if row and row.gates and row.gates.failures]
    if not (gated and old and new):
        return list(case.warnings)
    rest = [warning for warning in case.warnings if not warning.startswith("Scores are not comparable")]
    hidden = len(gated) == 1 and not case.status_changed
    return [f"A gate failed {gated[0]}, so only one side has a score.", *rest] if hidden else rest


def _label(case: CaseChange) -> str:
    return "regressed" if case.regression else "improved" if case.improvement else case.change


def _note(case: CaseChange, caveats: list[str]) -> str:
    statuses = " → ".join(dict.fromkeys(filter(None, (case.before_status, case.after_status))))
    moved = case.score and case.score.delta
    score = f", score {percent(case.score.before)} → {percent(case.score.after)}" if case.score and moved else ""
    return " ".join([f"{statuses}{score}{'.' if caveats else ''}", *caveats])


def _unscored(comparison: Comparison, before: Results, after: Results) -> list[str]:
    """A case that looks unchanged may hide a fall in its score. One with no judge has none to hide."""
    old, new = _by_key(before), _by_key(after)
    cases: dict[str, list[str]] = {}
    for case in comparison.cases:
        key = case.case_id, case.configuration
        if case.change == "unchanged" and new[key].grading:
            cases.setdefault(" ".join(_caveats(case, old[key], new[key])), []).append(case.case_id)
    return [f"{why} ({some(dict.fromkeys(ids))})" for why, ids in cases.items() if why]


def _facts(before: Results, after: Results) -> dict[str, str]:
    old, new = (setting(side.report) | {"Trials a side": f"{len(side.rows):,}"} for side in (before, after))
    return {
        name: old[name] if old[name] == new[name] else f"{old[name] or 'not recorded'} → {new[name] or 'not recorded'}"
        for name in old
        if old[name] or new[name]
    }
