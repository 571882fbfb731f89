"""Conditions on the tokens, time and money that the agent's work took."""

from abc import abstractmethod
from typing import Annotated, ClassVar

from pydantic import Field

from skilled.contract.evidence import Evidence
from skilled.contract.usage import Usage
from skilled.plugin import GraderError, Work
from skilled_plugins.graders.rule_based.conditions import Condition, ConditionResult, Range, Source

_Amount = Annotated[float, Field(ge=0)]


class Limit(Range, Condition):
    """The condition that an amount is within bounds. It covers every turn, and only the attempt that is graded."""

    @abstractmethod
    def _says(self, amount: str) -> str: ...

    @abstractmethod
    def _measured(self, evidence: Evidence, usage: Usage) -> tuple[float, bool]:
        """The amount that is known, and whether that is all of it."""

    @property
    def text(self) -> str:
        return self._says(self.words)

    @property
    def opposite(self) -> str:
        return self._says(self.opposite_words)

    def examine(self, work: Work) -> ConditionResult:
        usage = work.evidence.usage
        amount, is_whole = self._measured(work.evidence, usage) if usage else (0, False)
        is_settled = is_whole or (self.has(amount) if self.max is None else amount > self.max)
        if not is_settled:
            how_much = "all of " * bool(amount)
            raise GraderError(
                f"the agent did not report {how_much}its {self.reads}, so it is not known whether {self.text}"
            )
        return ConditionResult(self.has(amount), self._says("at least " * (not is_whole) + self._written(amount)))


class TokenLimit(Limit):
    """A limit on input, output and cached tokens together."""

    reads: ClassVar[Source] = "tokens"

    def _says(self, amount: str) -> str:
        return f"the agent uses {amount} tokens"

    def _measured(self, evidence: Evidence, usage: Usage) -> tuple[float, bool]:
        return usage.tokens + usage.cached_tokens, usage.status == "reported"


class OutputTokens(TokenLimit):
    """A limit on the tokens that the model writes."""

    def _says(self, amount: str) -> str:
        return f"the agent writes {amount} tokens"

    def _measured(self, evidence: Evidence, usage: Usage) -> tuple[float, bool]:
        return usage.output_tokens, usage.status == "reported"


class _FractionalLimit(Limit):
    min: _Amount | None = None  # type: ignore[assignment]
    max: _Amount | None = None  # type: ignore[assignment]


class Duration(_FractionalLimit):
    """A limit on the agent's time in seconds, less any that it waited for its provider."""

    reads: ClassVar[Source] = "time"

    def _says(self, amount: str) -> str:
        return f"the agent takes {amount} s"

    def _measured(self, evidence: Evidence, usage: Usage) -> tuple[float, bool]:
        return evidence.duration_ms / 1000, True


class Cost(_FractionalLimit):
    """A limit on what the agent's model calls cost, in US dollars."""

    reads: ClassVar[Source] = "cost"

    def _says(self, amount: str) -> str:
        return f"the agent costs {amount} USD"

    def _measured(self, evidence: Evidence, usage: Usage) -> tuple[float, bool]:
        # Rounded, since 0.1 and 0.2 add up to a little over 0.3.
        return round(usage.known_usd or 0, 9), usage.cost_usd is not None
