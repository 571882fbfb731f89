"""The process that carries out one job: `worker RUN_ID LOCK_FD [CANCEL_FD]`, started in the workspace."""

import gc
import os
import select
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from skilled import api
from skilled.contract.exit_codes import FAILED, INTERRUPTED
from skilled.contract.report import Row
from skilled.plugin import registry
from skilled.run.hooks import RepositoryInfo, RunInfo
from skilled_plugins.servers.mcp.jobs import Job, JobStatus
from skilled_plugins.servers.mcp.replies import MOST_ITEMS
from skilled_plugins.servers.mcp.served_folder import ServedFolder, env_file_notice
from skilled_plugins.wording import excerpt

if TYPE_CHECKING:
    from skilled_plugins.authoring.optimizing import Optimized

POLL_SECONDS = 0.1


class JobMonitor(threading.Thread):
    """An observer and a thread: it keeps the job's status on disk, and turns a cancellation into one Ctrl-C."""

    def __init__(self, job: Job, cancel_pipes: list[int]) -> None:
        super().__init__(daemon=True)
        self.job, self.cancel_pipes, self.status = job, cancel_pipes, JobStatus()
        self.over = False
        self.was_interrupted = False

    @api.hook
    def repository_started(self, repository: RepositoryInfo) -> None:
        self.status = self.status.model_copy(update={"trials_planned": repository.total_trials})

    @api.hook
    def run_started(self, run: RunInfo, skill: str) -> None:
        if not skill:
            self.job.record_stored_run(run.run_id)
            self.status = self.status.model_copy(update={"trials_planned": run.trials})

    @api.hook
    def trial_finished(self, row: Row) -> None:
        done = self.status.trials_done + (row.error_cause != "interrupted")
        self.status = self.status.model_copy(update={"trials_done": done})

    def interrupt(self, *ignored: object) -> None:
        """Raise Ctrl-C, once: a second would cut the cleaning up short."""
        if not (self.was_interrupted or self.over):
            self.was_interrupted = True
            raise KeyboardInterrupt

    def run(self) -> None:
        recorded = None
        try:
            while not (self.over or self.job.is_cancelled or select.select(self.cancel_pipes, [], [], POLL_SECONDS)[0]):
                if self.status is not recorded:
                    self.job.record(recorded := self.status)
        finally:  # Also if the folder has gone: a run that nobody could cancel must not go on spending.
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


def _carry_out(job: Job, monitor: JobMonitor) -> "api.Outcome | api.RepositoryOutcome | Optimized":
    workspace, spec = job.workspace, job.spec
    prepared = (
        workspace.prepare_optimization(job.optimization_request(spec.arguments), spec.goal, run_programs=True)
        if spec.goal
        else workspace.prepare(job.request(spec.arguments))
    )
    observers = [registry.load("observers", name)(prepared.request) for name in ("progress", "event_log", "recorder")]
    warnings = [*env_file_notice(prepared), *prepared.warnings]
    try:
        with api.env_file(prepared.request.env_file):  # It may name the collector.
            observers.append(registry.load("observers", "tracing")(prepared.request))
    except api.SkilledError as error:
        warnings.insert(0, f"the run is not traced: {error}")
    monitor.status = JobStatus(warnings=[excerpt(warning, 1000) for warning in warnings[:MOST_ITEMS]])
    if monitor.was_interrupted:  # Python drops an exception that is raised in a finalizer.
        raise KeyboardInterrupt
    return prepared.run([monitor, *observers])


def _ending(outcome: "api.Outcome | api.RepositoryOutcome | Optimized") -> dict[str, object]:
    if not isinstance(outcome, api.Outcome | api.RepositoryOutcome):
        state = "cancelled" if outcome.was_interrupted else "stopped" if outcome.exit_code else "finished"
        why = excerpt(outcome.report.stop_reason or "", 4000) or None
        return {"state": state, "exit_code": outcome.exit_code, "reason": why, "trials_done": outcome.report.trials}
    stop = outcome.stop
    state = "finished" if not stop else "cancelled" if stop.exit_code == INTERRUPTED else "stopped"
    reason = stop.reason if stop else "; ".join(outcome.render_errors)
    return {"state": state, "exit_code": outcome.exit_code, "reason": excerpt(reason, 4000) or None}


def main(run_id: str, *descriptors: str) -> None:
    gc.set_threshold(500_000)  # As the command does.
    for descriptor in descriptors:
        os.set_inheritable(int(descriptor), False)
    job = Job(ServedFolder(Path.cwd(), may_execute=True), run_id)
    end_pipe, our_end = os.pipe()
    monitor = JobMonitor(job, [end_pipe, *map(int, descriptors[1:])])
    try:
        try:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, monitor.interrupt)
            monitor.start()
            ending = _ending(_carry_out(job, monitor))
        finally:
            monitor.over = True
    except (KeyboardInterrupt, Exception) as error:
        if monitor.was_interrupted:  # A library may have turned the interrupt into an error of its own.
            ending = {"state": "cancelled", "exit_code": INTERRUPTED, "reason": "interrupted"}
        elif isinstance(error, api.SkilledError | OSError):
            ending = {"state": "failed", "exit_code": FAILED, "reason": excerpt(str(error), 4000)}
        else:
            raise
    os.close(our_end)  # So that the monitor does not sit out its wait.
    if monitor.is_alive():
        monitor.join()
    job.record(monitor.status.model_copy(update=ending))
    gc.freeze()  # The job is alive until this process has gone, and freeing each object would delay that.


if __name__ == "__main__":
    main(*sys.argv[1:])
