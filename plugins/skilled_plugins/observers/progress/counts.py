"""Where a run stands."""

import time
from collections import Counter
from dataclasses import dataclass, field

from skilled.contract.report import WITH_SKILL, WITHOUT_SKILL, Row
from skilled.contract.slots import TrialKey
from skilled.plugin import Trial
from skilled_plugins.observers.arms import ArmLabels
from skilled_plugins.wording import Spending

SLOTS = {WITH_SKILL: "", WITHOUT_SKILL: "without the Skill"}


@dataclass
class RunCounts:
    """The trials that are done and under way, and what they took."""

    planned: int | None = None
    parallelism: int = 1
    iterations: int = 1
    labels: dict[str, ArmLabels] = field(default_factory=dict)
    """By Skill, which is empty outside a repository."""
    outcomes: dict[str, Counter[str]] = field(default_factory=dict)
    """By the label of the arm, which is empty outside a matrix."""
    spending: Spending = field(default_factory=Spending)
    running: dict[tuple[str, TrialKey], tuple[str, float]] = field(default_factory=dict)
    """The name and the start of each trial under way."""
    began: float = field(default_factory=time.monotonic)
    is_auto: bool = False
    _timed: int = 0
    _seconds: float = 0

    @property
    def done(self) -> int:
        return sum(each.total() for each in self.outcomes.copy().values())

    def name(self, trial: Trial, skill: str) -> str:
        iteration = f"iteration {trial.iteration + 1}" if self.iterations > 1 else ""
        label = "" if trial.arm.role == "mixture" else self.labels[skill].of(trial)
        side = label + trial.slot.removeprefix(trial.arm.id) if label else SLOTS.get(trial.slot, trial.slot)
        which = ", ".join(filter(None, [side, iteration]))
        case = f"{skill}/{trial.case.id}" if skill else trial.case.id
        return f"{case} ({which})" if which else case

    def start(self, trial: Trial, skill: str) -> None:
        self.running[skill, trial.key] = self.name(trial, skill), time.monotonic()

    def finish(self, trial: Trial, row: Row, resumed: bool, skill: str) -> None:
        label = self.labels[skill].of(trial)
        self.outcomes.setdefault(label, Counter())[_outcome(trial, row, bool(label))] += 1
        self.spending.add(row)
        _, started = self.running.pop((skill, trial.key), ("", 0))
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


def _outcome(trial: Trial, row: Row, has_own_line: bool) -> str:
    if row.is_missing:
        return "missing"
    if trial.arm.role != "candidate" and not has_own_line:
        return "baseline" if row.is_baseline else "of the old Skill"
    return "passed" if row.status == "PASS" else "failed"
