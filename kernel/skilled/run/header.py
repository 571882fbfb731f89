"""A report's header: all of it that is known before the first trial."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from skilled.contract.identity import digest
from skilled.contract.iteration_report import with_arms
from skilled.contract.report import FORMAT_VERSION, SCHEMA_VERSION, ArmRecord, Configuration, Parts, Report
from skilled.contract.totals import distinct_judges, model_name
from skilled.plugin.credentials import secrets_among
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
    return with_arms(header, arms)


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
