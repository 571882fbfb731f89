"""Counts and averages over rows."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from skilled.contract.coverage import activated, always_crashed, model_difference, never_loaded
from skilled.contract.report import Measures, Row, RunSummary, Spread
from skilled.contract.scoring import credit, first_try_passed

BASELINE_SIDES = ("with the Skill", "without")


class Tally(NamedTuple):
    """Trials counted by final verdict. The agent's own errors are failures; other errors are missing."""

    passed: int
    failed: int
    missing: int

    @property
    def graded(self) -> int:
        return self.passed + self.failed

    @property
    def total(self) -> int:
        return self.graded + self.missing


def tally(rows: Sequence[Row]) -> Tally:
    passed = sum(row.status == "PASS" for row in rows)
    missing = sum(row.is_missing for row in rows)
    return Tally(passed, len(rows) - passed - missing, missing)


MEASURES: dict[str, Callable[[Row], float | None]] = {
    "pass_rate": credit,
    "case_pass_rate": first_try_passed,
    "time_seconds": lambda row: row.duration_ms / 1000,
    "input_tokens": lambda row: row.input_tokens if row.usage_known else None,
    "output_tokens": lambda row: row.output_tokens if row.usage_known else None,
    "tokens": lambda row: row.tokens_with_cached,
    "cost_usd": lambda row: row.cost_usd,
    "activation_rate": activated,
}


def spread(values: Iterable[float | None]) -> Spread | None:
    """The mean and scatter of the values that are known."""
    known = [float(value) for value in values if value is not None]
    if not known:
        return None
    mean = math.fsum(known) / len(known)
    variance = math.fsum((value - mean) ** 2 for value in known) / max(len(known) - 1, 1)
    return Spread(mean=mean, stddev=math.sqrt(variance), min=min(known), max=max(known))


def measure(rows: Sequence[Row]) -> Measures:
    """The averages of one arm's rows, without the missing ones."""
    measured = [row for row in rows if first_try_passed(row) is not None]
    return Measures(**{name: spread(map(read, measured)) for name, read in MEASURES.items()})


def summarise(rows: Sequence[Row]) -> RunSummary:
    """The averages of one agent's rows. Trigger tests are left out, since they would inflate the lift."""
    with_skill = [row for row in rows if not row.is_baseline and row.should_trigger is None]
    without_skill = [row for row in rows if row.is_baseline]
    return RunSummary(
        with_skill=measure(with_skill),
        without_skill=measure(without_skill) if without_skill else None,
        delta={name: lift(read, with_skill, without_skill) for name, read in MEASURES.items()}
        if without_skill
        else None,
        warnings=lift_warnings(with_skill, without_skill) if without_skill else [],
    )


def lift_warnings(ours: Sequence[Row], theirs: Sequence[Row]) -> list[str]:
    unloaded = "The Skill never loaded, so the lift says nothing about its instructions." * never_loaded(ours)
    crashed = "The agent crashed in every trial without the Skill, so the lift says nothing." * always_crashed(theirs)
    return list(filter(None, [model_difference(ours, theirs, BASELINE_SIDES), unloaded, crashed]))


def lift(read: Callable[[Row], float | None], ours: Sequence[Row], theirs: Sequence[Row]) -> float | None:
    """The mean difference over cases measured on both sides, so that a missing trial cannot make a lift."""
    left, right = case_means(read, ours), case_means(read, theirs)
    differences = spread(left[case] - right[case] for case in left if case in right)
    return differences.mean if differences else None


def case_means(read: Callable[[Row], float | None], rows: Iterable[Row]) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for row in rows:
        if (value := read(row)) is not None and first_try_passed(row) is not None:
            values.setdefault(row.case_id, []).append(value)
    return {case: math.fsum(known) / len(known) for case, known in values.items()}
