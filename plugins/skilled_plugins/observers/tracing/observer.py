"""From a run's events to spans: the run, its trials, and in each the agent, its tool calls and the grading."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from opentelemetry.trace import Span

from skilled.contract.evidence import Evidence, Message, ToolCall, ToolResult
from skilled.contract.exit_codes import INTERRUPTED
from skilled.contract.report import Report, Row
from skilled.contract.slots import TrialKey
from skilled.errors import SkilledError
from skilled.plugin import Trial
from skilled.run.hooks import Outcome, RepositoryInfo, RepositoryOutcome, RunInfo, hook
from skilled_plugins.observers.tracing import attributes, setting
from skilled_plugins.observers.tracing.attributes import Attributes, Content
from skilled_plugins.observers.tracing.export import Export
from skilled_plugins.observers.tracing.spans import Spans, add_event, caller, end

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
BROKE_OFF: Attributes = {"error.type": "broke_off"}


@dataclass
class _OpenTrial:
    span: Span
    attempts: int = 0
    agent_span_id: int | None = None


@dataclass
class _OpenRun:
    span: Span
    header: Report
    agent_has_collector: bool
    trials: dict[TrialKey, _OpenTrial] = field(default_factory=dict)
    stored_trials: int = 0


class Tracing:
    """The observer of a run that is traced. The root span begins when it is made, so that it covers the checks."""

    def __init__(self) -> None:
        self._has_content = setting(CAPTURE) in ("true", "span_only", "span_and_event")
        try:
            self._export = Export(self._has_content)
            self._spans = Spans(self._export)
        except ValueError as error:
            raise SkilledError(f"an OTEL variable cannot be used: {error}") from None
        self._root = self._spans.start("run", caller(), {})
        if self._has_content and self._root.is_recording():  # The variable may have been set for another program.
            logging.getLogger("skilled").warning(f"The trace includes prompts and answers, since {CAPTURE} is set.")
        self._runs: dict[str, _OpenRun] = {}

    @hook
    def repository_started(self, repository: RepositoryInfo) -> None:
        self._root.update_name(f"repository {repository.name}")
        self._root.set_attribute("skilled.run.id", repository.run_id)

    @hook
    def run_started(self, run: RunInfo, skill: str) -> None:
        span, name = self._spans.start("run", self._root, {}) if skill else self._root, skill or run.header.skill_name
        span.update_name(f"run {name}".strip())
        span.set_attributes(attributes.known({"skilled.run.id": run.run_id, "skilled.skill.name": name}))
        given = [*run.suite.environment.env, *run.suite.environment.pass_env]
        self._runs[skill] = _OpenRun(span, run.header, any(each.startswith("OTEL_") for each in given))

    @hook
    def trial_started(self, trial: Trial, skill: str) -> None:
        run, of_trial = self._runs[skill], attributes.of_trial(trial, Content(self._has_content))
        span = self._spans.start(f"trial {of_trial['skilled.case.id']}", run.span, of_trial)
        run.trials[trial.key] = _OpenTrial(span)

    @hook
    def attempt_started(self, trial: Trial, variables: dict[str, str], skill: str) -> None:
        opened = (run := self._runs[skill]).trials[trial.key]
        opened.attempts += 1
        if run.agent_has_collector:  # Any other trial is the same whether or not it is traced.
            opened.agent_span_id, for_agent = self._spans.reserve(opened.span)
            variables.update(for_agent)

    @hook
    def attempt_finished(self, trial: Trial, evidence: Evidence, skill: str) -> None:
        run, fault, content = self._runs[skill], evidence.fault, Content(self._has_content)
        if not (opened := run.trials[trial.key]).span.is_recording():
            return
        ending: Attributes = {"skilled.attempt": opened.attempts, "error.type": fault.cause if fault else None}
        if evidence.first_sent_at is None:  # The agent was never reached, or its worker was lost.
            add_event(opened.span, "skilled.attempt", ending)
            return
        description, ended_at = content.text(fault.message if fault else None), evidence.last_reply_at or time.time()
        arm = next((arm for arm in run.header.arms if arm.id == trial.arm.id), None)
        name, said = f"invoke_agent {trial.arm.engine.name}", attributes.of_agent(trial, arm, evidence, content)
        agent = self._spans.start(name, opened.span, said, evidence.first_sent_at, opened.agent_span_id)
        for turn, call, result in _calls(evidence.transcript):
            of_tool = attributes.of_tool(call, result, content)
            if times := evidence.tool_times.get((turn, call.id)):
                tool = self._spans.start(f"execute_tool {of_tool['gen_ai.tool.name']}", agent, {}, times[0])
                end(tool, of_tool, times[1] or ended_at)
            else:
                add_event(agent, "skilled.tool_call", of_tool, ended_at)
        end(agent, ending, ended_at, description)

    @hook
    def trial_graded(self, trial: Trial, row: Row, earlier: Row | None, started_at: float, skill: str) -> None:
        parent, content = self._runs[skill].trials[trial.key].span, Content(self._has_content)
        if row.error_kind in ("agent", "infrastructure") or not parent.is_recording():  # There was nothing to grade.
            return
        span = self._spans.start("grade", parent, attributes.of_grading(row, earlier), started_at)
        for evaluation in attributes.evaluations(trial, row, content):
            add_event(span, "gen_ai.evaluation.result", evaluation)
        end(span, {"error.type": attributes.error_type(row)}, description=content.text(row.error))

    @hook
    def trial_finished(self, trial: Trial, row: Row, resumed: bool, skill: str) -> None:
        if resumed:
            self._runs[skill].stored_trials += 1
            return
        span, description = self._runs[skill].trials.pop(trial.key).span, Content(self._has_content).text(row.error)
        end(span, attributes.of_row(row) | {"error.type": attributes.error_type(row)}, description=description)

    @hook
    def run_finished(self, outcome: Outcome | None, skill: str) -> None:
        ending = _ending(outcome)
        if run := self._runs.pop(skill, None):
            for opened in run.trials.values():
                end(opened.span, BROKE_OFF)
            ending = ending | {"skilled.run.stored_trials": run.stored_trials}
        if not skill:
            self._finish(ending)
        elif run:
            end(run.span, ending)
        else:
            add_event(self._root, "skilled.run", ending | {"skilled.skill.name": skill})

    @hook
    def repository_finished(self, outcome: RepositoryOutcome | None) -> None:
        for skill in list(self._runs):
            self.run_finished(None, skill)
        self._finish(_ending(outcome))

    def _finish(self, ending: Attributes) -> None:
        end(self._root, ending)
        self._export.shutdown()


def _ending(outcome: Outcome | RepositoryOutcome | None) -> Attributes:
    if not outcome:
        return BROKE_OFF
    error = ("interrupted" if outcome.stop.exit_code == INTERRUPTED else "stopped") if outcome.stop else None
    return {"skilled.verdict": outcome.verdict, "skilled.exit_code": outcome.exit_code, "error.type": error}


def _calls(transcript: list[Message]) -> Iterator[tuple[int, ToolCall, ToolResult | None]]:
    """Each call with its turn and its result. Those that share an id, or have none, are paired in order."""
    results: dict[tuple[int, str], list[ToolResult]] = {}
    for message in reversed(transcript):
        if result := message.tool_result:
            results.setdefault((message.turn, result.call_id), []).append(result)
    for message in transcript:
        if call := message.tool_call:
            waiting = results.get((message.turn, call.id))
            yield message.turn, call, waiting.pop() if waiting else None
