"""eval.yaml and a case file, as they are written."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from skilled.errors import SkilledError
from skilled.plugin import registry
from skilled.plugin.block import Block, Many, Positive, Seconds, Text, WorkspacePath
from skilled.plugin.sources import SuiteFile
from skilled.suite.context import Context
from skilled.suite.fields import AnyEnvironment, AnyGrader, AnySimulator, Panel, Servers, SuiteEngine, SuiteGrader
from skilled.suite.skill import SkillEntry
from skilled.suite.turns import Input

NO_CONTEXT = Context()  # As a plain default it would be deep-copied for every case.


class FileContains(Block):
    path: WorkspacePath
    content: Text


class Expect(Block):
    must_contain: Many[Text] = ()
    must_not_contain: Many[Text] = ()
    must_contain_any: Many[Text] = ()
    exit_code: int | None = None
    files_exist: Many[WorkspacePath] = ()
    files_not_exist: Many[WorkspacePath] = ()
    file_contains: tuple[FileContains, ...] = ()
    golden_file: SuiteFile | None = None

    @property
    def rules(self) -> list[str]:
        return [name for name, value in self if value not in ((), None)]

    def over(self, defaults: "Expect") -> "Expect":
        """Lists add to the defaults; single values replace them. Two lists of alternatives cannot be pooled."""
        own = {name: getattr(self, name) for name in self.rules}
        merged = {
            name: tuple(dict.fromkeys(getattr(defaults, name) + value))
            if isinstance(value, tuple) and name != "must_contain_any"
            else value
            for name, value in own.items()
        }
        return defaults.model_copy(update=merged) if merged else defaults


class Mcp(Block):
    servers: Servers = ()


class Judged(Block):
    judge: AnyGrader | None = None
    judges: Panel | None = None

    @model_validator(mode="after")
    def _not_both(self) -> Self:
        if self.judge and self.judges:
            raise ValueError("give 'judge' or 'judges', not both")
        return self


class Constraints(Block):
    timeout_seconds: Seconds | None = None
    max_turns: Positive | None = None


class Scenario(Block):
    scenario: Text


class CaseFile(Judged):
    id: Text | None = None
    title: str = ""
    description: str = ""
    tag: Many[str] = ()
    input: Input
    user_simulator: Scenario | None = None
    context: Context = Field(default_factory=lambda: NO_CONTEXT)
    constraints: Constraints = Constraints()
    expect: Expect | None = None
    mcp: Mcp | None = None
    collect_artifacts: Many[Text] = ()
    should_trigger: bool | None = None

    @property
    def has_checks(self) -> bool:
        """Of its own, whatever the suite adds."""
        conditions = any(turn.post_condition for turn in self.input.turns)
        gates = self.expect and self.expect.rules
        return bool(self.judge or self.judges or gates or conditions or self.should_trigger is not None)

    @model_validator(mode="after")
    def _trigger_test_stands_alone(self) -> Self:
        extras = (self.judge, self.judges, self.expect, self.user_simulator, self.input.turns[1:])
        if self.should_trigger is not None and any(extras):
            raise ValueError("a case with 'should_trigger' takes one prompt, and no 'judge' or 'expect'")
        return self


class Defaults(Block):
    timeout_seconds: Seconds = 300.0
    max_turns: Positive = 50
    collect_artifacts: Many[Text] = ()
    expect: Expect = Expect()


class RetryPolicy(Block):
    max_retries: Annotated[int, Field(ge=0, le=100)] = 0
    retry_on: Many[Literal["timeout", "error"]] = ("timeout", "error")
    backoff_seconds: Many[Annotated[float, Field(ge=0, le=3600)]] = (2, 8, 20)
    """The pauses after a rate limit or an outage. When they run out, the run stops."""


class Cases(Block):
    files: Many[Text] | None = None
    defaults: Defaults = Defaults()
    parallelism: Annotated[int, Field(ge=1, le=256)] = 1
    retry_policy: RetryPolicy = RetryPolicy()


def _installed_format(name: str) -> str:
    try:
        registry.find("renderers", name)
    except SkilledError as error:
        raise ValueError(str(error)) from None
    return name


class Reports(Block):
    formats: Many[Annotated[str, AfterValidator(_installed_format)]] = ()
    artifacts: Many[str] = ()


class Baseline(Block):
    enabled: bool = False


class Surroundings(Block):
    """Apart, and first, because a judge that names no engine of its own needs the suite's."""

    schema_version: Literal["v1alpha1"] = "v1alpha1"
    environment: AnyEnvironment
    engine: SuiteEngine

    @model_validator(mode="after")
    def _network_can_be_cut(self) -> Self:
        if self.environment.network_policy == "deny_all" and not self.engine.capabilities.in_sandbox:
            raise ValueError("network_policy: deny_all cannot be enforced on an agent that runs outside the sandbox")
        return self


class EvalFile(Judged, Surroundings):
    judge: SuiteGrader = None
    skills: tuple[SkillEntry, ...] | None = None
    cases: Cases = Cases()
    mcp: Mcp = Mcp()
    user_simulator: AnySimulator | None = None
    benchmark: Baseline = Baseline()
    report: Reports = Reports()
