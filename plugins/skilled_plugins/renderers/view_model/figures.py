"""Time, tokens and cost, and what was run."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from skilled.contract.benchmark import MEASURES, case_means
from skilled.contract.coverage import last_begun
from skilled.contract.fingerprints import first_few
from skilled.contract.matrix import arms_to_keep_apart
from skilled.contract.repeats import distinct
from skilled.contract.report import ArmRecord, Configuration, Report, Row
from skilled.contract.totals import part_of
from skilled.plugin import Results
from skilled_plugins.renderers.view_model.parts import AFTER, BEFORE, WITH, WITHOUT, Table, trigger_mark
from skilled_plugins.verdict_wording import points
from skilled_plugins.wording import UNKNOWN, Spending, count, duration, money, one_line, percent

NO_CHANGE = "none seen"


class Measure(NamedTuple):
    """One of the benchmark's `MEASURES`, and how to show it."""

    name: str
    label: str
    show: Callable[[float], str]
    absent: str = UNKNOWN

    def mean(self, by_case: Mapping[str, float]) -> str:
        """Its mean in words. Each case weighs the same, as in the chart and in the difference."""
        return self.show(fmean(by_case.values())) if by_case else self.absent

    def line(self, ours: Sequence[Row], theirs: Sequence[Row]) -> tuple[str, str, str, str]:
        """Its label, both means and their difference. Where there is a difference, all three are of the same cases."""
        left, right = (case_means(MEASURES[self.name], side) for side in (ours, theirs))
        if shared := left.keys() & right.keys():
            left, right = ({case: side[case] for case in shared} for side in (left, right))
        counted = (row for row in (*ours, *theirs) if row.case_id in shared or not shared)
        cached = self.name == "tokens" and any(row.cached_tokens for row in counted)
        difference = self._difference(fmean(left[case] - right[case] for case in shared)) if shared else self.absent
        return self.label + ", cached too" * cached, self.mean(left), self.mean(right), difference

    def _difference(self, change: float) -> str:
        if self.show is percent:
            return NO_CHANGE if points(change) == "0" else f"{points(change)} points"
        size = self.show(abs(change))
        return f"{'+' if change > 0 else '-'}{size}" if set(size) & set("123456789") else NO_CHANGE


RATES = (
    Measure("case_pass_rate", "Case pass rate", percent),
    Measure("pass_rate", "Assertion credit", percent, "unscored"),
)
COSTS = (
    Measure("time_seconds", "Time per trial", duration),
    Measure("tokens", "Tokens per trial", "{:,.0f}".format),
    Measure("cost_usd", "Cost per trial", money),
)
ACTIVATION = Measure("activation_rate", "Activation rate", percent)


def lift_table(rows: Sequence[Row]) -> Table:
    tasks = [row for row in distinct(rows) if row.should_trigger is None]
    ours, theirs = ([row for row in tasks if row.is_baseline is side] for side in (False, True))
    return [
        ("Without trigger tests" if trigger_mark(rows) else "", WITH, WITHOUT, "Lift"),
        *(one.line(ours, theirs) for one in (*RATES, *COSTS)),
        (ACTIVATION.label, ACTIVATION.mean(case_means(MEASURES[ACTIVATION.name], ours)), "", ""),
    ]


def in_common(before: Iterable[Row], after: Iterable[Row]) -> tuple[list[Row], list[Row]]:
    """The trials with the Skill of the cases that both sides have, so that adding a case changes no figure."""
    old, new = ([row for row in side if not row.is_baseline] for side in (before, after))
    shared = {row.case_id for row in old} & {row.case_id for row in new}
    return [row for row in old if row.case_id in shared], [row for row in new if row.case_id in shared]


def change_table(old: Sequence[Row], new: Sequence[Row], *, pass_rate: bool = False) -> Table:
    """The figures before and after.

    Credit is left out, since the rubrics may differ. `pass_rate` is for trials that were not chosen adaptively.
    """
    timed = any(row.duration_ms or row.usage_known for row in (*old, *new))
    measures = [*RATES[: pass_rate and bool(old)], *(COSTS if timed else ())]
    lines = [(label, before, now, change) for label, now, before, change in (one.line(new, old) for one in measures)]
    return [("", BEFORE, AFTER, "Change"), *lines] if lines else []


def incompleteness(reports: Sequence[Report]) -> str | None:
    """Why the run stopped early, if it did."""
    stopped = next((report for report in reports if not report.complete), None)
    if not stopped:
        return None
    ran = sum(len(report.case_results) for report in reports)
    planned = sum(report.planned_trials or len(report.case_results) for report in reports)
    reason = one_line(stopped.stop_reason or "it did not finish", 600).rstrip(".")
    share = f" Only {ran:,} of {count(planned, 'trial')} ran." if ran < planned else ""
    return f"This run is incomplete: {reason}.{share}"


def facts(results: Results, rows: Sequence[Row]) -> dict[str, str]:
    """Who did the work and what it took. `rows` are all the trials that the run paid for or reused."""
    spending, reused = Spending(), [row.reused_from for row in rows if row.reused_from]
    for row in rows:
        spending.add(row)
    found = {
        **setting(results.reports),
        "Trials": f"{len(rows):,}" + (f" in {len(results.reports)} iterations" if len(results.reports) > 1 else ""),
        "Reused": f"{len(reused):,} from {first_few(dict.fromkeys(reused))}, with no agent call" if reused else "",
        "Agent time": duration(sum(row.duration_ms for row in rows if not row.reused_from) / 1000),
        "Tokens": spending.tokens_text,
        "Cached tokens": f"{spending.cached_tokens:,}" if spending.cached_tokens else "",
        "Cost": spending.cost_text,
    }
    return {name: value for name, value in found.items() if value}


def setting(reports: Sequence[Report]) -> dict[str, str]:
    """Who did the work and who marked it. What is not true of all the agents of a matrix is given for each."""
    agents: dict[str, list[ArmRecord]] = {}
    for arm in arms_to_keep_apart(reports):
        agents.setdefault(arm.agent or arm.id, []).append(arm)
    each = {name: _setting([part_of(report, arms) for report in reports]) for name, arms in agents.items()}
    judges = last_begun(reports).judges
    return (joined_facts(each) or _setting(reports)) | ({"Judge": judges} if judges else {})


def joined_facts(agents: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """The facts of several agents as one list."""
    found = {}
    for fact in dict.fromkeys(fact for one in agents.values() for fact in one):
        values = {name: one[fact] for name, one in agents.items() if fact in one}
        told = [value if _says(value, name) else f"{value} for {name}" for name, value in values.items()]
        is_common = len(values) == len(agents) and len({*values.values()}) == 1
        found[fact] = next(iter(values.values())) if is_common else "; ".join(dict.fromkeys(told))
    return found


def _says(value: str, agent: str) -> bool:
    """Whether an engine or a model is named by what the agent is called, and so need not be attributed to it."""
    return not set(value.replace(")", " ").split()).isdisjoint(agent.split())


def _setting(reports: Sequence[Report]) -> dict[str, str]:
    report = last_begun(reports)
    seen = report.observed_configuration or Configuration()
    model = report.model_name
    if seen.model and seen.model not in (model, model.partition("/")[2]):
        model = f"{seen.model} (asked for {model})" if model else seen.model
    used = {name for each in reports for row in each.case_results for name in row.models_used}
    found = {
        "Engine": f"{report.engine_name} {seen.version or ''}".strip(),
        "Model": model,
        "Other models used": first_few(sorted(used - {*(seen.model or model).split(", ")})),
        "Effort": report.effort,
    }
    return {name: value for name, value in found.items() if value}


def warnings(results: Results) -> list[str]:
    of_trials = Counter(warning for row in results.rows for warning in set(row.warnings))
    return [
        *(one_line(warning, 600) for warning in results.report.warnings),
        *(f"{one_line(warning, 600)} ({count(times, 'trial')})" for warning, times in sorted(of_trials.items())),
    ]
