"""What was run, by whom, and what it took."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from skilled.contract.coverage import last_begun
from skilled.contract.fingerprints import first_few
from skilled.contract.report import ArmRecord, Configuration, Report, Row
from skilled.contract.totals import arms_to_keep_apart, part_of
from skilled.plugin import Results
from skilled_plugins.wording import Spending, count, duration, one_line

MOST_HOSTS_SHOWN = 20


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
    iterations = f" in {len(results.reports)} iterations" * (len(results.reports) > 1)
    without = sum(row.is_baseline for row in rows)
    sides = f" ({len(rows) - without:,} with the Skill, {without:,} without)" * bool(without)
    found = {
        **setting(results.reports),
        "Trials": f"{len(rows):,}{iterations}{sides}",
        "Filtered out": first_few(results.report.filtered_out),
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
    # Not every agent's records name its version and its model. The check before the run may have.
    checked = report.applied_configuration or Configuration()
    model = report.model_name or ("" if seen.model else checked.model or "")
    if seen.model and seen.model not in (model, model.partition("/")[2]):
        model = f"{seen.model} (asked for {model})" if model else seen.model
    used = {name for each in reports for row in each.case_results for name in row.models_used}
    found = {
        "Engine": f"{report.engine_name} {seen.version or checked.version or ''}".strip(),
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
        *_refused_hosts(results.rows),
    ]


def _refused_hosts(rows: Sequence[Row]) -> Iterator[str]:
    """Those of passing trials too: a Skill that calls a stranger, or a baseline that looks for the Skill, is news."""
    by_host: dict[str, list[Row]] = {}
    for row in rows:
        for host in row.refused_hosts:
            by_host.setdefault(host, []).append(row)
    for host, refused in sorted(by_host.items(), key=lambda item: -len(item[1]))[:MOST_HOSTS_SHOWN]:
        sides = Counter("without" if row.is_baseline else "with" for row in refused)
        trials = " and ".join(f"{count(sides[side], 'trial')} {side} the Skill" for side in sorted(sides))
        cases = first_few(dict.fromkeys(row.case_id for row in refused))
        yield f"The network policy refused {one_line(host, 400)} in {trials} ({one_line(cases, 400)})"
    if (more := len(by_host) - MOST_HOSTS_SHOWN) > 0:
        yield f"The network policy refused {count(more, 'more host')}. Each trial's row lists its own"
