"""The parts that `--against` and `compare` tell alike."""

from collections import Counter
from collections.abc import Mapping, Sequence

from skilled.contract.contrast import pass_rate_change
from skilled.contract.report import Row
from skilled.contract.verdict import Answer, CaseVerdict
from skilled_plugins.verdict_wording import case_counts, seen_change
from skilled_plugins.view_model.parts import LABELS, NOT_RUN, STILL_PASSING, Bar, CaseView
from skilled_plugins.wording import count, trigger_tests

SIGNS: dict[Answer, int] = {"regressed": -1, "improved": 1, "no_change_found": 0}

_Rows = Mapping[str, Sequence[Row]]


def change_bars(label: str, before: Sequence[Row], after: Sequence[Row], answer: Answer) -> list[Bar]:
    """A bar for the tasks' average change, only where it agrees with the verdict, which is about single cases."""
    triggers = trigger_tests([*before, *after])
    change = pass_rate_change(*([row for row in side if row.case_id not in triggers] for side in (before, after)))
    return [Bar(label, change, signed=True)] if change and change.sign == SIGNS.get(answer) else []


def label_counts(cases: Sequence[CaseView]) -> str:
    """How many cases have each label, with trigger tests and baseline trials apart."""
    kinds: dict[str, Counter[str]] = {"Tasks": Counter(), "Trigger tests": Counter(), "Without the Skill": Counter()}
    for case in cases:
        is_baseline = any(row and row.is_baseline for side in case.sides for row in side)
        kinds["Without the Skill" if is_baseline else "Trigger tests" if case.is_trigger_test else "Tasks"][
            case.label
        ] += 1
    has_others = kinds["Tasks"].total() < len(cases)
    return " ".join(
        f"{kind}: " * has_others + ", ".join(f"{labels[label]:,} {label}" for label in LABELS if labels[label]) + "."
        for kind, labels in kinds.items()
        if labels
    )


def case_view(case: CaseVerdict, answer: Answer, old: _Rows, new: _Rows) -> CaseView:
    label, before, now = _label(case, answer), old.get(case.case_id, []), new.get(case.case_id, [])
    doubt = "which could be luck" if label in ("suspect", "did worse", "did better") else ""
    counts = case_counts(case) if label != NOT_RUN else ""
    trials = _trial_counts(case) if label == STILL_PASSING else ""
    return CaseView(case.case_id, label, [before, now], now, ", ".join(filter(None, [counts, doubt])), trials)


def _trial_counts(case: CaseVerdict) -> str:
    if not case.old_trials:
        return f"{count(case.new_trials, 'trial')} now"
    return f"{count(case.old_trials, 'trial')} before and {case.new_trials} now"


def _label(case: CaseVerdict, answer: Answer) -> str:
    if case.suspect:
        return "regressed" if case.confirmed and answer == "regressed" else "suspect"
    if not case.new_trials or (case.missing and not (case.old_trials or case.spared or case.stored_trials)):
        return "missing" if case.missing else NOT_RUN
    if not (case.old_trials or case.spared):
        if not case.stored_trials:
            return "passed" if case.new_passes == case.new_trials else "flaky" if case.new_passes else "failed"
        if bool(case.new_passes) != case.passed_before:
            return "did better" if case.new_passes else "did worse"
    if case.improvement_confirmed and answer in ("improved", "regressed"):
        return "improved"
    if not case.spared and (change := seen_change(case)):
        return "did better" if change > 0 else "did worse"
    return STILL_PASSING if case.new_passes == case.new_trials else "flaky" if case.new_passes else "still failing"
