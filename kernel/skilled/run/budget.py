"""Spending caps. They count everything that the run has spent, before a resume as well."""

from dataclasses import dataclass, field

from skilled.contract.evidence import Evidence
from skilled.contract.report import Row
from skilled.errors import SkilledError
from skilled.run.trial import Setup

Key = tuple[int, str, str]
ROUNDING = 1e-9


@dataclass
class Budget:
    max_trials: int | None = None
    max_cost: float | None = None
    _started: set[Key] = field(default_factory=set)
    _bills: dict[Key, tuple[float, int]] = field(default_factory=dict)
    _known: float = 0
    _cut_off: int = 0
    _dearest: float | None = None
    _unpriced: bool = False

    def require_enforceable(self, setup: Setup) -> None:
        silent = [engine.name for engine in setup.engines if not engine.capabilities.reports_cost]
        if self.max_cost is not None and (silent or setup.simulator):
            who = f"the engine '{silent[0]}'" if silent else "the simulated user"
            raise SkilledError(f"--max-cost cannot be enforced: {who} reports no cost. Use --max-trials instead.")

    def start(self, key: Key) -> None:
        self._started.add(key)

    def charge(self, key: Key, evidence: Evidence, row: Row | None) -> None:
        """Replace a trial's bill. A call cut off before it gave its cost is reckoned at the dearest trial's."""
        calls = [(row.judge_usage, row.status == "ERROR")] if row else []
        if not evidence.reused_from:
            calls += [(attempt.usage, True) for attempt in evidence.attempts] + [(evidence.usage, bool(evidence.fault))]
        costs = [usage.cost_usd for usage, _ in calls if usage and usage.cost_usd is not None]
        unknown = [was_cut for usage, was_cut in calls if usage and usage.cost_usd is None]
        old_cost, old_cut_off = self._bills.get(key, (0, 0))
        self._bills[key] = sum(costs), len(unknown)
        self._known += sum(costs) - old_cost
        self._cut_off += len(unknown) - old_cut_off
        self._unpriced |= not all(unknown)
        if costs and row and not evidence.fault:
            self._dearest = max(self._dearest or 0, sum(costs))

    def trial_refusal(self, key: Key) -> str | None:
        if self.max_trials is not None and key not in self._started and len(self._started) >= self.max_trials:
            return f"--max-trials {self.max_trials} was reached"
        return None

    def cost_refusal(self, under_way: int) -> str | None:
        """Why one more call could pass the cap, allowing the dearest trial so far for each one under way."""
        if self.max_cost is None:
            return None
        if self._unpriced or (self._cut_off > 1 and self._dearest is None):
            return "--max-cost cannot be enforced: the agent did not report what a trial cost"
        if self._dearest is None and under_way:
            return "the cost of a trial is not known yet"
        ahead = (self._cut_off + under_way + 1) * (self._dearest or 0)
        if self._known >= self.max_cost or self._known + ahead > self.max_cost + ROUNDING:
            return f"another trial could pass --max-cost {self.max_cost:g} (${self._known:.2f} spent)"
        return None
