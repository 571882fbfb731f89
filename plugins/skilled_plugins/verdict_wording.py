"""A verdict on two sides in words, for `--against` and for `compare` on repeated runs.

A headline holds only what is proven. What was merely seen is in the notes, with its counts.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from skilled.contract.fingerprints import first_few
from skilled.contract.report import Row
from skilled.contract.statistics import FEWEST_MOVED_CASES, highest_failure_rate
from skilled.contract.verdict import Answer, CaseVerdict, IncompleteReason
from skilled_plugins.wording import TRIGGER_TEST, count, listed, not_offered, percent

if TYPE_CHECKING:
    from skilled.contract.contrast import CaseContrast

MOST_NAMED = 3
SUSPECT_CHANGE = 0.5
OTHER_MODELS = "The two sides ran on different models."
OTHER_CHECKS = "The two sides were marked by different checks."
REASONS: dict[IncompleteReason, str] = {
    "stopped_early": "a run stopped early, and a regression could hide in the trials that it lacks",
    "missing_trials": "the answer depends on trials that were lost to errors",
    "not_offered": "the answer depends on trials in which the model was not shown the Skill",
    "nothing_passed": "no case passed or earned a score before, so none could have shown a regression",
    "never_loaded": "the new Skill never loaded, so its instructions were not tested",
    "nothing_shared": "the runs have no case in common, so nothing was compared",
    "unproven_drop": "some cases did worse with the same inputs, and one trial a side cannot tell a break from luck",
    "too_few_trials": "with so few separate trials, even failing all of them would not have proven a regression",
    "not_compared": "its results could not be compared",
}


def with_doubts(answer: str, models_differ: bool, checks_differ: bool = False) -> str:
    """An answer about two sides, after whatever else could explain it."""
    return " ".join([*[OTHER_MODELS] * models_differ, *[OTHER_CHECKS] * checks_differ, answer])


def headline(
    answer: Answer, reason: IncompleteReason | None, cases: Sequence[CaseVerdict], triggers: Collection[str] = ()
) -> str:
    """Whether it broke, in one sentence. `triggers` are the ids of the trigger tests."""
    if answer == "incomplete":
        return f"Incomplete: {REASONS[reason or 'missing_trials']}."
    if answer == "no_change_found":
        tested = [case.case_id for case in cases if case.could_fall and not case.spared]
        suspects, spared = sum(case.suspect for case in cases), sum(case.spared for case in cases)
        if spared == len(cases):
            return "No change found, but no trial read anything that changed."
        hopeless = len(cases) - len(tested) - spared
        doubt = f", but {suspects:,} may have got worse" if suspects else ""
        rest = f"; {hopeless:,} more failed outright before, so could not show one" if hopeless else ""
        rest += f"; {spared:,} more read nothing that changed" if spared else ""
        return f"No change found in {counted_apart(tested, triggers)}{doubt}{rest}."
    worse = answer == "regressed"
    proven = [case for case in cases if (case.confirmed if worse else case.improvement_confirmed)]
    unnamed = f"at least one case got {'worse' if worse else 'better'}, though the trials do not prove which"
    # An agent that does nothing meets every check that only forbids something.
    doubt = "; no trial passed, so only scores rose" * (not worse and not any(case.new_passes for case in cases))
    return f"{answer.capitalize()}: {_changes(proven, triggers) or unnamed}{doubt}."


def counted_apart(case_ids: Collection[str], triggers: Collection[str]) -> str:
    """How many cases these are, with the trigger tests among them apart."""
    probes = sum(case_id in triggers for case_id in case_ids)
    kinds = {"task" if triggers else "case": len(case_ids) - probes, TRIGGER_TEST: probes}
    return listed(count(number, noun) for noun, number in kinds.items() if number) or "0 cases"


def other_changes(answer: Answer, cases: Sequence[CaseVerdict], triggers: Collection[str] = ()) -> Iterator[str]:
    """The cases that moved, and that the headline does not name."""
    if suspects := [case for case in cases if case.suspect and not case.confirmed]:
        yield f"Suspected of getting worse, but not proven by their own trials: {_changes(suspects, triggers)}."
    if stopped := [case for case in cases if _stopped_passing(case) and not case.suspect]:
        yield f"Passed before and not once now, which could be luck or a broken case: {_changes(stopped, triggers)}."
    unsure = [case for case in cases if case.improved and not case.improvement_confirmed]
    if unsure and answer in ("regressed", "improved"):
        yield f"Seemingly better, but not proven by their own trials: {_changes(unsure, triggers)}."
    if answer == "regressed" and (better := [case for case in cases if case.improvement_confirmed]):
        yield f"Proven better all the same: {_changes(better, triggers)}."


def could_have_missed(cases: Sequence[CaseVerdict]) -> Iterator[str]:
    """What finding no regression leaves open. Only a case that passed before can pass less often."""
    if passing := [case for case in cases if case.passed_before and case.new_trials and not case.spared]:
        rates = {case.case_id: highest_failure_rate(case.new_passes, case.new_trials) for case in passing}
        case = max(passing, key=lambda case: rates[case.case_id])
        often = f"up to {percent(rates[case.case_id])} of the time" if case.new_passes else "every time"
        yield (
            f"This does not prove that nothing got worse. The least sure case, {case.case_id}, passed "
            f"{case.new_passes} of {count(case.new_trials, 'trial')} now, so it could fail {often} "
            "and have been missed."
        )
    if scored := [case.case_id for case in cases if case.old_score and not case.old_passes]:
        yield f"Never passed before, so only a fall in the score could have shown: {first_few(scored)}."
    if hopeless := [case.case_id for case in cases if case.old_trials and not (case.could_fall or case.spared)]:
        yield f"Failed outright in every trial before, and so cannot show a regression: {first_few(hopeless)}."


def too_small(cases: int) -> str | None:
    if cases >= FEWEST_MOVED_CASES:
        return None
    return (
        f"This run is too small to speak for other tasks: that takes at least {FEWEST_MOVED_CASES} cases, "
        f"and it has {cases}. The verdict holds for {'this case' if cases == 1 else 'these cases'} alone."
    )


def missing_trials(rows: Sequence[Row]) -> Iterator[str]:
    yield from not_offered(rows)
    if lost := sum(row.is_missing and row.error_cause != "not_offered" for row in rows):
        yield f"Missing because of infrastructure or grader errors: {count(lost, 'trial')}."


def case_counts(case: CaseVerdict) -> str:
    counts = f"passed {case.old_passes} of {case.old_trials} before and {case.new_passes} of {case.new_trials} now"
    if not (case.old_trials or case.new_trials):
        counts = "had no graded trial"
    elif not case.old_trials and (case.spared or case.stored_trials or not case.missing):
        counts = f"passed {case.new_passes} of {case.new_trials} now"
        if case.stored_trials:
            counts += f", and {case.stored_passes} of {count(case.stored_trials, 'stored trial')} before"
    if case.spared:
        counts += ", and read nothing that changed"
    if scores := _telling_scores(case):
        counts += f", and met {percent(scores[0])} of its checks before and {percent(scores[1])} now"
    return f"{counts}, with {case.missing} missing" if case.missing else counts


def as_verdict(case: "CaseContrast") -> CaseVerdict:
    """A case of two repeated runs, in the terms of `--against`."""
    old, new = case.before, case.after
    rates = case.scores or ((old.rate.value, new.rate.value) if old.rate and new.rate else (0, 0))
    stands_out = case.confirmed or abs(rates[1] - rates[0]) >= SUSPECT_CHANGE
    return CaseVerdict(
        case_id=case.case_id,
        old_passes=old.passes,
        old_trials=old.trials,
        new_passes=new.passes,
        new_trials=new.trials,
        missing=old.missing + new.missing,
        old_score=case.scores[0] if case.scores else None,
        new_score=case.scores[1] if case.scores else None,
        suspect=stands_out and case.change == "worse",
        confirmed=case.confirmed and case.change == "worse",
        improved=stands_out and case.change == "better",
        improvement_confirmed=case.confirmed and case.change == "better",
    )


def seen_change(case: CaseVerdict) -> float:
    """Now less before: in the pass rate, or in the score if the pass rate is the same."""
    scores = _telling_scores(case)
    return _rate_change(case) or (scores[1] - scores[0] if scores else 0)


def _telling_scores(case: CaseVerdict) -> tuple[float, float] | None:
    """The scores, if they moved where the passes do not show the change."""
    old, new, passes = case.old_score, case.new_score, _rate_change(case)
    shown = passes < 0 if case.suspect else passes > 0 if case.improved else passes != 0
    return None if shown or old is None or new is None or percent(old) == percent(new) else (old, new)


def _rate_change(case: CaseVerdict) -> float:
    measured = case.old_trials and case.new_trials
    return case.new_passes / case.new_trials - case.old_passes / case.old_trials if measured else 0


def _stopped_passing(case: CaseVerdict) -> bool:
    return case.passed_before and bool(case.new_trials) and not (case.new_passes or case.spared)


def _changes(cases: Sequence[CaseVerdict], triggers: Collection[str]) -> str:
    """The largest changes first."""
    named = sorted(cases, key=lambda case: -abs(seen_change(case)))[:MOST_NAMED]
    rest = [f"and {count(len(cases) - MOST_NAMED, 'more case')}"] if len(cases) > MOST_NAMED else []
    told = (
        f"{f'the {TRIGGER_TEST} ' * (case.case_id in triggers)}{case.case_id} {case_counts(case)}" for case in named
    )
    return "; ".join([*told, *rest])
