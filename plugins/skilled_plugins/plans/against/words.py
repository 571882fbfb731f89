"""From the scheduler's tests and the trials to a verdict, in words that need no statistics."""

from collections.abc import Iterator, Mapping, Sequence

from skilled.contract.benchmark import spread
from skilled.contract.coverage import model_difference, never_loaded, why_missing
from skilled.contract.fingerprints import first_few
from skilled.contract.repeats import Counts, rate_difference
from skilled.contract.report import Row
from skilled.contract.scoring import credit, first_try_passed
from skilled.contract.statistics import ALPHA, Estimate
from skilled.contract.verdict import CaseVerdict, IncompleteReason, Verdict
from skilled_plugins import verdict_wording as wording
from skilled_plugins.plans.against.both_tests import Side
from skilled_plugins.plans.against.scheduler import ScheduledTrial, Scheduler
from skilled_plugins.plans.against.slip import slip_ruled_out
from skilled_plugins.wording import count, trigger_tests

Passed = Mapping[ScheduledTrial, bool | None]


def conclude(
    scheduler: Scheduler,
    case_ids: Sequence[str],
    rows: Mapping[ScheduledTrial, Row],
    stored: Mapping[str, Sequence[bool]] | None = None,
) -> Verdict:
    """`stored` says, by case, whether each stored trial of the old Skill passed."""
    relied_on = {} if scheduler.dropped_stored else stored or {}
    sides: list[dict[Side, list[Row]]] = [{"old": [], "new": []} for _ in case_ids]
    for scheduled, row in sorted(rows.items()):
        sides[scheduled.case][scheduled.side].append(row)
    cases = [_case(scheduler, case, name, relied_on.get(name, ()), **sides[case]) for case, name in enumerate(case_ids)]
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
        difference=_difference(passed, len(cases)),
        stored_trials=sum(case.stored_trials for case in cases),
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


def _case(
    scheduler: Scheduler, case: int, name: str, stored: Sequence[bool], old: list[Row], new: list[Row]
) -> CaseVerdict:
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
        stored_passes=sum(stored),
        stored_trials=len(stored),
        spared=case in scheduler.set_aside,
        old_score=old_score.mean if old_score else None,
        new_score=new_score.mean if new_score else None,
        suspect=scheduler.tests[0].worse.suspects(case),
        confirmed=scheduler.answer == "regressed" and scheduler.confirms(case),
        improved=better[0].suspects(case),
        improvement_confirmed=all(test.proven and case in test.confirmed for test in better),
    )


def _difference(passed: Passed, cases: int) -> Estimate | None:
    """Only if every case had both sides. Otherwise the old trials are mostly of cases in which the new one failed."""
    firsts = [(ScheduledTrial(case, "new", 1), ScheduledTrial(case, "old", 1)) for case in range(cases)]
    if not all(new in passed and old in passed for new, old in firsts):
        return None
    return rate_difference([(Counts.of("", [passed[new]]), Counts.of("", [passed[old]])) for new, old in firsts])


def _notes(verdict: Verdict, scheduler: Scheduler, passed: Passed, rows: Sequence[Row]) -> Iterator[str]:
    answer, cases = verdict.verdict, verdict.cases
    if confirmed := [case.case_id for case in cases if case.confirmed]:
        yield f"Proven worse by their own trials: {first_few(confirmed)}."
    yield from wording.other_changes(answer, cases, trigger_tests(rows))
    if answer in ("no_change_found", "improved"):
        yield from wording.could_have_missed(cases)
        yield from _broad_slip(scheduler, cases, passed)
    yield from _spared(cases)
    yield from _stored(verdict, scheduler.dropped_stored)
    if answer == "incomplete" and scheduler.done and (unmeasured := scheduler.never_measured):
        yield f"The two versions could not be compared in {first_few([cases[case].case_id for case in unmeasured])}."
    yield from wording.missing_trials(rows)
    if answer != "incomplete" and any(case.missing for case in cases):
        yield "Counting the missing trials all as passes or all as failures gives the same verdict."
    if verdict.can_resume:
        yield "Run again with --resume to go on from the trials that have finished. A cap stays until you raise it."
    if verdict.incomplete_reason == "nothing_passed":
        yield "Check the reasons for the failures: a wrong check or a broken set-up fails every version alike."
    if answer in ("no_change_found", "improved") and (warning := wording.too_small(len(cases))):
        yield warning


def _stored(verdict: Verdict, were_dropped: bool) -> Iterator[str]:
    if were_dropped:
        yield (
            "The old Skill did not do as it had in its stored trials: the model may have changed since, or it was "
            "chance. Once that showed, only this run's trials were used to choose what to run."
        )
    if verdict.stored_trials:
        yield (
            f"{count(verdict.stored_trials, 'stored trial')} of the old Skill helped to choose what to run. "
            "Stored trials are never part of a proof."
        )
    unchecked = sum(bool(case.stored_trials) and not (case.old_trials or case.spared) for case in verdict.cases)
    if unchecked and verdict.verdict == "no_change_found":
        yield (
            f"The old Skill was not run again on {count(unchecked, 'case')}, where it had run in the last few hours. "
            "If the model has got worse since, an improvement there could have been missed."
        )


def _spared(cases: Sequence[CaseVerdict]) -> Iterator[str]:
    if spared := [case.case_id for case in cases if case.spared]:
        which = f"{len(spared):,} of {count(len(cases), 'case')} read nothing that changed"
        not_run = "" if any(case.old_trials for case in cases) else "The old Skill was not run. "
        yield (
            f"{which}, and had few trials for that reason: {first_few(spared)}. {not_run}"
            "A fall in a case that only sometimes reads what changed could have been missed."
        )


def _broad_slip(scheduler: Scheduler, cases: Sequence[CaseVerdict], passed: Passed) -> Iterator[str]:
    """The passes of a case that was fixed or spared must not make up for what the others may have lost."""
    others = {number for number, case in enumerate(cases) if case.spared or not case.passed_before}
    if (number := len(cases) - len(others)) > 1:
        slip = slip_ruled_out(scheduler, passed, others)
        size = f"if it cost less than {slip:.0%} of their passes" if slip else "whatever its size"
        which = "passed before and met the edit" if any(case.spared for case in cases) else "passed before"
        yield f"A slip across the {count(number, 'case')} that {which} could have been missed {size}."
