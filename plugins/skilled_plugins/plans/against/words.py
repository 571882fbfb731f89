"""From the scheduler's tests and the trials to a verdict, in words that need no statistics."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

from skilled.contract.benchmark import spread
from skilled.contract.coverage import model_difference, never_loaded, why_missing
from skilled.contract.fingerprints import first_few
from skilled.contract.repeats import Counts, rate_difference
from skilled.contract.report import Row
from skilled.contract.scoring import credit, first_try_passed
from skilled.contract.statistics import ALPHA
from skilled.contract.verdict import CaseVerdict, IncompleteReason, Verdict
from skilled_plugins import verdict_wording as wording
from skilled_plugins.plans.against.betting import slip_ruled_out
from skilled_plugins.plans.against.priors import Pairs
from skilled_plugins.plans.against.scheduler import ScheduledTrial, Scheduler, Side
from skilled_plugins.wording import count, trigger_tests

Passed = Mapping[ScheduledTrial, bool | None]


def conclude(scheduler: Scheduler, case_ids: Sequence[str], rows: Mapping[ScheduledTrial, Row]) -> Verdict:
    sides: list[dict[Side, list[Row]]] = [{"old": [], "new": []} for _ in case_ids]
    for scheduled, row in sorted(rows.items()):
        sides[scheduled.case][scheduled.side].append(row)
    cases = [_case(scheduler, case, name, **sides[case]) for case, name in enumerate(case_ids)]
    old, new = ([row for scheduled, row in rows.items() if scheduled.side == side] for side in ("old", "new"))
    passed = {scheduled: first_try_passed(row) for scheduled, row in rows.items()}
    reason, models = _why_no_answer(scheduler, cases, old, new), model_difference(old, new)
    verdict = Verdict(
        verdict="incomplete" if reason else scheduler.answer,
        incomplete_reason=reason,
        alpha=ALPHA,
        trials=len(rows),
        summary="",
        models_differ=bool(models),
        difference=rate_difference([_first_pair(passed, case) for case in range(len(cases))]),
        cases=cases,
    )
    summary = wording.headline(verdict.verdict, reason, cases, trigger_tests(rows.values()))
    verdict.summary = wording.with_doubts(summary, bool(models))
    verdict.notes = [*filter(None, [models]), *_notes(verdict, scheduler, passed, [*old, *new])]
    return verdict


def _why_no_answer(
    scheduler: Scheduler, cases: Sequence[CaseVerdict], old: Sequence[Row], new: Sequence[Row]
) -> IncompleteReason | None:
    if scheduler.answer == "regressed":
        return None
    if scheduler.answer == "incomplete":
        return why_missing([*old, *new]) if scheduler.done else "stopped_early"
    if never_loaded(new):
        return "never_loaded"
    return None if scheduler.answer == "improved" or any(case.could_fall for case in cases) else "nothing_passed"


def _case(scheduler: Scheduler, case: int, name: str, old: list[Row], new: list[Row]) -> CaseVerdict:
    before, now = (Counts.of(name, [first_try_passed(row) for row in side]) for side in (old, new))
    old_score, new_score = (spread(map(credit, side)) for side in (old, new))
    better = [both.better for both in scheduler.tests]
    return CaseVerdict(
        case_id=name,
        old_passes=before.passes,
        old_trials=before.trials,
        new_passes=now.passes,
        new_trials=now.trials,
        missing=before.missing + now.missing,
        old_score=old_score.mean if old_score else None,
        new_score=new_score.mean if new_score else None,
        suspect=scheduler.tests[0].worse.suspects(case),
        confirmed=scheduler.answer == "regressed" and scheduler.confirms(case),
        improved=better[0].suspects(case),
        improvement_confirmed=all(test.proven and case in test.confirmed for test in better),
    )


def _first_pair(passed: Passed, case: int) -> tuple[Counts, Counts]:
    """The new side and the old. A trial that never ran is missing."""
    new, old = passed.get(ScheduledTrial(case, "new", 1)), passed.get(ScheduledTrial(case, "old", 1))
    return Counts.of("", [new]), Counts.of("", [old])


def _notes(verdict: Verdict, scheduler: Scheduler, passed: Passed, rows: Sequence[Row]) -> Iterator[str]:
    answer, cases = verdict.verdict, verdict.cases
    if confirmed := [case.case_id for case in cases if case.confirmed]:
        yield f"Proven worse by their own trials: {first_few(confirmed)}."
    yield from wording.other_changes(answer, cases, trigger_tests(rows))
    if answer in ("no_change_found", "improved"):
        yield from wording.could_have_missed(cases)
        yield from _broad_slip(cases, passed)
    if answer == "incomplete" and scheduler.done and (unmeasured := scheduler.never_measured):
        yield f"No pair of trials could be compared for {first_few([cases[case].case_id for case in unmeasured])}."
    yield from wording.missing_trials(rows)
    if answer != "incomplete" and any(case.missing for case in cases):
        yield "Counting the missing trials all as passes or all as failures gives the same verdict."
    if verdict.can_resume:
        yield "Run again with --resume to go on from the trials that have finished. A cap stays until you raise it."
    if verdict.incomplete_reason == "nothing_passed":
        yield "Check the reasons for the failures: a wrong check or a broken set-up fails every version alike."
    if answer in ("no_change_found", "improved") and (warning := wording.too_small(len(cases))):
        yield warning


def _broad_slip(cases: Sequence[CaseVerdict], passed: Passed) -> Iterator[str]:
    """The gains of a case that never passed before must not make up for what the others may have lost."""
    pairs = (
        (before, now)
        for scheduled, before in passed.items()
        if scheduled.side == "old" and cases[scheduled.case].old_passes
        if before is not None and (now := passed.get(scheduled._replace(side="new"))) is not None
    )
    if (number := sum(case.old_passes > 0 for case in cases)) > 1:
        slip = slip_ruled_out(reduce(lambda total, pair: total.after(*pair), pairs, Pairs()))
        size = f"if it cost less than {slip:.0%} of their passes" if slip else "whatever its size"
        yield f"A slip across the {count(number, 'case')} that passed before could have been missed {size}."
