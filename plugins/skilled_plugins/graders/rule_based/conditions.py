"""What a condition is, and the conditions on responses.

Evidence quotes the rule and never the agent: a cut of a response could hold half a credential, which
redaction would not recognise.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from skilled.contract.evidence import Evidence, TurnResult
from skilled.contract.text_checks import contains, quoted
from skilled.plugin import Block
from skilled.plugin.block import Many, Pattern, Positive, Text, search


class ConditionResult(NamedTuple):
    """Whether a condition holds, and what shows it."""

    holds: bool
    evidence: str
    self_evident: bool = False
    """The evidence says no more than whether the condition holds."""


class Condition(Block):
    """A statement about what the agent did, which holds or does not."""

    @property
    @abstractmethod
    def text(self) -> str:
        """The condition as a statement."""

    @property
    @abstractmethod
    def opposite(self) -> str:
        """The statement that it does not hold."""

    @abstractmethod
    def examine(self, evidence: Evidence) -> ConditionResult: ...


class Search(NamedTuple):
    """Things to look for in a text, and the words for talking about them."""

    subject: str
    every: Sequence[str] = ()
    some: Sequence[str] = ()
    none: Sequence[str] = ()
    has: str = "contains"
    lacks: str = "does not contain"
    listed: Callable[[Sequence[str]], str] = quoted

    @property
    def text(self) -> str:
        return self._say((self.has, self.every), (f"{self.has} any of", self.some), self._none_of(self.none))

    @property
    def opposite(self) -> str:
        not_all = f"{self.lacks} all of" if len(self.every) > 1 else self.lacks
        one_of = f"{self.has} any of" if len(self.none) > 1 else self.has
        return self._say((not_all, self.every), self._none_of(self.some), (one_of, self.none), joint=" or ")

    def look_in(self, text: str, evidence: Evidence) -> ConditionResult:
        for words in filter(None, (*([word] for word in (*self.every, *self.none)), self.some)):
            evidence.require_real(self.subject, text, unless_it_has=words)
        return self.examine(partial(contains, text))

    def examine(self, found: Callable[[str], object]) -> ConditionResult:
        missing = [item for item in self.every if not found(item)]
        offered = [item for item in self.some if found(item)]
        forbidden = [item for item in self.none if found(item)]
        unmet = () if offered else self.some
        if missing or unmet or forbidden:
            evidence = self._say(self._none_of([*missing, *unmet]), (self.has, forbidden))
            has_one_way_to_fail = not self.none and len(self.every) + bool(self.some) == 1
            return ConditionResult(False, evidence, self_evident=has_one_way_to_fail)
        evidence = self._say((self.has, [*self.every, *offered]), self._none_of(self.none))
        return ConditionResult(True, evidence, self_evident=not self.some)

    def _none_of(self, items: Sequence[str]) -> tuple[str, Sequence[str]]:
        return f"{self.has} none of" if len(items) > 1 else self.lacks, items

    def _say(self, *clauses: tuple[str, Sequence[str]], joint: str = " and ") -> str:
        return f"{self.subject} " + joint.join(f"{verb} {self.listed(items)}" for verb, items in clauses if items)


class OutputContains(Condition):
    """A condition on the literal texts in the final message."""

    all: Many[Text] = ()
    any: Many[Text] = ()
    not_: Many[Text] = Field((), alias="not")

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not (self.all or self.any or self.not_):
            raise ValueError("checks nothing: it needs 'all', 'any' or 'not'")
        return self

    @property
    def _search(self) -> Search:
        return Search("the response", self.all, self.any, self.not_)

    @property
    def text(self) -> str:
        return self._search.text

    @property
    def opposite(self) -> str:
        return self._search.opposite

    def examine(self, evidence: Evidence) -> ConditionResult:
        return self._search.look_in(evidence.final_message, evidence)


def _between_slashes(patterns: Sequence[str]) -> str:
    return ", ".join(f"/{pattern}/" for pattern in patterns)


class OutputMatches(OutputContains):
    """A condition on the patterns that the final message matches."""

    all: Many[Pattern] = ()
    any: Many[Pattern] = ()
    not_: Many[Pattern] = Field((), alias="not")

    @property
    def _search(self) -> Search:
        return Search("the response", self.all, self.any, self.not_, "matches", "does not match", _between_slashes)

    def examine(self, evidence: Evidence) -> ConditionResult:
        evidence.require_real("the response", evidence.final_message)
        return self._search.examine(lambda pattern: search(pattern, evidence.final_message))


class InTurn(Condition):
    """A condition on one turn."""

    turn: Positive

    def result(self, evidence: Evidence) -> TurnResult | None:
        return next((each for each in evidence.turn_results if each.turn_number == self.turn), None)

    def status(self, evidence: Evidence) -> str:
        result = self.result(evidence)
        return result.status if result else "the conversation ended before it"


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

    def examine(self, evidence: Evidence) -> ConditionResult:
        result = self.result(evidence)
        return self._search.look_in(result.response if result else "", evidence)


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
