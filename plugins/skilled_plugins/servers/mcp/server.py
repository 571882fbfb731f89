"""The tools and the prompt, on the SDK's stdio transport, which keeps all else off standard output."""

import inspect
import logging
import os
import signal
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from skilled import __version__
from skilled.errors import InvalidInput, SkilledError, did_you_mean
from skilled.plugin.documents import Document
from skilled.plugin.frontmatter import split_frontmatter
from skilled_plugins.authoring.workflow import WORKFLOW
from skilled_plugins.servers.mcp import (
    check_tools,
    compare_tools,
    label_tools,
    optimize_tools,
    reading_tools,
    run_tools,
)
from skilled_plugins.servers.mcp.reading_tools import Tool
from skilled_plugins.servers.mcp.replies import ToolReply, as_json, bounded
from skilled_plugins.servers.mcp.served_folder import ServedFolder

RequestContext = ServerRequestContext[Any]
_TOOL_CLASSES: list[type[Tool]] = [
    reading_tools.ValidateSkill,
    reading_tools.ValidateSuite,
    check_tools.CheckSuite,
    compare_tools.CompareRuns,
    compare_tools.WriteComparison,
    label_tools.ReadLabels,
    run_tools.RunSuite,
    run_tools.StartRun,
    run_tools.RunStatus,
    run_tools.RunResults,
    run_tools.CancelRun,
    optimize_tools.StartOptimization,
    optimize_tools.ApplyOptimization,
]
TOOLS = {tool.name: tool for tool in _TOOL_CLASSES}
PROMPT = types.Prompt(
    name=WORKFLOW.name,
    description="Test an Agent Skill, improve it from the evidence, and confirm the edit.",
    arguments=[types.PromptArgument(name="path", description="The Skill's folder.", required=False)],
)
_TOOLS_FOR_COMMANDS = """\
Follow the workflow below. Where it gives a command, prefer this server's tools: skilled_validate_skill and
skilled_validate; skilled_check, with `askJudges` unless the command has --no-judges; skilled_run for a dry run;
skilled_start to run, with arguments such as `include`, `against`, `baseline`, `maxCost` and `resume` for the options of
those names, and `regrade` for that command; then skilled_status and skilled_results, which names the folder of each
trial's evidence; skilled_labels for people's notes; and skilled_optimize and skilled_apply for `skilled optimize`."""


def serve(workspace: ServedFolder) -> None:
    """Answer a client on standard input and output until it leaves."""
    os.chdir(workspace.root)  # Messages name files as they would be typed from the current folder.
    # There is nothing to tidy, and the SDK's thread that reads standard input would hold up an orderly exit.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    anyio.run(_listen, build(workspace))


async def _listen(server: Server[Any]) -> None:
    async with stdio_server() as (incoming, outgoing):
        # What a plugin printed would otherwise wait in a buffer until the SDK gives standard output back.
        with redirect_stdout(sys.stderr):
            await server.run(incoming, outgoing, server.create_initialization_options())


def build(workspace: ServedFolder) -> Server[Any]:
    """The server, for any transport. The workspace has to be the current folder."""

    async def call_tool(context: RequestContext, request: types.CallToolRequestParams) -> types.CallToolResult:
        reply = bounded(await _reply(workspace, context, request))
        content: list[types.ContentBlock] = [types.TextContent(text=as_json(reply))]
        return types.CallToolResult(content=content, structured_content=reply, is_error="error" in reply)

    runs_are = "allowed" if workspace.may_execute else "not allowed, except for dry runs"
    return Server(
        "skilled",
        version=__version__,
        instructions=f"Tests Agent Skills. Paths are relative to {workspace.root}. Runs are {runs_are}.",
        on_list_tools=_list_tools,
        on_call_tool=call_tool,
        on_list_prompts=_list_prompts,
        on_get_prompt=_get_prompt,
    )


async def _reply(workspace: ServedFolder, context: RequestContext, request: types.CallToolRequestParams) -> ToolReply:
    if request.name not in TOOLS:
        raise MCPError(types.INVALID_PARAMS, f"no such tool. {did_you_mean(request.name[:100], TOOLS)}")
    try:
        tool = Document(Path(request.name), request.arguments or {}).read(TOOLS[request.name])
        return await tool.call(workspace, context.session.report_progress)
    except InvalidInput as invalid:
        more = f" (and {len(invalid.problems) - 1:,} more)" if invalid.problems[1:] else ""
        return {"error": f"{invalid.problems[0]}{more}", "problems": reading_tools.problems_as_reply(invalid.problems)}
    except (SkilledError, OSError) as error:
        return {"error": str(error)}
    except Exception as error:
        logging.getLogger("skilled").debug("%s failed", request.name, exc_info=True)
        return {"error": f"{type(error).__name__}: {error} (start the server with -v for the traceback)"}


async def _list_tools(context: RequestContext, request: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[_described(tool) for tool in TOOLS.values()])


def _described(tool: type[Tool]) -> types.Tool:
    schema = tool.model_json_schema()
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
    del schema["description"]
    hints = types.ToolAnnotations(read_only_hint=tool.read_only, open_world_hint=not tool.read_only)
    return types.Tool(name=tool.name, description=inspect.getdoc(tool), input_schema=schema, annotations=hints)


async def _list_prompts(
    context: RequestContext, request: types.PaginatedRequestParams | None
) -> types.ListPromptsResult:
    return types.ListPromptsResult(prompts=[PROMPT])


async def _get_prompt(context: RequestContext, request: types.GetPromptRequestParams) -> types.GetPromptResult:
    if request.name != PROMPT.name:
        raise MCPError(types.INVALID_PARAMS, f"no such prompt. There is one: {PROMPT.name}")
    steps = split_frontmatter((WORKFLOW / "SKILL.md").read_text("utf-8"))[1]
    references = [path.read_text("utf-8") for path in sorted(WORKFLOW.glob("references/*.md"))]
    path = (request.arguments or {}).get("path")
    subject = [f"SKILL is {path[:4096]}"] if path else []
    text = "\n\n".join(part.strip() for part in (_TOOLS_FOR_COMMANDS, *subject, steps, *references))
    message = types.PromptMessage(role="user", content=types.TextContent(text=text))
    return types.GetPromptResult(description=PROMPT.description, messages=[message])
