"""The run loop's view of the cluster: steps that block, and losses that come back as faults."""

import logging
import os
import time
import warnings
from collections.abc import Sequence
from typing import Any

from skilled.contract.evidence import Evidence, Fault, FaultError
from skilled.contract.report import Row
from skilled.contract.slots import TrialKey
from skilled.contract.usage import Usage, total
from skilled.errors import SkilledError
from skilled.plugin import Say, Trial
from skilled.run.executor import Bench, Checked, Setup
from skilled_plugins.executors.dask.cluster import Cluster, NotStarted
from skilled_plugins.executors.dask.on_worker import StepLost
from skilled_plugins.executors.dask.pool import WorkerPool
from skilled_plugins.executors.dask.shared import SharedState
from skilled_plugins.executors.dask.transfer import HashedPickle, HashingPickler
from skilled_plugins.executors.dask.worker_check import WorkerCheck


class _NoResult(Exception):
    """A step gave no result. `usage` is None only if it is known not to have begun."""

    def __init__(self, fault: Fault, usage: Usage | None = None) -> None:
        self.fault, self.usage = fault, usage


class DaskRunner:
    """The `Runner` for a cluster. A lost worker is an outage, so the run loop decides whether to try again."""

    def __init__(self, cluster: Cluster, shared: SharedState, setup: Setup, say: Say, wait_seconds: float) -> None:
        self._cluster, self._shared, self._setup, self._say = cluster, shared, setup, say
        self._pool, self._pickler = WorkerPool(cluster, shared, say, wait_seconds), HashingPickler()
        self._here = Bench(setup)
        self._graded: dict[TrialKey, Row | None] = {}
        shared.join()
        _quieten_dask()

    def check(self, hidden: Sequence[str] | None = None) -> Checked:
        worker_check = WorkerCheck(self._pickler.pack(self._setup), hidden)
        self._shared.wait(self._cluster.connect(self._say))
        self._shared.wait(self._pool.start(worker_check.examine))
        assert worker_check.checked
        return worker_check.checked

    def act(self, trial: Trial) -> Evidence:
        started = time.time()
        try:
            done: tuple[Evidence, Row | None] = self._shared.wait(self._perform("act", self._pickler.pack(trial)))
        except _NoResult as lost:
            return Evidence(sample_id=os.urandom(8).hex(), started_at=started, fault=lost.fault, usage=lost.usage)
        evidence, self._graded[trial.key] = done
        if evidence.fault and evidence.fault.cause == "interrupted" and not self._pool.cancelled:
            evidence.fault = Fault(cause="outage", message="the Dask worker shut down during the trial")
        return evidence

    def grade(self, trial: Trial, evidence: Evidence, earlier: Row | None = None) -> Row:
        row = self._graded.pop(trial.key, None)
        if trial.case.checks.fault_in(evidence):
            return self._here.grade(trial, evidence, earlier)  # It asks no judge, so it needs no worker.
        if row and not evidence.attempts:
            return row
        try:
            graded: Row = self._shared.wait(self._perform("grade", self._pickler.pack(trial), evidence, earlier))
        except _NoResult as lost:
            return self._ungraded(trial, evidence, earlier, lost)
        if graded.error_cause == "interrupted" and not self._pool.cancelled:
            graded.error_cause, graded.error = "outage", "the Dask worker shut down while grading"
        return graded

    def cancel(self) -> None:
        self._shared.wait(self._pool.cancel())

    def close(self) -> None:
        self._shared.wait(self._pool.close())
        self._shared.wait(self._cluster.close())
        self._shared.leave()

    async def _perform(self, step: str, trial: HashedPickle, *others: object) -> Any:
        try:
            async with self._pool.reserve_thread(urgent=step == "grade") as worker:
                return await worker.perform(step, [trial], *others)
        except FaultError as error:
            raise _NoResult(error.fault) from None
        except SkilledError as error:
            fault = Fault(cause="setup", message=f"the Dask worker {worker.address} failed: {error}")
            raise _NoResult(fault, Usage()) from None
        except StepLost as error:
            self._pool.check_connection()
            lost = Fault(cause="outage", message=f"the Dask worker {worker.address} was lost")
            fault = self._pool.stopped().fault if self._pool.failure or self._pool.cancelled else lost
            raise _NoResult(fault, None if isinstance(error, NotStarted) else Usage()) from None

    def _ungraded(self, trial: Trial, evidence: Evidence, earlier: Row | None, lost: _NoResult) -> Row:
        """The agent's work stands, and so do the verdicts that an earlier try paid for."""
        row = self._here.grade(trial, evidence.model_copy(update={"fault": lost.fault}))
        if row.status != "ERROR":  # A trigger test, which has no judge.
            return row
        is_paid = any(judge.agent for judge in trial.case.checks.judges)
        row.error_kind = "grader"
        if usage := total([earlier.judge_usage if earlier else None, lost.usage if is_paid else None]):
            row.judge_usage = usage
            row.judge_input_tokens, row.judge_output_tokens = usage.input_tokens, usage.output_tokens
        if earlier:
            row.judge_results = earlier.judge_results
        return row


def _quieten_dask() -> None:
    """It logs a traceback for each loss that we report in a line."""
    warnings.filterwarnings("ignore", "Sending large graph")
    if not logging.getLogger("skilled").isEnabledFor(logging.DEBUG):
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
