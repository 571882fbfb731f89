"""The `rule_based` grader: one assertion for each rule, with no model."""

import re
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator

from skilled.contract.tree import Tree
from skilled.plugin import Check, Engine, Findings, Grader, Work
from skilled_plugins.graders.rule_based.conditions import OutputContains, Range
from skilled_plugins.graders.rule_based.rule import Rule

NOT_EVALUATED = "not evaluated, since a failure rule matched"
_ONLY_SILENCE = re.compile(r"(\^|\\A)(\\s\*)?(\$|\\z)")
_ANY_REPLY = re.compile(r"(\(\?s\))?(\.|\\S)\+?")


def _not_a_ceiling(rule: Rule) -> Rule:
    if isinstance(rule.condition, Range) and rule.condition.min is None:
        raise ValueError(f"would fail a case whenever {rule.text}. Put it under 'success', or use 'min'")
    return rule


def _not_a_double_negative(rule: Rule) -> Rule:
    if isinstance(search := rule.condition, OutputContains) and not (search.all or search.any):
        raise ValueError(
            f"'not' under 'failure' would fail a case whenever {rule.text}. To forbid these, write 'any' in place of "
            "'not'. To require one of them, put the rule under 'success' with 'any'"
        )
    return rule


class RuleBased(Grader):
    """A judge that requires its `success` rules and forbids its `failure` rules."""

    minds_redaction: ClassVar[bool] = True

    type: Literal["rule_based"] = "rule_based"
    success: tuple[Rule, ...] = ()
    failure: tuple[Annotated[Rule, AfterValidator(_not_a_ceiling), AfterValidator(_not_a_double_negative)], ...] = ()

    def grade(self, work: Work) -> Findings:
        warnings: list[str] = []
        failures = [_forbid(rule, work, warnings) for rule in self.failure]
        if all(check.passed for check in failures):
            others = [_require(rule, work, warnings) for rule in self.success]
        else:
            others = [Check(["success", rule.identity], rule.text, False, NOT_EVALUATED, True) for rule in self.success]
        return Findings([*failures, *others], warnings=warnings)

    def rubric(self) -> object:
        return {
            "success": [rule.identity for rule in self.success],
            "failure": [rule.identity for rule in self.failure],
        }

    @property
    def executes(self) -> bool:  # type: ignore[override]
        return any(rule.command_succeeds for rule in self._rules)

    @property
    def is_empty(self) -> bool:
        return not self._rules

    @property
    def asks_exit_code(self) -> bool:
        return any(rule.exit_code is not None for rule in self._rules)

    @property
    def accepts_silence(self) -> bool:
        required, forbidden = (
            [rule.output_matches for rule in rules if rule.output_matches] for rules in (self.success, self.failure)
        )
        wanted = (pattern for each in required for pattern in (*each.all, *each.any))
        banned = [pattern for each in required for pattern in each.not_]
        banned += [pattern for each in forbidden for pattern in (*each.all, *each.any)]
        return any(map(_ONLY_SILENCE.fullmatch, wanted)) or any(map(_ANY_REPLY.fullmatch, banned))

    @property
    def reads_skill(self) -> bool:
        return any(rule.command_succeeds and "EVAL_SKILL_DIR" in rule.text for rule in self._rules)

    @property
    def reads_time(self) -> bool:
        return any(rule.reads == "time" for rule in self._rules)

    @property
    def shortest_timeout(self) -> float | None:
        return min(
            filter(None, (getattr(rule.condition, "timeout_seconds", None) for rule in self._rules)), default=None
        )

    @property
    def last_turn(self) -> int:
        return max((rule.turn for rule in self._rules), default=0)

    @property
    def tool_names(self) -> list[str]:
        return [name for rule in self._rules if rule.condition for name in rule.condition.tool_names]

    @property
    def needs_tools(self) -> bool:
        return any(rule.reads in ("files", "tool calls") for rule in self._rules)

    def obstacle(self, engine: Engine, inputs: Tree) -> str | None:
        can = engine.capabilities
        reported = {"tool calls": can.reports_tool_calls, "tokens": can.reports_tokens, "cost": can.reports_cost}
        for rule in self._rules:
            if not reported.get(rule.reads, True):
                lack = f"the engine '{engine.name}' does not report its {rule.reads}"
                return f"{lack}, so no rule can ask whether {rule.text}"
            if reason := rule.condition and rule.condition.obstacle(inputs):
                return reason
        return None

    def without_tool_checks(self) -> Grader:
        if all(rule.reads != "tool calls" for rule in self._rules):
            return self
        success, failure = (
            tuple(r for r in rules if r.reads != "tool calls") for rules in (self.success, self.failure)
        )
        return RuleBased(id=self.id, success=success, failure=failure)

    @property
    def _rules(self) -> tuple[Rule, ...]:
        return self.success + self.failure


def _require(rule: Rule, work: Work, warnings: list[str]) -> Check:
    holds, evidence, self_evident, doubts = rule.examine(work, usable_turns=("completed",))
    warnings += doubts
    return Check(["success", rule.identity], rule.text, holds is True, evidence, self_evident=self_evident)


def _forbid(rule: Rule, work: Work, warnings: list[str]) -> Check:
    # What the agent did in a turn is not excused by that turn's having gone wrong.
    holds, evidence, self_evident, doubts = rule.examine(work, usable_turns=("completed", "failed", "error"))
    warnings += doubts
    text, passed = f"must not happen: {rule.text}", holds is False
    return Check(["failure", rule.identity], text, passed, evidence, self_evident=self_evident, expected=rule.opposite)
