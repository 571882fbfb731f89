"""The tools that start, follow and stop runs."""

import os
from typing import Annotated

import anyio
from anyio.to_thread import run_sync
from pydantic import Field

from skilled.contract.folders import default_output_dir
from skilled.errors import SkilledError
from skilled.run.run import Run
from skilled_plugins.commands.running.dry_run import estimate, trials_by_case
from skilled_plugins.plans.against.plan import Against
from skilled_plugins.servers.mcp.arguments import Name, RunArguments
from skilled_plugins.servers.mcp.bounds import ToolReply
from skilled_plugins.servers.mcp.checks import ReportProgress, Tool
from skilled_plugins.servers.mcp.findings import findings, status
from skilled_plugins.servers.mcp.jobs import RUN_ID, RUNS, Job
from skilled_plugins.servers.mcp.served_folder import ServedFolder

RunId = Annotated[str, Field(pattern=RUN_ID, description="From skilled_start.")]
POLL_SECONDS = 0.05
MOST_LISTED = 20


def _checked(order: RunArguments, workspace: ServedFolder, earlier: Job | None = None) -> Run:
    """Refuses all that it can before a file is written. The run's folder is only for reading an estimate from."""
    plan = order.plan(workspace)
    usual = default_output_dir(plan.suite.root)
    folder = earlier.folder if earlier else usual if workspace.holds(usual) else workspace.inside(RUNS)
    return Run(plan, order.options(plan, folder))


class RunSuite(Tool, RunArguments):
    """Show what a run would do and cost. With dryRun false, run it and wait for the results, which costs money.

    That run is cancelled if this call is. For anything longer than a minute, use skilled_start.
    """

    name = "skilled_run"
    read_only = False
    dry_run: bool = True

    def answer(self, workspace: ServedFolder) -> ToolReply:
        path = workspace.suite_file(self.path)
        last = next((job for job in Job.newest_first(workspace) if job.ticket.arguments.path == path), None)
        run = _checked(self, workspace, last)
        workspace.check_outputs(run.output_dir)
        suite, trials = run.plan.suite, trials_by_case(run)
        return {
            "dryRun": True,
            "skill": suite.name,
            "engine": suite.engine.name,
            "sandbox": suite.environment.type,
            "trials" if run.plan.size else "trialsAtLeast": trials.total(),
            "estimate": estimate(run, trials),
            "executionAllowed": workspace.may_execute,
            "warnings": [*map(str, suite.warnings), *(run.plan.warnings() if isinstance(run.plan, Against) else ())],
            "cases": [case.id for case in suite.cases],
        }

    async def call(self, workspace: ServedFolder, progress: ReportProgress) -> ToolReply:
        if self.dry_run:
            return await super().call(workspace, progress)
        workspace.require_execution("a run")
        await run_sync(_checked, self, workspace)
        job = Job.for_key(workspace, key := os.urandom(8).hex())
        cancel_pipe, our_end = os.pipe()
        with open(cancel_pipe, "rb"), open(our_end, "wb"):
            await run_sync(job.start, key, self.order(workspace), cancel_pipe)
            await _follow(job, progress)
        return await run_sync(findings, job)


async def _follow(job: Job, progress: ReportProgress) -> None:
    told = 0
    while not (standing := await run_sync(job.standing)).is_over:
        if standing.trials_done > told:
            await progress(told := standing.trials_done, standing.trials_planned)
        await anyio.sleep(POLL_SECONDS)


class StartRun(Tool, RunArguments):
    """Start a run in the background and return its runId. It costs money, and goes on after this server has gone.

    Repeating a call with the same idempotencyKey returns the same run and starts nothing.
    """

    name = "skilled_start"
    read_only = False
    idempotency_key: Annotated[Name, Field(max_length=200)]
    """A name of your choice for this one run. Use a new one after each edit."""
    resume: bool = False
    """Continue this key's run after it was cancelled, stopped or failed. It keeps each cap that is not given anew."""

    def answer(self, workspace: ServedFolder) -> ToolReply:
        workspace.require_execution("a run")
        order, job = self.order(workspace), Job.for_key(workspace, self.idempotency_key)
        if not job.exists:
            if self.resume:
                raise SkilledError(f"there is no run to resume with the idempotencyKey '{self.idempotency_key}'")
            _checked(order, workspace)
        started = job.resume(order) if self.resume else job.start(self.idempotency_key, order)
        return {"started": started, **status(job)}


class RunStatus(Tool):
    """How far a run has got. With no runId, the workspace's latest runs.

    The state is running, cancelling, finished (see exitCode: cases may have failed), stopped, cancelled or failed.
    """

    name = "skilled_status"
    run_id: RunId | None = None

    def answer(self, workspace: ServedFolder) -> ToolReply:
        if self.run_id:
            return status(Job.find(workspace, self.run_id))
        jobs = Job.newest_first(workspace)
        return {"runCount": len(jobs), "runs": [status(job) for job in jobs[:MOST_LISTED]]}


class RunResults(Tool):
    """A run's totals and its trials so far, failures first, each with its reasons and the folder of its evidence."""

    name = "skilled_results"
    run_id: RunId
    offset: int = Field(0, ge=0)
    """How many trials to skip, to read on after a reply that was cut."""

    def answer(self, workspace: ServedFolder) -> ToolReply:
        return findings(Job.find(workspace, self.run_id), self.offset)


class CancelRun(Tool):
    """Stop a run. Its agents are ended and its finished trials kept; skilled_start with resume continues it."""

    name = "skilled_cancel"
    read_only = False
    run_id: RunId

    def answer(self, workspace: ServedFolder) -> ToolReply:
        (job := Job.find(workspace, self.run_id)).cancel()
        return status(job)
