"""A report's header: all of it that is known before the first trial."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from skilled.contract.identity import digest
from skilled.contract.report import FORMAT_VERSION, SCHEMA_VERSION, ArmRecord, Configuration, Parts, Report, Row
from skilled.contract.slots import arm_and_repeat
from skilled.contract.totals import distinct_judges, model_name, with_rows
from skilled.plugin.credentials import secrets_among
from skilled.plugin.plan import Manifest
from skilled.plugin.suite import Suite
from skilled.plugin.trial import Arm
from skilled.run.grading import judge_configuration
from skilled.run.setup import Checked


def now() -> str:
    """The time, as reports and events write it."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def arm_record(arm: Arm, suite: Suite, checked: Checked) -> ArmRecord:
    """What the report says of an arm that has passed its checks."""
    engine, applied = arm.engine, checked.applied
    found = {"applied model": [applied.provider, applied.model], "version found": applied.version, **applied.details}
    simulator = suite.simulator and suite.simulator.model_dump(mode="json", exclude_defaults=True)
    parts = {
        "environment": _setting_parts(suite.environment, built=checked.environment_identity, **checked.variables),
        "engine": _setting_parts(engine, user_simulator=simulator, effort=applied.effort, **found),
    }
    requested = Configuration(
        engine=engine.name,
        provider=engine.model.provider,
        model=engine.model.name,
        version=engine.version,
        effort=engine.model.effort,
    )
    return ArmRecord(
        id=arm.id,
        role=arm.role,
        engine=engine.name,
        model=model_name(requested) or applied.model,
        agent=arm.agent,
        requested_configuration=requested,
        applied_configuration=Configuration(
            engine=engine.name,
            protocol=applied.protocol,
            provider=applied.provider,
            model=applied.model,
            version=applied.version,
            effort=applied.effort,
        ),
        skill_folders=arm.skills.folders,
        fingerprints=arm.fingerprints.model_copy(update=parts),
    )


def _setting_parts(block: BaseModel, **more: object) -> Parts:
    settings: dict[str, Any] = block.model_dump(mode="json", exclude_defaults=True) | more
    if variables := settings.get("env"):
        # A rotated key is not a new environment.
        settings["env"] = variables | dict.fromkeys(secrets_among(variables), "")
    return {name: digest(value) for name, value in settings.items() if value}


def new_header(suite: Suite, arms: Sequence[ArmRecord], warnings: Iterable[str]) -> Report:
    """A report with no rows yet. Its fingerprints are those of the cases and of the first arm."""
    cases = {case.id: case.fingerprint for case in suite.cases}
    header = Report(
        schema_version=SCHEMA_VERSION,
        skill_name=suite.name,
        warnings=[*warnings, *suite.agents[0].sibling_warnings],
        fingerprints=arms[0].fingerprints.model_copy(update={"cases": cases}),
        case_results=[],
    )
    return _with_arms(header, arms)


def _with_arms(header: Report, arms: Sequence[ArmRecord]) -> Report:
    """A matrix has no one configuration."""
    if not arms:
        return header
    first, is_matrix = arms[0], any(arm.agent for arm in arms)
    models = filter(None, (model_name(arm.requested_configuration) for arm in arms))
    return header.model_copy(
        update={
            "arms": list(arms),
            "engine_name": ", ".join(dict.fromkeys(arm.engine for arm in arms)),
            "model_name": ", ".join(dict.fromkeys(models)),
            "requested_configuration": None if is_matrix else first.requested_configuration,
            "applied_configuration": None if is_matrix else first.applied_configuration,
        }
    )


def report_of(manifest: Manifest, rows: Sequence[Row], stop_reason: str | None) -> Report:
    """An iteration's report, from those of its reported trials that have a row."""
    planned = Counter(arm_and_repeat(slot)[0] for _, slot in manifest.reported)
    names = _agent_names([arm for arm in manifest.header.arms if arm.id in planned])
    arms = [
        arm.model_copy(update={"agent": names.get(arm.id, ""), "planned_trials": planned[arm.id]})
        for arm in manifest.header.arms
    ]
    header = _without_other_cases(_with_arms(manifest.header, arms), {case for case, _ in manifest.reported})
    report = with_rows(header, rows, len(manifest.reported), stop_reason)
    report.run_iterations = manifest.iterations if manifest.iterations > 1 else 0
    return report


def _without_other_cases(header: Report, cases: set[str]) -> Report:
    """A case that the plan did not choose would be shown as one that was never run."""
    if not (known := header.fingerprints):
        return header

    def chosen(by_case: Mapping[str, object]) -> dict[str, object]:
        return {case: value for case, value in by_case.items() if case in cases}

    fingerprints = known.model_copy(update={"cases": chosen(known.cases), "checks": chosen(known.checks)})
    filtered_out = [*header.filtered_out, *(case for case in known.cases if case not in cases)]
    return header.model_copy(
        update={
            "fingerprints": fingerprints,
            "trigger_tests": chosen(header.trigger_tests),
            "filtered_out": filtered_out,
        }
    )


def _agent_names(arms: Sequence[ArmRecord]) -> dict[str, str]:
    """By arm. Rows of one agent, case and configuration would be taken for repeats, so each variant is an agent.

    A baseline that several variants share goes with the first.
    """
    if len({(arm.agent, arm.configuration) for arm in arms}) == len(arms) and len({not a.agent for a in arms}) < 2:
        return {arm.id: arm.agent for arm in arms}
    with_skill = [arm for arm in arms if arm.role != "baseline"]
    variants = Counter(arm.agent for arm in with_skill)
    names = {arm.id: arm.agent if arm.agent and variants[arm.agent] == 1 else arm.id for arm in with_skill}
    alone = {(arm.agent, arm.engine, arm.model): names[arm.id] for arm in reversed(with_skill)}
    return {arm.id: names.get(arm.id) or alone.pop((arm.agent, arm.engine, arm.model), arm.id) for arm in arms}


def with_checks(header: Report, suite: Suite, more_warnings: Iterable[str]) -> Report:
    """Add what the suite's gates and judges are today, whenever the agent ran."""
    agents = (judge.agent for case in suite.cases for judge in case.checks.judges)
    checks = {case.id: case.checks.fingerprint for case in suite.cases}
    triggers = {case.id: wanted for case in suite.cases if (wanted := case.checks.should_trigger) is not None}
    return header.model_copy(
        update={
            "format_version": FORMAT_VERSION,
            "trigger_tests": triggers,
            "filtered_out": list(suite.filtered_out),
            "judge_configurations": distinct_judges(judge_configuration(agent) for agent in agents if agent),
            "warnings": [*header.warnings, *more_warnings],
            "fingerprints": header.fingerprints and header.fingerprints.model_copy(update={"checks": checks}),
        }
    )
