"""Whether a run against an earlier Skill has anything to compare, so that CI need not spend to find out."""

from typing import Literal

from skilled.errors import SkilledError
from skilled.plugin.plan import Plan


class NewSkill(SkilledError):
    """The Skill has no earlier version where `against` says to look."""

    def __init__(self, message: str, *, reason: str = "", against: str | None = None) -> None:
        super().__init__(message)
        self.reason, self.against = reason or message, against
        """Why there is none, without advice, and a lasting name for `against`: a commit or a full path."""


def change_of(plan: Plan) -> Literal["changed", "unchanged"]:
    """Whether the arms of a plan against an earlier Skill would give their trials different files."""
    new, old = plan.arms
    return "changed" if any(new.differs_from(old, case) for case in plan.suite.cases) else "unchanged"
