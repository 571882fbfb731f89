"""The `rule_based` grader: one assertion for each rule, with no model and no sandbox."""

from typing import ClassVar, Literal

from skilled.contract.workspace import Workspace
from skilled.plugin import Check, Findings, Grader, Work
from skilled_plugins.graders.rule_based.rule import Rule

NOT_EVALUATED = "not evaluated, since a failure rule matched"


class RuleBased(Grader):
    """A judge that requires its `success` rules and forbids its `failure` rules."""

    minds_redaction: ClassVar[bool] = True

    type: Literal["rule_based"] = "rule_based"
    success: tuple[Rule, ...] = ()
    failure: tuple[Rule, ...] = ()

    def grade(self, work: Work) -> Findings:
        failures = [_forbid(rule, work.workspace) for rule in self.failure]
        if all(check.passed for check in failures):
            return Findings([*failures, *(_require(rule, work.workspace) for rule in self.success)])
        skipped = (Check(["success", rule.identity], rule.text, False, NOT_EVALUATED, True) for rule in self.success)
        return Findings([*failures, *skipped])

    def rubric(self) -> object:
        return {
            "success": [rule.identity for rule in self.success],
            "failure": [rule.identity for rule in self.failure],
        }

    @property
    def is_empty(self) -> bool:
        return not (self.success or self.failure)

    @property
    def asks_exit_code(self) -> bool:
        return any(rule.exit_code is not None for rule in (*self.success, *self.failure))

    @property
    def last_turn(self) -> int:
        return max((rule.turn for rule in (*self.success, *self.failure)), default=0)

    @property
    def tool_names(self) -> list[str]:
        return [name for rule in (*self.success, *self.failure) if (name := rule.tool_name)]

    @property
    def needs_tools(self) -> bool:
        return any(
            rule.tool_name or rule.files_exist or rule.files_not_exist for rule in (*self.success, *self.failure)
        )

    def without_tool_checks(self) -> Grader:
        success, failure = ([rule for rule in rules if not rule.tool_name] for rules in (self.success, self.failure))
        is_whole = len(success) + len(failure) == len(self.success) + len(self.failure)
        return self if is_whole else RuleBased(id=self.id, success=tuple(success), failure=tuple(failure))


def _require(rule: Rule, workspace: Workspace) -> Check:
    holds, evidence, self_evident = rule.examine(workspace, usable_turns=("completed",))
    return Check(["success", rule.identity], rule.text, holds, evidence, self_evident=self_evident)


def _forbid(rule: Rule, workspace: Workspace) -> Check:
    # What the agent did in a turn is not excused by that turn's having gone wrong.
    holds, evidence, self_evident = rule.examine(workspace, usable_turns=("completed", "failed", "error"))
    text = f"must not happen: {rule.text}"
    return Check(
        ["failure", rule.identity], text, not holds, evidence, self_evident=self_evident, expected=rule.opposite
    )
