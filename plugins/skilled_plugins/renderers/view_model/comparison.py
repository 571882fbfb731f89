"""The view of a comparison: of two single runs by the documented rule, or of repeated runs by the test."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from skilled.contract.compare import NOT_PROOF
from skilled.contract.comparison import CaseChange, Comparison
from skilled.contract.fingerprints import NOT_COVERED, first_few
from skilled.contract.pairing import split_run
from skilled.contract.report import WITH_SKILL, Row
from skilled.plugin import Results
from skilled_plugins.renderers.view_model import contrast
from skilled_plugins.renderers.view_model.figures import change_table, in_common, setting
from skilled_plugins.renderers.view_model.findings import never_activated_warning
from skilled_plugins.renderers.view_model.matrix_comparison import ComparedAgent, matrix_comparison_view
from skilled_plugins.renderers.view_model.parts import (
    AFTER,
    BEFORE,
    LABELS,
    STILL_PASSING,
    CaseView,
    ReportView,
    Tone,
    one_sided_labels,
)
from skilled_plugins.renderers.view_model.verdicts import TONES, change_bars
from skilled_plugins.verdict_wording import OTHER_CHECKS, OTHER_MODELS, REASONS
from skilled_plugins.wording import count, percent

ONE_SAMPLE = (
    "Agents vary from run to run, so one trial a side proves neither a change nor its absence. "
    "To tell a real change from luck, use: skilled run --against OLD"
)
REGRADE = (
    "A difference may come from the checks alone. To mark both sides alike, use `skilled regrade` on the earlier run."
)


def comparison_view(comparison: Comparison, before: Results, after: Results) -> ReportView:
    """The view of two runs. A matrix is told agent by agent."""
    if not comparison.agents:
        return _agent_view(comparison, before, after)
    old, new, parts = split_run(before.reports), split_run(after.reports), []
    for each in comparison.agents:
        if each.comparison:
            sides = replace(before, reports=old[each.before or ""]), replace(after, reports=new[each.after or ""])
            parts.append(ComparedAgent(each.agent, each.comparison, _agent_view(each.comparison, *sides)))
    return matrix_comparison_view(comparison, parts)


def _agent_view(comparison: Comparison, before: Results, after: Results) -> ReportView:
    changes = [f"{line}." for line in comparison.input_changes or ()]
    caveats = [NOT_COVERED, NOT_PROOF]
    repeats = comparison.repeats
    cases = list(contrast.cases(repeats, before, after) if repeats else _cases(comparison, before, after))
    tone, headline = contrast.headline(repeats) if repeats else _headline(comparison, cases, after)
    first = [*[OTHER_MODELS] * comparison.models_differ, *[OTHER_CHECKS] * comparison.checks_differ]
    shared = in_common(before.rows, after.rows)
    findings = contrast.findings(repeats, *shared) if repeats else [ONE_SAMPLE] * (comparison.verdict != "incomplete")
    return ReportView(
        name=after.report.skill_name or before.report.skill_name,
        tone=tone,
        headline=" ".join([*first, headline]),
        summary="" if repeats else _summary(cases),
        alerts=[
            *([] if repeats else _lost_trials(comparison, after)),
            *(warning for warning in comparison.warnings if warning not in {*changes, *caveats}),
            *[REGRADE] * comparison.checks_differ,
            *never_activated_warning(after.report, [row for row in after.rows if not row.is_baseline]),
        ],
        findings=list(findings),
        bars=change_bars("Change", repeats.difference, repeats.verdict) if repeats else [],
        measures=change_table(*shared, pass_rate=True),
        sides=[BEFORE, AFTER],
        cases=cases,
        sections={
            "What differs between the runs": changes,
            "Compared by verdict alone": [] if repeats else _unscored(comparison, before, after),
            "Limits of a comparison": caveats,
        },
        facts=_facts(comparison, before, after),
    )


def _headline(comparison: Comparison, cases: Sequence[CaseView], after: Results) -> tuple[Tone, str]:
    """One trial a side proves nothing, so this says only what was seen."""
    paired = any(row.is_baseline for row in after.report.case_results)
    matched = count(comparison.summary.matched, "result" if paired else "case")
    labels, tone = Counter(case.label for case in cases), TONES[comparison.verdict]
    if comparison.incomplete_reason:
        return tone, f"Incomplete: {REASONS[comparison.incomplete_reason]}."
    if comparison.verdict == "regressed" and not labels["regressed"]:
        lost = comparison.summary.regressions
        return tone, f"Counted as a regression: {lost:,} of {matched} passed before and went unmeasured now."
    if comparison.verdict == "regressed":
        return tone, f"Regressed: {labels['regressed']:,} of {matched} did worse, on one trial a side."
    if comparison.verdict == "improved":
        return "plain", f"{labels['improved']:,} of {matched} did better and none did worse, on one trial a side."
    return tone, f"No regression seen in {matched}, on one trial a side."


def _lost_trials(comparison: Comparison, after: Results) -> Iterator[str]:
    lost = {(row.case_id, row.configuration) for row in after.report.case_results if row.is_missing}
    blameless = [
        case.case_id for case in comparison.cases if case.regression and (case.case_id, case.configuration) in lost
    ]
    if blameless and after.report.complete:
        yield f"Counted as regressed only because the new trial is missing: {first_few(blameless)}."


def _summary(cases: Sequence[CaseView]) -> str:
    labels = Counter(case.label for case in cases)
    return ", ".join(f"{labels[label]:,} {label}" for label in LABELS if labels[label]) + "." * bool(labels)


def _cases(comparison: Comparison, before: Results, after: Results) -> Iterator[CaseView]:
    old, new = _by_key(before), _by_key(after)
    one_sided = one_sided_labels(before, after)
    # Rows with and without a configuration never pair, so their names must differ.
    mixed = {None, WITH_SKILL} <= {case.configuration for case in comparison.cases}
    for case in comparison.cases:
        key = case.case_id, case.configuration
        plain = case.configuration is None or (case.configuration == WITH_SKILL and not mixed)
        name = case.case_id if plain else f"{case.case_id} ({case.configuration})"
        subject: list[Row] = [new[key]] if key in new else []
        note = _note(case, _caveats(case, old.get(key), new.get(key)))
        label = _label(case, old[key], new[key]) if key in old and subject else one_sided(case.case_id, case.change)
        yield CaseView(name, label, [[old.get(key)], [new.get(key)]], subject, note)


def _by_key(side: Results) -> dict[tuple[str, str | None], Row]:
    return {(row.case_id, row.configuration): row for row in side.report.case_results}


def _caveats(case: CaseChange, old: Row | None, new: Row | None) -> list[str]:
    """A failed gate leaves no score. That is news only where it may hide a change."""
    gated = [when for when, row in (("before", old), ("now", new)) if row and row.gates and row.gates.failures]
    if not (gated and old and new):
        return list(case.warnings)
    rest = [warning for warning in case.warnings if warning != case.score_warning]
    hidden = len(gated) == 1 and not case.status_changed
    return [f"A gate failed {gated[0]}, so only one side has a score.", *rest] if hidden else rest


def _label(case: CaseChange, old: Row, new: Row) -> str:
    if old.is_missing or new.is_missing:
        return "missing"
    if case.regression or case.improvement:
        return "regressed" if case.regression else "improved"
    return STILL_PASSING if new.status == "PASS" else "still failing"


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
    return [f"{why} ({first_few(dict.fromkeys(ids))})" for why, ids in cases.items() if why]


def _facts(comparison: Comparison, before: Results, after: Results) -> dict[str, str]:
    old, new = setting(before.reports), setting(after.reports)
    if repeats := comparison.repeats:
        old["Trials a side"] = f"{sum(case.before.trials for case in repeats.cases):,}"
        new["Trials a side"] = f"{sum(case.after.trials for case in repeats.cases):,}"
    sides = {name: [side.get(name, "not recorded") for side in (old, new)] for name in old | new}
    return {name: " → ".join(dict.fromkeys(values)) for name, values in sides.items()}
