"""Conditions on tool calls."""

import json
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import AfterValidator, Field, JsonValue

from skilled.contract.evidence import Evidence, ToolCall
from skilled.contract.text_checks import comparable
from skilled.plugin.block import Data, Text
from skilled_plugins.graders.rule_based.conditions import Condition, ConditionResult, InTurn


def _full_name(name: str) -> str:
    server, is_mcp, tool = name.partition("::")
    return f"mcp__{server}__{tool}" if is_mcp else name


class ToolCalled(Condition):
    """The condition that a tool was called, with at least the given arguments."""

    name: Annotated[Text, AfterValidator(_full_name)]
    args: dict[str, Data] = Field(default_factory=dict)

    @property
    def text(self) -> str:
        return self._says("is called")

    @property
    def opposite(self) -> str:
        return self._says("is not called")

    def _says(self, verb: str) -> str:
        return f"{self.name} {verb}{self._with_args}"

    @property
    def _with_args(self) -> str:
        return f" with {json.dumps(self.args, ensure_ascii=False, sort_keys=True)}" if self.args else ""

    def examine(self, evidence: Evidence) -> ConditionResult:
        return self._among([message.tool_call for message in evidence.transcript if message.tool_call], evidence)

    def _among(self, calls: Sequence[ToolCall], evidence: Evidence) -> ConditionResult:
        named = [call for call in calls if comparable(_full_name(call.name)) == comparable(self.name)]
        if any(self._has_args(call) for call in named):
            return ConditionResult(True, f"{self.name} was called{self._with_args}")
        for given in (call.arguments for call in named if isinstance(call.arguments, dict) and evidence.unrevealed):
            asked = [given.get(key) for key in self.args]
            evidence.require_real(f"a call of {self.name}", json.dumps(asked, ensure_ascii=False))
        if named:
            return ConditionResult(False, f"{self.name} was called {len(named)} time(s), but never{self._with_args}")
        others = ", ".join(dict.fromkeys(call.name for call in calls)) or "none"
        return ConditionResult(False, f"{self.name} was not called (tools called: {others})")

    def _has_args(self, call: ToolCall) -> bool:
        return _has_all(call.arguments if isinstance(call.arguments, dict) else {}, self.args)


class ToolCalledInTurn(ToolCalled, InTurn):
    """The condition that a tool was called in one turn."""

    def _says(self, verb: str) -> str:
        return f"{super()._says(verb)} in turn {self.turn}"

    def examine(self, evidence: Evidence) -> ConditionResult:
        calls = [each.tool_call for each in evidence.transcript if each.tool_call and each.turn == self.turn]
        holds, found, _ = self._among(calls, evidence)
        return ConditionResult(holds, f"in turn {self.turn}, {found}")


class ToolNotCalledInTurn(ToolCalledInTurn):
    """The condition that a tool was not called in one turn."""

    @property
    def text(self) -> str:
        return super().opposite

    @property
    def opposite(self) -> str:
        return super().text

    def examine(self, evidence: Evidence) -> ConditionResult:
        called, found, _ = super().examine(evidence)
        return ConditionResult(not called, found)


def _has_all(given: Mapping[str, JsonValue], wanted: Mapping[str, JsonValue]) -> bool:
    values = {comparable(key): value for key, value in given.items()}
    return all(comparable(key) in values and _same_json(values[comparable(key)], wanted[key]) for key in wanted)


def _same_json(one: JsonValue, other: JsonValue) -> bool:
    """As `==`, except that `true` is not `1` and texts that read the same are equal."""
    if isinstance(one, str) and isinstance(other, str):
        return comparable(one) == comparable(other)
    if isinstance(one, dict) and isinstance(other, dict):
        return len(one) == len(other) and _has_all(one, other)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same_json, one, other))
    return one == other and isinstance(one, bool) == isinstance(other, bool)
