"""Two repeated runs side by side: did the Skill change by more than chance?"""

from collections.abc import Iterable, Sequence
from statistics import fmean, median
from typing import Literal

from skilled.contract.coverage import never_loaded, why_missing
from skilled.contract.repeats import FILLINGS, Counts, by_case, distinct, rate_difference, tables
from skilled.contract.report import Row
from skilled.contract.scoring import credit, first_try_passed
from skilled.contract.statistics import ALPHA, CaseCounts, Estimate, drop_p, significant
from skilled.contract.usage import Record
from skilled.contract.verdict import Answer, IncompleteReason


class CaseContrast(Record):
    """One case in two repeated runs. A `change` is `confirmed` on its own evidence, allowing for the other cases."""

    case_id: str
    before: Counts
    after: Counts
    scores: tuple[float, float] | None
    """Mean credit before and after, for a case that never passed and is judged by that instead."""
    change: Literal["worse", "better", "same"]
    confirmed: bool


class Contrast(Record):
    """The test of two repeated runs.

    Both p are one-sided. `difference` is the pass rate after less before, with the case as its unit.
    """

    verdict: Answer
    incomplete_reason: IncompleteReason | None = None
    alpha: float = ALPHA
    p_regressed: float
    p_improved: float
    difference: Estimate | None
    trials: int
    missing: int
    missing_could_change: bool
    too_few_repeats: bool
    """Among these cases, one that went from always passing to always failing would not be confirmed."""
    shared_samples: int
    """Runs of the agent that are on both sides. They are left out of every count and test."""
    regraded: list[str]
    """Cases in which such a run was graded differently: the checks changed, not the Skill."""
    added: list[str]
    removed: list[str]
    cases: list[CaseContrast]


def contrast(
    before_rows: Iterable[Row],
    after_rows: Iterable[Row],
    *,
    complete: bool = True,
    never_ran: tuple[Sequence[Row], Sequence[Row]] = ((), ()),
    has_skill: bool = True,
    only_failed: bool = False,
    alpha: float = ALPHA,
) -> Contrast:
    """Test two repeated runs for a change, with a chance of `alpha` of a false alarm.

    Baseline rows are left out. `complete` is false if either run was stopped short. `only_failed` is true if
    the later run has only cases that had failed in the earlier one.
    """
    before, after = (distinct(row for row in rows if not row.is_baseline) for rows in (before_rows, after_rows))
    earlier = {(row.case_id, row.sample_id): row for row in before if row.sample_id}
    shared = {key: row for row in after if (key := (row.case_id, row.sample_id)) in earlier}
    old, new = by_case(before), by_case(after)
    sides = {
        case: [[row for row in side[case] if (case, row.sample_id) not in shared] for side in (old, new)]
        for case in old
        if case in new
    }
    tested = [_tested(case, *rows) for case, rows in sides.items()]
    counts = tables(tested)
    (p_regressed, worse), (p_improved, better) = drop_p(counts), drop_p(_for_a_rise(counts, only_failed))
    found = _answer(p_regressed, p_improved, alpha)
    cases = [
        _case(case, rows[0], rows[1], table, _within(min(max(down, p_regressed), max(up, p_improved)), alpha))
        for (case, rows), table, down, up in zip(sides.items(), counts, worse, better, strict=True)
    ]
    missing = sum(first.missing + second.missing for first, second in tested)
    supposed = (decide(tables(tested, (way, way)), alpha, only_failed) for way in FILLINGS)
    fragile = missing > 0 and any(answer != found for answer in supposed)
    # A regression stands whatever else went unmeasured. Any other answer speaks for every case.
    fragile |= found != "regressed" and any(_unseen(*pair) for pair in tested)
    compared = [row for rows in sides.values() for side in rows for row in side]
    reason: IncompleteReason | None
    if found == "regressed":
        reason = None if not fragile else why_missing(compared) if complete else "stopped_early"
    elif not (complete and cases):
        reason = "nothing_shared" if complete else "stopped_early"
    elif fragile:
        reason = why_missing(compared)
    elif has_skill and never_loaded(row for _, now in sides.values() for row in now):
        reason = "never_loaded"
    else:
        reason = None if found == "improved" else _why_no_fall_could_show(list(sides.values()), alpha)
    return Contrast(
        verdict="incomplete" if reason else found,
        incomplete_reason=reason,
        alpha=alpha,
        p_regressed=p_regressed,
        p_improved=p_improved,
        difference=pass_rate_change(
            [*(row for row in before if (row.case_id, row.sample_id) not in shared), *never_ran[0]],
            [*(row for row in after if (row.case_id, row.sample_id) not in shared), *never_ran[1]],
        ),
        trials=sum(table.first_trials + table.second_trials for table in counts),
        missing=missing,
        missing_could_change=fragile,
        too_few_repeats=found != "regressed" and not _would_confirm_a_break(counts, alpha),
        shared_samples=len(shared),
        regraded=sorted({key[0] for key, row in shared.items() if _grade(row) != _grade(earlier[key])}),
        added=[case for case in new if case not in old],
        removed=[case for case in old if case not in new],
        cases=cases,
    )


def pass_rate_change(before: Sequence[Row], after: Sequence[Row]) -> Estimate | None:
    """The pass rate with the Skill after less before, over the cases that both sides measured."""
    old, new = (by_case(row for row in rows if not row.is_baseline) for rows in (before, after))
    return rate_difference([(_passes(case, new[case]), _passes(case, old[case])) for case in old if case in new])


def _why_no_fall_could_show(sides: Sequence[Sequence[Sequence[Row]]], alpha: float) -> IncompleteReason | None:
    """Suppose that every later trial had failed outright: the test must at least notice that."""
    worst = []
    for before, after in sides:
        credits, old, new = _credits(before, after), _passes("", before), _passes("", after)
        worst.append(CaseCounts(sum(map(bool, credits[0])) if credits else old.passes, old.trials, 0, new.trials))
    if any(table.first_trials for table in worst) and not any(table.first_passes for table in worst):
        return "nothing_passed"
    return None if _within(drop_p(worst)[0], alpha) else "too_few_trials"


def _within(p: float, alpha: float) -> bool:
    return significant(p * (ALPHA / alpha))


def _answer(p_regressed: float, p_improved: float, alpha: float) -> Answer:
    if _within(p_regressed, alpha):
        return "regressed"
    return "improved" if _within(p_improved, alpha) else "no_change_found"


def decide(counts: Sequence[CaseCounts], alpha: float = ALPHA, only_failed: bool = False) -> Answer:
    """The test's answer from the counts alone."""
    return _answer(drop_p(counts)[0], drop_p(_for_a_rise(counts, only_failed))[0], alpha)


def _for_a_rise(counts: Sequence[CaseCounts], only_failed: bool) -> list[CaseCounts]:
    """The failure for which a case was run again is no evidence, since any flaky case would then seem to rise."""
    return [CaseCounts(a, max(n - only_failed, a), b, m).swapped() for a, n, b, m in counts]


def _unseen(*sides: Counts) -> bool:
    return any(side.missing and not side.trials for side in sides)


def _grade(row: Row) -> tuple[bool | None, float | None]:
    return first_try_passed(row), credit(row)


def _credits(before: Sequence[Row], after: Sequence[Row]) -> tuple[list[float], list[float]] | None:
    """A case that never passes can still get worse. Its credit shows that, if one rubric gave it."""
    rows = [*before, *after]
    if any(map(first_try_passed, rows)) or len({row.grading.rubric_id for row in rows if row.grading}) != 1:
        return None
    old, new = ([score for row in side if (score := credit(row)) is not None] for side in (before, after))
    return (old, new) if old and new else None


def _tested(case: str, before: Sequence[Row], after: Sequence[Row]) -> tuple[Counts, Counts]:
    """Credit counts as a pass in the upper half of both sides together, which keeps the test exact."""
    pooled = [score for side in _credits(before, after) or () for score in side]
    if len(set(pooled)) < 2:
        return _passes(case, before), _passes(case, after)
    bar = max(median(pooled), sorted(set(pooled))[1])
    old, new = ([None if (score := credit(row)) is None else score >= bar for row in side] for side in (before, after))
    return Counts.of(case, old), Counts.of(case, new)


def _passes(case: str, rows: Sequence[Row]) -> Counts:
    return Counts.of(case, [first_try_passed(row) for row in rows])


def _case(case: str, before: Sequence[Row], after: Sequence[Row], table: CaseCounts, confirmed: bool) -> CaseContrast:
    credits = _credits(before, after)
    fall = table.first_passes * table.second_trials - table.second_passes * table.first_trials
    return CaseContrast(
        case_id=case,
        before=_passes(case, before),
        after=_passes(case, after),
        scores=(fmean(credits[0]), fmean(credits[1])) if credits else None,
        change="worse" if fall > 0 else "better" if fall < 0 else "same",
        confirmed=confirmed,
    )


def _would_confirm_a_break(counts: Sequence[CaseCounts], alpha: float) -> bool:
    if not counts:
        return False
    steadiest, *rest = sorted(counts, key=lambda table: -table.first_passes - table.second_passes)
    broken = CaseCounts(steadiest.first_trials, steadiest.first_trials, 0, steadiest.second_trials)
    overall, each = drop_p([broken, *rest])
    return _within(max(overall, each[0]), alpha)
