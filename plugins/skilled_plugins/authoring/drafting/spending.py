"""The caps of one command, which its drafting turns, its checks and its trials share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from skilled.contract.exit_codes import INCOMPLETE
from skilled.contract.report import Row
from skilled.contract.usage import Usage, total
from skilled_plugins.authoring.drafting.options import DraftOptions
from skilled_plugins.authoring.drafting.report import DraftingStop, Spent


@dataclass
class DraftingBudget:
    """What has been spent. Each step enforces the caps itself, on what is left of them when it begins."""

    options: DraftOptions
    spent: Spent = field(default_factory=Spent)
    _dearest_turn: float = 0

    def add_turn(self, usage: Usage | None) -> None:
        self.spent.turns += 1
        self._dearest_turn = max(self._dearest_turn, (usage and usage.known_usd) or 0)
        self._add(usage)

    def add_judge_calls(self, calls: int, usage: Usage | None) -> None:
        self.spent.judge_calls += calls
        self._add(usage)

    def add_trial(self, usage: Usage | None) -> None:
        self.spent.trials += 1
        self._add(usage)

    def left(self, earlier: Sequence[Row] = ()) -> dict[str, Any]:
        """The caps for the next step, as keywords. Ask `refusal` first. A resume counts its `earlier` trials too."""
        trials, cost = self.options.max_trials, self.options.max_cost
        paid = sum(row.paid_usage.known_usd or 0 for row in earlier if row.paid_usage)
        return {
            "max_trials": trials and trials - self._calls + len(earlier),
            "max_cost": cost and cost - self._usd + paid,
        }

    def refusal(self) -> DraftingStop | None:
        """Why no further call may be made. A step's first has no known price, so it is reckoned at a turn's."""
        trials, cost, usage = self.options.max_trials, self.options.max_cost, self.spent.usage
        if trials and self._calls >= trials:
            return DraftingStop(INCOMPLETE, f"--max-trials {trials} was reached")
        if cost and usage and usage.known_usd is None:
            return DraftingStop(INCOMPLETE, "--max-cost cannot be enforced, since a call did not report what it cost")
        if cost and (self._usd >= cost or self._usd + self._dearest_turn > cost):
            return DraftingStop(INCOMPLETE, f"another call could pass --max-cost {cost:g}")
        return None

    def cap_stop(self) -> DraftingStop:
        """For a step that a cap has ended. Its own message would name what was left, not what the user gave."""
        return self.refusal() or DraftingStop(
            INCOMPLETE, f"no further call fits under --max-cost {self.options.max_cost:g}"
        )

    def _add(self, usage: Usage | None) -> None:
        self.spent.usage = total([self.spent.usage, usage])

    @property
    def _calls(self) -> int:
        return self.spent.turns + self.spent.judge_calls + self.spent.trials

    @property
    def _usd(self) -> float:
        return (self.spent.usage and self.spent.usage.known_usd) or 0
