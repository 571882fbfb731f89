"""The steps of one trial: acting, trying again and grading, with each step stored before the next."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from skilled.contract.evidence import Attempt, Evidence, Fault
from skilled.contract.exit_codes import FAILED
from skilled.contract.report import Row
from skilled.plugin.case import RetryPolicy
from skilled.plugin.pause import CUT_SHORT, MAX_PAUSE_SECONDS
from skilled.plugin.plan import StoredTrial
from skilled.plugin.sandbox import Say
from skilled.plugin.trial import Trial
from skilled.run.bench import listening
from skilled.run.budget import Budget
from skilled.run.executor import Runner
from skilled.run.outcome import StopSignal
from skilled.run.panel import grade_in_steps
from skilled.run.store import Iteration
from skilled.run.work_items import WorkItem

KILLED = 137
LACKED_RESOURCES = "other trials may have taken the time or memory that it needed"
TOO_QUICK_ALONE = Fault(cause="interrupted", message="alone it was too quick for other trials to explain its time-out")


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
    tell: Callable[..., None]
    """Tells the observers of an event in this trial."""
    item: WorkItem
    _pauses: Iterator[float] = field(init=False)

    def act(self, earlier: Evidence | None) -> Evidence:
        """Call the agent. `earlier` is a failed attempt from before a resume."""
        checks, self._pauses = self.trial.case.checks, iter(self.policy.backoff_seconds)
        while True:
            evidence = self._act_once()
            if evidence.fault and self._may_be_due_to_others(evidence, evidence.fault):
                evidence = self._act_again_alone(evidence, evidence.fault, earlier)
            else:
                self._store(evidence, earlier)
            if not ((fault := checks.fault_in(evidence)) and self._should_retry(evidence, fault)):
                return evidence
            earlier = evidence

    def grade(self, work: StoredTrial) -> Row:
        """Apply the gates and judges, keeping the verdicts that the work has already."""
        row, self._pauses = work.row, iter(self.policy.backoff_seconds)
        while True:
            if not work.evidence.fault and any(judge.agent for judge in self.trial.case.checks.judges):
                self.stop_signal.pause.wait()
            self.item.begin_attempt()
            so_far, started_at = StoredTrial(work.evidence, row), time.time()
            with self.stop_signal.pause.shared(self.say, self.item.refused):
                row = grade_in_steps(self.trial, so_far, self.runner, self.iteration, self.budget)
            self.tell("trial_graded", row=row, earlier=so_far.row, started_at=started_at)
            if self._may_have_slowed_grading(row):
                row = self._without_grade(row)
                if not self._wait_to_be_alone():
                    return row
                continue
            cause = row.error_cause if row.error_kind == "grader" else None
            if cause == "setup":
                self.stop_signal.set(FAILED, row.error or "")
            # A judge that stays down does not stop the run: the agent's work is kept, to be graded later.
            if cause != "outage" or not self._back_off(row.error or "", row.retry_after_seconds):
                return row

    def _store(self, evidence: Evidence, earlier: Evidence | None) -> Evidence:
        if earlier and (failed := self.trial.case.checks.fault_in(earlier)):
            evidence.attempts = [*earlier.attempts, _as_attempt(earlier, failed)]
        self.iteration.save_evidence(self.trial.place, evidence)
        return evidence

    def _act_again_alone(self, first: Evidence, fault: Fault, earlier: Evidence | None) -> Evidence:
        """The attempt that stands, stored. The other is kept for its cost, and is no retry of the agent's."""
        slowdown = self.item.worst_slowdown
        # Stored as missing data meanwhile, so that a resume runs it again too.
        doubt = Fault(cause="interrupted", message=f"{LACKED_RESOURCES}: {fault.message}")
        doubted = self._store(first.model_copy(update={"fault": doubt}), earlier)
        self.budget.charge(self.trial.key, doubted, None)
        if not (self._wait_to_be_alone() and self._is_admitted()):
            return doubted
        second = self._act_once()
        if fault.cause == "timeout" and _ended_in_time(second) and second.duration_ms * slowdown < first.duration_ms:
            first.attempts = [*doubted.attempts, _as_attempt(second, TOO_QUICK_ALONE)]
            return self._store(first, None)
        return self._store(second, doubted)

    def _act_once(self) -> Evidence:
        if not (self._wait_if_timed() and self.stop_signal.pause.wait()):
            return Evidence(fault=CUT_SHORT)
        if self.budget.max_cost:
            self.iteration.journal.add_call(self.trial.place)
        self.item.begin_attempt()
        self.tell("attempt_started", variables=(variables := dict[str, str]()))
        with (
            self.stop_signal.pause.shared(self.say, self.item.refused),
            listening(lambda call: self.tell("tool_called", call=call)),
        ):
            evidence = self.runner.act(replace(self.trial, observer_variables=variables) if variables else self.trial)
        self.tell("attempt_finished", evidence=evidence)
        if _ended_in_time(evidence):
            self.item.ended_in_time(evidence.duration_ms / 1000, self.trial.case.timeout_seconds)
        return evidence

    def _wait_if_timed(self) -> bool:
        """Under `auto`, an agent whose time is checked has the machine and the provider to itself."""
        is_timed = self.item.run.at_once.is_auto and any(judge.reads_time for judge in self.trial.case.checks.judges)
        return not is_timed or self.item.wait_for_room(self.stop_signal.event, alone=True)

    def _may_be_due_to_others(self, evidence: Evidence, fault: Fault) -> bool:
        """It takes a sign, since a second chance after every failure would flatter the Skill and cost twice."""
        item, checks = self.item, self.trial.case.checks
        if item.is_alone or (checks.should_trigger is not None and not checks.fault_in(evidence)):
            return False
        if fault.cause == "timeout":
            return item.was_overloaded or item.may_have_queued(evidence.duration_ms / 1000)
        if fault.cause == "infrastructure":
            return item.was_overloaded or item.was_short_of_memory
        return fault.cause == "crash" and evidence.exit_code == KILLED and item.was_short_of_memory

    def _may_have_slowed_grading(self, row: Row) -> bool:
        if row.status == "PASS" or not self.item.was_overloaded or self.item.is_alone:
            return False
        timeouts = filter(None, (judge.shortest_timeout for judge in self.trial.case.checks.judges))
        return any(row.judge_duration_ms >= 1000 * seconds for seconds in timeouts)

    def _without_grade(self, row: Row) -> Row:
        """Store the row as missing data, which a resume grades again. It keeps the verdicts that were paid for."""
        error = {"status": "ERROR", "error": LACKED_RESOURCES, "error_kind": "grader", "error_cause": "interrupted"}
        self.iteration.save_row(self.trial.place, row := row.model_copy(update=error))
        return row

    def _wait_to_be_alone(self) -> bool:
        self.item.lacked_resources()
        self.say(f"{self.trial.case.id} is tried again alone, since {LACKED_RESOURCES}")
        return self.item.wait_for_room(self.stop_signal.event, alone=True)

    def _should_retry(self, evidence: Evidence, fault: Fault) -> bool:
        asked = fault.retry_after_seconds or 0
        if fault.cause == "setup" or (fault.cause == "outage" and not self._back_off(fault.message, asked)):
            reason = _too_long(fault.message, asked) if asked > MAX_PAUSE_SECONDS else fault.message
            reason = f"{agent}: {reason}" if (agent := self.trial.arm.agent) else reason
            self.stop_signal.set(FAILED, reason, is_outage=fault.cause == "outage")
        if self.stop_signal.stop or not (fault.cause == "outage" or self.policy.allows_retry(fault, evidence)):
            return False
        self.budget.charge(self.trial.key, evidence, None)
        return self._is_admitted()

    def _is_admitted(self) -> bool:
        refusal = self.budget.admit(self.trial.key)
        if refusal and self.item.runs_beside_more_than_asked:  # They may cost less than was allowed for them.
            if not self.item.wait_for_room(self.stop_signal.event, alone=True):
                return False
            refusal = self.budget.admit(self.trial.key)
        if refusal:
            self.stop_signal.add(refusal)
        return not refusal

    def _back_off(self, reason: str, asked: float | None) -> bool:
        """Whether to try again afterwards. `asked` is the provider's wait, which holds for every trial."""
        self.item.refused()
        if (asked := asked or 0) > MAX_PAUSE_SECONDS:
            return False
        self.stop_signal.pause.extend(asked)
        if (seconds := self._next_pause()) is None or self.stop_signal.stop:
            return False
        self.say(f"trying again in {max(seconds, round(asked)):g} s: {reason}")
        stopped = self.stop_signal.event
        return not stopped.wait(seconds) and self.stop_signal.pause.wait() and self.item.wait_for_room(stopped)

    def _next_pause(self) -> float | None:
        """None when the provider is to be given up on, which is never for a refusal that `auto` may have caused."""
        pauses = self.policy.backoff_seconds
        if self.item.ran_beside_others:
            return next(iter(pauses), 0)
        # A limit for each minute stays used up for a while after the run has narrowed.
        left = 2 * sum(pauses) - self.item.seconds_alone
        return next(self._pauses, math.ceil(left) if left > 0 else None)


def _ended_in_time(evidence: Evidence) -> bool:
    return not (fault := evidence.fault) or (fault.kind == "agent" and fault.cause != "timeout")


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
