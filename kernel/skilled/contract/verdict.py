"""verdict.json: the answer of `run --against`."""

from typing import Literal

from pydantic import Field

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
    suspect: bool
    confirmed: bool


class Verdict(Record):
    verdict: Answer
    alpha: float
    trials: Count
    summary: str
    """The answer in plain words."""
    notes: list[str] = Field(default_factory=list)
    cases: list[CaseVerdict]
