"""summary.json: what became of each Skill in a run of a repository, and the one verdict on them all."""

from collections.abc import Iterable
from typing import Literal, get_args

from pydantic import Field

from skilled.contract.report import FORMAT_VERSION
from skilled.contract.usage import Count, Record

Change = Literal["new", "changed", "unchanged"]
"""How a Skill stands to an earlier version of its repository, by the files that its trials would get."""
SkillVerdict = Literal[
    "regressed",
    "failed",
    "error",
    "incomplete",
    "improved",
    "no_change_found",
    "passed",
    "unchanged",
    "filtered_out",
    "no_suite",
]
"""From the most urgent down. `error` is a suite that could not be read, or whose agent or sandbox does not work."""
BY_URGENCY: tuple[SkillVerdict, ...] = get_args(SkillVerdict)
NEED_ATTENTION = BY_URGENCY[: BY_URGENCY.index("incomplete") + 1]


class SkillSummary(Record):
    """What became of one Skill, or of a plugin's own suite."""

    name: str
    verdict: SkillVerdict
    path: str | None = None
    """Its folder, relative to the repository. None if a suite's Skill was not found."""
    suite: str | None = None
    change: Change | None = None
    results: str | None = None
    """The folder of its last iteration, relative to summary.json."""
    trials: Count = 0
    """How many are stored for it."""
    reason: str | None = None
    """Why it has an error, or why it stopped early."""
    note: str | None = None
    """Why it counts as new."""
    never_loaded: bool = False
    """The agent did its tasks without loading it, so a pass says nothing about its instructions."""


class RepositorySummary(Record):
    """A run of a repository. The Skills that need attention come first."""

    format_version: int = Field(FORMAT_VERSION, le=FORMAT_VERSION)
    run_id: str
    name: str
    verdict: SkillVerdict
    against: str | None = None
    start_time: str
    end_time: str | None = None
    """None while it is running, and if it was killed."""
    stop_reason: str | None = None
    skills: list[SkillSummary]


def by_urgency(skills: Iterable[SkillSummary]) -> list[SkillSummary]:
    """The most urgent first, and otherwise by name."""
    return sorted(skills, key=lambda skill: (BY_URGENCY.index(skill.verdict), skill.name.casefold()))
