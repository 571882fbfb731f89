"""The loop over a plan: one thread for each trial under way, every step stored before the next."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

from skilled.contract.evidence import Attempt, Evidence, Fault
from skilled.contract.report import Row
from skilled.errors import SkilledError
from skilled.run.budget import Budget, Key
from skilled.run.executor import Runner
from skilled.run.grading import standing_fault
from skilled.run.hooks import Observers
from skilled.run.outcome import FAILED, INCOMPLETE, INTERRUPTED, Stop
from skilled.run.plan import Plan
from skilled.run.store import Iteration, Stored
from skilled.run.trial import Trial


@dataclass
class Loop:
    plan: Plan
    runner: Runner
    iterations: Sequence[Iteration]
    budget: Budget
    observers: Observers
    rows: dict[Key, Row] = field(default_factory=dict)
    stop: Stop | None = None

    def __post_init__(self) -> None:
        self._policy = self.plan.suite.settings.cases.retry_policy
        self._changed = threading.Condition()
        self._stopping, self._idle = threading.Event(), threading.Event()
        self._under_way, self._workers = 0, 0
        self._held: Trial | None = None
        self._bug: Exception | None = None
        self._earlier = {
            (index, *slot): stored for index, each in enumerate(self.iterations) for slot, stored in each.stored.items()
        }
        for key, stored in self._earlier.items():
            self.rows.update({key: stored.row} if stored.row else {})
            self.budget.charge(key, stored.evidence, stored.row)
            if not stored.evidence.reused_from:
                self.budget.start(key)

    def run(self, parallelism: int) -> None:
        """Returns when every thread has finished, also after Ctrl-C."""
        try:
            with self._changed:
                for _ in range(min(parallelism, self.plan.size or parallelism)):
                    threading.Thread(target=self._work, daemon=True).start()
                    self._workers += 1
            self._idle.wait()
        except KeyboardInterrupt:
            self._halt(Stop(INTERRUPTED, "interrupted"))
            self.runner.cancel()
            if self._workers:
                self._idle.wait()
        if self._bug:
            raise self._bug

    def _halt(self, stop: Stop) -> None:
        with self._changed:
            if not self.stop or stop.exit_code > self.stop.exit_code:
                self.stop = stop
            self._stopping.set()
            self._changed.notify_all()

    def _work(self) -> None:
        try:
            while trial := self._take():
                try:
                    self.observers.tell("trial_started", trial=trial)
                    self._settle(trial, self._carry_out(trial), resumed=False)
                finally:
                    with self._changed:
                        self._under_way -= 1
                        self._changed.notify_all()
        except OSError as error:
            self._halt(Stop(FAILED, f"a trial could not be saved: {error}"))
        except SkilledError as error:
            self._halt(Stop(FAILED, str(error)))
        except Exception as error:
            self._bug = error
            self._halt(Stop(FAILED, repr(error)))
        finally:
            with self._changed:
                self._workers -= 1
                if not self._workers:
                    self._idle.set()

    def _take(self) -> Trial | None:
        with self._changed:
            while not self.stop:
                trial, self._held = self._held or self.plan.next(), None
                if trial and (row := self._finished_earlier(trial)):
                    self._settle(trial, row, resumed=True)
                    continue
                refusal = trial and self._refusal(trial)
                if trial and not refusal:
                    self._under_way += 1
                    return trial
                if not self._under_way:
                    if refusal:
                        self._halt(Stop(INCOMPLETE, refusal))
                    break
                # What is under way may bring more work, or cost less than was allowed for it.
                self._held = trial
                self._changed.wait()
            self._changed.notify_all()
            return None

    def _finished_earlier(self, trial: Trial) -> Row | None:
        stored = self._earlier.get(trial.key)
        if stored and stored.row and not stored.row.is_missing and not self._needs_agent(trial, stored.evidence):
            return stored.row
        return None

    def _refusal(self, trial: Trial) -> str | None:
        stored = self._earlier.get(trial.key)
        acts = self._needs_agent(trial, stored.evidence) if stored else not self.plan.is_free(trial)
        if not acts and not any(judge.agent for judge in trial.case.checks.judges):
            return None
        refusal = (acts and self.budget.trial_refusal(trial.key)) or self.budget.cost_refusal(self._under_way)
        if acts and not refusal:
            self.budget.start(trial.key)
        return refusal

    def _settle(self, trial: Trial, row: Row, resumed: bool) -> None:
        self.observers.tell("trial_finished", trial=trial, row=row, resumed=resumed)
        with self._changed:
            self.rows[trial.key] = row
            self.plan.finished(trial, row)

    def _needs_agent(self, trial: Trial, evidence: Evidence) -> bool:
        """On a resume: the trial was missing, or was stopped with retries left."""
        fault = standing_fault(evidence, trial.case.checks)
        return bool(fault and (fault.kind == "infrastructure" or self._has_retry(fault, evidence)))

    def _has_retry(self, fault: Fault, evidence: Evidence) -> bool:
        used = sum(attempt.error_cause not in ("outage", "setup", "interrupted") for attempt in evidence.attempts)
        wanted = "timeout" if fault.cause == "timeout" else "error"
        return wanted in self._policy.retry_on and used < self._policy.max_retries

    def _carry_out(self, trial: Trial) -> Row:
        iteration, slot = self.iterations[trial.iteration], (trial.case.id, trial.slot)
        stored = self._earlier.get(trial.key)
        if stored and not self._needs_agent(trial, stored.evidence):
            stored = Stored(iteration.evidence(slot), stored.row)
        elif not stored and (stored := self.plan.inherited(trial)):
            iteration.save_evidence(slot, stored.evidence)
        else:
            stored = Stored(self._act(trial, stored.evidence if stored else None))
        row, pauses = stored.row, iter(self._policy.backoff_seconds)
        while True:
            row = self.runner.grade(trial, stored.evidence, row)
            iteration.save_row(slot, row)
            with self._changed:
                self.budget.charge(trial.key, stored.evidence, row)
            if row.error_kind == "grader" and row.error_cause == "setup":
                self._halt(Stop(FAILED, row.error or ""))
            if not (
                row.error_kind == "grader"
                and row.error_cause == "outage"
                and self._pause(next(pauses, None), row.error)
            ):
                return row

    def _act(self, trial: Trial, earlier: Evidence | None) -> Evidence:
        pauses = iter(self._policy.backoff_seconds)
        while True:
            evidence = self.runner.act(trial)
            if earlier and (failed := standing_fault(earlier, trial.case.checks)):
                evidence.attempts = [*earlier.attempts, _as_attempt(earlier, failed)]
            self.iterations[trial.iteration].save_evidence((trial.case.id, trial.slot), evidence)
            fault = standing_fault(evidence, trial.case.checks)
            if not fault or not self._try_again(
                trial, evidence, fault, next(pauses, None) if fault.cause == "outage" else None
            ):
                return evidence
            earlier = evidence

    def _try_again(self, trial: Trial, evidence: Evidence, fault: Fault, pause: float | None) -> bool:
        if fault.cause == "setup" or (fault.cause == "outage" and pause is None):
            self._halt(Stop(FAILED, fault.message))
        if self.stop or not (fault.cause == "outage" or self._has_retry(fault, evidence)):
            return False
        with self._changed:
            self.budget.charge(trial.key, evidence, None)
            if refusal := self.budget.cost_refusal(under_way=0):
                self._halt(Stop(INCOMPLETE, refusal))
        return self._pause(pause, fault.message) if fault.cause == "outage" else not self.stop

    def _pause(self, seconds: float | None, reason: str | None) -> bool:
        """Whether to try again afterwards."""
        if seconds is None or self.stop:
            return False
        self.observers.say(f"trying again in {seconds:g} s: {reason}")
        return not self._stopping.wait(seconds)


def _as_attempt(evidence: Evidence, fault: Fault) -> Attempt:
    return Attempt(
        error_kind=fault.kind,
        error_cause=fault.cause,
        error=fault.message,
        duration_ms=evidence.duration_ms,
        usage=evidence.usage,
    )
