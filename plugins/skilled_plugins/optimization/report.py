"""optimize.json: the answer of `skilled optimize`."""

from typing import Literal

from pydantic import Field

from skilled.contract.usage import Count, Record, Usage
from skilled_plugins.optimization.shortening import Shortening

GoalName = Literal["quality", "trigger", "shorter"]
Answer = Literal["improved", "no_change_found", "incomplete"]
Fate = Literal["dropped", "lost", "built_on", "not_proven", "proven", "unfinished"]
"""`dropped` had no trial, `lost` went out during the search, and a later candidate has the edit that was `built_on`.

`not_proven` and `proven` met the final test.
"""


class Candidate(Record):
    """A version of the Skill that was considered, and what became of it."""

    id: str
    """It is also the id of its arm."""
    fate: Fate = "unfinished"
    reason: str = ""
    """Why it met that fate, as a sentence."""
    description: str = ""
    """What it changes. A proposer's own words are not checked."""
    patch: str = ""
    """From the original to it."""
    trials: Count = 0


class Gain(Record):
    """The finalist's pass rate less the original's, from the final test alone, with its 95% interval."""

    value: float
    low: float
    high: float | None = None
    """None if `low` is only a bound."""


class FinalCase(Record):
    """One case's counts in the final test."""

    case_id: str
    original_passes: Count
    original_trials: Count
    finalist_passes: Count
    finalist_trials: Count
    is_worse: bool = False
    """The finalist seems to have made it worse."""


class Conclusion(Record):
    """What a goal has found so far."""

    verdict: Answer = "incomplete"
    summary: str = ""
    """The answer in one plain sentence. The plan writes it for a search that did not end."""
    notes: list[str] = Field(default_factory=list)
    finalist: str | None = None
    """The candidate that met the final test. With `improved`, it is the new Skill."""
    gain: Gain | None = None
    possible_loss: float | None = None
    """With a gain: the largest fall in one case's pass rate that is not ruled out."""
    final_cases: list[FinalCase] = Field(default_factory=list)
    candidates: list[Candidate] = Field(default_factory=list)
    working_cases: list[str] = Field(default_factory=list)
    held_out_cases: list[str] = Field(default_factory=list)
    held_out_uses: Count = 0
    """How many earlier final tests had any of these held-out cases."""
    shortening: Shortening | None = None
    """For the goal `shorter`: the Skill's parts, and which cases need them."""


class OptimizeReport(Conclusion):
    """A goal's conclusion, with what was optimized and what that took."""

    format_version: int = Field(1, le=1)
    goal: GoalName
    run_id: str
    skill_name: str
    skill_folder: str
    """Relative to the folder of this file."""
    agent: str = ""
    proposer: str | None = None
    """The engine and model that wrote the candidates, if any did."""
    start_time: str | None = None
    stop_reason: str | None = None
    """Why it is incomplete."""
    can_resume: bool = False
    """Whether a resume could bring an answer."""
    trials: Count = 0
    """All that count towards --max-trials, so the proposer's turns too."""
    proposals: Count = 0
    usage: Usage | None = None
    """Of all the trials, their judges and the proposer."""
    proposer_usage: Usage | None = None
    patch: str = ""
    """With `improved`: the text of skill.patch."""
    applied: bool = False
