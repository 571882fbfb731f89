"""The loop over a plan: which trial is next, and its row. The pool supplies the threads."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from skilled.contract.evidence import Evidence, as_fault
from skilled.contract.exit_codes import FAILED, INCOMPLETE
from skilled.contract.report import Row
from skilled.contract.slots import TrialKey
from skilled.plugin.interference import is_slow
from skilled.plugin.plan import Plan, StoredTrial
from skilled.plugin.trial import Arm, Trial
from skilled.run.attempts import Attempts
from skilled.run.budget import Budget
from skilled.run.executor import Runner
from skilled.run.hooks import Observers
from skilled.run.outcome import Stop, StopSignal
from skilled.run.store import Iteration
from skilled.run.work_items import WorkItem

if TYPE_CHECKING:
    from skilled.run.shared_triggers import SharedTriggers


def overlaps_grading(plan: Plan) -> bool:
    """Whether some grading may go on beside the next trial.

    A plan that decides as it goes might not have asked for that trial, had it known the grade. A regrade has no agent.
    """
    if plan.size is None or plan.stored_header():
        return False
    return any(map(plan.suite.can_overlap_grading, plan.suite.cases))


@dataclass
class Loop:
    """Takes trials from a plan, keeps them within the budget, and collects their rows."""

    plan: Plan
    runner: Callable[[Arm], Runner]
    iterations: Sequence[Iteration]
    budget: Budget
    observers: Observers
    plan_lock: threading.RLock
    """Held during each call of the plan."""
    stop_signal: StopSignal
    triggers: SharedTriggers | None = None
    rows: dict[TrialKey, Row] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._policy = self.plan.suite.retry_policy
        self._held: tuple[Trial, Stop] | None = None
        self._postponed: Trial | None = None
        self._postpones = self.budget.max_trials is not None or self.budget.max_cost is not None
        self._overlaps = overlaps_grading(self.plan)
        self._earlier = {
            (index, *place): stored
            for index, each in enumerate(self.iterations)
            for place, stored in each.stored.items()
        }
        self.rows.update({key: stored.row for key, stored in self._earlier.items() if stored.row})

    def take(self) -> Trial | None:
        """The next trial that there is work to do on, if one may start now. The caller holds `plan_lock`."""
        kept, self._held, self._postponed = self._held[0] if self._held else self._postponed, None, None
        with self._stopping_on_error():
            while not self.stop_signal.stop and (trial := kept or self.plan.next()):
                if not (row := self._finished_earlier(trial)):
                    if trial.follows_verdict and self._postpones:
                        self._postponed = trial
                        return None
                    refusal = self._refusal(trial)
                    self._held = (trial, refusal) if refusal else None
                    if refusal:
                        return None
                    return self.triggers.claim(trial) if self.triggers and self._needs_agent(trial) else trial
                self._offer(trial, self._earlier[trial.key].evidence)
                self._record_row(trial, row, resumed=True)
        return None

    @property
    def is_held(self) -> bool:
        """Whether its next trial has to wait: for the budget, or for another suite that is running the same."""
        return bool(self._held)

    @property
    def is_postponed(self) -> bool:
        """Whether its next trial follows its verdict, and leaves the budget to the runs that still lack theirs."""
        return bool(self._postponed)

    def stop_postponing(self) -> None:
        """Hear that no run lacks its verdict."""
        self._postpones = False

    def give_up_held_trial(self) -> None:
        """Stop, if the budget has refused a trial. Call it when nothing under way could change that."""
        if self._held:
            self.stop_signal.add(self._held[1])

    def run_trial(self, trial: Trial, item: WorkItem) -> None:
        """Carry out a trial that `take` gave."""
        with self._stopping_on_error():
            self.observers.tell("trial_started", trial=trial)
            self._record_row(trial, self._act_and_grade(trial, item), resumed=False)
        self.budget.release(trial.key)
        if self.triggers:
            with self.plan_lock:
                self.triggers.release(trial)

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.stop_signal.set(FAILED, f"a trial could not be saved: {error}")
        except (Exception, SystemExit) as error:  # Whatever it is, the finished trials still get their report.
            self.stop_signal.set(FAILED, as_fault(error).message)

    def _finished_earlier(self, trial: Trial) -> Row | None:
        stored = self._earlier.get(trial.key)
        return (
            stored.row if stored and stored.row and not stored.row.is_missing and not self._needs_agent(trial) else None
        )

    def _needs_agent(self, trial: Trial) -> bool:
        if stored := self._earlier.get(trial.key):
            return self._policy.needs_agent(stored.evidence, trial.case.checks)
        is_shared = self.triggers and self.triggers.is_stored(trial, self.iterations[trial.iteration])
        return not (is_shared or self.plan.reused(trial))

    def _refusal(self, trial: Trial) -> Stop | None:
        acts = self._needs_agent(trial)
        if acts and self.triggers and self.triggers.is_under_way(trial):
            return Stop(INCOMPLETE, "another suite is running the same trigger test")
        spends = acts or any(judge.agent for judge in trial.case.checks.judges)
        agent = trial.arm.engine.name, trial.arm.engine.model.name
        return self.budget.admit(trial.key, calls_agent=acts, agent=agent) if spends else None

    def _act_and_grade(self, trial: Trial, item: WorkItem) -> Row:
        iteration, stored = self.iterations[trial.iteration], self._earlier.get(trial.key)
        runner = self.runner(trial.arm)
        attempts = Attempts(
            trial,
            runner,
            iteration,
            self._policy,
            self.budget,
            self.stop_signal,
            self.observers.say,
            partial(self.observers.tell, trial=trial),
            item,
        )
        if stored and not self._needs_agent(trial):
            work = StoredTrial(iteration.evidence(trial.place), stored.row)
        elif not stored and (taken := self._taken_over(trial, iteration)):
            iteration.save_evidence(trial.place, (work := taken).evidence)
        else:
            work = StoredTrial(attempts.act(stored.evidence if stored else None))
        self._offer(trial, work.evidence)
        if self._overlaps and any(map(is_slow, trial.case.checks.judges)):
            item.begin_grading(self.plan.suite.can_overlap_grading(trial.case))
        return attempts.grade(work)

    def _taken_over(self, trial: Trial, iteration: Iteration) -> StoredTrial | None:
        """The work of another run or of another suite, if there is any that answers the trial."""
        if reused := self.plan.reused(trial):
            return reused[0].export_trial(reused[1])
        return self.triggers.take_over(trial, iteration) if self.triggers else None

    def _offer(self, trial: Trial, evidence: Evidence) -> None:
        if self.triggers:
            with self.plan_lock:
                self.triggers.offer(trial, self.iterations[trial.iteration], evidence)

    def _record_row(self, trial: Trial, row: Row, resumed: bool) -> None:
        self.observers.tell("trial_finished", trial=trial, row=row, resumed=resumed)
        with self.plan_lock:
            self.rows[trial.key] = row
            self.plan.finished(trial, row)
