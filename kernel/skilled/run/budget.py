"""Spending caps. They count everything that the run has spent, before a resume as well."""

import threading
from collections import Counter
from dataclasses import dataclass, field, replace

from skilled.contract.evidence import Evidence
from skilled.contract.exit_codes import INCOMPLETE
from skilled.contract.report import Row
from skilled.contract.slots import TrialKey
from skilled.errors import SkilledError
from skilled.run.outcome import Stop
from skilled.run.setup import Setup

ROUNDING = 1e-9
MOST_TRIALS_WITHOUT_COST = 2  # Of an agent that has not yet given one.
EngineAndModel = tuple[str | None, str | None]
_UNNAMED: EngineAndModel = None, None
_JUDGES: EngineAndModel = None, "judges"
"""Stands for the agent of a trial that is only graded."""


_Key = tuple[str, TrialKey]
"""A trial's key, after the name of its Skill."""


@dataclass
class _Spent:
    """What the trials so far have cost, and which are under way."""

    started: set[_Key] = field(default_factory=set)
    bills: dict[_Key, tuple[float, int]] = field(default_factory=dict)
    known: float = 0
    cut_off: int = 0
    dearest: dict[EngineAndModel, float] = field(default_factory=dict)
    agents: dict[_Key, EngineAndModel] = field(default_factory=dict)
    priced_agents: set[EngineAndModel] = field(default_factory=set)
    unpriced: bool = False
    without_cost: set[_Key] = field(default_factory=set)
    under_way: set[_Key] = field(default_factory=set)
    lock: threading.RLock = field(default_factory=threading.RLock)


@dataclass
class Budget:
    """A run's caps, and what has been spent under them by all of its arms and Skills."""

    max_trials: int | None = None
    max_cost: float | None = None
    _skill: str = ""
    _spent: _Spent = field(default_factory=_Spent)

    def for_skill(self, name: str) -> "Budget":
        """The same budget, for the trials of one Skill in a repository."""
        return replace(self, _skill=name)

    def require_enforceable(self, setup: Setup) -> None:
        """Refuse a cost cap if something would spend without saying how much."""
        engines = setup.engines if setup.calls_agent else setup.judge_engines
        silent = [engine.name for engine in engines if not engine.capabilities.reports_cost]
        if self.max_cost is not None and (silent or (setup.simulator and setup.calls_agent)):
            who = f"the engine '{silent[0]}'" if silent else "the simulated user"
            raise SkilledError(f"--max-cost cannot be enforced: {who} reports no cost. Use --max-trials instead.")

    def recall(self, trial: TrialKey, evidence: Evidence, row: Row | None, agent: EngineAndModel = _UNNAMED) -> None:
        """Count a trial from before a resume."""
        spent, key = self._spent, (self._skill, trial)
        spent.agents[key] = agent
        self.charge(trial, evidence, row)
        spent.without_cost.clear()
        spent.started.update(() if evidence.reused_from else [key])

    def recall_lost(self, calls: int) -> None:
        """Count the calls that were under way when skilled was killed."""
        self._spent.cut_off += calls

    def charge(self, trial: TrialKey, evidence: Evidence, row: Row | None) -> None:
        """Replace a trial's bill. A call cut off before it gave its cost is reckoned at the dearest trial's."""
        if self.max_cost is None:
            return
        calls = [(row.judge_usage, row.status == "ERROR")] if row else []
        if not evidence.reused_from:
            calls += [*((attempt.usage, True) for attempt in evidence.attempts), (evidence.usage, bool(evidence.fault))]
        costs = [usage.known_usd for usage, _ in calls if usage and usage.known_usd is not None]
        unknown = [cut or usage.known_usd is not None for usage, cut in calls if usage and usage.cost_usd is None]
        spent, key = self._spent, (self._skill, trial)
        with spent.lock:
            old_cost, old_cut_off = spent.bills.get(key, (0, 0))
            spent.bills[key] = sum(costs), len(unknown)
            spent.known += sum(costs) - old_cost
            spent.cut_off += len(unknown) - old_cut_off
            spent.unpriced |= not all(unknown)
            spent.without_cost.update([key] if unknown and row else ())
            if sum(costs) > 0 or (costs and row and not evidence.fault):
                # A reused trial's bill is its judge's alone, which says little of what a whole one costs.
                agent = _JUDGES if evidence.reused_from else spent.agents.setdefault(key, _UNNAMED)
                spent.dearest[agent] = max(spent.dearest.get(agent, 0), sum(costs))
                spent.priced_agents.update([agent] if row and row.error_cause != "interrupted" else ())

    def admit(self, trial: TrialKey, calls_agent: bool = True, agent: EngineAndModel = _UNNAMED) -> Stop | None:
        """Count a trial, or a retry, that is about to spend; or say why it may not."""
        spent, key = self._spent, (self._skill, trial)
        with spent.lock:
            is_new = calls_agent and key not in spent.started
            if is_new and self.max_trials is not None and len(spent.started) >= self.max_trials:
                reason = f"--max-trials {self.max_trials} was reached; to go on, resume with a higher --max-trials"
                return Stop(INCOMPLETE, reason, cap="max_trials")
            spent.agents.setdefault(key, agent if calls_agent else _JUDGES)
            if refusal := self._cost_refusal(spent.under_way | {key}):
                spent.under_way.discard(key)
                return refusal
            spent.started.update([key] if is_new else ())
            spent.under_way.add(key)
            return None

    def release(self, trial: TrialKey) -> None:
        """A trial is no longer under way."""
        with self._spent.lock:
            self._spent.under_way.discard((self._skill, trial))

    def _cost_refusal(self, trials: set[_Key]) -> Stop | None:
        """Why having these under way could pass the cap, at the price of the dearest trial so far."""
        if self.max_cost is None:
            return None
        spent = self._spent
        unknown = Counter(spent.agents.get(key, _UNNAMED) for key in spent.without_cost)
        if spent.unpriced or any(
            unknown[agent] >= MOST_TRIALS_WITHOUT_COST for agent in unknown.keys() - spent.dearest.keys()
        ):
            advice = "to go on, resume with --drop-caps, and with --max-trials for a limit"
            reason = f"--max-cost cannot be enforced: the agent or a judge did not report what a trial cost; {advice}"
            return Stop(INCOMPLETE, reason)
        # A cheap model says nothing of a dear one, so the first trial of each runs alone.
        if len(trials) > 1 and any(spent.agents[key] not in spent.priced_agents for key in trials):
            return Stop(INCOMPLETE, "the cost of a trial is not known yet")
        ahead = (spent.cut_off + len(trials)) * max(spent.dearest.values(), default=0)
        if spent.known >= self.max_cost or spent.known + ahead > self.max_cost + ROUNDING:
            reason = f"another trial could pass --max-cost {self.max_cost:g}; to go on, resume with a higher --max-cost"
            return Stop(INCOMPLETE, reason, cap="max_cost")
        return None
