"""Mocked MCP servers. They are served by sh and awk, which every image has. `mock_mcp.awk` describes the table."""

import json
import re
from collections.abc import Iterable, Sequence
from importlib.resources import files

from skilled.contract.tree import File, Tree
from skilled.plugin.mcp import McpServer, MockedTool

# In a response that is written as JSON, a double quote has a backslash before it.
_PLACEHOLDER = re.compile(
    r"""\{\{\s*params\.([^{}|\s"\\]+)(?:\s*\|\s*default:\s*(?:'|\\?")([^'"]*?)(?:'|\\?"))?\s*\}\}"""
)
_ANY_TYPE = ["string", "number", "boolean", "array", "object"]  # Untyped, Claude Code would turn "7" into 7.
# One awk for each message, since some awks read a pipe only a full buffer at a time.
_SERVE = """while IFS= read -r line; do printf '%s\\n' "$line" | LC_ALL=C awk -f "$1" "$2" - || exit; done"""
_FILESYSTEM_TOOLS = {
    "list_directory": ("List the files and folders in a folder.", ["path"]),
    "read_file": ("Read a file, or every file below a folder.", ["path"]),
    "write_file": ("Write a file, making its folders if need be.", ["path", "content"]),
}


def mock(server: McpServer, home: str) -> tuple[Sequence[str], Tree]:
    """The command that serves a mock, and the files that it needs in the home folder."""
    if tools := server.config_ref.mocked_tools:
        kind, helpers = "responses", {}
        table = _table([_listing(*each) for each in tools.items()], [_row(*each) for each in tools.items()])
    else:
        kind, helpers = "filesystem", {"mock_filesystem.sh": _source("mock_filesystem.sh")}
        listings = [
            _tool(name, about, _open_schema({key: {"type": "string"} for key in keys}))
            for name, (about, keys) in _FILESYSTEM_TOOLS.items()
        ]
        table = _table(listings, [[name, ""] for name in _FILESYSTEM_TOOLS])
    own = {f"mock_{kind}.awk": _source("mock_mcp.awk") + _source(f"mock_{kind}.awk"), f"{server.name}.tools": table}
    tree = Tree({f".skilled/{name}": File(data) for name, data in (own | helpers).items()})
    return ["sh", "-c", _SERVE, "sh", *(f"{home}/.skilled/{name}" for name in own)], tree


def _source(name: str) -> bytes:
    return files(__package__).joinpath(name).read_bytes()


def _table(listings: Sequence[object], rows: Iterable[Sequence[str]]) -> bytes:
    lines = ("\t".join(json.dumps(cell, ensure_ascii=False)[1:-1] for cell in row) for row in rows)
    return "".join(f"{line}\n" for line in (json.dumps({"tools": listings}), *lines)).encode()


def _tool(name: str, description: str, schema: object) -> dict[str, object]:
    return {"name": name, "description": description, "inputSchema": schema}


def _open_schema(properties: object) -> dict[str, object]:
    return {"type": "object", "properties": properties, "additionalProperties": True}


def _listing(name: str, tool: MockedTool) -> dict[str, object]:
    paths = [path.partition(".") for path, _ in _PLACEHOLDER.findall(_text(tool))]
    properties = {head: {"type": "object" if dot else _ANY_TYPE} for head, dot, _ in paths}
    return _tool(name, tool.description or name.replace("_", " "), tool.input_schema or _open_schema(properties))


def _text(tool: MockedTool) -> str:
    return tool.answer if isinstance(tool.answer, str) else json.dumps(tool.answer, ensure_ascii=False)


def _row(name: str, tool: MockedTool) -> list[str]:
    cells = _PLACEHOLDER.split(_text(tool))
    cells[2::3] = ["" if fallback is None else f"={fallback}" for fallback in cells[2::3]]
    return [name, "text" if isinstance(tool.answer, str) else "json", "error" if tool.is_error else "ok", *cells]
