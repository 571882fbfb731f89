"""A clean room for opencode: its variables, its configuration and its home folder."""

import json
import re
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from skilled.contract.evidence import FaultError
from skilled.contract.tree import FOLDER, File, Tree
from skilled.plugin import Model, Sandbox, Task, get_file
from skilled.plugin.credentials import Access, access
from skilled_plugins.engines.agent_cli import mcp

Config = dict[str, Any]
SKILL_FOLDERS = (".opencode/skills", ".claude/skills", ".agents/skills")
_FOLDER = ".config/opencode"
# The first two end its search of the folders above the workspace. The configuration names the workspace's own.
_SWITCHED_OFF = (
    *("PROJECT_CONFIG", "EXTERNAL_SKILLS", "CLAUDE_CODE", "DEFAULT_PLUGINS"),
    *("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD"),
)
_QUIET: Config = {"share": "disabled", "snapshot": False, "lsp": False, "formatter": False}


def find_access(model: Model) -> Access:
    found = access(model)
    if not found.provider:
        raise FaultError("setup", f"name the provider of the model '{found.model}' in engine.model.provider")
    if not found.api_key:
        variable = re.sub(r"\W", "_", found.provider).upper()
        raise FaultError("setup", f"opencode has no credential. Set {variable}_API_KEY.")
    return found


def home_files() -> Tree:
    """With this lock file and folder, opencode does not fetch its plugin library from npm."""
    lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    reporter = files(__package__).joinpath("reporter.js").read_bytes()
    contents = {
        "plugins/skilled.js": File(reporter),
        "package-lock.json": File(json.dumps(lock).encode()),
        "node_modules": FOLDER,
    }
    return Tree(contents).under(_FOLDER)


def variables(sandbox: Sandbox, task: Task, found: Access, servers: Sequence[mcp.Server]) -> dict[str, str]:
    config = _QUIET | _model(found) | _context(sandbox, task)
    config |= {"permission": _permissions(task), "mcp": {server.name: _server(server) for server in servers}}
    stop_at = task.skill if task.stop_on_activation else None
    return {f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF} | {
        "OPENCODE_CONFIG_DIR": f"{sandbox.home}/{_FOLDER}",
        # opencode would fill in `{env:NAME}` and `{file:PATH}` wherever they occur.
        "OPENCODE_CONFIG_CONTENT": re.sub(r"\{(?=env:|file:)", r"\\u007b", json.dumps(config)),
        "SKILLED_OPENCODE": json.dumps({"maxTurns": task.max_turns, "skill": task.skill, "stopAt": stop_at}),
    }


def _model(found: Access) -> Config:
    options = {"apiKey": found.api_key}
    if address := (found.base_url or "").rstrip("/"):
        # Anthropic's own clients add the version, so ANTHROPIC_BASE_URL is written without it.
        options["baseURL"] = f"{address.removesuffix('/v1')}/v1" if found.provider == "anthropic" else address
    name = f"{found.provider}/{found.model}"
    provider = {found.provider: {"options": options, "models": {found.model: {}}}}
    return {"model": name, "small_model": name, "enabled_providers": [found.provider], "provider": provider}


def _context(sandbox: Sandbox, task: Task) -> Config:
    """What is in a judge's workspace is material, so only the Skills that it was given may instruct it."""
    if task.output_schema:
        return {"skills": {"paths": list(task.skill_folders.values())}}
    notes = (f"{sandbox.workspace}/{name}" for name in ("AGENTS.md", "CLAUDE.md"))
    first = next((path for path in notes if get_file(sandbox, path) is not None), None)
    return {"skills": {"paths": SKILL_FOLDERS}, "instructions": [first] if first else []}


def _permissions(task: Task) -> Config:
    tools = {"*": "deny", "read": "allow", "glob": "allow", "grep": "allow"} if task.output_schema else {"*": "allow"}
    return tools | {"skill": {"*": "allow", "customize-opencode": "deny"}}  # The one that comes with the CLI.


def _server(server: mcp.Server) -> Config:
    if not server.url:
        return {"type": "local", "command": server.argv, "environment": server.env, "timeout": mcp.START_SECONDS * 1000}
    headers = {header: server.env[variable] for header, variable in server.headers.items()}
    return {"type": "remote", "url": server.url, "headers": headers, "oauth": False}
