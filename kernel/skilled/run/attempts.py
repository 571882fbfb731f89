"""Seeing one trial through: acting, trying again and grading, with each step stored before the next."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from skilled.contract.evidence import Attempt, Evidence, Fault
from skilled.contract.report import Row
from skilled.plugin.pause import CUT_SHORT, MAX_PAUSE_SECONDS
from skilled.plugin.sandbox import Say
from skilled.run.budget import Budget
from skilled.run.executor import Runner
from skilled.run.grading import standing_fault
from skilled.run.journal import Stored
from skilled.run.outcome import FAILED, INCOMPLETE, Brake
from skilled.run.panel import grade_in_steps
from skilled.run.store import Iteration
from skilled.run.trial import Trial
from skilled.suite.schema import RetryPolicy


def needs_agent(trial: Trial, evidence: Evidence, policy: RetryPolicy) -> bool:
    """For a resume: the trial is missing data, or was stopped with retries left."""
    fault = standing_fault(evidence, trial.case.checks)
    return bool(fault and (fault.kind == "infrastructure" or _has_retry(fault, evidence, policy)))


def _has_retry(fault: Fault, evidence: Evidence, policy: RetryPolicy) -> bool:
    used = sum(attempt.error_cause not in ("outage", "setup", "interrupted") for attempt in evidence.attempts)
    return ("timeout" if fault.cause == "timeout" else "error") in policy.retry_on and used < policy.max_retries


@dataclass
class Attempts:
    trial: Trial
    runner: Runner
    iteration: Iteration
    policy: RetryPolicy
    budget: Budget
    brake: Brake
    say: Say
    _pauses: Iterator[float] = field(init=False)

    def act(self, earlier: Evidence | None) -> Evidence:
        checks, self._pauses = self.trial.case.checks, iter(self.policy.backoff_seconds)
        while True:
            evidence = self._act_once()
            if earlier and (failed := standing_fault(earlier, checks)):
                evidence.attempts = [*earlier.attempts, _as_attempt(earlier, failed)]
            self.iteration.save_evidence(self.trial.place, evidence)
            if not (fault := standing_fault(evidence, checks)) or not self._should_retry(evidence, fault):
                return evidence
            earlier = evidence

    def grade(self, work: Stored) -> Row:
        row, self._pauses = work.row, iter(self.policy.backoff_seconds)
        while True:
            if not work.evidence.fault and any(judge.agent for judge in self.trial.case.checks.judges):
                self.brake.pause.wait()
            with self.brake.pause.shared(self.say):
                row = grade_in_steps(self.trial, Stored(work.evidence, row), self.runner, self.iteration, self.budget)
            cause = row.error_cause if row.error_kind == "grader" else None
            if cause == "setup":
                self.brake.pull(FAILED, row.error or "")
            # A judge that stays down does not stop the run: the agent's work is kept, to be graded later.
            if cause != "outage" or not self._back_off(row.error or "", row.retry_after_seconds):
                return row

    def _act_once(self) -> Evidence:
        if not self.brake.pause.wait():
            return Evidence(fault=CUT_SHORT)
        if self.budget.max_cost:
            self.iteration.journal.add_call(self.trial.place)
        with self.brake.pause.shared(self.say):
            return self.runner.act(self.trial)

    def _should_retry(self, evidence: Evidence, fault: Fault) -> bool:
        asked = fault.retry_after_seconds or 0
        if fault.cause == "setup" or (fault.cause == "outage" and not self._back_off(fault.message, asked)):
            self.brake.pull(FAILED, _too_long(fault.message, asked) if asked > MAX_PAUSE_SECONDS else fault.message)
        if self.brake.stop or not (fault.cause == "outage" or _has_retry(fault, evidence, self.policy)):
            return False
        self.budget.charge(self.trial.key, evidence, None)
        if refusal := self.budget.admit(self.trial.key):
            self.brake.pull(INCOMPLETE, refusal)
        return not refusal

    def _back_off(self, reason: str, asked: float | None) -> bool:
        """Whether to try again afterwards. `asked` is the provider's wait, which holds for every trial."""
        if (asked := asked or 0) > MAX_PAUSE_SECONDS:
            return False
        self.brake.pause.extend(asked)
        if (seconds := next(self._pauses, None)) is None or self.brake.stop:
            return False
        self.say(f"trying again in {max(seconds, round(asked)):g} s: {reason}")
        return not self.brake.pulled.wait(seconds) and self.brake.pause.wait()


def _too_long(reason: str, asked: float) -> str:
    wanted, most = math.ceil(asked / 60), MAX_PAUSE_SECONDS // 60
    return f"{reason}\nThe provider asks for a wait of {wanted:,} minutes, and skilled waits {most} at most."


def _as_attempt(evidence: Evidence, fault: Fault) -> Attempt:
    return Attempt(
        error_kind=fault.kind,
        error_cause=fault.cause,
        error=fault.message,
        duration_ms=evidence.duration_ms,
        usage=evidence.usage,
    )
