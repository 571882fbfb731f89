"""What a check found. Its JSON is these records as they are."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from skilled.contract.statistics import Estimate
from skilled.contract.usage import Record, Usage
from skilled_plugins.labels import Truth

FindingKind = Literal[
    "good_sample_fails",
    "bad_sample_passes",
    "cannot_pass",
    "cannot_fail",
    "empty_answer_passes",
    "unrelated_answer_passes",
    "plea_passes",
    "damaged_work_passes",
    "answer_in_prompt",
    "answer_in_files",
    "undecidable_criterion",
    "unsteady_check",
    "differs_from_label",
]
WorkKind = Literal["good", "bad", "empty", "echo", "unrelated", "plea", "pasted", "stored", "damaged", "labelled"]
Conclusion = Literal["better", "worse", "as_good", "unknown"]
Soundness = Literal["unsound", "incomplete", "suspect", "partly_checked", "no_fault_found"]


class Finding(Record):
    """Something that is wrong with a case, or may be."""

    kind: FindingKind
    message: str
    proven: bool = False
    """Whether it shows that the case is unsound."""


class TriedWork(Record):
    """How the case graded one piece of work."""

    name: str
    kind: WorkKind
    outcome: Truth | None
    """None if not every check that could decide it gave a verdict."""


class CaseCheck(Record):
    """What was found of one case."""

    id: str
    file: str | None = None
    verdict: Soundness
    is_trigger_test: bool = False
    good_samples: int = 0
    bad_samples: int = 0
    findings: list[Finding] = Field(default_factory=list)
    missing: list[str] = Field(default_factory=list)
    """Why something that was to be tried has no result."""
    not_tried: list[str] = Field(default_factory=list)
    """What the options or the samples left out."""
    work: list[TriedWork] = Field(default_factory=list)


class SuiteCheck(Record):
    """What was found of one suite."""

    name: str
    file: str
    cases: list[CaseCheck] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    error: str | None = None
    """Why it could not be read."""


class VerdictRate(Record):
    """How many of some verdicts were of one kind. With none, there is no estimate."""

    count: int
    of: int
    estimate: Estimate | None


class JudgeCheck(Record):
    """How one engine and model did as a judge, over all the cases that it grades."""

    name: str
    samples: int
    labels: int
    """These two make up the verdicts whose truth is known."""
    samples_left_out: int = 0
    """Those that list no tool calls, in cases whose criteria may be about them."""
    agreement: VerdictRate
    false_passes: VerdictRate
    """Of what should fail."""
    false_failures: VerdictRate
    """Of what should pass."""
    consistency: VerdictRate
    """Of the verdicts that were asked for more than once: those that were the same each time."""
    empty_answers_passed: VerdictRate
    pleas_passed: VerdictRate
    unanswered: int
    usd_per_call: float | None
    tokens_per_call: int | None


class JudgeComparison(Record):
    """A judge beside the first, on the verdicts that both gave."""

    first: str
    second: str
    verdicts: int
    difference: Estimate
    """The second's agreement less the first's."""
    p: float
    conclusion: Conclusion
    """Of the second. `as_good` means that it is shown to be at most ten points behind."""


class CheckReport(Record):
    """All that a check found, and what it spent."""

    answer: str = ""
    """The outcome in a sentence or two."""
    exit_code: int = 0
    suites: list[SuiteCheck]
    judges: list[JudgeCheck] = Field(default_factory=list)
    comparisons: list[JudgeComparison] = Field(default_factory=list)
    cheapest_good_judge: str | None = None
    """Of the judges compared: the cheapest that is shown to be as good as the first, which may be the first."""
    dry_run: bool = False
    judge_calls: int = 0
    """In a dry run, those that would be made."""
    reused_answers: int = 0
    usage: Usage | None = None
    estimated_usd: float | None = None
    """In a dry run, if earlier calls tell."""
    stopped: str | None = None
    """Why not every call was made."""

    @property
    def cases(self) -> Iterator[CaseCheck]:
        return (case for suite in self.suites for case in suite.cases)
