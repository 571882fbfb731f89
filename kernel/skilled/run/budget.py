"""Spending caps. They count everything that the run has spent, before a resume as well."""

import threading
from collections import Counter
from dataclasses import dataclass, field

from skilled.contract.evidence import Evidence
from skilled.contract.report import Row
from skilled.contract.slots import TrialKey
from skilled.errors import SkilledError
from skilled.run.setup import Setup

ROUNDING = 1e-9
MOST_BLIND_TRIALS = 2  # How many may end without a cost before any of that agent has given one.
EngineAndModel = tuple[str | None, str | None]
_UNNAMED: EngineAndModel = None, None


@dataclass
class Budget:
    """A run's caps, and what has been spent under them by all of its arms."""

    max_trials: int | None = None
    max_cost: float | None = None
    _started: set[TrialKey] = field(default_factory=set)
    _bills: dict[TrialKey, tuple[float, int]] = field(default_factory=dict)
    _known: float = 0
    _cut_off: int = 0
    _dearest: dict[EngineAndModel, float] = field(default_factory=dict)
    _agents: dict[TrialKey, EngineAndModel] = field(default_factory=dict)
    _priced_agents: set[EngineAndModel] = field(default_factory=set)
    _unpriced: bool = False
    _blind: set[TrialKey] = field(default_factory=set)
    _under_way: set[TrialKey] = field(default_factory=set)
    _lock: threading.RLock = field(default_factory=threading.RLock)

    def require_enforceable(self, setup: Setup) -> None:
        """Refuse a cost cap if something would spend without saying how much."""
        silent = [engine.name for engine in setup.engines if not engine.capabilities.reports_cost]
        if self.max_cost is not None and (silent or setup.simulator):
            who = f"the engine '{silent[0]}'" if silent else "the simulated user"
            raise SkilledError(f"--max-cost cannot be enforced: {who} reports no cost. Use --max-trials instead.")

    def recall(self, key: TrialKey, evidence: Evidence, row: Row | None, agent: EngineAndModel = _UNNAMED) -> None:
        """Count a trial from before a resume."""
        self._agents[key] = agent
        self.charge(key, evidence, row)
        self._blind.clear()
        self._started.update(() if evidence.reused_from else [key])

    def recall_lost(self, calls: int) -> None:
        """Count the calls that were under way when skilled was killed."""
        self._cut_off += calls

    def charge(self, key: TrialKey, evidence: Evidence, row: Row | None) -> None:
        """Replace a trial's bill. A call cut off before it gave its cost is reckoned at the dearest trial's."""
        if self.max_cost is None:
            return
        calls = [(row.judge_usage, row.status == "ERROR")] if row else []
        if not evidence.reused_from:
            calls += [*((attempt.usage, True) for attempt in evidence.attempts), (evidence.usage, bool(evidence.fault))]
        costs = [usage.known_usd for usage, _ in calls if usage and usage.known_usd is not None]
        unknown = [cut or usage.known_usd is not None for usage, cut in calls if usage and usage.cost_usd is None]
        with self._lock:
            old_cost, old_cut_off = self._bills.get(key, (0, 0))
            self._bills[key] = sum(costs), len(unknown)
            self._known += sum(costs) - old_cost
            self._cut_off += len(unknown) - old_cut_off
            self._unpriced |= not all(unknown)
            self._blind.update([key] if unknown and row else ())
            # A reused trial's bill is its judge's alone, which says little of what a whole one costs.
            is_a_price = sum(costs) > 0 or bool(costs and row and not evidence.fault)
            if is_a_price and not evidence.reused_from:
                agent = self._agents.setdefault(key, _UNNAMED)
                self._dearest[agent] = max(self._dearest.get(agent, 0), sum(costs))
                self._priced_agents.update([agent] if row and row.error_cause != "interrupted" else ())

    def admit(self, key: TrialKey, calls_agent: bool = True, agent: EngineAndModel = _UNNAMED) -> str | None:
        """Count a trial, or a retry, that is about to spend; or say why it may not."""
        with self._lock:
            is_new = calls_agent and key not in self._started
            if is_new and self.max_trials is not None and len(self._started) >= self.max_trials:
                return f"--max-trials {self.max_trials} was reached; to go on, resume with a higher --max-trials"
            self._agents.setdefault(key, agent)
            if refusal := self._cost_refusal(self._under_way | {key}):
                self._under_way.discard(key)
                return refusal
            self._started.update([key] if is_new else ())
            self._under_way.add(key)
            return None

    def release(self, key: TrialKey) -> None:
        """A trial is no longer under way."""
        with self._lock:
            self._under_way.discard(key)

    def _cost_refusal(self, trials: set[TrialKey]) -> str | None:
        """Why having these under way could pass the cap, at the price of the dearest trial so far."""
        if self.max_cost is None:
            return None
        blind = Counter(self._agents.get(key, _UNNAMED) for key in self._blind)
        if self._unpriced or any(blind[agent] >= MOST_BLIND_TRIALS for agent in blind.keys() - self._dearest.keys()):
            advice = "to go on, resume with --drop-caps, and with --max-trials for a limit"
            return f"--max-cost cannot be enforced: the agent or a judge did not report what a trial cost; {advice}"
        # A cheap model says nothing of a dear one, so the first trial of each runs alone.
        if len(trials) > 1 and any(self._agents[key] not in self._priced_agents for key in trials):
            return "the cost of a trial is not known yet"
        ahead = (self._cut_off + len(trials)) * max(self._dearest.values(), default=0)
        if self._known >= self.max_cost or self._known + ahead > self.max_cost + ROUNDING:
            return f"another trial could pass --max-cost {self.max_cost:g}; to go on, resume with a higher --max-cost"
        return None
