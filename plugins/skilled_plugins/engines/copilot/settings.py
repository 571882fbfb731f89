"""The settings.json and mcp-config.json of a trial."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from skilled.contract.tree import File, Tree
from skilled.plugin import Sandbox, Task
from skilled.plugin.frontmatter import Frontmatter
from skilled_plugins.engines.agent_cli import mcp
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.upward_search import folders_above

Settings = dict[str, Any]
SKILL_FOLDERS = (".agents/skills", ".github/skills", ".claude/skills")
BUNDLED_SKILLS = ("customize-cloud-agent", "discover-resources", "github-pr-media")
_AGENT_FOLDERS = (".github/agents", ".claude/agents")
_COMMAND_FOLDERS = (".claude/commands",)
OUTPUT_COPY = ".skilled/copilot-output"
_CLEAN_ROOM: Settings = {
    "autoUpdate": False,
    "memory": False,
    "remoteExport": False,
    "continueOnAutoMode": False,
    "customAgents": {"defaultLocalOnly": True},
    "dynamicRetrieval": {"skills": False},  # The list of Skills would depend on the prompt and on a remote switch.
    "ide": {"autoConnect": False},
}
_REPLY_WITH_CALLS = r'^{"type":"assistant.message",.*"model":".*"toolRequests":\[{'
# A subagent's reply, or one that may have loaded the Skill. So no call is held that is within the limit.
_NOT_COUNTED = r'"agentId":|"name":"skill"|SKILL\.md'


def trial_settings(sandbox: Sandbox, task: Task, account: Account) -> Settings:
    """Outside a repository, the CLI takes Skills, commands and subagents from every folder above the workspace."""
    above, own = folders_above(sandbox), os.path.realpath(sandbox.workspace) if sandbox.on_host else sandbox.workspace
    closed = [*above, sandbox.workspace, own] if task.output_schema else above  # A judge's own are in its home.
    ignored = [f"{folder}/{each}" for folder in closed for each in SKILL_FOLDERS]
    subagents = account.preferences.settings.get("subagents", {})
    agents, commands = (
        _names_in(above, kind) if sandbox.on_host else [] for kind in (_AGENT_FOLDERS, _COMMAND_FOLDERS)
    )
    return {
        **account.preferences.settings,
        **_CLEAN_ROOM,
        "ignoredSkillsLocations": ignored,
        "disabledSkills": [name for name in (*BUNDLED_SKILLS, *commands) if name not in task.skill_folders],
        "subagents": subagents | {"disabledSubagents": [*subagents.get("disabledSubagents", ()), *agents]},
        "hooks": {"preToolUse": [{"type": "command", "bash": _hold_at_turn_limit(sandbox, task)}]},
    }


def _names_in(folders: Sequence[str], kind: Sequence[str]) -> list[str]:
    """Subagents and commands can be left out only by name: that of the file, or the one in its frontmatter."""
    names = []
    for path in (path for folder in folders for own in kind for path in Path(f"{folder}/{own}").glob("**/*.md")):
        with suppress(OSError):
            named = Frontmatter(Tree({"SKILL.md": File(path.read_bytes())})).value("name")
            names += [path.stem.removesuffix(".agent"), *([named] if isinstance(named, str) else [])]
    return sorted(set(names))


def _hold_at_turn_limit(sandbox: Sandbox, task: Task) -> str:
    """The CLI has no turn limit, and would ask its model again before a signal reached it."""
    replies = shlex.join(["grep", "-a", _REPLY_WITH_CALLS, f"{sandbox.home}/{OUTPUT_COPY}"])
    count = shlex.join(["grep", "-acvE", _NOT_COUNTED])
    return f'[ "$({replies} | {count})" -ge {task.max_turns} ] && sleep 20; true'


def mcp_settings(servers: Sequence[mcp.Server]) -> Settings:
    """For servers as `without_variables` gives them."""
    return {"mcpServers": {server.name: _entry(server) | {"tools": ["*"]} for server in servers}}


def _entry(server: mcp.Server) -> Settings:
    if server.url:
        return {"type": "http", "url": server.url, "headers": dict(server.headers)}
    return {"type": "local", "command": server.argv[0], "args": list(server.argv[1:])}


def without_variables(server: mcp.Server, home: str) -> mcp.Server:
    """The server with its values in its headers or in a file. The CLI would give variables to its shell too."""
    if server.url or not server.env:
        return replace(server, headers={header: server.env[name] for header, name in server.headers.items()}, env={})
    script = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in server.env.items()) + 'exec "$@"\n'
    path = f".skilled/{server.name}.variables"
    files = Tree({**server.files, path: File(os.fsencode(script))})
    return replace(server, argv=["sh", f"{home}/{path}", *server.argv], env={}, files=files)
