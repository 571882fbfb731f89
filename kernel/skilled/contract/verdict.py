"""verdict.json: the answer of `run --against`."""

from typing import Literal

from pydantic import Field

from skilled.contract.statistics import Estimate
from skilled.contract.usage import Count, Record

Answer = Literal["regressed", "improved", "no_change_found", "incomplete"]
IncompleteReason = Literal[
    "stopped_early",
    "missing_trials",
    "not_offered",
    "nothing_passed",
    "never_loaded",
    "nothing_shared",
    "too_few_trials",
]
"""Why there is no answer. More trials of the same run can cure only the first two."""


class CaseVerdict(Record):
    """One case's raw counts on both sides. Trials were chosen adaptively, so they are no estimates of its rates."""

    case_id: str
    old_passes: Count
    old_trials: Count
    new_passes: Count
    new_trials: Count
    missing: Count = 0
    old_score: float | None = None
    """The mean assertion credit, if the case has a judge."""
    new_score: float | None = None
    suspect: bool
    """The case seems to have got worse. A confirmed case is a suspect too."""
    confirmed: bool
    """The case's own pairs prove that it got worse, allowing for the number of cases."""
    improved: bool = False
    """The case seems to have got better."""
    improvement_confirmed: bool = False
    """The case's own pairs prove that it got better, allowing for the number of cases."""

    @property
    def could_fall(self) -> bool:
        """Whether it had a pass or some credit to lose."""
        return bool(self.old_passes or self.old_score)


class Verdict(Record):
    """Whether a change to the Skill made it worse, and what showed that."""

    verdict: Answer
    incomplete_reason: IncompleteReason | None = None
    alpha: float
    trials: Count
    summary: str
    """The answer in plain words."""
    notes: list[str] = Field(default_factory=list)
    models_differ: bool = False
    """The two sides ran on different models. The first note names them."""
    difference: Estimate | None = None
    """The pass rate now less before, from the first round alone, in which every case had one pair."""
    cases: list[CaseVerdict]

    @property
    def can_resume(self) -> bool:
        """Whether resuming the run could give it an answer."""
        return self.verdict == "incomplete" and self.incomplete_reason in (None, "stopped_early", "missing_trials")
