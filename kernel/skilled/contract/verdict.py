"""verdict.json: the answer of `run --against`."""

from typing import Literal

from pydantic import Field

from skilled.contract.statistics import Estimate
from skilled.contract.usage import Count, Record

Answer = Literal["regressed", "improved", "no_change_found", "incomplete"]


class CaseVerdict(Record):
    """Raw counts. Trials were chosen adaptively, so these are not estimates of the rates."""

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


class Verdict(Record):
    verdict: Answer
    alpha: float
    trials: Count
    summary: str
    """The answer in plain words."""
    notes: list[str] = Field(default_factory=list)
    difference: Estimate | None = None
    """The pass rate now less before, from the first round alone, in which every case had one pair."""
    cases: list[CaseVerdict]
