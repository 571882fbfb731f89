"""The verdict, in words that need no statistics."""

from collections.abc import Iterator, Mapping, Sequence

from skilled.contract.benchmark import spread
from skilled.contract.fingerprints import some
from skilled.contract.repeats import Counts
from skilled.contract.report import Row
from skilled.contract.scoring import credit, first_try_passed
from skilled.contract.statistics import ALPHA, FEWEST_MOVED_CASES, Estimate, mean_of_cases
from skilled.contract.verdict import CaseVerdict, Verdict
from skilled_plugins.commands.against.scheduler import Scheduler, Side, Slot

MOST_NAMED = 3


def conclude(scheduler: Scheduler, case_ids: Sequence[str], rows: Mapping[Slot, Row]) -> Verdict:
    sides: list[dict[Side, list[Row]]] = [{"old": [], "new": []} for _ in case_ids]
    for slot, row in sorted(rows.items()):
        sides[slot.case][slot.side].append(row)
    cases = [_case(scheduler, case, name, **sides[case]) for case, name in enumerate(case_ids)]
    difference = _first_round(len(cases), rows)
    return Verdict(
        verdict=scheduler.answer,
        alpha=ALPHA,
        trials=len(rows),
        summary=f"{_finding(scheduler, cases)} {_count(len(rows), 'trial')}.",
        notes=list(_notes(scheduler, cases, difference)),
        difference=difference,
        cases=cases,
    )


def _case(scheduler: Scheduler, case: int, name: str, old: list[Row], new: list[Row]) -> CaseVerdict:
    before, now = (Counts.of(name, [first_try_passed(row) for row in side]) for side in (old, new))
    old_score, new_score = (spread(map(credit, side)) for side in (old, new))
    return CaseVerdict(
        case_id=name,
        old_passes=before.passes,
        old_trials=before.trials,
        new_passes=now.passes,
        new_trials=now.trials,
        missing=before.missing + now.missing,
        old_score=old_score.mean if old_score else None,
        new_score=new_score.mean if new_score else None,
        suspect=scheduler.readings[0].worse.suspects(case),
        confirmed=scheduler.confirms(case),
        improved=scheduler.readings[0].better.suspects(case),
    )


def _first_round(cases: int, rows: Mapping[Slot, Row]) -> Estimate | None:
    passed = {slot: first_try_passed(row) for slot, row in rows.items() if slot.n == 1}
    pairs = ((passed.get(Slot(case, "old", 1)), passed.get(Slot(case, "new", 1))) for case in range(cases))
    return mean_of_cases([new - old for old, new in pairs if old is not None and new is not None], floor=-1)


def _finding(scheduler: Scheduler, cases: Sequence[CaseVerdict]) -> str:
    if scheduler.answer == "regressed":
        return f"Regressed: {_changes(_suspects(cases)) or 'the cases slipped together, none standing out'}."
    if scheduler.answer == "improved":
        return f"Improved: {_changes(_improved(cases)) or 'the cases gained together, none standing out'}."
    if scheduler.answer == "no_change_found":
        return f"No change found in {_count(len(cases), 'case')}."
    if not scheduler.done:
        return "Incomplete: the run stopped before it had an answer."
    if unmeasured := [cases[case].case_id for case in scheduler.never_measured]:
        return f"Incomplete: errors left no pair of trials to compare for {some(unmeasured)}."
    return "Incomplete: the answer depends on trials that were lost to errors."


def _notes(scheduler: Scheduler, cases: Sequence[CaseVerdict], difference: Estimate | None) -> Iterator[str]:
    answer, suspects = scheduler.answer, _suspects(cases)
    if answer == "regressed":
        yield from _certainty(suspects)
    elif suspects:
        yield f"Suspect, but within what chance can do: {_changes(suspects)}."
    if answer == "regressed" and (improved := _improved(cases)):
        yield f"Seemingly better: {_changes(improved)}."
    if answer in ("no_change_found", "improved"):
        yield from _blind_spots(cases, difference)
    if missing := sum(case.missing for case in cases):
        effect = (
            "" if answer == "incomplete" else " Counting them all as passes or all as failures gives the same verdict."
        )
        yield f"Missing because of infrastructure or grader errors: {_count(missing, 'trial')}.{effect}"
    if answer == "incomplete":
        yield "Run again with --resume to go on from the trials that have finished."
    if answer != "regressed" and (warning := too_small(len(cases))):
        yield warning


def too_small(cases: int) -> str | None:
    if cases >= FEWEST_MOVED_CASES:
        return None
    return (
        f"The suite is too small to speak for other tasks: that takes at least {FEWEST_MOVED_CASES} cases, "
        f"and it has {cases}. The verdict holds for {'this case' if cases == 1 else 'these cases'} alone."
    )


def _certainty(suspects: Sequence[CaseVerdict]) -> Iterator[str]:
    if confirmed := [case.case_id for case in suspects if case.confirmed]:
        yield f"Confirmed by the case's own trials: {some(confirmed)}."
    if rest := [case.case_id for case in suspects if not case.confirmed]:
        yield f"Suspected, though not proven case by case: {some(rest)}."


def _blind_spots(cases: Sequence[CaseVerdict], difference: Estimate | None) -> Iterator[str]:
    if fewest := min((case.new_trials for case in cases if case.old_passes), default=0):
        yield (
            f"This does not prove that nothing got worse. A case with {_count(fewest, 'trial')} of the new "
            f"Skill could fail up to {1 - ALPHA ** (1 / fewest):.0%} of the time and have been missed."
        )
    if difference and (points := round(-100 * difference.low)) > 0:
        yield f"A fall of up to {_count(points, 'point')} in the suite's pass rate is not ruled out."
    hopeless = [case.case_id for case in cases if not (case.old_passes or case.new_passes or case.old_score)]
    if hopeless:
        yield f"Failed outright with both versions, and so cannot show a regression: {some(hopeless)}."


def _suspects(cases: Sequence[CaseVerdict]) -> list[CaseVerdict]:
    suspects = [case for case in cases if case.suspect]
    return sorted(suspects, key=lambda case: (not case.confirmed, case.new_passes - case.old_passes))


def _improved(cases: Sequence[CaseVerdict]) -> list[CaseVerdict]:
    return sorted((case for case in cases if case.improved), key=lambda case: case.old_passes - case.new_passes)


def _changes(cases: Sequence[CaseVerdict]) -> str:
    rest = len(cases) - MOST_NAMED
    return "; ".join([*map(_change, cases[:MOST_NAMED]), *[f"and {_count(rest, 'more case')}"] * (rest > 0)])


def _change(case: CaseVerdict) -> str:
    fall = case.old_passes * case.new_trials - case.new_passes * case.old_trials
    passes_show_it = fall > 0 if case.suspect else fall < 0
    if passes_show_it or case.old_score is None or case.new_score is None:
        before, now = f"{case.old_passes} of {case.old_trials}", f"{case.new_passes} of {case.new_trials}"
        return f"{case.case_id} passed {before} before and {now} now"
    return (
        f"{case.case_id} met {case.old_score:.0%} of its checks before and {case.new_score:.0%} now, "
        f"in {_count(case.new_trials, 'trial')}"
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
