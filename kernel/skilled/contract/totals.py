"""What a report says that is worked out from its rows."""

from collections.abc import Iterable, Sequence

from skilled.contract.benchmark import summarise
from skilled.contract.report import ArmRecord, Benchmark, Configuration, Report, Row


def with_rows(header: Report, rows: Sequence[Row], planned: int, stop_reason: str | None) -> Report:
    """The report that a header and its rows make.

    `stop_reason` is why the run stopped early. An iteration that was done by then is still complete.
    """
    cut_short = any(row.error_cause in ("interrupted", "setup", "outage") for row in rows)
    complete = len(rows) == planned and not (stop_reason and cut_short)
    agent_tokens = sum(row.input_tokens + row.output_tokens for row in rows)
    judge_tokens = sum(row.judge_input_tokens + row.judge_output_tokens for row in rows)
    simulator_tokens = sum(row.simulator_usage.tokens for row in rows if row.simulator_usage)
    observed = Configuration(
        engine=header.engine_name,
        model=_distinct(row.observed_model for row in rows),
        version=_distinct(row.observed_version for row in rows),
    )
    is_matrix = bool(matrix_arms(header.arms, rows))
    return header.model_copy(
        update={
            "case_results": list(rows),
            "complete": complete,
            "stop_reason": None if complete else stop_reason or "some trials were never run",
            "planned_trials": planned,
            # Lists of engines, models and versions would not say which go together.
            "observed_configuration": None if header.agents else observed,
            "judge_configurations": judges_of(rows) or header.judge_configurations,
            "total_tokens": agent_tokens,
            "judge_tokens": judge_tokens,
            "overall_tokens": agent_tokens + judge_tokens + simulator_tokens,
            # An average over several arms would describe none of them.
            "benchmark": None if is_matrix else Benchmark(run_summary=summarise(rows)),
        }
    )


def _distinct(values: Iterable[str | None]) -> str | None:
    return ", ".join(sorted(set(filter(None, values)))) or None


def judges_of(rows: Iterable[Row]) -> list[Configuration]:
    """The engines and models that graded these rows."""
    return distinct_judges(grading.judged_by for row in rows for grading in row.gradings if grading.judged_by)


def distinct_judges(judges: Iterable[Configuration]) -> list[Configuration]:
    return list({tuple(judge): judge for judge in judges}.values())


def matrix_arms(arms: Iterable[ArmRecord], rows: Iterable[Row]) -> list[ArmRecord]:
    """The arms that a report must keep apart. Empty if it is only of one Skill on one agent, and its baseline."""
    reported = {row.arm for row in rows}
    shown = list({arm.id: arm for arm in arms if arm.agent or arm.id in reported}.values())
    roles = [arm.role for arm in shown]
    return shown if any(arm.agent for arm in shown) or "reference" in roles or len(set(roles)) < len(roles) else []


def arms_to_keep_apart(reports: Sequence[Report]) -> list[ArmRecord]:
    """The arms of a run's iterations, if it is a matrix."""
    rows = (row for report in reports for row in report.case_results)
    return matrix_arms((arm for report in reports for arm in report.arms), rows)


def by_agent(report: Report) -> dict[str, Report]:
    """A matrix as the reports that each engine and model would have got alone. Any other report is under ''."""
    parts = {agent: part_of(report, [arm for arm in report.arms if arm.agent == agent]) for agent in report.agents}
    return parts or {"": report}


def part_of(report: Report, chosen: Sequence[ArmRecord]) -> Report:
    """The report that some arms of one agent would have got alone."""
    arms = [arm.model_copy(update={"agent": ""}) for arm in chosen]
    ids, first = {arm.id for arm in arms}, arms[0]
    shared = report.fingerprints or first.fingerprints
    header = report.model_copy(
        update={
            "arms": arms,
            "engine_name": first.engine,
            "model_name": model_name(first.requested_configuration),
            "requested_configuration": first.requested_configuration,
            "applied_configuration": first.applied_configuration,
            "fingerprints": first.fingerprints.model_copy(update={"cases": shared.cases, "checks": shared.checks}),
        }
    )
    rows = [row for row in report.case_results if row.arm in ids]
    planned = sum(arm.planned_trials or 0 for arm in arms) or len(rows)
    return with_rows(header, rows, planned, report.stop_reason)


def model_name(requested: Configuration | None) -> str:
    """The model that was asked for, with its provider."""
    if not (requested and requested.model):
        return ""
    provider = requested.provider
    return f"{provider}/{requested.model.removeprefix(f'{provider}/')}" if provider else requested.model
