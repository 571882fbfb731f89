"""Codex's tool calls under the names that Claude Code uses, so that one rule serves both."""

import re
import shlex
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from skilled.contract.evidence import ToolCall
from skilled_plugins.engines.agent_cli.turn import Event, text_of
from skilled_plugins.engines.json_text import parse_json

_NESTED_TOOL = re.compile(r"\btools\.(\w+)\(")
_COMMAND = re.compile(r"""\bcmd["']?\s*:\s*(["'`])((?:\\.|(?!\1)[^\\])*)\1""", re.DOTALL)


def finished_call(item: Event) -> tuple[ToolCall, str] | None:
    """The call that a completed item stands for, and its output."""
    arguments: Any
    match item["type"]:
        case "CommandExecution":
            name, arguments, output = "Bash", {"command": _script(item["command"])}, item.get("aggregated_output")
        case "FileChange":
            name, arguments, output = "apply_patch", {"changes": item["changes"]}, item.get("stdout")
        case "McpToolCall":
            name, arguments = f"mcp__{item['server']}__{item['tool']}", item.get("arguments")
            output = (item.get("result") or {}).get("content") or (item.get("error") or {}).get("message")
        case "WebSearch":
            name, arguments, output = "WebSearch", {"query": item.get("query")}, ""
        case _:
            return None
    return ToolCall(id=item["id"], name=name, arguments=arguments), text_of(output)


def streamed_call(item: Event) -> ToolCall | None:
    """The call that an item of `codex exec --json` stands for. It is only shown, so a missing field is no error."""
    arguments: Any
    match item["type"]:
        case "command_execution":
            name, arguments = "Bash", {"command": item.get("command", "")}
            with suppress(ValueError):
                arguments["command"] = _script(shlex.split(arguments["command"]))
        case "file_change":
            name, arguments = "apply_patch", {"paths": [change.get("path") for change in item.get("changes", ())]}
        case "mcp_tool_call":
            name, arguments = f"mcp__{item.get('server')}__{item.get('tool')}", item.get("arguments")
        case "web_search" if item.get("query"):  # It begins with none.
            name, arguments = "WebSearch", {"query": item["query"]}
        case "collab_tool_call":
            name, arguments = item.get("tool", ""), {"prompt": item.get("prompt")}
        case _:
            return None
    return ToolCall(id=item.get("id", ""), name=name, arguments=arguments)


def working_folder(item: Event) -> str:
    """Where a completed command ran, which the model can choose."""
    folder = str(item.get("cwd") or "")
    return unquote(folder.removeprefix("file://")) if folder.startswith("file://") else folder


def requested_call(request: Event) -> ToolCall:
    """A call as the model wrote it. A script is named after the first tool that it uses."""
    name, script = request["name"], request.get("input", "")
    arguments = _json_or_text(request["arguments"]) if "arguments" in request else {"input": script}
    if name == "exec" and (nested := _NESTED_TOOL.search(script)):
        name = nested[1]
    if (request.get("namespace") or "").startswith("mcp__"):
        name = f"{request['namespace']}__{name}"
    if name == "exec_command":
        command = _COMMAND.search(script or request.get("arguments", ""))
        name, arguments = "Bash", {"command": _unquoted(command) if command else script}
    return ToolCall(id=request["call_id"], name=name, arguments=arguments)


def _script(argv: list[str]) -> str:
    return argv[2] if len(argv) == 3 and argv[1] in ("-c", "-lc") else shlex.join(argv)


def _unquoted(literal: re.Match[str]) -> Any:
    return _json_or_text(f'"{literal[2]}"') if literal[1] == '"' else literal[2]


def _json_or_text(text: str) -> Any:
    with suppress(ValueError):
        return parse_json(text.encode())
    return text
