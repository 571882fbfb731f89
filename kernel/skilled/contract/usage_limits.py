"""Limits on how much more a later run may use than an earlier one. What is not wholly known never meets one."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

from skilled.contract.benchmark import MEASURES
from skilled.contract.comparison import LimitedMeasure, UsageLimit
from skilled.contract.coverage import never_ran
from skilled.contract.pairing import pair_agents, split_run
from skilled.contract.repeats import by_case, distinct
from skilled.contract.report import Report, Row

_Trials = Mapping[str, Sequence[Row]]


def usage_limits(
    before: Sequence[Report], after: Sequence[Report], percents: Mapping[LimitedMeasure, float]
) -> Iterator[UsageLimit]:
    """Each limit, for each agent that both runs have."""
    old, new = split_run(before), split_run(after)
    for then, now in [("", "")] if old.keys() == new.keys() == {""} else pair_agents(old, new):
        if then is not None and now is not None:
            sides = _trials(old[then]), _trials(new[now])
            yield from (_limit(measure, percent, now or then, *sides) for measure, percent in percents.items())


def _trials(run: Sequence[Report]) -> _Trials:
    rows = [*distinct(row for report in run for row in report.case_results), *never_ran(run)]
    return by_case(row for row in rows if not row.is_baseline)


def _limit(measure: LimitedMeasure, percent: float, agent: str, old: _Trials, new: _Trials) -> UsageLimit:
    """Each shared case weighs the same, so that added cases and further iterations are no rise."""
    means = {case: [_mean(MEASURES[measure], side[case]) for side in (old, new)] for case in new if case in old}
    unknown = [case for case, pair in means.items() if None in pair]
    limit = UsageLimit(measure=measure, agent=agent, max_percent=percent, cases=len(means), unknown_cases=unknown)
    if unknown or not means:
        return limit
    before, after = (math.fsum(pair[side] or 0 for pair in means.values()) / len(means) for side in (0, 1))
    # Rounded, so that a rise of exactly the limit is not over it by a floating-point error.
    rise = round((after - before) / before * 100, 9) if before else None if after else 0.0
    status = "exceeded" if rise is None or rise > percent else "met"
    return limit.model_copy(update={"status": status, "before": before, "after": after, "increase_percent": rise})


def _mean(read: Callable[[Row], float | None], rows: Sequence[Row]) -> float | None:
    """None unless each trial in which the agent did its work reported all of it."""
    values = [None if row.usage_status == "partial" else read(row) for row in rows if _agent_worked(row)]
    return math.fsum(value or 0 for value in values) / len(values) if values and None not in values else None


def _agent_worked(row: Row) -> bool:
    return not row.is_missing or row.error_kind == "grader"
