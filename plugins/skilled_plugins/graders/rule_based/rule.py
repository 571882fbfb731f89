"""A rule: one condition on what the agent did, which a judge either requires or forbids."""

from collections.abc import Collection, Sequence
from typing import Annotated, Self

from pydantic import model_validator

from skilled.contract.identity import digest
from skilled.plugin import Block, Work
from skilled.plugin.block import Many, WorkspacePath, exactly_one
from skilled_plugins.graders.rule_based.conditions import (
    Condition,
    ConditionResult,
    MayNameTurn,
    OutputContains,
    OutputMatches,
    Source,
)
from skilled_plugins.graders.rule_based.deferred import Deferred


class Rule(Block):
    """An entry of `success` or `failure`, with exactly one condition.

    It caches nothing, since that would nearly double the memory of each of a large suite's many rules.
    """

    output_contains: OutputContains | None = None
    output_matches: OutputMatches | None = None
    exit_code: int | None = None
    files_exist: Many[WorkspacePath] = ()
    files_not_exist: Many[WorkspacePath] = ()
    tool_called: Annotated[Condition, Deferred("tools", "ToolCalled")] | None = None
    turn_response_contains: Annotated[Condition, Deferred("turns", "TurnContains")] | None = None
    turn_response_not_contains: Annotated[Condition, Deferred("turns", "TurnLacks")] | None = None
    tool_called_in_turn: Annotated[Condition, Deferred("tools", "ToolCalledInTurn")] | None = None
    tool_not_called_in_turn: Annotated[Condition, Deferred("tools", "ToolNotCalledInTurn")] | None = None
    tool_order: Annotated[Condition, Deferred("calls", "ToolOrder")] | None = None
    commands_match: Annotated[Condition, Deferred("calls", "CommandsMatch")] | None = None
    file_contains: Annotated[Condition, Deferred("files", "FileTextContains")] | None = None
    file_matches: Annotated[Condition, Deferred("files", "FileMatches")] | None = None
    file_json: Annotated[Condition, Deferred("json_values", "FileJson")] | None = None
    output_json: Annotated[Condition, Deferred("json_values", "OutputJson")] | None = None
    command_succeeds: Annotated[Condition, Deferred("command", "CommandSucceeds", short="run")] | None = None
    tokens: Annotated[Condition, Deferred("limits", "TokenLimit")] | None = None
    output_tokens: Annotated[Condition, Deferred("limits", "OutputTokens")] | None = None
    seconds: Annotated[Condition, Deferred("limits", "Duration")] | None = None
    cost_usd: Annotated[Condition, Deferred("limits", "Cost")] | None = None

    @model_validator(mode="after")
    def _one_condition(self) -> Self:
        return exactly_one(self, *_KEYS)

    @property
    def identity(self) -> str:
        return digest(self.model_dump(mode="json", by_alias=True, exclude_defaults=True))

    @property
    def condition(self) -> Condition | None:
        """None for a rule on the exit code, or on which files exist."""
        for name in self.model_fields_set:
            if isinstance(value := getattr(self, name), Condition):
                return value
        return None

    @property
    def turn(self) -> int:
        return (self.condition.turn or 0) if isinstance(self.condition, MayNameTurn) else 0

    @property
    def reads(self) -> Source:
        return self.condition.reads if self.condition else "files" if self.exit_code is None else "response"

    @property
    def text(self) -> str:
        """The condition as a statement."""
        if paths := self.files_exist or self.files_not_exist:
            return _about_files(paths, exist=bool(self.files_exist))
        return self.condition.text if self.condition else f"the exit code is {self.exit_code}"

    @property
    def opposite(self) -> str:
        """The statement that the condition does not hold."""
        if paths := self.files_exist or self.files_not_exist:
            return _about_files([" or ".join(paths)], exist=not self.files_exist)
        return self.condition.opposite if self.condition else f"the exit code is not {self.exit_code}"

    def examine(self, work: Work, usable_turns: Collection[str]) -> ConditionResult:
        """Whether the condition holds. One on a turn does not, unless the turn's status is among `usable_turns`."""
        evidence, workspace, condition = work.evidence, work.workspace, self.condition
        if paths := self.files_exist or self.files_not_exist:
            wanted = bool(self.files_exist)
            wrong = [path for path in paths if not (workspace.exists if wanted else workspace.is_absent)(path)]
            if wrong:
                return ConditionResult(False, _about_files(wrong, not wanted), self_evident=wanted and len(paths) == 1)
            return ConditionResult(True, self.text, self_evident=True)
        if not condition:
            holds = evidence.exit_code == self.exit_code
            return ConditionResult(holds, f"the exit code is {evidence.exit_code}", self_evident=holds)
        if (
            isinstance(condition, MayNameTurn)
            and condition.turn
            and (status := condition.status(evidence)) not in usable_turns
        ):
            return ConditionResult(False, f"turn {condition.turn} did not complete ({status})")
        return condition.examine(work)


_KEYS = tuple(Rule.model_fields)


def _about_files(paths: Sequence[str], exist: bool) -> str:
    verbs = ("exists", "exist") if exist else ("does not exist", "do not exist")
    return f"{', '.join(paths)} {verbs[len(paths) > 1]}"
