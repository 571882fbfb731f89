"""The tools that search for a better Skill and apply it. Those of any run follow, cancel and read a search."""

import os
from typing import Annotated

from pydantic import Field

from skilled.errors import SkilledError
from skilled.plugin.documents import display_path
from skilled_plugins.authoring import optimizing
from skilled_plugins.optimization.report import GoalName
from skilled_plugins.servers.mcp.arguments import RunArguments, ShortText
from skilled_plugins.servers.mcp.findings import status
from skilled_plugins.servers.mcp.jobs import Job
from skilled_plugins.servers.mcp.reading_tools import Tool
from skilled_plugins.servers.mcp.replies import ToolReply
from skilled_plugins.servers.mcp.run_tools import RunId, as_kept
from skilled_plugins.servers.mcp.served_folder import ServedFolder


class StartOptimization(Tool, RunArguments):
    """Search in the background for a better Skill, proven on held-out cases. It needs maxTrials or maxCost.

    It costs money, and never changes the Skill. Follow its runId with skilled_status, skilled_results and
    skilled_cancel. To resume it, give its idempotencyKey and resume to skilled_start.
    """

    name = "skilled_optimize"
    read_only = False
    goal: GoalName
    """Pass more tasks (quality), load on the right prompts (trigger), or cost fewer tokens (shorter)."""
    dry_run: bool = False
    """Only say what could be proven. Free."""
    idempotency_key: Annotated[ShortText, Field(max_length=200)] | None = None
    """A name of your choice for this one search. A dry run needs none."""

    def answer(self, workspace: ServedFolder) -> ToolReply:
        if not self.dry_run:
            workspace.require_execution("an optimization")
            if not self.idempotency_key:
                raise SkilledError("an optimization needs an idempotencyKey, by which it can be found and resumed")
        arguments = as_kept(self, workspace)
        if arguments.paths or arguments.regrade:
            raise SkilledError("an optimization works on one Skill as it is now. Give its folder as path")
        job = Job.for_key(workspace, key := (not self.dry_run and self.idempotency_key) or os.urandom(8).hex())
        reply: ToolReply = {}
        if not job.exists:
            prepared = workspace.prepare_optimization(job.optimization_request(arguments), self.goal, False)
            reply = {"outlook": prepared.outlook, "warnings": list(prepared.warnings)}
        if self.dry_run:
            return {"dryRun": True, "executionAllowed": workspace.may_execute, **reply}
        return {"started": job.start(key, arguments, goal=self.goal), **status(job), **reply}


class ApplyOptimization(Tool):
    """Write an optimization's proven change into the Skill. Show the user its patch and notes first, and ask.

    It is refused if no gain was proven, or if the Skill has been edited since.
    """

    name = "skilled_apply"
    read_only = False
    run_id: RunId

    def answer(self, workspace: ServedFolder) -> ToolReply:
        workspace.require_execution("changing a Skill")
        job = Job.find(workspace, self.run_id)
        if not job.status().is_over:
            raise SkilledError("that run is still under way")
        if not (folder := job.optimization()):
            raise SkilledError("that run has no optimization to apply")
        workspace.check_resumed(folder, is_repository=False)
        report = optimizing.apply(folder, within=workspace.root)
        skill = display_path((folder / report.skill_folder).resolve())
        return {"applied": report.applied, "skill": skill, "patch": report.patch}
