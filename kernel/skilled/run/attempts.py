"""The steps of one trial: acting, trying again and grading, with each step stored before the next."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from skilled.contract.evidence import Attempt, Evidence, Fault, ToolCall
from skilled.contract.report import Row
from skilled.plugin.case import RetryPolicy
from skilled.plugin.pause import CUT_SHORT, MAX_PAUSE_SECONDS
from skilled.plugin.plan import StoredTrial
from skilled.plugin.sandbox import Say
from skilled.plugin.trial import Trial
from skilled.run.bench import listening
from skilled.run.budget import Budget
from skilled.run.executor import Runner
from skilled.run.outcome import FAILED, INCOMPLETE, StopSignal
from skilled.run.panel import grade_in_steps
from skilled.run.store import Iteration


@dataclass
class Attempts:
    """Carries out one trial on a runner, and tries a step again where the retry policy allows."""

    trial: Trial
    runner: Runner
    iteration: Iteration
    policy: RetryPolicy
    budget: Budget
    stop_signal: StopSignal
    say: Say
    on_tool_call: Callable[[ToolCall], None]
    _pauses: Iterator[float] = field(init=False)

    def act(self, earlier: Evidence | None) -> Evidence:
        """Call the agent. `earlier` is a failed attempt from before a resume."""
        checks, self._pauses = self.trial.case.checks, iter(self.policy.backoff_seconds)
        while True:
            evidence = self._act_once()
            if earlier and (failed := checks.fault_in(earlier)):
                evidence.attempts = [*earlier.attempts, _as_attempt(earlier, failed)]
            self.iteration.save_evidence(self.trial.place, evidence)
            if not (fault := checks.fault_in(evidence)) or not self._should_retry(evidence, fault):
                return evidence
            earlier = evidence

    def grade(self, work: StoredTrial) -> Row:
        """Apply the gates and judges, keeping the verdicts that the work has already."""
        row, self._pauses = work.row, iter(self.policy.backoff_seconds)
        while True:
            if not work.evidence.fault and any(judge.agent for judge in self.trial.case.checks.judges):
                self.stop_signal.pause.wait()
            with self.stop_signal.pause.shared(self.say):
                row = grade_in_steps(
                    self.trial, StoredTrial(work.evidence, row), self.runner, self.iteration, self.budget
                )
            cause = row.error_cause if row.error_kind == "grader" else None
            if cause == "setup":
                self.stop_signal.set(FAILED, row.error or "")
            # A judge that stays down does not stop the run: the agent's work is kept, to be graded later.
            if cause != "outage" or not self._back_off(row.error or "", row.retry_after_seconds):
                return row

    def _act_once(self) -> Evidence:
        if not self.stop_signal.pause.wait():
            return Evidence(fault=CUT_SHORT)
        if self.budget.max_cost:
            self.iteration.journal.add_call(self.trial.place)
        with self.stop_signal.pause.shared(self.say), listening(self.on_tool_call):
            return self.runner.act(self.trial)

    def _should_retry(self, evidence: Evidence, fault: Fault) -> bool:
        asked = fault.retry_after_seconds or 0
        if fault.cause == "setup" or (fault.cause == "outage" and not self._back_off(fault.message, asked)):
            reason = _too_long(fault.message, asked) if asked > MAX_PAUSE_SECONDS else fault.message
            reason = f"{agent}: {reason}" if (agent := self.trial.arm.agent) else reason
            self.stop_signal.set(FAILED, reason, is_outage=fault.cause == "outage")
        if self.stop_signal.stop or not (fault.cause == "outage" or self.policy.allows_retry(fault, evidence)):
            return False
        self.budget.charge(self.trial.key, evidence, None)
        if refusal := self.budget.admit(self.trial.key):
            self.stop_signal.set(INCOMPLETE, refusal)
        return not refusal

    def _back_off(self, reason: str, asked: float | None) -> bool:
        """Whether to try again afterwards. `asked` is the provider's wait, which holds for every trial."""
        if (asked := asked or 0) > MAX_PAUSE_SECONDS:
            return False
        self.stop_signal.pause.extend(asked)
        if (seconds := next(self._pauses, None)) is None or self.stop_signal.stop:
            return False
        self.say(f"trying again in {max(seconds, round(asked)):g} s: {reason}")
        return not self.stop_signal.event.wait(seconds) and self.stop_signal.pause.wait()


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
