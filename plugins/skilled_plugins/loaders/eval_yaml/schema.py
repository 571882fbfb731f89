"""eval.yaml and a case file, as they are written."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, ValidationInfo, WithJsonSchema, model_validator

from skilled.errors import SkilledError, did_you_mean
from skilled.plugin import Block, Expect, RetryPolicy, UserMessage, registry
from skilled.plugin.block import Many, PathGlob, Positive, Seconds, Text, exactly_one
from skilled.plugin.parallelism import Parallelism
from skilled_plugins.loaders.eval_yaml.context import Context
from skilled_plugins.settings.fields import (
    AnyEngine,
    AnyEnvironment,
    AnyGrader,
    AnySimulator,
    Panel,
    Servers,
    SuiteEngine,
    SuiteGrader,
)
from skilled_plugins.skills.selection import SkillEntry

_ROWS = {"type": ["string", "array"], "minItems": 1, "items": {"not": {"type": "array"}}}
NO_CONTEXT = Context()  # As a plain default it would be deep-copied for every case.


class McpBlock(Block):
    """The MCP servers that the agent gets."""

    servers: Servers = ()


class JudgeKeys(Block):
    """One judge, or a panel of them."""

    judge: AnyGrader | None = None
    judges: Panel | None = None

    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, data: Any) -> Any:
        """As skill-up writes a block that is not used."""
        if not isinstance(data, dict):
            return data
        return data | {key: None for key in ("judge", "user_simulator") if data.get(key) == {}}

    @model_validator(mode="after")
    def _not_both(self) -> Self:
        if self.judge and self.judges:
            raise ValueError("give 'judge' or 'judges', not both")
        return self


class Input(Block):
    """What the user says: one prompt, or several turns."""

    prompt: Text | None = None
    turns: tuple[UserMessage, ...] = ()

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        return exactly_one(self, "prompt", "turns")

    @model_validator(mode="after")
    def _captured_before_use(self) -> Self:
        # In a case that captures nothing, {{name}} is just text: a template to review, say.
        if not any(turn.capture for turn in self.turns):
            return self
        known: set[str] = set()
        for number, turn in enumerate(self.turns, 1):
            if unknown := [name for name in turn.variables if name not in known]:
                hint = did_you_mean(unknown[0], known) if known else ""
                raise ValueError(f"turn {number} uses {{{{{unknown[0]}}}}}, which no earlier turn captures. {hint}")
            known.update(capture.variable for capture in turn.capture)
        return self


class Constraints(Block):
    """A case's own limits."""

    timeout_seconds: Seconds | None = None
    max_turns: Positive | None = None


class Scenario(Block):
    """What a simulated user wants."""

    scenario: Text


def read_samples(block: Any, info: ValidationInfo) -> Any:
    """A tuple of `Sample`. Their models are built only for a suite that has some."""
    from skilled_plugins.loaders.eval_yaml.samples import SamplesBlock

    return tuple(SamplesBlock.model_validate(block, context=info.context).as_samples())


class CaseKeys(JudgeKeys):
    """What a case may say, or the defaults of a list of cases may say for it."""

    title: str = ""
    description: str = ""
    tag: Many[str] = ()
    tags: Many[str] = ()
    for_each: Annotated[Any, WithJsonSchema(_ROWS)] = None
    """Only for the JSON Schema: the rows have become cases before one is validated."""
    input: Input | None = None
    user_simulator: Scenario | None = None
    context: Context = Field(default_factory=lambda: NO_CONTEXT)
    constraints: Constraints = Constraints()
    expect: Expect | None = None
    mcp: McpBlock | None = None
    collect_artifacts: Many[PathGlob] = ()
    should_trigger: bool | None = None
    samples: Annotated[Any, PlainValidator(read_samples)] = ()


class CaseFile(CaseKeys):
    """One case."""

    id: Text | None = None
    input: Input

    @property
    def alternatives(self) -> list[tuple[str, ...]]:
        """Each `must_contain_any` in its file that holds for it, with its own last."""
        return [self.expect.must_contain_any] if self.expect else []

    def with_defaults(self) -> "CaseFile":
        """The case with the defaults of its own file under it."""
        return self

    @property
    def has_checks(self) -> bool:
        """Whether it has checks of its own, whatever the suite adds."""
        conditions = any(turn.post_condition for turn in self.input.turns)
        gates = self.expect and self.expect.rules
        return bool(self.judge or self.judges or gates or conditions or self.should_trigger is not None)

    @model_validator(mode="after")
    def _trigger_test_stands_alone(self) -> Self:
        extras = (self.judge, self.judges, self.expect, self.user_simulator, self.input.turns[1:])
        if self.should_trigger is not None and any(extras):
            raise ValueError("a case with 'should_trigger' takes one prompt, and no 'judge' or 'expect'")
        if self.should_trigger is not None and self.samples:
            raise ValueError("a case with 'should_trigger' grades no work, so it takes no 'samples'")
        return self


class Defaults(Block):
    """What holds for every case that does not say otherwise."""

    timeout_seconds: Seconds = 300.0
    max_turns: Positive = 50
    collect_artifacts: Many[PathGlob] = ()
    expect: Expect = Expect()
    context: Context = Field(default_factory=lambda: NO_CONTEXT)


class CasesBlock(Block):
    """Where the cases are, and how to run them."""

    files: Many[Text] | None = None
    defaults: Defaults = Field(default_factory=Defaults)
    parallelism: Parallelism | None = None
    retry_policy: RetryPolicy = RetryPolicy()


def _installed_format(name: str) -> str:
    try:
        registry.find("renderers", name)
    except SkilledError as error:
        raise ValueError(str(error)) from None
    return name


class ReportBlock(Block):
    """The report formats to write."""

    formats: Many[Annotated[str, AfterValidator(_installed_format)]] = ()
    artifacts: Many[str] = ()


class BenchmarkBlock(Block):
    """Whether each case also runs without the Skill."""

    enabled: bool = False


class OptimizerBlock(Block):
    """The engine that proposes edits for `skilled optimize`. By default, the suite's."""

    engine: AnyEngine | None = None
    require_isolation: bool = Field(True, description="Refuse a sandbox in which the held-out cases could be found.")


class AgentKeys(Block):
    """The sandbox and the engine. They are read first, because a judge that names no engine needs the suite's."""

    schema_version: Literal["v1alpha1"] = "v1alpha1"
    environment: AnyEnvironment
    engine: SuiteEngine

    @model_validator(mode="after")
    def _network_can_be_cut(self) -> Self:
        can = self.engine.capabilities
        if (policy := self.environment.network_policy) != "allow_all" and can.has_tools and not can.in_sandbox:
            raise ValueError(f"network_policy: {policy} cannot be enforced on an agent that runs outside the sandbox")
        return self


class SuiteJudges(JudgeKeys):
    """The judges of the cases that name none."""

    judge: SuiteGrader = None


class EvalFile(SuiteJudges, AgentKeys):
    """A suite's settings."""

    skills: tuple[SkillEntry, ...] | None = None
    cases: CasesBlock = Field(default_factory=CasesBlock)
    mcp: McpBlock = McpBlock()
    user_simulator: AnySimulator | None = None
    benchmark: BenchmarkBlock = BenchmarkBlock()
    optimizer: OptimizerBlock | None = None
    report: ReportBlock = ReportBlock()
