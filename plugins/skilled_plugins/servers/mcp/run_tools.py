"""The tools that start, follow and stop runs."""

import os
from pathlib import Path
from typing import Annotated

import anyio
from anyio.to_thread import run_sync
from pydantic import Field

from skilled import api
from skilled.contract.summary import by_urgency
from skilled.errors import SkilledError
from skilled_plugins.servers.mcp.arguments import RunArguments, ShortText
from skilled_plugins.servers.mcp.findings import findings, status
from skilled_plugins.servers.mcp.jobs import RUN_ID, RUNS, Job
from skilled_plugins.servers.mcp.reading_tools import ReportProgress, Tool, network_as_reply
from skilled_plugins.servers.mcp.replies import ToolReply
from skilled_plugins.servers.mcp.served_folder import ServedFolder, env_file_notice
from skilled_plugins.wording import estimate

RunId = Annotated[str, Field(pattern=RUN_ID, description="From skilled_start or skilled_optimize.")]
POLL_SECONDS = 0.05
MOST_LISTED = 20


def _prepared(arguments: RunArguments, job: Job, **fields: object) -> api.PreparedRun | api.PreparedRepository:
    """The run that a new job would make. It refuses all that it can before a file is written."""
    return job.workspace.prepare(job.request(arguments).replace(**fields))


def as_kept(arguments: RunArguments, workspace: ServedFolder) -> RunArguments:
    """The arguments as a job would store them."""
    arguments.refuse_credentials()
    arguments.request()  # A job leaves out what it has no use for, and that must not hide a contradiction.
    return workspace.normalised(arguments)


def _folder_to_estimate_from(arguments: RunArguments, workspace: ServedFolder) -> Path:
    jobs = (job for job in Job.newest_first(workspace) if job.is_of(arguments))
    last = next((job for job in jobs if not (job.spec.arguments.regrade or job.spec.goal)), None)
    folder = last.output_dir if last else workspace.usual_output_dir(arguments) or workspace.inside(RUNS)
    for own in workspace.output_dirs(folder):
        workspace.check_outputs(own)
    return folder


def _what_would_run(prepared: api.PreparedRun | api.PreparedRepository, preview: api.Preview) -> ToolReply:
    if isinstance(prepared, api.PreparedRepository):
        skills = [
            skill.model_copy(update={"trials": preview.trials[skill.name]}).model_dump(
                exclude={"verdict"} if skill.name in prepared.plans else None, exclude_none=True
            )
            for skill in by_urgency(prepared.skills)
        ]
        opened = network_as_reply(api.network_notice(plan.suite) for plan in prepared.plans.values())
        return {"repository": prepared.name, **opened, "skills": skills}
    suite = prepared.suite
    agents = [agent.label for agent in suite.agents]
    return {
        "skill": suite.name,
        **({"agents": agents} if agents[1:] else {"engine": suite.engine.name}),
        "sandbox": suite.environment.type,
        **network_as_reply([api.network_notice(suite)]),
        "cases": [case.id for case in suite.cases if preview.trials[case.id]],
    }


class RunSuite(Tool, RunArguments):
    """Show what a run would do and cost. With dryRun false, run it and wait for the results, which costs money.

    That run is cancelled if this call is. For anything longer than a minute, use skilled_start.
    """

    name = "skilled_run"
    read_only = False
    dry_run: bool = True

    def answer(self, workspace: ServedFolder) -> ToolReply:
        arguments, job = as_kept(self, workspace), Job.for_key(workspace, os.urandom(8).hex())
        folder = None if arguments.regrade else _folder_to_estimate_from(arguments, workspace)
        prepared = _prepared(arguments, job, output_dir=folder)
        preview = prepared.preview()
        return {
            "dryRun": True,
            "trials" if preview.is_exact else "trialsAtLeast": preview.trials.total(),
            "estimate": estimate(preview.earlier_trials, preview.seconds, preview.cost_usd),
            "executionAllowed": workspace.may_execute,
            "warnings": [*env_file_notice(prepared), *prepared.warnings, *preview.warnings],
            **_what_would_run(prepared, preview),
        }

    async def call(self, workspace: ServedFolder, progress: ReportProgress) -> ToolReply:
        if self.dry_run:
            return await super().call(workspace, progress)
        workspace.require_execution("a run")
        arguments, job = await run_sync(as_kept, self, workspace), Job.for_key(workspace, key := os.urandom(8).hex())
        await run_sync(_prepared, arguments, job)
        cancel_pipe, our_end = os.pipe()
        with open(cancel_pipe, "rb"), open(our_end, "wb"):
            await run_sync(job.start, key, arguments, cancel_pipe)
            await _follow(job, progress)
        return await run_sync(findings, job)


async def _follow(job: Job, progress: ReportProgress) -> None:
    told = 0
    while not (now := await run_sync(job.status)).is_over:
        if now.trials_done > told:
            await progress(told := now.trials_done, now.trials_planned)
        await anyio.sleep(POLL_SECONDS)


class StartRun(Tool, RunArguments):
    """Start a run in the background and return its runId. It costs money, and goes on after this server has gone.

    Repeating a call with the same idempotencyKey returns the same run and starts nothing.
    """

    name = "skilled_start"
    read_only = False
    idempotency_key: Annotated[ShortText, Field(max_length=200)]
    """A name of your choice for this one run. Use a new one after each edit."""
    resume: bool = False
    """Continue this key's run after it was cancelled, stopped or failed. It keeps each cap that is not given anew."""

    def answer(self, workspace: ServedFolder) -> ToolReply:
        workspace.require_execution("a run")
        job = Job.for_key(workspace, self.idempotency_key)
        if self.resume:
            if not job.exists:
                raise SkilledError(f"there is no run to resume with the idempotencyKey '{self.idempotency_key}'")
            self.refuse_credentials()
            started = job.resume(self)
        else:
            arguments = as_kept(self, workspace)
            if not job.exists:
                _prepared(arguments, job)
            started = job.start(self.idempotency_key, arguments)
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
    skill: ShortText | None = None
    """A repository's run gives a verdict for each Skill. Name one to get its trials."""
    methods: bool = False
    """Add the statistics behind the answer: p-values, intervals and pass@k."""

    def answer(self, workspace: ServedFolder) -> ToolReply:
        return findings(Job.find(workspace, self.run_id), self.offset, self.skill, self.methods)


class CancelRun(Tool):
    """Stop a run. Its agents are ended and its finished trials kept; skilled_start with resume continues it."""

    name = "skilled_cancel"
    read_only = False
    run_id: RunId

    def answer(self, workspace: ServedFolder) -> ToolReply:
        (job := Job.find(workspace, self.run_id)).cancel()
        return status(job)
