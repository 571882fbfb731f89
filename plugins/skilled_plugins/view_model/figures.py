"""The figures of two sides as a table. All are of the same cases, and its caption names any exception."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from skilled.contract.benchmark import MEASURES, case_means
from skilled.contract.report import Row
from skilled.contract.scoring import credit, first_try_passed
from skilled_plugins.view_model.parts import AFTER, BEFORE, WITH, WITHOUT, Table
from skilled_plugins.wording import NO_CHANGE, UNKNOWN, count, duration, money, percent, rate_change, trigger_tests


class Figures(NamedTuple):
    """A table, and which cases it is of."""

    table: Table
    caption: str


class Line(NamedTuple):
    """A measure on two sides, and the first less the second."""

    label: str
    first: str
    second: str
    difference: str
    cases: int
    """How many cases have the measure on both sides."""


class Measure(NamedTuple):
    """One of the benchmark's `MEASURES`, and how to show it."""

    name: str
    label: str
    show: Callable[[float], str]
    absent: str = UNKNOWN

    def line(self, first: Sequence[Row], second: Sequence[Row]) -> Line:
        """Each case weighs the same. Where there is a difference, all three figures are of the same cases."""
        one, other = (case_means(MEASURES[self.name], side) for side in (first, second))
        if not (shared := one.keys() & other.keys()):
            return Line(self.label, self._mean(one), self._mean(other), self.absent, 0)
        left, right = (fmean(side[case] for case in shared) for side in (one, other))
        return Line(self.label, self.show(left), self.show(right), self._difference(left, right), len(shared))

    def _mean(self, by_case: Mapping[str, float]) -> str:
        return self.show(fmean(by_case.values())) if by_case else self.absent

    def _difference(self, first: float, second: float) -> str:
        if self.show is percent:
            return rate_change(first, second)
        size = self.show(abs(first - second))
        return NO_CHANGE if size == self.show(0) else f"{'+' if first > second else '-'}{size}"


PASS_RATE = Measure("case_pass_rate", "Pass rate", percent)
SCORE = Measure("pass_rate", "Average score", percent, "unscored")
TRIGGER_TESTS = Measure("case_pass_rate", "Trigger tests passed", percent)
COSTS = (
    Measure("time_seconds", "Time per trial", duration),
    Measure("tokens", "Tokens per trial", "{:,.0f}".format),
    Measure("cost_usd", "Cost per trial", lambda dollars: money(round(dollars, 4))),
)


def lift_figures(rows: Sequence[Row]) -> Figures:
    """With the Skill and without."""
    tasks = [row for row in rows if row.should_trigger is None]
    ours, theirs = in_common(*([row for row in tasks if row.is_baseline is side] for side in (False, True)))
    is_scored = any(credit(row) is not None for row in (*ours, *theirs))
    lines = [measure.line(ours, theirs) for measure in (PASS_RATE, *[SCORE] * is_scored, *COSTS)]
    caption = [*_scope(lines, [*ours, *theirs]), *["Trigger tests are left out."] * (len(tasks) < len(rows))]
    return Figures([("", WITH, WITHOUT, "Lift"), *(line[:4] for line in lines)], " ".join(caption))


def change_figures(before: Sequence[Row], after: Sequence[Row], *, pass_rates: bool) -> Figures:
    """Before and after, with the Skill. `pass_rates` is for trials that were not chosen adaptively.

    Scores are left out, since the rubrics may differ.
    """
    sides = in_common(*([row for row in side if not row.is_baseline] for side in (after, before)))
    triggers = trigger_tests([*before, *after])
    tasks, probes = (
        [[row for row in side if (row.case_id in triggers) is kind] for side in sides] for kind in (False, True)
    )
    rows = [row for side in tasks for row in side]
    timed = any(row.duration_ms or row.usage_known for row in rows)
    lines = [measure.line(*tasks) for measure in (*[PASS_RATE] * pass_rates, *COSTS * timed) if rows]
    caption = list(_scope(lines, rows))
    if pass_rates and probes[0]:
        lines.append(apart := TRIGGER_TESTS.line(*probes))
        caption.append(f"Trigger tests ({apart.cases:,}) are in no figure but their own.")
    elif lines and triggers:
        caption.append("Trigger tests are left out.")
    table: Table = [(line.label, line.second, line.first, line.difference) for line in lines]
    return Figures([("", BEFORE, AFTER, "Change"), *table] if table else [], " ".join(caption))


def in_common(first: Iterable[Row], second: Iterable[Row]) -> tuple[list[Row], list[Row]]:
    """The graded trials of the cases that both sides measured, so that a case that one lacks changes no figure."""
    one, other = ([row for row in side if first_try_passed(row) is not None] for side in (first, second))
    shared = {row.case_id for row in one} & {row.case_id for row in other}
    return [row for row in one if row.case_id in shared], [row for row in other if row.case_id in shared]


def _scope(lines: Sequence[Line], rows: Sequence[Row]) -> Iterator[str]:
    if not lines:
        return
    cases = len({row.case_id for row in rows})
    yield f"The figures are of the {count(cases, 'task')} that both sides measured."
    yield from (f"{line.label} is known for only {line.cases:,} of them." for line in lines if 0 < line.cases < cases)
    if any(row.cached_tokens for row in rows):
        yield "Tokens include cached ones."
