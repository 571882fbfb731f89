"""Limits on how much more a later run may use than an earlier one. What is not wholly known never meets one."""

import math
from collections.abc import Iterator, Mapping, Sequence

from skilled.contract.benchmark import MEASURES
from skilled.contract.comparison import LimitedMeasure, UsageLimit
from skilled.contract.coverage import never_ran
from skilled.contract.pairing import pair_agents, split_run
from skilled.contract.repeats import by_case, distinct
from skilled.contract.report import Report, Row
from skilled.contract.usage import total

_Shared = Mapping[str, tuple[Sequence[Row], Sequence[Row]]]
"""By case: its trials in the earlier run and in the later one."""


def usage_limits(
    before: Sequence[Report], after: Sequence[Report], percents: Mapping[LimitedMeasure, float]
) -> Iterator[UsageLimit]:
    """Each limit, for each agent that both runs have."""
    old, new = split_run(before), split_run(after)
    for then, now in [("", "")] if old.keys() == new.keys() == {""} else pair_agents(old, new):
        if then is not None and now is not None:
            shared = _shared(old[then], new[now])
            yield from (_limit(measure, percent, now or then, shared) for measure, percent in percents.items())


def _shared(before: Sequence[Report], after: Sequence[Report]) -> _Shared:
    """A case whose prompt or other inputs were edited is another task."""
    old, new = _trials(before), _trials(after)
    inputs = [report.fingerprints.cases for report in (*before, *after) if report.fingerprints]

    def is_same(case: str) -> bool:
        recorded = [each[case] for each in inputs if case in each]
        prompts = [{row.prompt for row in side[case] if row.prompt} for side in (old, new)]
        same_prompt = not all(prompts) or bool(prompts[0] & prompts[1])
        return same_prompt and all(each == recorded[0] for each in recorded)

    return {case: (old[case], new[case]) for case in new if case in old and is_same(case)}


def _trials(run: Sequence[Report]) -> Mapping[str, Sequence[Row]]:
    """A trigger test is stopped once the agent has chosen, so it has no whole figure."""
    rows = [*distinct(row for report in run for row in report.case_results), *never_ran(run)]
    return by_case(row for row in rows if not row.is_baseline and row.should_trigger is None)


def _limit(measure: LimitedMeasure, percent: float, agent: str, shared: _Shared) -> UsageLimit:
    """Each shared case weighs the same, so that added cases and further iterations are no rise."""
    means = {case: [_mean(measure, rows) for rows in sides] for case, sides in shared.items()}
    unknown = [case for case, pair in means.items() if None in pair]
    limit = UsageLimit(measure=measure, agent=agent, max_percent=percent, cases=len(means), unknown_cases=unknown)
    if unknown or not means:
        return limit
    before, after = (math.fsum(pair[side] or 0 for pair in means.values()) / len(means) for side in (0, 1))
    # Rounded, so that a rise of exactly the limit is not over it by a floating-point error.
    rise = round((after - before) / before * 100, 9) if before else None if after else 0.0
    status = "exceeded" if rise is None or rise > percent else "met"
    return limit.model_copy(update={"status": status, "before": before, "after": after, "increase_percent": rise})


def _mean(measure: LimitedMeasure, rows: Sequence[Row]) -> float | None:
    """None unless each trial that the agent worked on has a whole figure."""
    values = [_figure(measure, row) for row in rows if not row.is_missing or row.error_kind == "grader"]
    return math.fsum(value or 0 for value in values) / len(values) if values and None not in values else None


def _figure(measure: LimitedMeasure, row: Row) -> float | None:
    """What the agent used, less the attempts that an outage cost it. A trial that broke off would pass for a saving."""
    broke_off = row.status == "ERROR" and row.error_kind != "grader" and row.error_cause != "turn_limit"
    if broke_off or row.usage_status == "partial" or (whole := MEASURES[measure](row)) is None:
        return None
    if not (lost := total(attempt.usage for attempt in row.attempts if attempt.error_kind == "infrastructure")):
        return whole
    tokens = lost.tokens + lost.cached_tokens
    return max(whole - (tokens if measure == "tokens" else lost.cost_usd or 0), 0)
