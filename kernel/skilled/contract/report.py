"""The report: result.json. Nearly every field is optional, so that other tools' reports read too."""

from collections.abc import Callable, Iterator
from operator import not_
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, StrictBool, ValidationError, WrapValidator, model_validator
from pydantic_core import PydanticUseDefault

from skilled.contract.evidence import Activation, Attempt, Cause, ErrorKind, TurnResult
from skilled.contract.json_text import object_in_pieces
from skilled.contract.usage import Amount, Count, Record, Usage, UsageStatus, total

FORMAT_VERSION = 2
SCHEMA_VERSION = "v1alpha1"
WITH_SKILL, WITHOUT_SKILL = "with_skill", "without_skill"
RATE_TOLERANCE = 0.01  # Some writers round the rate to two places.

T = TypeVar("T")
Status = Literal["PASS", "FAIL", "ERROR", "SKIP"]
Role = Literal["candidate", "baseline", "reference", "mixture"]
"""An arm has the Skill under test, goes without it, or has another version of it to be measured against.

A mixture of two versions serves a search alone, and its trials count for neither.
"""
Rate = Annotated[float, Field(ge=0, le=1, strict=True, allow_inf_nan=False)]
# Other writers put null for an empty text or list, and an empty text for nothing.
TextOrBlank = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
Items = Annotated[list[T], BeforeValidator(lambda value: [] if value is None else value)]
OrBlank = Annotated[T | None, BeforeValidator(lambda value: None if value == "" else value)]


def _or_default(value: object, validate: Callable[[object], T]) -> T:
    try:
        return validate(value)
    except ValidationError:
        raise PydanticUseDefault from None


Lenient = Annotated[T, WrapValidator(_or_default)]
"""A field that decides nothing, and that another tool may use in a way of its own."""


class Assertion(Record):
    """One thing that a judge checked."""

    id: str | None = None
    text: str = ""
    passed: StrictBool
    skipped: StrictBool = False
    evidence: str | None = None
    self_evident: Lenient[bool] = Field(False, exclude_if=not_)
    """The evidence only repeats or negates the text. Format 1 does not say."""
    expected: Lenient[str] = Field("", exclude_if=not_)
    """What it takes to pass, where `text` names what must not happen."""


class Summary(Record):
    """How many of a grading's assertions passed."""

    passed: Count
    failed: Count
    total: Count
    pass_rate: Rate

    @classmethod
    def of(cls, assertions: list[Assertion]) -> Self:
        passed, count = sum(assertion.passed for assertion in assertions), len(assertions)
        return cls(passed=passed, failed=count - passed, total=count, pass_rate=passed / count if count else 0.0)


class Configuration(Record):
    """An engine and a model, as asked for, applied or observed."""

    role: str = "runner"
    engine: str | None = None
    protocol: str | None = None
    provider: str | None = None
    model: str | None = None
    version: str | None = None
    effort: str | None = None

    @property
    def description(self) -> str:
        details = ", ".join(filter(None, [self.engine, self.effort and f"effort {self.effort}"]))
        return f"{self.model or 'the default model'} ({details})" if details else self.model or "the default model"


class Grading(Record):
    """A judge's verdict on one trial."""

    status: Status | None = None
    scoring_version: str | None = None
    rubric_id: str | None = None
    judged_by: Configuration | None = None
    """The engine and model that gave this verdict, if a model did."""
    skip_reason: str | None = None
    error_reason: str | None = None
    fail_reason: str | None = None
    warnings: list[str] = Field(default_factory=list)
    turns_executed: Count = 0
    turns_total: Count = 0
    assertion_results: Items[Assertion] = Field(default_factory=list)
    summary: Summary | None = None

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        passed = 0
        for index, assertion in enumerate(self.assertion_results):
            if assertion.passed and assertion.skipped:
                raise ValueError(f"assertion_results[{index}] is both skipped and passed")
            passed += assertion.passed
        if (counts := self.summary) is None:
            return self
        if counts.passed + counts.failed != counts.total:
            raise ValueError(f"summary: {counts.passed} passed and {counts.failed} failed is not {counts.total}")
        listed = "assertion_results" in self.model_fields_set
        if listed and (counts.passed, counts.total) != (passed, len(self.assertion_results)):
            raise ValueError(
                f"summary says {counts.passed} of {counts.total} passed, "
                f"but assertion_results has {passed} of {len(self.assertion_results)}"
            )
        if counts.total and abs(counts.pass_rate - counts.passed / counts.total) > RATE_TOLERANCE:
            raise ValueError(f"summary.pass_rate {counts.pass_rate} is not {counts.passed} of {counts.total}")
        return self

    @property
    def score(self) -> float | None:
        """The share of assertions that passed. None when the judge did not run or had none."""
        counts = self.summary
        if self.status in ("SKIP", "ERROR") or self.skip_reason or counts is None or not counts.total:
            return None
        return counts.passed / counts.total


class GateFailure(Record):
    """A rule of `expect` that a trial broke."""

    rule: str = ""
    detail: str = ""
    """What was found."""
    expected: Lenient[str] = Field("", exclude_if=not_)


class Gates(Record):
    """The outcome of a case's `expect` rules, which come before any judge."""

    passed: StrictBool
    failures: Items[GateFailure] = Field(default_factory=list)
    configured_rules: Items[str] = Field(default_factory=list)
    rule_ids: Lenient[dict[str, str]] = Field(default_factory=dict, exclude_if=not_)
    """A hash of what each rule asks for, so that a label does not pass to a rule that has been edited."""
    expected: Lenient[dict[str, str]] = Field(default_factory=dict, exclude_if=not_)
    """What each rule that was looked at asks for, in words."""

    def expectation(self, rule: str) -> str:
        """Other tools, and our earlier versions, store only a rule's name."""
        return self.expected.get(rule) or f"the gate {rule} holds"


class JudgeResult(Record):
    """One member of `judges`."""

    id: str = ""
    type: str = ""
    status: Status
    result: Grading | None = None
    error: str | None = None
    skip_reason: str | None = None
    duration_ms: Count = 0


class Row(Record):
    """One trial. Tokens and cost cover all its attempts."""

    case_id: Annotated[str, Field(min_length=1)]
    title: TextOrBlank = ""
    configuration: OrBlank[str] = None
    arm: Lenient[str | None] = None
    """The `id` of one of the report's `arms`."""
    status: Status
    error: str | None = None
    error_kind: OrBlank[ErrorKind] = None
    error_cause: Cause | None = None
    retry_after_seconds: Amount | None = None
    """After a judge's outage: how long its provider asked to be left alone."""
    prompt: TextOrBlank = ""
    response: TextOrBlank = ""
    duration_ms: Count = 0
    turns: Count = 0
    usage_status: OrBlank[UsageStatus] = None
    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0
    cost_usd: Amount | None = None
    judge_duration_ms: Count = 0
    judge_input_tokens: Count = 0
    judge_output_tokens: Count = 0
    judge_usage: Usage | None = None
    """None when no judge called a model."""
    simulator_usage: Usage | None = None
    observed_model: str | None = None
    models_used: list[str] = Field(default_factory=list)
    """Every model that did any of the agent's work, in forks and subagents too."""
    observed_version: str | None = None
    skill_activation: OrBlank[Activation] = None
    skills_chosen: Lenient[list[str] | None] = Field(None, exclude_if=lambda names: names is None)
    """In a trigger test: each Skill that the agent chose, in order. None if its engine does not say."""
    skill_files_read: Lenient[list[str] | None] = Field(None, exclude_if=lambda paths: paths is None)
    """The files of the suite's Skills that the agent may have read. None if that is not known, or no plan asked."""
    should_trigger: bool | None = None
    has_judge: bool | None = None
    gates: Gates | None = None
    grading: Grading | None = None
    judge_results: Items[JudgeResult] = Field(default_factory=list)
    turn_results: Lenient[list[TurnResult]] = Field(default_factory=list)
    attempts: Lenient[list[Attempt]] = Field(default_factory=list)
    denied_tools: list[str] = Field(default_factory=list)
    refused_hosts: Lenient[list[str]] = Field(default_factory=list, exclude_if=lambda hosts: not hosts)
    """Each `host:port` that the network policy kept the trial from reaching."""
    warnings: Lenient[list[str]] = Field(default_factory=list)
    sample_id: str | None = None
    """Names the agent's run. Rows that were reused or regraded share it with the original."""
    reused_from: str | None = None

    @property
    def is_baseline(self) -> bool:
        return self.configuration == WITHOUT_SKILL

    @property
    def is_missing(self) -> bool:
        """Whether the trial says nothing about the Skill."""
        return self.status == "SKIP" or (self.status == "ERROR" and self.error_kind in ("infrastructure", "grader"))

    @property
    def gradings(self) -> list[Grading]:
        """Its own, and that of each member of `judges`."""
        return [each for each in (self.grading, *(member.result for member in self.judge_results)) if each]

    @property
    def usage(self) -> Usage:
        """What the whole trial took: the agent, the simulated user and the judges, whichever run paid."""
        return total([self._agent_usage(), self.simulator_usage, self._judge_usage()]) or Usage()

    @property
    def paid_usage(self) -> Usage | None:
        """The part of `usage` that this run paid for. None if it made no call."""
        return self._judge_usage() if self.reused_from else self.usage

    def _agent_usage(self) -> Usage:
        return Usage(
            status=self.usage_status or ("reported" if self.usage_known else "unavailable"),
            input_tokens=self.input_tokens if self.usage_known else 0,
            output_tokens=self.output_tokens if self.usage_known else 0,
            cache_read_tokens=self.cache_read_tokens,
            cache_write_tokens=self.cache_write_tokens,
            cost_usd=self.cost_usd,
        )

    def _judge_usage(self) -> Usage | None:
        """Other tools give only a judge's tokens."""
        if self.judge_usage or not (self.judge_input_tokens or self.judge_output_tokens):
            return self.judge_usage
        return Usage(status="reported", input_tokens=self.judge_input_tokens, output_tokens=self.judge_output_tokens)

    @property
    def usage_known(self) -> bool:
        if self.usage_status is None:
            return bool(self.input_tokens or self.output_tokens)
        return self.usage_status != "unavailable"

    @property
    def known_tokens(self) -> int | None:
        return self.input_tokens + self.output_tokens if self.usage_known else None

    @property
    def cached_tokens(self) -> int:
        return self.cache_read_tokens + self.cache_write_tokens

    @property
    def tokens_with_cached(self) -> int | None:
        """A Skill's text is mostly billed as cached input, so this is what its length shows in."""
        return None if self.known_tokens is None else self.known_tokens + self.cached_tokens


class Spread(Record):
    """The mean of a measure over trials, and how far they scatter."""

    mean: float
    stddev: float
    min: float | None = None
    max: float | None = None


class Measures(Record):
    """One configuration's averages. `pass_rate` is the assertion credit. None means not measured."""

    pass_rate: Spread | None = None
    case_pass_rate: Spread | None = None
    time_seconds: Spread | None = None
    input_tokens: Spread | None = None
    output_tokens: Spread | None = None
    tokens: Spread | None = None
    cost_usd: Spread | None = None
    activation_rate: Spread | None = None


class RunSummary(Record):
    """The averages with and without the Skill, and their difference."""

    with_skill: Measures | None = None
    without_skill: Measures | None = None
    delta: dict[str, float | None] | None = None
    warnings: list[str] = Field(default_factory=list)
    """Why `delta` may not be the doing of the Skill's instructions."""


class Benchmark(Record):
    """The averages of a run on one engine and model."""

    run_summary: RunSummary = Field(default_factory=RunSummary)


Parts = dict[str, str]


class Fingerprints(Record):
    """Hashes of a run's inputs, part by part, so that a difference can be named."""

    skill: Parts = Field(default_factory=dict)
    other_skills: Parts = Field(default_factory=dict)
    siblings: Parts = Field(default_factory=dict, exclude_if=not_)
    """How each Skill that only trigger tests get is listed."""
    environment: Parts = Field(default_factory=dict)
    engine: Parts = Field(default_factory=dict)
    cases: dict[str, Parts] = Field(default_factory=dict)
    checks: Parts = Field(default_factory=dict)


class ArmRecord(Record):
    """What a report says of one arm: an engine, a model and a set of Skills."""

    id: str
    role: Role
    engine: str
    model: str | None = None
    """As it was asked for, or else as the engine chose it."""
    agent: str = ""
    """In a matrix: what its engine and model are called, among the others. Arms that share it differ only in Skills.

    Variants of a Skill that a report sets side by side are agents too, each named after its arm.
    """
    planned_trials: Count | None = None
    """How many rows the report has for it when it is complete."""
    requested_configuration: Configuration | None = None
    applied_configuration: Configuration | None = None
    skill_folders: dict[str, str] = Field(default_factory=dict)
    """Each installed Skill's folder in the workspace."""
    fingerprints: Fingerprints = Field(default_factory=Fingerprints)
    """Of its Skills, environment and engine. Those of the cases are the report's."""
    added_later: bool = False
    """Whether the plan added it while the run was under way."""

    @property
    def configuration(self) -> str:
        return configuration_of(self.role)


def configuration_of(role: Role) -> str:
    """What the rows of an arm with this role have as their `configuration`."""
    return WITHOUT_SKILL if role == "baseline" else WITH_SKILL


class Report(Record):
    """One iteration of a run: what was measured, and a row for each trial."""

    format_version: Annotated[int, Field(ge=1)] | None = None
    schema_version: TextOrBlank = ""
    skill_name: TextOrBlank = ""
    engine_name: TextOrBlank = ""
    model_name: TextOrBlank = ""
    run_id: str | None = None
    iteration: Count | None = None
    run_iterations: Count = Field(0, exclude_if=not_)
    """How many iterations its run has, if that is several."""
    complete: bool = True
    stop_reason: str | None = None
    planned_trials: Count | None = None
    trigger_tests: dict[str, bool] = Field(default_factory=dict)
    """The `should_trigger` of each planned case that has one, which no row gives for a case that never ran."""
    filtered_out: Lenient[list[str]] = Field(default_factory=list, exclude_if=not_)
    """The suite's cases that a filter or the plan left out."""
    start_time: str | None = None
    end_time: str | None = None
    requested_configuration: Configuration | None = None
    applied_configuration: Configuration | None = None
    observed_configuration: Configuration | None = None
    arms: Lenient[list[ArmRecord]] = Field(default_factory=list)
    judge_configurations: list[Configuration] = Field(default_factory=list)
    """The engine and model of each different agent judge."""
    total_tokens: Count = 0
    judge_tokens: Count = 0
    overall_tokens: Count = 0
    benchmark: Lenient[Benchmark | None] = None
    warnings: Items[str] = Field(default_factory=list)
    case_results: Items[Row]
    fingerprints: Fingerprints | None = None

    @model_validator(mode="after")
    def _readable(self) -> Self:
        if (self.format_version or 0) > FORMAT_VERSION:
            raise ValueError(f"format_version {self.format_version} needs a newer skilled")
        seen: dict[tuple[str, str | None, str | None], int] = {}
        arm_ids = {arm.id for arm in self.arms}
        for index, row in enumerate(self.case_results):
            key = row.case_id, row.configuration, row.arm if row.arm in arm_ids else None
            if (first := seen.setdefault(key, index)) != index:
                raise ValueError(
                    f"case_results[{index}] repeats case_results[{first}]: "
                    f"case {row.case_id!r}, configuration {row.configuration or 'none'}"
                )
        return self

    @property
    def agents(self) -> list[str]:
        """The engines and models of a matrix. Empty for any other run."""
        return list(dict.fromkeys(arm.agent for arm in self.arms if arm.agent))

    @property
    def effort(self) -> str | None:
        """How hard the agent was told to think."""
        known = filter(None, (self.applied_configuration, self.requested_configuration))
        return next((each.effort for each in known if each.effort), None)

    @property
    def judges(self) -> str:
        return "; ".join(sorted({judge.description for judge in self.judge_configurations}))

    def to_json(self) -> str:
        return "".join(self.json_pieces())

    def json_pieces(self) -> Iterator[str]:
        return object_in_pieces(dict(self), "case_results", self.case_results)
