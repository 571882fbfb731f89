"""The tools that start, follow and stop runs."""

import os
from typing import Annotated

import anyio
from anyio.to_thread import run_sync
from pydantic import Field

from skilled.errors import SkilledError
from skilled.run.run import Run
from skilled.suite.layout import default_output_dir
from skilled_plugins.commands.against.plan import Against
from skilled_plugins.commands.mcp.bounds import Reply
from skilled_plugins.commands.mcp.checks import Progress, Tool
from skilled_plugins.commands.mcp.findings import findings, status
from skilled_plugins.commands.mcp.jobs import RUN_ID, RUNS, Job
from skilled_plugins.commands.mcp.order import Name, Order
from skilled_plugins.commands.mcp.workspace import Workspace
from skilled_plugins.commands.running.dry_run import estimate, trials_by_case

RunId = Annotated[str, Field(pattern=RUN_ID, description="From skilled_start.")]
POLL_SECONDS = 0.05
MOST_LISTED = 20


def _checked(order: Order, workspace: Workspace, earlier: Job | None = None) -> Run:
    """Refuses all that it can before a file is written. The run's folder is only for reading an estimate from."""
    plan = order.plan(workspace)
    usual = default_output_dir(plan.suite.root)
    folder = earlier.folder if earlier else usual if workspace.holds(usual) else workspace.inside(RUNS)
    return Run(plan, order.options(plan, folder))


class RunSuite(Tool, Order):
    """Show what a run would do and cost. With dryRun false, run it and wait for the results, which costs money.

    That run is cancelled if this call is. For anything longer than a minute, use skilled_start.
    """

    name = "skilled_run"
    read_only = False
    dry_run: bool = True

    def answer(self, workspace: Workspace) -> Reply:
        path = workspace.suite_file(self.path)
        last = next((job for job in Job.newest_first(workspace) if job.ticket.arguments.path == path), None)
        run = _checked(self, workspace, last)
        workspace.check_outputs(run.output_dir)
        suite, trials = run.plan.suite, trials_by_case(run)
        return {
            "dryRun": True,
            "skill": suite.name,
            "engine": suite.settings.engine.name,
            "sandbox": suite.settings.environment.type,
            "trials" if run.plan.size else "trialsAtLeast": trials.total(),
            "estimate": estimate(run, trials),
            "executionAllowed": workspace.may_execute,
            "warnings": [*map(str, suite.warnings), *(run.plan.warnings() if isinstance(run.plan, Against) else ())],
            "cases": [case.id for case in suite.cases],
        }

    async def call(self, workspace: Workspace, progress: Progress) -> Reply:
        if self.dry_run:
            return await super().call(workspace, progress)
        workspace.require_execution("a run")
        await run_sync(_checked, self, workspace)
        job = Job.for_key(workspace, key := os.urandom(8).hex())
        leash, our_end = os.pipe()
        with open(leash, "rb"), open(our_end, "wb"):
            await run_sync(job.start, key, self.order(workspace), leash)
            await _follow(job, progress)
        return await run_sync(findings, job)


async def _follow(job: Job, progress: Progress) -> None:
    told = 0
    while not (standing := await run_sync(job.standing)).is_over:
        if standing.trials_done > told:
            await progress(told := standing.trials_done, standing.trials_planned)
        await anyio.sleep(POLL_SECONDS)


class Start(Tool, Order):
    """Start a run in the background and return its runId. It costs money, and goes on after this server has gone.

    Repeating a call with the same idempotencyKey returns the same run and starts nothing.
    """

    name = "skilled_start"
    read_only = False
    idempotency_key: Annotated[Name, Field(max_length=200)]
    """A name of your choice for this one run. Use a new one after each edit."""
    resume: bool = False
    """Continue this key's run after it was cancelled, stopped or failed. It keeps each cap that is not given anew."""

    def answer(self, workspace: Workspace) -> Reply:
        workspace.require_execution("a run")
        order, job = self.order(workspace), Job.for_key(workspace, self.idempotency_key)
        if not job.exists:
            if self.resume:
                raise SkilledError(f"there is no run to resume with the idempotencyKey '{self.idempotency_key}'")
            _checked(order, workspace)
        started = job.resume(order) if self.resume else job.start(self.idempotency_key, order)
        return {"started": started, **status(job)}


class Status(Tool):
    """How far a run has got. With no runId, the workspace's latest runs.

    The state is running, cancelling, finished (see exitCode: cases may have failed), stopped, cancelled or failed.
    """

    name = "skilled_status"
    run_id: RunId | None = None

    def answer(self, workspace: Workspace) -> Reply:
        if self.run_id:
            return status(Job.find(workspace, self.run_id))
        jobs = Job.newest_first(workspace)
        return {"runCount": len(jobs), "runs": [status(job) for job in jobs[:MOST_LISTED]]}


class Results(Tool):
    """A run's totals and its trials so far, failures first, each with its reasons and the folder of its evidence."""

    name = "skilled_results"
    run_id: RunId
    offset: int = Field(0, ge=0)
    """How many trials to skip, to read on after a reply that was cut."""

    def answer(self, workspace: Workspace) -> Reply:
        return findings(Job.find(workspace, self.run_id), self.offset)


class Cancel(Tool):
    """Stop a run. Its agents are ended and its finished trials kept; skilled_start with resume continues it."""

    name = "skilled_cancel"
    read_only = False
    run_id: RunId

    def answer(self, workspace: Workspace) -> Reply:
        (job := Job.find(workspace, self.run_id)).cancel()
        return status(job)
