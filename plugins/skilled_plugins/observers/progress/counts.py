"""Where a run stands."""

import time
from collections import Counter
from dataclasses import dataclass, field

from skilled.contract.report import WITH_SKILL, WITHOUT_SKILL, Row
from skilled.contract.slots import TrialKey
from skilled.plugin import Trial
from skilled_plugins.wording import Spending

SLOTS = {WITH_SKILL: "", WITHOUT_SKILL: "without the Skill"}


@dataclass
class RunCounts:
    planned: int | None = None
    parallelism: int = 1
    iterations: int = 1
    outcomes: Counter[str] = field(default_factory=Counter)
    spending: Spending = field(default_factory=Spending)
    running: dict[TrialKey, tuple[str, float]] = field(default_factory=dict)
    """The name and the start of each trial under way."""
    began: float = field(default_factory=time.monotonic)
    _timed: int = 0
    _seconds: float = 0

    @property
    def done(self) -> int:
        return self.outcomes.total()

    def name(self, trial: Trial) -> str:
        iteration = f"iteration {trial.iteration + 1}" if self.iterations > 1 else ""
        which = ", ".join(filter(None, [SLOTS.get(trial.slot, trial.slot), iteration]))
        return f"{trial.case.id} ({which})" if which else trial.case.id

    def start(self, trial: Trial) -> None:
        self.running[trial.key] = self.name(trial), time.monotonic()

    def finish(self, trial: Trial, row: Row, resumed: bool) -> None:
        self.outcomes[_outcome(trial, row)] += 1
        self.spending.add(row)
        _, started = self.running.pop(trial.key, ("", 0))
        if not (resumed or row.reused_from):
            self._timed += 1
            self._seconds += time.monotonic() - started

    def seconds_left(self) -> float | None:
        """None until a trial has been timed, and for a plan that decides as it goes."""
        if not (self.planned and self._timed):
            return None
        usual, now = self._seconds / self._timed, time.monotonic()
        ahead = [max(usual - (now - started), 0) for _, started in self.running.copy().values()]
        waiting = max(self.planned - self.done - len(ahead), 0)
        return max([(sum(ahead) + waiting * usual) / self.parallelism, usual if waiting else 0, *ahead])


def _outcome(trial: Trial, row: Row) -> str:
    if row.is_missing:
        return "missing"
    if row.is_baseline or trial.arm.role == "reference":
        return "baseline" if row.is_baseline else "of the old Skill"
    return "passed" if row.status == "PASS" else "failed"
