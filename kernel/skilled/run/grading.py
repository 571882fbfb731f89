"""From evidence to a row: blame, then gates, then judges. Runs, resumes and regrades all come this way."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Required, TypedDict

from skilled.contract.evidence import Activation, Attempt, Cause, ErrorKind, Evidence, FaultError, TurnResult, as_fault
from skilled.contract.fingerprints import first_few
from skilled.contract.report import Configuration, Gates, Grading, JudgeResult, Row, Status
from skilled.contract.scoring import GATE_FAILED, Check, Findings, not_judged, score, score_panel
from skilled.contract.text_checks import abridged
from skilled.contract.usage import Usage, UsageStatus, total
from skilled.contract.workspace import Workspace
from skilled.errors import SkilledError
from skilled.plugin.case import Checks
from skilled.plugin.engine import Engine
from skilled.plugin.grader import Grader, GraderError
from skilled.run.gates import check_gates

MAX_EVIDENCE_CHARACTERS = 8000
_ACTIVATION = {"loaded": "it loaded", "failed": "it was chosen, and failed to load", "not_used": "it was not used"}


def judge_configuration(engine: Engine, observed_model: str | None = None) -> Configuration:
    """A judge's engine and model. Where no model is named the engine chooses, and only its answer tells which."""
    model = engine.model
    name = model.name or observed_model
    return Configuration(role="judge", engine=engine.name, provider=model.provider, model=name, effort=model.effort)


class GradeFields(TypedDict, total=False):
    """The part of a row that says how the trial did."""

    status: Required[Status]
    warnings: list[str]
    error: str | None
    error_kind: ErrorKind
    error_cause: Cause | None
    retry_after_seconds: float | None
    gates: Gates | None
    grading: Grading
    judge_results: list[JudgeResult]
    judge_duration_ms: int
    judge_usage: Usage
    judge_input_tokens: int
    judge_output_tokens: int


class AgentFields(TypedDict):
    """The part of a row that says what the agent did and what that took."""

    response: str
    turn_results: list[TurnResult]
    duration_ms: int
    turns: int
    usage_status: UsageStatus
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost_usd: float | None
    simulator_usage: Usage | None
    observed_model: str | None
    observed_version: str | None
    models_used: list[str]
    skill_activation: Activation
    skills_chosen: list[str] | None
    skill_files_read: list[str] | None
    attempts: list[Attempt]
    denied_tools: list[str]
    refused_hosts: list[str]
    sample_id: str | None
    reused_from: str | None


@dataclass
class Assessment:
    """Grades one trial. `ask` shows a judge the work; `earlier` holds verdicts already paid for."""

    checks: Checks
    workspace: Workspace
    ask: Callable[[Grader], Findings]
    earlier: Row | None = None
    _usages: list[Usage | None] = field(default_factory=list)
    _cause: Cause | None = None
    _wait: float | None = None

    def fields(self) -> GradeFields:
        """The verdict, with the agent's warnings and those of the judges."""
        fields = self._verdict()
        fields["warnings"] = list(dict.fromkeys([*self.workspace.evidence.warnings, *fields.get("warnings", ())]))
        return fields

    def _verdict(self) -> GradeFields:
        if fault := self.checks.fault_in(self.workspace.evidence):
            return {"status": "ERROR", "error": fault.message, "error_kind": fault.kind, "error_cause": fault.cause}
        try:
            gates = check_gates(self.checks, self.workspace)
        except SkilledError as error:
            return {"status": "ERROR", "error": str(error), "error_kind": "grader"}
        if gates and not gates.passed:
            members = [
                JudgeResult(id=judge.id or "", type=judge.type, status="SKIP", skip_reason=GATE_FAILED)
                for judge in (self.checks.judges if self.checks.is_panel else ())
            ]
            grading = self._with_turns(not_judged(self.checks.rubric_id, "SKIP", GATE_FAILED))
            return {"status": "FAIL", "gates": gates, "grading": grading, "judge_results": members}
        if self.checks.should_trigger is not None:
            grading = self._with_turns(score(self.checks.rubric_id, self._trigger_findings()))
            return {"status": grading.status or "ERROR", "grading": grading}
        return self._judged(gates) if self.checks.judges else {"status": "PASS", "gates": gates}

    def _trigger_findings(self) -> Findings:
        wanted, activation = self.checks.should_trigger, self.workspace.evidence.skill_activation
        text = "the Skill should activate" if wanted else "the Skill should not activate"
        passed = activation == ("loaded" if wanted else "not_used")
        found = _ACTIVATION[activation]
        if activation == "not_used" and (others := self.workspace.evidence.skills_chosen):
            found = f"the agent chose {first_few([*map(repr, others)])} instead"
        return Findings([Check(["should_trigger", wanted], text, passed, found)])

    def _judged(self, gates: Gates | None) -> GradeFields:
        step, asked = self.checks.step or range(0), []
        if self.earlier and step.start:
            asked = self.earlier.judge_results[: step.start]
            self._cause, self._wait = self.earlier.error_cause, self.earlier.retry_after_seconds
        rest = list(enumerate(self.checks.judges))[len(asked) :]
        members = [*asked, *(self._judge(judge, self.checks.step is None or place in step) for place, judge in rest)]
        grading = score_panel(self.checks.rubric_id, members) if self.checks.is_panel else members[0].result
        assert grading
        fields: GradeFields = {
            "status": grading.status or "ERROR",
            "gates": gates,
            "grading": self._with_turns(grading),
            "judge_results": members if self.checks.is_panel else [],
            "warnings": [warning for member in members if member.result for warning in member.result.warnings],
            "judge_duration_ms": sum(member.duration_ms for member in members),
        }
        if grading.status == "ERROR":
            fields |= {"error": grading.error_reason, "error_kind": "grader", "error_cause": self._cause}
            fields["retry_after_seconds"] = self._wait
        if usage := total([self.earlier.judge_usage if self.earlier else None, *self._usages]):
            fields |= {
                "judge_usage": usage,
                "judge_input_tokens": usage.input_tokens,
                "judge_output_tokens": usage.output_tokens,
            }
        return fields

    def _judge(self, judge: Grader, is_due: bool) -> JudgeResult:
        started = time.monotonic()
        grading = self._already_bought(judge) or (
            self._grade(judge) if is_due else not_judged(judge.rubric_id, "ERROR", "it has not given its verdict yet")
        )
        return JudgeResult(
            id=judge.id or "",
            type=judge.type,
            status=grading.status or "ERROR",
            result=grading,
            error=grading.error_reason,
            duration_ms=round((time.monotonic() - started) * 1000),
        )

    def _already_bought(self, judge: Grader) -> Grading | None:
        if not (self.earlier and judge.agent):
            return None
        # Two members with one rubric are two opinions, so each looks under its own id first.
        members = sorted(self.earlier.judge_results, key=lambda member: member.id != judge.id)
        others = {other.id for other in self.checks.judges if other is not judge}
        results = [member.result for member in members if member.id not in others]
        gradings = results if members else [self.earlier.grading] if judge is self.checks.judges[0] else []
        usable = (each for each in gradings if each and each.status in ("PASS", "FAIL"))
        kept = next((each for each in usable if each.rubric_id == judge.rubric_id), None)
        # The rubric names the engine only where it names no model.
        if not kept or (kept.judged_by and kept.judged_by.engine != judge.agent.name):
            return None
        if not kept.judged_by and judge.sees_more_than_format_1(self.workspace):  # Only that format names no judge.
            return None
        return kept.model_copy(update={"judged_by": kept.judged_by or judge_configuration(judge.agent)})

    def _grade(self, judge: Grader) -> Grading:
        try:
            findings = self.ask(judge)
            self._usages.append(findings.usage)
            grading = score(judge.rubric_id, findings, judge.threshold)
            grading.judged_by = judge_configuration(judge.agent, findings.model) if judge.agent else None
            return grading
        except (Exception, SystemExit) as error:  # A grader may wrap a script, whose exit code is not the run's.
            fault = as_fault(error)
            self._usages.append(error.usage if isinstance(error, GraderError) else None)
            self._cause = self._cause or (fault.cause if isinstance(error, FaultError) else None)
            self._wait = max(self._wait or 0, fault.retry_after_seconds or 0) or None
            return not_judged(judge.rubric_id, "ERROR", fault.message)

    def _with_turns(self, grading: Grading) -> Grading:
        turns = self.workspace.evidence.turn_results
        grading.turns_executed, grading.turns_total = sum(turn.status != "skipped" for turn in turns), len(turns)
        return grading


def agent_fields(evidence: Evidence) -> AgentFields:
    """What a row takes from the evidence. Tokens and cost cover all the attempts."""
    usage = total([*(attempt.usage for attempt in evidence.attempts), evidence.usage]) or Usage()
    return AgentFields(
        response=evidence.final_message,
        turn_results=evidence.turn_results if len(evidence.turn_results) > 1 else [],
        usage_status=usage.status,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        cost_usd=usage.cost_usd,
        duration_ms=evidence.duration_ms,
        turns=evidence.turns,
        simulator_usage=evidence.simulator_usage,
        observed_model=evidence.observed_model,
        observed_version=evidence.observed_version,
        models_used=evidence.models_used,
        skill_activation=evidence.skill_activation,
        skills_chosen=None if evidence.skills_chosen is None else list(evidence.skills_chosen),
        skill_files_read=evidence.skill_files_read,
        attempts=evidence.attempts,
        denied_tools=evidence.denied_tools,
        refused_hosts=evidence.refused_hosts,
        sample_id=evidence.sample_id,
        reused_from=evidence.reused_from,
    )


def shorten_evidence(row: Row) -> Row:
    """Cut a row's long evidence. Done after credentials are removed, or half of one could be left behind."""
    for assertion in (each for grading in row.gradings for each in grading.assertion_results):
        assertion.evidence = _shortened(assertion.evidence or "")
    for failure in row.gates.failures if row.gates else ():
        failure.expected, failure.detail = _shortened(failure.expected), _shortened(failure.detail)
    return row


def _shortened(text: str) -> str:
    return abridged(text, MAX_EVIDENCE_CHARACTERS, slack=100)
