"""What a run would do, and what earlier runs suggest that it would take."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import fmean

from skilled.contract.report import Row
from skilled.plugin.documents import shown
from skilled.run.run import Run
from skilled.run.store import iterations_in

RECENT_ITERATIONS = 5


def describe(run: Run) -> str:
    suite, settings = run.plan.suite, run.plan.suite.settings
    to_run = trials_by_case(run)
    total = sum(to_run.values())
    count = f"{total} trial{'s' * (total != 1)}" if run.plan.size else f"at least {total} trials"
    cases = [case for case in suite.cases if to_run[case.id]]
    widest = max((len(case.id) for case in cases), default=0)
    limits = {"--max-trials": run.budget.max_trials, "--max-cost": run.budget.max_cost}
    caps = [f"{flag} {value:.10g}" for flag, value in limits.items() if value]
    lines = [
        f"Skill {suite.name} on {settings.engine.name}, in the sandbox {settings.environment.type}",
        *(f"  {case.id:{widest}}  {case.title}".rstrip() for case in cases),
        f"Would run {count}, {settings.cases.parallelism} at once, into {shown(run.output_dir)}.",
        estimate(run, to_run),
        *([f"The whole run is capped by {' and '.join(caps)}."] if caps else []),
    ]
    return "\n".join(lines)


def trials_by_case(run: Run) -> Counter[str]:
    plan = run.plan
    # A plan of unknown size starts with a pair for each case.
    planned = Counter(case for case, _ in [*plan.reported] * (plan.iterations if plan.size else 2))
    stored = (trial for iteration in run.resumed for trial in iteration.stored.values())
    return planned - Counter(trial.row.case_id for trial in stored if trial.row and not trial.row.is_missing)


def _recent_rows(run: Run) -> Iterator[Row]:
    engine, skill = run.plan.suite.settings.engine, run.plan.suite.name
    ours = (each for each in iterations_in(run.output_dir) if each.manifest.header.skill_name == skill)
    for iteration in islice(ours, RECENT_ITERATIONS):
        requested = iteration.manifest.header.requested_configuration
        if requested and (requested.engine, requested.model) == (engine.name, engine.model.name):
            yield from (trial.row for trial in iteration.stored.values() if trial.row and not trial.row.is_missing)


def estimate(run: Run, to_run: Counter[str]) -> str:
    rows = list(_recent_rows(run))
    if not rows:
        return "No estimate: there is no earlier run with this engine and model in that folder."
    seconds = _projected(to_run, [(row.case_id, (row.duration_ms + row.judge_duration_ms) / 1000) for row in rows])
    width = max(min(run.plan.suite.settings.cases.parallelism, sum(to_run.values())), 1)
    costs = [(row.case_id, cost) for row in rows if (cost := _cost(row)) is not None]
    price = (
        f"about ${max(_projected(to_run, costs), 0.01 * any(cost for _, cost in costs)):.2f}"
        if costs
        else "cost unknown"
    )
    time = f"{seconds / width / 60:.0f} min" if seconds / width > 120 else f"{seconds / width:.1f} s"
    return f"Estimate from {len(rows)} earlier trials: about {time}, {price}."


def _cost(row: Row) -> float | None:
    parts = [row.cost_usd, *(usage.cost_usd for usage in (row.judge_usage, row.simulator_usage) if usage)]
    return None if None in parts else sum(filter(None, parts))


def _projected(to_run: Counter[str], seen: Sequence[tuple[str, float]]) -> float:
    """A case that has not run before is taken to be an average one."""
    by_case: dict[str, list[float]] = {}
    for case, value in seen:
        by_case.setdefault(case, []).append(value)
    average = fmean(value for _, value in seen)
    return sum(count * fmean(by_case.get(case, [average])) for case, count in to_run.items())
