"""A report is its header, known before the first trial, and what is worked out from its rows."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from skilled.contract.benchmark import summarise
from skilled.contract.identity import digest
from skilled.contract.report import (
    FORMAT_VERSION,
    SCHEMA_VERSION,
    Benchmark,
    Configuration,
    Fingerprints,
    Parts,
    Report,
    Row,
)
from skilled.contract.tree import Tree, display_name
from skilled.plugin.credentials import secrets_among
from skilled.run.grading import judge_configuration
from skilled.run.trial import Checked
from skilled.suite.suite import Suite


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def checked_header(suite: Suite, checked: Checked) -> Report:
    engine, applied = suite.settings.engine, checked.applied
    name = engine.model.name or ""
    provider = engine.model.provider if name and not name.startswith(f"{engine.model.provider}/") else None
    return Report(
        format_version=FORMAT_VERSION,
        schema_version=SCHEMA_VERSION,
        skill_name=suite.name,
        engine_name=engine.name,
        model_name=f"{provider}/{name}" if provider else name,
        requested_configuration=Configuration(
            engine=engine.name,
            provider=engine.model.provider,
            model=engine.model.name,
            version=engine.version,
            effort=engine.model.effort,
        ),
        applied_configuration=Configuration(
            engine=engine.name,
            protocol=applied.protocol,
            provider=applied.provider,
            model=applied.model,
            version=applied.version,
            effort=applied.effort,
        ),
        trigger_tests=trigger_tests(suite),
        judge_configurations=planned_judges(suite),
        warnings=list(applied.warnings),
        fingerprints=fingerprints(suite, checked),
        case_results=[],
    )


def trigger_tests(suite: Suite) -> dict[str, bool]:
    return {case.id: wanted for case in suite.cases if (wanted := case.checks.should_trigger) is not None}


def planned_judges(suite: Suite) -> list[Configuration]:
    agents = (judge.agent for case in suite.cases for judge in case.checks.judges)
    return _each_once(judge_configuration(agent) for agent in agents if agent)


def judges_of(rows: Iterable[Row]) -> list[Configuration]:
    return _each_once(grading.judged_by for row in rows for grading in row.gradings if grading.judged_by)


def _each_once(judges: Iterable[Configuration]) -> list[Configuration]:
    return list({tuple(judge): judge for judge in judges}.values())


def file_parts(files: Tree) -> Parts:
    return {display_name(path): digest([files[path].kind, sha256]) for path, sha256 in files.hashes.items()}


def _setting_parts(block: BaseModel, **more: object) -> Parts:
    settings: dict[str, Any] = block.model_dump(mode="json", exclude_defaults=True) | more
    if variables := settings.get("env"):
        # A rotated key is not a new environment.
        settings["env"] = variables | dict.fromkeys(secrets_among(variables), "")
    return {name: digest(value) for name, value in settings.items() if value}


def fingerprints(suite: Suite, checked: Checked) -> Fingerprints:
    settings, applied, skill = suite.settings, checked.applied, suite.skill
    found = {"applied model": [applied.provider, applied.model], "version found": applied.version, **applied.details}
    simulator = settings.user_simulator and settings.user_simulator.model_dump(mode="json", exclude_defaults=True)
    target = {"(target)": digest(skill.entry.target)} if skill and skill.entry.target else {}
    return Fingerprints(
        skill=file_parts(skill.files) | target if skill else {},
        other_skills={other.name: digest([other.files.digest, other.entry.target]) for other in suite.other_skills},
        environment=_setting_parts(settings.environment, built=checked.environment_identity, **checked.variables),
        engine=_setting_parts(settings.engine, user_simulator=simulator, effort=applied.effort, **found),
        cases={case.id: case.fingerprint for case in suite.cases},
        checks={case.id: case.checks.fingerprint for case in suite.cases},
    )


def build_report(header: Report, rows: Sequence[Row], planned: int, stop_reason: str | None) -> Report:
    """`stop_reason` is why the run stopped early. An iteration that was done by then is still complete."""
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
    return header.model_copy(
        update={
            "case_results": list(rows),
            "complete": complete,
            "stop_reason": None if complete else stop_reason or "some trials were never run",
            "planned_trials": planned,
            "end_time": now(),
            "observed_configuration": observed,
            "judge_configurations": judges_of(rows) or header.judge_configurations,
            "total_tokens": agent_tokens,
            "judge_tokens": judge_tokens,
            "overall_tokens": agent_tokens + judge_tokens + simulator_tokens,
            "benchmark": Benchmark(run_summary=summarise(rows)),
        }
    )


def _distinct(values: Iterable[str | None]) -> str | None:
    return ", ".join(sorted(set(filter(None, values)))) or None
