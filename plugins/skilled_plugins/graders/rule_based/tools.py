"""Conditions on the calls of one tool."""

import json
from collections.abc import Sequence
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field, model_validator

from skilled.contract.evidence import Evidence, ToolCall
from skilled.contract.json_text import value_as_text
from skilled.contract.text_checks import comparable
from skilled.plugin import Block, GraderError, Work
from skilled.plugin.block import Data, Pattern, Text, search
from skilled_plugins.graders.rule_based.conditions import Condition, ConditionResult, NumberOrRange, Source
from skilled_plugins.graders.rule_based.turns import InTurn
from skilled_plugins.graders.rule_based.values import first_of, has_all, shown


def calls_in(evidence: Evidence, turn: int | None) -> list[ToolCall]:
    """Those of one turn, or of all. Raises `GraderError` if they are not known."""
    if evidence.lacks_transcript:
        raise GraderError("the agent gave no transcript, so its tool calls are not known. An empty one means none")
    return [each.tool_call for each in evidence.transcript if each.tool_call and turn in (None, each.turn)]


def _full_name(name: str) -> str:
    server, is_mcp, tool = name.partition("::")
    return f"mcp__{server}__{tool}" if is_mcp else name


class WantedCall(Block):
    """A call of a tool, with at least the arguments in `args`, and ones that match the patterns in `args_match`."""

    name: Annotated[Text, AfterValidator(_full_name)]
    args: dict[str, Data] = Field(default_factory=dict)
    args_match: dict[str, Pattern] = Field(default_factory=dict)

    @property
    def words(self) -> str:
        return self.name + self._with_args

    @property
    def _with_args(self) -> str:
        asked = [json.dumps(self.args, ensure_ascii=False, sort_keys=True)] if self.args else []
        asked += [f"{key} matching /{pattern}/" for key, pattern in sorted(self.args_match.items())]
        return f" with {' and '.join(asked)}" if asked else ""

    def names(self, call: ToolCall) -> bool:
        return comparable(_full_name(call.name)) == comparable(self.name)

    def fits(self, call: ToolCall, evidence: Evidence) -> bool:
        """Raises `SkilledError` if that depends on a credential which is no longer known."""
        if not self.names(call):
            return False
        given = call.arguments if isinstance(call.arguments, dict) else {}
        if evidence.unrevealed:
            evidence.require_real(f"a call of {self.name}", value_as_text([given.get(key) for key in self._keys]))
        patterns = self.args_match.items()
        return has_all(given, self.args) and all(
            key in given and search(it, value_as_text(given[key])) for key, it in patterns
        )

    @property
    def _keys(self) -> list[str]:
        return [*self.args, *self.args_match]


class ToolCalled(WantedCall, Condition):
    """The condition that a tool was called: at least once, or as often as `count` says."""

    reads: ClassVar[Source] = "tool calls"

    count: NumberOrRange | None = None

    @property
    def tool_names(self) -> Sequence[str]:
        return [self.name]

    @property
    def text(self) -> str:
        return self._says(f"is called {self.count.words} time(s)" if self.count else "is called")

    @property
    def opposite(self) -> str:
        return self._says(f"is called {self.count.opposite_words} time(s)" if self.count else "is not called")

    def _says(self, verb: str) -> str:
        return f"{self.name} {verb}{self._with_args}"

    def examine(self, work: Work) -> ConditionResult:
        return self._among(calls_in(work.evidence, None), work.evidence)

    def _among(self, calls: Sequence[ToolCall], evidence: Evidence) -> ConditionResult:
        named = list(filter(self.names, calls))
        # One call that can be read settles it, so those with a lost credential come last.
        in_order = sorted(
            named, key=lambda call: any(each in value_as_text(call.arguments) for each in evidence.unrevealed)
        )
        fitting = (self.fits(call, evidence) for call in in_order)
        number = sum(fitting) if self.count else any(fitting)
        holds = self.count.has(number) if self.count else bool(number)
        if number:
            return ConditionResult(
                holds, f"{self.name} was called{f' {number} time(s)' * bool(self.count)}{self._with_args}"
            )
        if named:
            given = [
                shown(call.arguments.get(key))
                for call in named
                if isinstance(call.arguments, dict)
                for key in self.args_match
            ]
            instead = f" (it had {first_of([*dict.fromkeys(given)], 5)})" * bool(given)
            return ConditionResult(
                holds, f"{self.name} was called {len(named)} time(s), but never{self._with_args}{instead}"
            )
        others = ", ".join(dict.fromkeys(call.name for call in calls)) or "none"
        return ConditionResult(holds, f"{self.name} was not called (tools called: {others})")


class ToolCalledInTurn(ToolCalled, InTurn):
    """The condition that a tool was called in one turn."""

    def _says(self, verb: str) -> str:
        return f"{super()._says(verb)} in turn {self.turn}"

    def examine(self, work: Work) -> ConditionResult:
        result = self._among(calls_in(work.evidence, self.turn), work.evidence)
        return ConditionResult(result.holds, f"in turn {self.turn}, {result.evidence}")


class ToolNotCalledInTurn(ToolCalledInTurn):
    """The condition that a tool was not called in one turn."""

    @model_validator(mode="after")
    def _has_no_count(self) -> Self:
        if self.count:
            raise ValueError("takes no 'count'. Use tool_called_in_turn for that")
        return self

    @property
    def text(self) -> str:
        return super().opposite

    @property
    def opposite(self) -> str:
        return super().text

    def examine(self, work: Work) -> ConditionResult:
        called = super().examine(work)
        return ConditionResult(not called.holds, called.evidence)
