"""The conditions on the response to one turn."""

from abc import abstractmethod
from typing import Self

from pydantic import model_validator

from skilled.plugin import Work
from skilled.plugin.block import Many, Positive, Text
from skilled_plugins.graders.rule_based.conditions import ConditionResult, MayNameTurn, Search


class InTurn(MayNameTurn):
    """A condition on one turn."""

    turn: Positive


class TurnSearch(InTurn):
    """A condition on the texts in the response to one turn."""

    @property
    @abstractmethod
    def _search(self) -> Search: ...

    @property
    def text(self) -> str:
        return self._search.text

    @property
    def opposite(self) -> str:
        return self._search.opposite

    def examine(self, work: Work) -> ConditionResult:
        result = self.result(work.evidence)
        return self._search.look_in(result.response if result else "", work.evidence)


class TurnContains(TurnSearch):
    """The condition that a response has certain texts."""

    contains_all: Many[Text] = ()
    contains_any: Many[Text] = ()

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not (self.contains_all or self.contains_any):
            raise ValueError("checks nothing: it needs 'contains_all' or 'contains_any'")
        return self

    @property
    def _search(self) -> Search:
        return Search(f"the response to turn {self.turn}", self.contains_all, self.contains_any)


class TurnLacks(TurnSearch):
    """The condition that a response has none of certain texts."""

    not_contains: Many[Text] = ()

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not self.not_contains:
            raise ValueError("checks nothing: it needs 'not_contains'")
        return self

    @property
    def _search(self) -> Search:
        return Search(f"the response to turn {self.turn}", none=self.not_contains)
