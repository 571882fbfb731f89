"""The result of comparing two runs, as `skilled compare --format json` writes it."""

from operator import not_
from typing import Literal

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from skilled.contract.contrast import Contrast
from skilled.contract.report import Status
from skilled.contract.usage import Record
from skilled.contract.verdict import Answer, IncompleteReason

ChangedSettings = dict[str, tuple[str | None, str | None]]
LimitedMeasure = Literal["tokens", "cost_usd"]


class CamelCaseRecord(Record):
    """A record whose JSON has keys in camelCase."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True)


class ScoreChange(CamelCaseRecord):
    """The share of a case's assertions that passed, on the two sides."""

    before: float
    after: float
    delta: float


class CaseChange(CamelCaseRecord):
    """What became of one case in one configuration."""

    case_id: str = Field(alias="caseID")
    configuration: str | None
    agent: str = Field("", exclude_if=not_)
    """In a matrix: whose trial it is."""
    skill: str = Field("", exclude_if=not_)
    """In a repository: whose case it is."""
    change: Literal["added", "removed", "changed", "unchanged"]
    before_status: Status | None = None
    after_status: Status | None = None
    status_changed: bool = False
    regression: bool = False
    improvement: bool = False
    same_inputs: bool = False
    """Both trials are known to have had the same Skills, case, checks, agent and environment."""
    score: ScoreChange | None = None
    score_warning: str | None = Field(None, exclude=True)
    """The one of `warnings` that says why there is no score."""
    warnings: list[str] = Field(default_factory=list)


class Totals(CamelCaseRecord):
    """How many rows there are of each kind."""

    before: int
    after: int
    matched: int
    added: int
    removed: int
    changed: int
    unchanged: int
    status_changes: int
    regressions: int
    improvements: int
    comparable_scores: int


class UsageLimit(CamelCaseRecord):
    """A limit on the rise in what the agent uses in a trial with the Skill, and whether it was met."""

    measure: LimitedMeasure
    agent: str = Field("", exclude_if=not_)
    skill: str = Field("", exclude_if=not_)
    max_percent: float
    status: Literal["met", "exceeded", "unknown"] = "unknown"
    cases: int
    """How many cases both runs have with the same inputs, less trigger tests. The figures are means over those."""
    unknown_cases: list[str] = Field(default_factory=list)
    """Those of them whose figure is unknown or partial in either run."""
    before: float | None = None
    after: float | None = None
    increase_percent: float | None = None
    """None also for a rise from zero."""


class AgentComparison(CamelCaseRecord):
    """One engine and model of a matrix, in two runs."""

    agent: str
    before: str | None
    after: str | None
    """Its name in each run: empty in a run of one agent, and None in a run that lacks it."""
    comparison: "Comparison | None" = None
    """None if only one run has it."""


class SkillComparison(CamelCaseRecord):
    """One Skill of a repository, in two runs."""

    skill: str
    before: str | None
    after: str | None
    """Its name in each run, and None in a run that lacks it or its suite."""
    comparison: "Comparison | None" = None
    """None if only one run has it, or the filters of both left it out."""


class Comparison(CamelCaseRecord):
    """How a later run differs from an earlier one."""

    schema_version: int = 1
    verdict: Answer = "no_change_found"
    """What `--fail-on-regression` goes by. It is `incomplete` if the runs could not have shown a regression."""
    incomplete_reason: IncompleteReason | None = None
    has_regressions: bool
    could_be_luck: bool = False
    """The verdict is `regressed` or `improved` by the rule for single runs, and chance would explain it too."""
    models_differ: bool = False
    checks_differ: bool = False
    """Some case was marked by other gates or judges on the two sides."""
    settings: ChangedSettings = Field(default_factory=dict)
    """The engine, model, effort and judge, before and after."""
    warnings: list[str]
    input_changes: list[str] | None
    """What differs between the runs' inputs. None when a side has no fingerprints."""
    summary: Totals
    cases: list[CaseChange]
    repeats: Contrast | None = None
    """For runs with several iterations: the test that decides `has_regressions`. `cases` are of the last ones."""
    agents: list[AgentComparison] = Field(default_factory=list, exclude_if=not_)
    """If either run is a matrix: each agent by itself, with its own `repeats` and `settings`."""
    skills: list[SkillComparison] = Field(default_factory=list, exclude_if=not_)
    """For two runs of a repository: each Skill by itself, the gravest verdict first."""
    baseline_label: str = Field("", exclude_if=not_)
    candidate_label: str = Field("", exclude_if=not_)
    """What the user calls the earlier run and the later one."""
    limits: list[UsageLimit] = Field(default_factory=list, exclude_if=not_)
    """Those that were asked for. They do not change `verdict`."""
