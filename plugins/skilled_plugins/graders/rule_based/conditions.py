"""What a condition is, and the conditions on responses.

Evidence never quotes a part of the agent's text: a cut could hold half a credential, which redaction would not
recognise.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, ClassVar, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from skilled.contract.evidence import Evidence, TurnResult
from skilled.contract.text_checks import contains, quoted
from skilled.contract.tree import Tree
from skilled.plugin import Block, Work
from skilled.plugin.block import Many, Pattern, Positive, Text, search

Source = Literal["response", "files", "tool calls", "tokens", "time", "cost"]


class ConditionResult(NamedTuple):
    """Whether a condition holds, and what shows it."""

    holds: bool | None
    """None if the agent's work keeps it from being decided. That fails a rule of either kind."""
    evidence: str
    self_evident: bool = False
    """The evidence says no more than whether the condition holds."""
    warnings: Sequence[str] = ()


class Condition(Block):
    """A statement about what the agent did, which holds or does not."""

    reads: ClassVar[Source] = "response"

    @property
    @abstractmethod
    def text(self) -> str:
        """The condition as a statement."""

    @property
    @abstractmethod
    def opposite(self) -> str:
        """The statement that it does not hold."""

    @abstractmethod
    def examine(self, work: Work) -> ConditionResult: ...

    @property
    def tool_names(self) -> Sequence[str]:
        return ()

    def obstacle(self, inputs: Tree) -> str | None:
        """Why it could never hold in a case with these files."""
        return None


class Range(Block):
    """The least and the most that a number may be."""

    min: Annotated[int, Field(ge=0)] | None = None
    max: Annotated[int, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _excludes_something(self) -> Self:
        if self.max is None and not self.min:
            raise ValueError("checks nothing: it needs 'max', or a 'min' above 0")
        if self.max is not None and (self.min or 0) > self.max:
            raise ValueError("'min' is more than 'max'")
        return self

    def has(self, number: float) -> bool:
        return (self.min or 0) <= number and (self.max is None or number <= self.max)

    @property
    def words(self) -> str:
        if self.min == self.max:
            return f"exactly {self._written(self.max or 0)}"
        return " and ".join(self._bounds("at least", "at most"))

    @property
    def opposite_words(self) -> str:
        return " or ".join(self._bounds("less than", "more than"))

    def _bounds(self, below: str, above: str) -> list[str]:
        bounds = (below, self.min or None), (above, self.max)
        return [f"{words} {self._written(bound)}" for words, bound in bounds if bound is not None]

    @staticmethod
    def _written(number: float) -> str:
        return f"{number:,.9f}".rstrip("0").removesuffix(".")


NumberOrRange = Annotated[Range, BeforeValidator(lambda n: {"min": n, "max": n} if isinstance(n, str | int) else n)]
"""A range, or one number for both of its ends."""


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

    def examine(self, work: Work) -> ConditionResult:
        return self._search.look_in(work.evidence.final_message, work.evidence)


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

    def examine(self, work: Work) -> ConditionResult:
        work.evidence.require_real("the response", work.evidence.final_message)
        return self._search.examine(lambda pattern: search(pattern, work.evidence.final_message))


class MayNameTurn(Condition):
    """A condition that `turn` narrows to one turn."""

    turn: Positive | None = None

    @property
    def in_turn(self) -> str:
        return f" in turn {self.turn}" if self.turn else ""

    def result(self, evidence: Evidence) -> TurnResult | None:
        return next((each for each in evidence.turn_results if each.turn_number == self.turn), None)

    def status(self, evidence: Evidence) -> str:
        result = self.result(evidence)
        return result.status if result else "the conversation ended before it"
