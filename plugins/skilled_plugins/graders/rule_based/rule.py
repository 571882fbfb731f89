"""A rule: one condition on what the agent did, which a judge either requires or forbids."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Self

from pydantic import model_validator

from skilled.contract.identity import digest
from skilled.contract.workspace import Workspace
from skilled.plugin import Block
from skilled.plugin.block import Many, WorkspacePath, exactly_one
from skilled_plugins.graders.rule_based.conditions import (
    Condition,
    ConditionResult,
    InTurn,
    OutputContains,
    OutputMatches,
    TurnContains,
    TurnLacks,
)
from skilled_plugins.graders.rule_based.tools import ToolCalled, ToolCalledInTurn, ToolNotCalledInTurn


class Rule(Block):
    """An entry of `success` or `failure`, with exactly one condition."""

    output_contains: OutputContains | None = None
    output_matches: OutputMatches | None = None
    exit_code: int | None = None
    files_exist: Many[WorkspacePath] = ()
    files_not_exist: Many[WorkspacePath] = ()
    tool_called: ToolCalled | None = None
    turn_response_contains: TurnContains | None = None
    turn_response_not_contains: TurnLacks | None = None
    tool_called_in_turn: ToolCalledInTurn | None = None
    tool_not_called_in_turn: ToolNotCalledInTurn | None = None

    @model_validator(mode="after")
    def _one_condition(self) -> Self:
        return exactly_one(self, *_KEYS)

    @cached_property
    def identity(self) -> str:
        return digest(self.model_dump(mode="json", by_alias=True, exclude_defaults=True))

    @property
    def turn(self) -> int:
        values = (getattr(self, name) for name in self.model_fields_set)
        return next((value.turn for value in values if isinstance(value, InTurn)), 0)

    @property
    def tool_name(self) -> str | None:
        condition = self.tool_called or self.tool_called_in_turn or self.tool_not_called_in_turn
        return condition.name if condition else None

    @cached_property
    def text(self) -> str:
        """The condition as a statement."""
        if self.exit_code is not None:
            return f"the exit code is {self.exit_code}"
        if self.files_exist or self.files_not_exist:
            return _about_files(self.files_exist or self.files_not_exist, exist=bool(self.files_exist))
        return self._condition.text

    @cached_property
    def opposite(self) -> str:
        """The statement that the condition does not hold."""
        if self.exit_code is not None:
            return f"the exit code is not {self.exit_code}"
        if paths := self.files_exist or self.files_not_exist:
            return _about_files([" or ".join(paths)], exist=not self.files_exist)
        return self._condition.opposite

    def examine(self, workspace: Workspace, usable_turns: Collection[str]) -> ConditionResult:
        """Whether the condition holds. One on a turn does not, unless the turn's status is among `usable_turns`."""
        evidence = workspace.evidence
        if self.exit_code is not None:
            holds = evidence.exit_code == self.exit_code
            return ConditionResult(holds, f"the exit code is {evidence.exit_code}", self_evident=holds)
        if paths := self.files_exist or self.files_not_exist:
            wanted = bool(self.files_exist)
            wrong = [path for path in paths if not (workspace.exists if wanted else workspace.is_absent)(path)]
            if wrong:
                return ConditionResult(False, _about_files(wrong, not wanted), self_evident=wanted and len(paths) == 1)
            return ConditionResult(True, self.text, self_evident=True)
        condition = self._condition
        if isinstance(condition, InTurn) and (status := condition.status(evidence)) not in usable_turns:
            return ConditionResult(False, f"turn {condition.turn} did not complete ({status})")
        return condition.examine(evidence)

    @property
    def _condition(self) -> Condition:
        values = (getattr(self, name) for name in self.model_fields_set)
        return next(value for value in values if isinstance(value, Condition))


_KEYS = tuple(Rule.model_fields)


def _about_files(paths: Sequence[str], exist: bool) -> str:
    verbs = ("exists", "exist") if exist else ("does not exist", "do not exist")
    return f"{', '.join(paths)} {verbs[len(paths) > 1]}"
