"""A suite's MCP servers, made ready for a CLI inside a sandbox."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from skilled.contract.evidence import FaultError
from skilled.contract.tree import File, Tree
from skilled.errors import SkilledError
from skilled.plugin.credentials import fill_host_variables
from skilled.plugin.mcp import McpServer, ToolResponse

START_SECONDS = 60
_PLACEHOLDER = re.compile(r"\{\{\s*params\.([^{}\s\"\\]+)\s*\}\}")
_ANY_TYPE = ["string", "number", "boolean", "array", "object"]  # Untyped, Claude Code would turn "7" into 7.
# One awk for each message, since some awks read a pipe only a full buffer at a time.
_SERVE = """while IFS= read -r line; do printf '%s\\n' "$line" | LC_ALL=C awk -f "$1" "$2" - || exit; done"""


@dataclass(frozen=True)
class Server:
    """An MCP server as a CLI starts or calls it, by `argv` or `url`. `headers` name variables of `env`."""

    name: str
    argv: Sequence[str] = ()
    url: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    files: Tree = field(default_factory=Tree, repr=False)


def prepare(servers: Sequence[McpServer], home: str) -> list[Server]:
    return [
        _mock(server, home) if server.mode == "mocked" else _real(server, number)
        for number, server in enumerate(servers)
    ]


def variables(servers: Sequence[Server]) -> dict[str, str]:
    return {name: value for server in servers for name, value in server.env.items()}


def home_files(servers: Sequence[Server]) -> Tree:
    return Tree({path: file for server in servers for path, file in server.files.items()})


def _real(server: McpServer, number: int) -> Server:
    config = server.config_ref
    try:
        if missing := [name for name in config.required_env if not os.environ.get(name)]:
            raise SkilledError(f"the host variable {missing[0]} is not set")
        if not server.url:
            env = {name: os.environ[name] for name in config.required_env}
            return Server(server.name, argv=[server.command or "", *server.args], env=env)
        names = {header: f"SKILLED_MCP_{number}_{n}" for n, header in enumerate(config.headers)}
        env = {names[header]: fill_host_variables(value) for header, value in config.headers.items()}
        return Server(server.name, url=fill_host_variables(server.url), headers=names, env=env)
    except SkilledError as error:
        raise FaultError("setup", f"MCP server '{server.name}': {error}") from None


def _mock(server: McpServer, home: str) -> Server:
    """Served by sh and awk, which every image has. `mock_mcp.awk` describes the table."""
    responses = server.config_ref.tool_responses
    tools = [_tool(name, response) for name, response in responses.items()]
    rows = [json.dumps({"tools": tools}), *(_row(name, response) for name, response in responses.items())]
    program, table = ".skilled/mock_mcp.awk", f".skilled/{server.name}.tools"
    source = files(__package__).joinpath("mock_mcp.awk").read_bytes()
    tree = Tree({program: File(source), table: File("".join(f"{row}\n" for row in rows).encode())})
    return Server(server.name, ["sh", "-c", _SERVE, "sh", f"{home}/{program}", f"{home}/{table}"], files=tree)


def _text(response: ToolResponse) -> str:
    value = response.default
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _tool(name: str, response: ToolResponse) -> dict[str, object]:
    paths = [path.partition(".") for path in _PLACEHOLDER.findall(_text(response))]
    properties = {head: {"type": "object" if dot else _ANY_TYPE} for head, dot, _ in paths}
    schema = {"type": "object", "properties": properties, "additionalProperties": True}
    return {"name": name, "description": name.replace("_", " "), "inputSchema": schema}


def _row(name: str, response: ToolResponse) -> str:
    kind = "text" if isinstance(response.default, str) else "json"
    cells = [name, kind, *_PLACEHOLDER.split(_text(response))]
    return "\t".join(json.dumps(cell, ensure_ascii=False)[1:-1] for cell in cells)
