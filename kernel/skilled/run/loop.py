"""The loop over a plan: one thread for each trial under way."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field

from skilled.contract.evidence import as_fault
from skilled.contract.report import Row
from skilled.contract.slots import TrialKey
from skilled.plugin.plan import Plan, StoredTrial
from skilled.plugin.trial import Arm, Trial
from skilled.run.attempts import Attempts
from skilled.run.budget import Budget
from skilled.run.executor import Runner
from skilled.run.hooks import Observers
from skilled.run.outcome import FAILED, INCOMPLETE, INTERRUPTED, StopSignal
from skilled.run.store import Iteration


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
    rows: dict[TrialKey, Row] = field(default_factory=dict)
    stop_signal: StopSignal = field(default_factory=StopSignal)

    def __post_init__(self) -> None:
        self._policy = self.plan.suite.retry_policy
        self._changed = threading.Condition(self.plan_lock)
        self._under_way = 0
        self._held: Trial | None = None
        self._earlier = {
            (index, *place): stored
            for index, each in enumerate(self.iterations)
            for place, stored in each.stored.items()
        }
        self.rows.update({key: stored.row for key, stored in self._earlier.items() if stored.row})

    def run(self, parallelism: int, cancel: Callable[[], None]) -> None:
        """Run the plan's trials. Returns when every trial under way has its row, also after Ctrl-C."""
        width = min(parallelism, self.plan.size or parallelism)
        workers: list[Future[None]] = []
        with ThreadPoolExecutor(width, thread_name_prefix="trial") as pool:
            try:
                with suppress(RuntimeError):  # The machine has no more threads to give. Those it gave will do.
                    for _ in range(width):
                        workers.append(pool.submit(self._work))
                while wait(workers, timeout=0.2).not_done:
                    pass  # A signal that reached another thread is handled only when this one wakes.
            except KeyboardInterrupt:
                self.stop_signal.set(INTERRUPTED, "interrupted")
                cancel()

    def _work(self) -> None:
        try:
            while trial := self._take():
                self._run_trial(trial)
        except OSError as error:
            self.stop_signal.set(FAILED, f"a trial could not be saved: {error}")
        except Exception as error:  # Whatever it is, the finished trials still get their report.
            self.stop_signal.set(FAILED, as_fault(error).message)
        finally:
            with self._changed:
                self._changed.notify_all()

    def _take(self) -> Trial | None:
        """The next trial that there is work to do on, or None when the run is over."""
        with self._changed:
            while not self.stop_signal.stop:
                trial, self._held = self._held or self.plan.next(), None
                if trial and (row := self._finished_earlier(trial)):
                    self._record_row(trial, row, resumed=True)
                    continue
                refusal = trial and self._refusal(trial)
                if trial and not refusal:
                    self._under_way += 1
                    return trial
                if not self._under_way:
                    if refusal:
                        self.stop_signal.set(INCOMPLETE, refusal)
                    break
                # What is under way may bring more work, or cost less than was allowed for it.
                self._held = trial
                self._changed.wait()
            return None

    def _finished_earlier(self, trial: Trial) -> Row | None:
        stored = self._earlier.get(trial.key)
        return (
            stored.row if stored and stored.row and not stored.row.is_missing and not self._needs_agent(trial) else None
        )

    def _needs_agent(self, trial: Trial) -> bool:
        stored = self._earlier.get(trial.key)
        return self._policy.needs_agent(stored.evidence, trial.case.checks) if stored else not self.plan.reused(trial)

    def _refusal(self, trial: Trial) -> str | None:
        acts = self._needs_agent(trial)
        spends = acts or any(judge.agent for judge in trial.case.checks.judges)
        agent = trial.arm.engine.name, trial.arm.engine.model.name
        return self.budget.admit(trial.key, calls_agent=acts, agent=agent) if spends else None

    def _run_trial(self, trial: Trial) -> None:
        try:
            self.observers.tell("trial_started", trial=trial)
            self._record_row(trial, self._act_and_grade(trial), resumed=False)
        finally:
            with self._changed:
                self._under_way -= 1
                self.budget.release(trial.key)
                self._changed.notify_all()

    def _act_and_grade(self, trial: Trial) -> Row:
        iteration, stored = self.iterations[trial.iteration], self._earlier.get(trial.key)
        runner = self.runner(trial.arm)
        attempts = Attempts(trial, runner, iteration, self._policy, self.budget, self.stop_signal, self.observers.say)
        if stored and not self._needs_agent(trial):
            return attempts.grade(StoredTrial(iteration.evidence(trial.place), stored.row))
        if stored or not (reused := self.plan.reused(trial)):
            return attempts.grade(StoredTrial(attempts.act(stored.evidence if stored else None)))
        work = reused[0].export_trial(reused[1])
        iteration.save_evidence(trial.place, work.evidence)
        return attempts.grade(work)

    def _record_row(self, trial: Trial, row: Row, resumed: bool) -> None:
        self.observers.tell("trial_finished", trial=trial, row=row, resumed=resumed)
        with self._changed:
            self.rows[trial.key] = row
            self.plan.finished(trial, row)
