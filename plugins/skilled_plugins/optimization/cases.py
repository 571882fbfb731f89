"""Which of a suite's cases a goal runs."""

from skilled.plugin import Case, Suite
from skilled_plugins.optimization.report import GoalName

HOLDOUT = "holdout"
"""The tag of a case that its author keeps from the proposer."""
OF_SIBLING = "(of a sibling)"
"""The tag of a trigger test that was made from another Skill's prompt."""


def cases_for(goal: GoalName, suite: Suite) -> list[Case]:
    return [case for case in suite.cases if (case.checks.should_trigger is not None) == (goal == "trigger")]
