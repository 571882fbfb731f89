"""What a run would do, and what earlier runs suggest that it would take."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean

from skilled.contract.report import Row
from skilled.plugin.engine import Engine
from skilled.run.advice import SerialTrials, advice_on_parallelism
from skilled.run.budget import Budget
from skilled.run.run import Run
from skilled.run.store import iterations_in

RECENT_ITERATIONS = 5


@dataclass(frozen=True)
class Preview:
    """The trials that are still to run, and an estimate from earlier ones. What cannot be estimated is None."""

    trials: Counter[str]
    """How many for each case, or in a repository for each Skill."""
    is_exact: bool
    """False if the plan decides as it goes, so that there may be more."""
    parallelism: int
    earlier_trials: int
    seconds: float | None
    cost_usd: float | None
    max_trials: int | None
    max_cost: float | None
    """The caps, with those that a resume keeps."""
    warnings: Sequence[str]
    """Those that the report would have."""
    is_auto: bool = False
    """The run chooses how many at once. `parallelism` is then the one that the estimate counts on."""
    serial: Sequence[SerialTrials] = ()
    """For each suite that runs one trial at a time only because of what its trials share."""

    @property
    def advice(self) -> str | None:
        """What a wider run would save, if that is worth saying."""
        return advice_on_parallelism(list(self.serial))


def preview(run: Run) -> Preview:
    """The preview of a run that has not begun."""
    plan = run.plan
    done = (trial.row for iteration in run.resumed for trial in iteration.stored.values())
    free = Counter(row.case_id for row in done if row and not row.is_missing)
    trials = Counter(plan.first_trials()) - (free | run.triggers.paid_by_others if run.triggers else free)
    earlier = [list(_recent_rows(run, agent.engine)) for agent in plan.suite.agents]
    seconds = _projected(trials, earlier, lambda row: (row.duration_ms + row.judge_duration_ms) / 1000)
    at_once, total = plan.suite.at_once, trials.total()
    return Preview(
        trials=trials,
        is_exact=plan.size is not None,
        parallelism=at_once.planned,
        earlier_trials=sum(map(len, earlier)),
        seconds=seconds and seconds / max(min(at_once.planned, total), 1),
        cost_usd=_projected(trials, earlier, lambda row: row.usage.cost_usd),
        max_trials=run.budget.max_trials,
        max_cost=run.budget.max_cost,
        warnings=list(plan.warnings()),
        is_auto=at_once.is_auto,
        serial=[SerialTrials(at_once.shared, [seconds / total] * total)] if at_once.shared and seconds else (),
    )


def combined(previews: Mapping[str, Preview], budget: Budget, warnings: Sequence[str]) -> Preview:
    """The preview of a repository, from those of its Skills. Nothing is estimated unless it can be for all."""
    to_run = [each for each in previews.values() if each.trials.total()]
    return Preview(
        trials=Counter({name: each.trials.total() for name, each in previews.items()}),
        is_exact=all(each.is_exact for each in previews.values()),
        parallelism=max((each.parallelism for each in previews.values()), default=1),
        earlier_trials=sum(each.earlier_trials for each in to_run),
        seconds=_sum_if_known([each.seconds for each in to_run]),
        cost_usd=_sum_if_known([each.cost_usd for each in to_run]),
        max_trials=budget.max_trials,
        max_cost=budget.max_cost,
        warnings=warnings,
        is_auto=any(each.is_auto for each in previews.values()),
        serial=[serial for each in to_run for serial in each.serial],
    )


def _sum_if_known(values: Sequence[float | None]) -> float | None:
    return None if not values or None in values else sum(filter(None, values))


def _recent_rows(run: Run, engine: Engine) -> Iterator[Row]:
    ours = (each for each in iterations_in(run.output_dir) if each.manifest.header.skill_name == run.plan.suite.name)
    for iteration in islice(ours, RECENT_ITERATIONS):
        requested = ((arm.id, arm.requested_configuration) for arm in iteration.manifest.header.arms)
        arms = {name for name, its in requested if its and (its.engine, its.model) == (engine.name, engine.model.name)}
        rows = (trial.row for trial in iteration.stored.values()) if arms else ()
        yield from (row for row in rows if row and row.arm in arms and not row.is_missing)


def _projected(
    trials: Counter[str], earlier: Sequence[Sequence[Row]], read: Callable[[Row], float | None]
) -> float | None:
    """Each agent gets an equal share of the trials. A case that has not run before is taken to be an average one."""
    totals = []
    for rows in earlier:
        by_case: dict[str, list[float]] = {}
        for row in rows:
            if (value := read(row)) is not None:
                by_case.setdefault(row.case_id, []).append(value)
        if not (known := [value for seen in by_case.values() for value in seen]):
            return None
        average = fmean(known)
        totals.append(sum(count * fmean(by_case.get(case) or [average]) for case, count in trials.items()))
    return fmean(totals)
