"""The settings and the rules for tools with which a trial runs Gemini CLI."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from skilled.plugin import Task
from skilled_plugins.engines.agent_cli import mcp
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.turn_limit import cli_turn_limit

_BUNDLED_SKILLS = ("skill-creator", "antigravity-support")
_JUDGES_TOOLS = ("read_file", "list_directory", "glob", "grep_search", "activate_skill")
_PROVIDERS_TOOLS = ("google_web_search", "web_fetch")
_CLEAN_ROOM = {
    "privacy.usageStatisticsEnabled": False,
    "telemetry.enabled": False,
    "general.enableAutoUpdate": False,
    "general.enableAutoUpdateNotification": False,
    # Any `.env` in or above the workspace could send the key elsewhere.
    "advanced.ignoreLocalEnv": True,
    # Without a repository's root to climb to, it looks for GEMINI.md no higher than the workspace.
    "context.memoryBoundaryMarkers": [],
}
_JUDGE = {
    "context.fileFiltering": {"respectGitIgnore": False, "respectGeminiIgnore": False},
    # Or it would refuse to start in a workspace that it is told not to trust.
    "security.folderTrust.enabled": False,
}
_MCP_MILLISECONDS = 600_000
"""The limit that a turn has anyway. `gemini mcp list` would give a server only a few seconds."""
_DOLLAR = "SKILLED_DOLLAR"


def trial_settings(task: Task, account: Account, servers: Sequence[mcp.Server], ignores_git: bool) -> dict[str, Any]:
    installed = {name.lower() for name in task.skill_folders}
    own: dict[str, Any] = {
        "security.auth": account.settings,
        # It redacts the variables of MCP servers whether or not it is told to.
        "security.environmentVariableRedaction": {
            "allowed": list(task.variables),
            "blocked": [*account.env, *mcp.variables(servers)],
        },
        # A name is disabled whoever wrote the Skill.
        "skills.disabled": [name for name in _BUNDLED_SKILLS if name not in installed],
        "model.maxSessionTurns": cli_turn_limit(task),
        "mcpServers": {server.name: _server_entry(server) for server in servers},
        "mcp.allowed": allowed_servers(servers),
    }
    if ignores_git:
        filtering = account.preferences.settings.get("context.fileFiltering", {})
        own["context.fileFiltering"] = {**filtering, "respectGitIgnore": False}
    return _nested({**account.preferences.settings, **_CLEAN_ROOM, **own, **(_JUDGE if task.output_schema else {})})


def allowed_servers(servers: Sequence[mcp.Server]) -> list[str]:
    """An empty list would allow a fixture's own."""
    return [server.name for server in servers] or ["no-server"]


def tool_rules(task: Task) -> str:
    """A policy file. A tool that is denied is not offered to the model."""
    if task.output_schema:
        return _rule(["*"], "deny", 1) + _rule(_JUDGES_TOOLS, "allow", 2)
    return _rule(_PROVIDERS_TOOLS, "deny", 1) if task.limited_network else ""


def server_variables(servers: Sequence[mcp.Server]) -> dict[str, str]:
    """What the servers' entries refer to. The CLI expands their values a second time, so a dollar is escaped."""
    escaped = {_escaped(name): value.replace("$", r"\$") for name, value in mcp.variables(servers).items()}
    return escaped | {_DOLLAR: "$"} if servers else {}


def _server_entry(server: mcp.Server) -> dict[str, Any]:
    if server.url:
        headers = {header: f"${{{_escaped(name)}}}" for header, name in server.headers.items()}
        return {"httpUrl": _literal(server.url), "headers": headers, "timeout": _MCP_MILLISECONDS}
    command, *args = map(_literal, server.argv)
    return {"command": command, "args": args, "env": {name: f"${{{_escaped(name)}}}" for name in server.env}}


def _escaped(variable: str) -> str:
    """With SECRET in its name, the CLI keeps it from the other servers."""
    return f"SKILLED_SECRET_{variable}"


def _literal(text: str) -> str:
    """The CLI fills in variables throughout its settings, and has no escape for that."""
    return text.replace("$", f"${{{_DOLLAR}}}")


def _rule(tools: Sequence[str], decision: str, priority: int) -> str:
    return f'[[rule]]\ntoolName = {json.dumps(tools)}\ndecision = "{decision}"\npriority = {priority}\n'


def _nested(values: Mapping[str, Any]) -> dict[str, Any]:
    root: dict[str, Any] = {}
    for path, value in values.items():
        *groups, key = path.split(".")
        place = root
        for group in groups:
            place = place.setdefault(group, {})
        place[key] = value
    return root
