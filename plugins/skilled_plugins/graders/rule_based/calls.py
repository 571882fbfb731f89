"""Conditions on several tool calls: their order, and the commands that they ran."""

import shlex
from collections.abc import Sequence
from typing import Annotated, ClassVar

from pydantic import BeforeValidator, Field

from skilled.contract.evidence import ToolCall
from skilled.plugin import Work
from skilled.plugin.block import search
from skilled_plugins.graders.rule_based.conditions import ConditionResult, MayNameTurn, OutputMatches, Search, Source
from skilled_plugins.graders.rule_based.tools import WantedCall, calls_in
from skilled_plugins.graders.rule_based.values import first_of, shown

_BY_NAME = BeforeValidator(lambda value: {"name": value} if isinstance(value, str) else value)


class ToolOrder(MayNameTurn):
    """The condition that tools were called in an order, with any other calls between them."""

    reads: ClassVar[Source] = "tool calls"

    calls: Annotated[tuple[Annotated[WantedCall, _BY_NAME], ...], Field(min_length=2)]
    strict: bool = False
    """No call of the list may also come before its place."""

    @property
    def tool_names(self) -> Sequence[str]:
        return [call.name for call in self.calls]

    @property
    def text(self) -> str:
        return self._says("are")

    @property
    def opposite(self) -> str:
        return self._says("are not")

    def _says(self, verb: str) -> str:
        order = ", then ".join(call.words for call in self.calls)
        return f"tools {verb} called in {'strictly ' * self.strict}this order{self.in_turn}: {order}"

    def examine(self, work: Work) -> ConditionResult:
        made, reached = calls_in(work.evidence, self.turn), 0
        for call in made:
            fitting = [place for place, wanted in enumerate(self.calls) if wanted.fits(call, work.evidence)]
            if self.strict and fitting and fitting[0] > reached:
                early = f"{self.calls[fitting[0]].words} was called before {self.calls[reached].words}"
                return self._result(False, early, made)
            if (reached := reached + (reached in fitting)) == len(self.calls):
                return self._result(True, "they were called in that order", made)
        after = f" after {self.calls[reached - 1].words}" if reached else ""
        return self._result(False, f"{self.calls[reached].words} was not called{after}", made)

    def _result(self, holds: bool, found: str, made: Sequence[ToolCall]) -> ConditionResult:
        return ConditionResult(holds, f"{found} (calls: {first_of([call.name for call in made], 20)})")


class CommandsMatch(OutputMatches, MayNameTurn):
    """A condition on the patterns that the agent's shell commands match. Each is looked for in every command."""

    reads: ClassVar[Source] = "tool calls"

    @property
    def _search(self) -> Search:
        return super()._search._replace(
            subject=f"the agent's commands{self.in_turn}", has="match", lacks="do not match"
        )

    def examine(self, work: Work) -> ConditionResult:
        commands = [*dict.fromkeys(filter(None, map(_command, calls_in(work.evidence, self.turn))))]
        for command in commands:
            work.evidence.require_real("a command", command)
        result = self._search.examine(lambda pattern: any(search(pattern, command) for command in commands))
        telling = self.not_ + (self.all + self.any) * bool(result.holds)
        quoted = [command for command in commands if any(search(pattern, command) for pattern in telling)]
        label = "matching" if quoted else "commands"
        listed = first_of([shown(command) for command in quoted or commands], 5)
        return ConditionResult(result.holds, f"{result.evidence} ({label}: {listed})")


def _command(call: ToolCall) -> str | None:
    """By its argument, since every agent has its own name for the shell. An MCP tool's could be anything."""
    if not isinstance(call.arguments, dict) or call.name.startswith("mcp__") or "::" in call.name:
        return None
    command = call.arguments.get("command") or call.arguments.get("cmd")
    return shlex.join(map(str, command)) if isinstance(command, list) else command if isinstance(command, str) else None
