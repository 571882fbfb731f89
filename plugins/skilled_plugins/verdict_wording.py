"""A verdict on two sides in words, for `--against` and for `compare` on repeated runs.

A headline holds only what is proven. What was merely seen is in the notes, with its counts.
"""

import math
from collections.abc import Iterator, Sequence

from skilled.contract.fingerprints import first_few
from skilled.contract.report import Row
from skilled.contract.statistics import FEWEST_MOVED_CASES, highest_failure_rate
from skilled.contract.verdict import Answer, CaseVerdict, IncompleteReason
from skilled_plugins.wording import count, not_offered, percent

MOST_NAMED = 3
OTHER_MODELS = "The two sides ran on different models."
OTHER_CHECKS = "The two sides were marked by different checks."
REASONS: dict[IncompleteReason, str] = {
    "stopped_early": "a run stopped early, and a regression could hide in the trials that it lacks",
    "missing_trials": "the answer depends on trials that were lost to errors",
    "not_offered": "the answer depends on trials in which the model was not shown the Skill",
    "nothing_passed": "no case passed or earned a score before, so none could have shown a regression",
    "never_loaded": "the new Skill never loaded, so its instructions were not tested",
    "nothing_shared": "the runs have no case in common, so nothing was compared",
    "too_few_trials": "with so few separate trials, even failing all of them would not have proven a regression",
}


def points(difference: float) -> str:
    """A difference of rates, signed. Only no difference reads as 0, so that no interval falsely seems to reach it."""
    return f"{math.copysign(max(abs(round(difference * 100)), 1), difference):+.0f}" if round(difference, 9) else "0"


def chance(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def headline(answer: Answer, reason: IncompleteReason | None, cases: Sequence[CaseVerdict], trials: int) -> str:
    return f"{_finding(answer, reason, cases)}. {count(trials, 'trial')}."


def _finding(answer: Answer, reason: IncompleteReason | None, cases: Sequence[CaseVerdict]) -> str:
    if answer == "incomplete":
        return f"Incomplete: {REASONS[reason or 'missing_trials']}"
    if answer == "no_change_found":
        tested = sum(case.could_fall for case in cases)
        rest = (
            f"; {len(cases) - tested:,} more failed outright before, so could not show one"
            if tested < len(cases)
            else ""
        )
        suspects = sum(case.suspect for case in cases)
        doubt = f", but {suspects:,} may have got worse" if suspects else ""
        return f"No change found in {count(tested, 'case')}{doubt}{rest}"
    worse = answer == "regressed"
    proven = [case for case in cases if (case.confirmed if worse else case.improvement_confirmed)]
    unnamed = f"at least one case got {'worse' if worse else 'better'}, though the trials do not prove which"
    return f"{answer.capitalize()}: {_changes(proven) or unnamed}"


def unproven(answer: Answer, cases: Sequence[CaseVerdict]) -> Iterator[str]:
    """The cases that moved without proof."""
    if suspects := [case for case in cases if case.suspect and not case.confirmed]:
        yield f"Suspected of getting worse, but not proven by their own trials: {_changes(suspects)}."
    if stopped := [case for case in cases if _stopped_passing(case) and not case.suspect]:
        yield f"Passed before and not once now, which could be luck or a broken case: {_changes(stopped)}."
    better = [case for case in cases if case.improved and not (case.improvement_confirmed and answer == "improved")]
    if better and answer in ("regressed", "improved"):
        yield f"Seemingly better: {_changes(better)}."


def could_have_missed(cases: Sequence[CaseVerdict]) -> Iterator[str]:
    """What finding no regression leaves open. Only a case that passed before can pass less often."""
    if passing := [case for case in cases if case.old_passes and case.new_trials]:
        rates = {case.case_id: highest_failure_rate(case.new_passes, case.new_trials) for case in passing}
        case = max(passing, key=lambda case: rates[case.case_id])
        often = f"up to {percent(rates[case.case_id])} of the time" if case.new_passes else "every time"
        yield (
            f"This does not prove that nothing got worse. The least sure case, {case.case_id}, passed "
            f"{case.new_passes} of {count(case.new_trials, 'trial')} now, so it could fail {often} "
            "and have been missed."
        )
    if scored := [case.case_id for case in cases if case.could_fall and not case.old_passes]:
        yield f"Never passed before, so only a fall in the score could have shown: {first_few(scored)}."
    if hopeless := [case.case_id for case in cases if case.old_trials and not case.could_fall]:
        yield f"Failed outright in every trial before, and so cannot show a regression: {first_few(hopeless)}."


def too_small(cases: int) -> str | None:
    if cases >= FEWEST_MOVED_CASES:
        return None
    return (
        f"The suite is too small to speak for other tasks: that takes at least {FEWEST_MOVED_CASES} cases, "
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
    if scores := _telling_scores(case):
        counts += f", and met {percent(scores[0])} of its checks before and {percent(scores[1])} now"
    return f"{counts}, with {case.missing} missing" if case.missing else counts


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
    return bool(case.old_passes and case.new_trials and not case.new_passes)


def _changes(cases: Sequence[CaseVerdict]) -> str:
    """The largest changes first."""
    named = sorted(cases, key=lambda case: -abs(seen_change(case)))[:MOST_NAMED]
    rest = [f"and {count(len(cases) - MOST_NAMED, 'more case')}"] if len(cases) > MOST_NAMED else []
    return "; ".join([*(f"{case.case_id} {case_counts(case)}" for case in named), *rest])
