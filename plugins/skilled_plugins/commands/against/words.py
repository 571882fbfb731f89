"""The verdict, in words that need no statistics."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

from skilled.contract.benchmark import spread
from skilled.contract.fingerprints import some
from skilled.contract.repeats import Counts
from skilled.contract.report import Row
from skilled.contract.scoring import credit, first_try_passed
from skilled.contract.statistics import ALPHA, FEWEST_MOVED_CASES, mean_of_cases
from skilled.contract.verdict import CaseVerdict, Verdict
from skilled_plugins.commands.against.betting import slip_ruled_out
from skilled_plugins.commands.against.guesses import Pairs
from skilled_plugins.commands.against.scheduler import Scheduler, Side, Slot
from skilled_plugins.wording import count

MOST_NAMED = 3


def conclude(scheduler: Scheduler, case_ids: Sequence[str], rows: Mapping[Slot, Row]) -> Verdict:
    sides: list[dict[Side, list[Row]]] = [{"old": [], "new": []} for _ in case_ids]
    for slot, row in sorted(rows.items()):
        sides[slot.case][slot.side].append(row)
    cases = [_case(scheduler, case, name, **sides[case]) for case, name in enumerate(case_ids)]
    pairs = list(_pairs(rows))
    together = reduce(lambda total, pair: total.after(*pair[1:]), pairs, Pairs())
    return Verdict(
        verdict=scheduler.answer,
        alpha=ALPHA,
        trials=len(rows),
        summary=f"{_finding(scheduler, cases)} {count(len(rows), 'trial')}.",
        notes=list(_notes(scheduler, cases, together)),
        difference=mean_of_cases([now - before for n, before, now in pairs if n == 1], floor=-1),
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


def _pairs(rows: Mapping[Slot, Row]) -> Iterator[tuple[int, bool, bool]]:
    """Each pair that was measured: its number within its case, and whether each side passed."""
    passed = {slot: first_try_passed(row) for slot, row in rows.items()}
    for slot, before in passed.items():
        if slot.side == "old" and before is not None and (now := passed.get(slot._replace(side="new"))) is not None:
            yield slot.n, before, now


def _finding(scheduler: Scheduler, cases: Sequence[CaseVerdict]) -> str:
    if scheduler.answer == "regressed":
        named = _suspects([case for case in cases if case.confirmed] or cases)
        return f"Regressed: {_changes(named) or 'the cases slipped together, none standing out'}."
    if scheduler.answer == "improved":
        return f"Improved: {_changes(_improved(cases)) or 'the cases gained together, none standing out'}."
    if scheduler.answer == "no_change_found" and all(map(_is_hopeless, cases)):
        return "No case could have shown a regression: each failed outright with both versions."
    if scheduler.answer == "no_change_found":
        return f"No change found in {count(len(cases), 'case')}."
    if not scheduler.done:
        return "Incomplete: the run stopped before it had an answer."
    if unmeasured := [cases[case].case_id for case in scheduler.never_measured]:
        return f"Incomplete: errors left no pair of trials to compare for {some(unmeasured)}."
    return "Incomplete: the answer depends on trials that were lost to errors."


def _notes(scheduler: Scheduler, cases: Sequence[CaseVerdict], together: Pairs) -> Iterator[str]:
    answer, suspects = scheduler.answer, _suspects(cases)
    if answer == "regressed":
        yield from _certainty(suspects)
    elif suspects:
        yield f"Suspect, but within what chance can do: {_changes(suspects)}."
    if answer == "regressed" and (improved := _improved(cases)):
        yield f"Seemingly better: {_changes(improved)}."
    if answer in ("no_change_found", "improved") and not all(map(_is_hopeless, cases)):
        yield from _blind_spots(cases, together)
    if missing := sum(case.missing for case in cases):
        effect = (
            "" if answer == "incomplete" else " Counting them all as passes or all as failures gives the same verdict."
        )
        yield f"Missing because of infrastructure or grader errors: {count(missing, 'trial')}.{effect}"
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
        if rest := [case for case in suspects if not case.confirmed]:
            yield f"Also suspect, but not confirmed: {_changes(rest)}."
    elif suspects:
        yield "Something got worse. The cases named are the likeliest, but none is confirmed by its own trials."


def _blind_spots(cases: Sequence[CaseVerdict], together: Pairs) -> Iterator[str]:
    if fewest := min((case.new_trials for case in cases if case.old_passes), default=0):
        yield (
            f"This does not prove that nothing got worse. A case with {count(fewest, 'trial')} of the new "
            f"Skill could fail up to {1 - ALPHA ** (1 / fewest):.0%} of the time and have been missed."
        )
    if slip := slip_ruled_out(together):
        yield f"A slip across all the cases could have been missed if it cost less than {slip:.0%} of their passes."
    if hopeless := [case.case_id for case in cases if _is_hopeless(case)]:
        yield f"Failed outright with both versions, and so cannot show a regression: {some(hopeless)}."


def _is_hopeless(case: CaseVerdict) -> bool:
    return not (case.old_passes or case.new_passes or case.old_score)


def _suspects(cases: Sequence[CaseVerdict]) -> list[CaseVerdict]:
    return sorted((case for case in cases if case.suspect), key=lambda case: case.new_passes - case.old_passes)


def _improved(cases: Sequence[CaseVerdict]) -> list[CaseVerdict]:
    return sorted((case for case in cases if case.improved), key=lambda case: case.old_passes - case.new_passes)


def _changes(cases: Sequence[CaseVerdict]) -> str:
    rest = len(cases) - MOST_NAMED
    return "; ".join([*map(_change, cases[:MOST_NAMED]), *[f"and {count(rest, 'more case')}"] * (rest > 0)])


def _change(case: CaseVerdict) -> str:
    fall = case.old_passes * case.new_trials - case.new_passes * case.old_trials
    passes_show_it = fall > 0 if case.suspect else fall < 0
    if passes_show_it or case.old_score is None or case.new_score is None:
        before, now = f"{case.old_passes} of {case.old_trials}", f"{case.new_passes} of {case.new_trials}"
        return f"{case.case_id} passed {before} before and {now} now"
    return (
        f"{case.case_id} met {case.old_score:.0%} of its checks before and {case.new_score:.0%} now, "
        f"in {count(case.new_trials, 'trial')}"
    )
