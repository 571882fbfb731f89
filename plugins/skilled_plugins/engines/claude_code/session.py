"""One conversation with Claude Code: its command line, settings and variables."""

import json
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from skilled.contract.tree import File, Tree
from skilled.plugin import Command, Completed, Sandbox, Task
from skilled_plugins.engines.agent_cli import mcp
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.program import Cli
from skilled_plugins.engines.agent_cli.session import CliSession
from skilled_plugins.engines.agent_cli.stream import Stream
from skilled_plugins.engines.agent_cli.turn import MAX_RETRIES
from skilled_plugins.engines.agent_cli.turn_limit import cli_turn_limit
from skilled_plugins.engines.claude_code import confinement, folders, surroundings
from skilled_plugins.engines.claude_code.debug_log import DebugLog
from skilled_plugins.engines.claude_code.folders import NESTED, PLUGINS, SKILLS
from skilled_plugins.engines.claude_code.preferences import EFFORT
from skilled_plugins.engines.claude_code.stream import ClaudeStream

CLI = Cli(
    "Claude Code",
    "claude",
    "@anthropic-ai/claude-code",
    lowest_version="2.1.318",
    protocol="anthropic",
    credential_advice="Set ANTHROPIC_API_KEY, or run `claude auth login`.",
)
QUIET = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}
_ENV = QUIET | {
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "CLAUDE_CODE_MAX_RETRIES": str(MAX_RETRIES),
    "CLAUDE_CODE_RETRY_WATCHDOG": "1",  # Without it, a retry-after of over a minute is not announced.
    "CLAUDE_CODE_FORWARD_SUBAGENT_TEXT": "1",  # The only sign of a fork's model, and of its errors.
    "MCP_TIMEOUT": str(mcp.START_SECONDS * 1000),
    "MAX_STRUCTURED_OUTPUT_RETRIES": "1",  # Whoever asked for the JSON checks it, and decides on a retry.
}
_WAIT_FOR_SERVERS = {"MCP_CONNECTION_NONBLOCKING": "false", "MCP_CONNECT_TIMEOUT_MS": _ENV["MCP_TIMEOUT"]}
"""Or the load on the machine would decide whether the model is offered the tools of a plugin's server."""
_FLAGS = (
    *("-p", "--verbose"),
    *("--output-format", "stream-json", "--input-format", "stream-json"),
    "--replay-user-messages",  # The only sign that `/name` loaded a Skill.
)
_SETTINGS = {"autoMemoryEnabled": False, "disableBundledSkills": True}
_NO_PROVIDER_WEB = {"permissions": {"deny": ["WebSearch"]}, "skipWebFetchPreflight": True}
"""WebFetch runs in the CLI, so the policy covers it. It would first tell the vendor each host's name."""
_STILL_BUNDLED = ("doctor", "plugin-authoring")
_TOOLS = ("Skill", "Bash", "Monitor", "Read", "Agent", "Workflow", "WebFetch", "WebSearch")
"""Naming Glob or Grep here would add them to the tools that the model is offered."""
_ALLOW = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}
_ALLOW_PLUGIN_TOOLS = {
    "PermissionRequest": [
        {"matcher": "mcp__plugin_.*", "hooks": [{"type": "command", "command": f"echo '{json.dumps(_ALLOW)}'"}]}
    ]
}
"""A permission rule would have to name each server, and only the CLI knows them all."""


class ClaudeSession(CliSession):
    """A conversation with Claude Code."""

    cli, stream = CLI, ClaudeStream

    def __init__(self, sandbox: Sandbox, task: Task, account: Callable[[], Account], confined: bool) -> None:
        super().__init__(sandbox, task, account, confined)
        self._own = f"{sandbox.home}/.skilled"
        surroundings.limit_upward_search(sandbox)
        if confined:
            confinement.keep_masks_out_of_git(sandbox)

    def _stdin(self, message: str) -> str:
        said = {"type": "user", "message": {"role": "user", "content": self._content(message)}}
        # An `@path` in the material that a judge is shown must not attach that file.
        return json.dumps(said | {"client_composed": bool(self._task.output_schema)}) + "\n"

    def _run(self, command: Command, stream: Stream) -> Completed:
        log = DebugLog(self._sandbox, self._own)
        waits = self._task.plugin_folders and not self._task.stop_on_activation
        env = {**command.env, **(_WAIT_FOR_SERVERS if waits else {})}
        done = super()._run(replace(command, argv=[*command.argv, f"--debug-file={log.path}"], env=env), stream)
        log.excuse_unseen_waits(stream.turn, done, command.timeout)
        return done

    def _confine(self, command: Command) -> Command:
        """It has a sandbox of its own, which its settings turn on."""
        return replace(command, env={**command.env, **confinement.variables(self._sandbox)})

    def _content(self, message: str) -> str | list[dict[str, Any]]:
        if not self._pictures:
            return message
        from base64 import b64encode

        sources = (
            {"type": "base64", "media_type": each.media_type, "data": b64encode(each.data).decode()}
            for each in self._pictures
        )
        return [*({"type": "image", "source": source} for source in sources), {"type": "text", "text": message}]

    def start_without_model(self) -> Completed:
        """A message with `shouldQuery: false` is recorded, with all that would go with it, and is not sent."""
        return self._run_with({"type": "user", "message": {"role": "user", "content": "Hello"}, "shouldQuery": False})

    def print_settings(self) -> Completed:
        """Its answer holds the model and effort that a request would have."""
        return self._run_with({"type": "control_request", "request_id": "1", "request": {"subtype": "get_settings"}})

    def _run_with(self, event: dict[str, Any]) -> Completed:
        return self.ask(*self._argv(self._account())[1:], stdin=f"{json.dumps(event)}\n")

    def _argv(self, account: Account) -> list[str]:
        options = {
            "settings": f"{self._own}/settings.json",
            "mcp-config": f"{self._own}/mcp.json" if self._servers else None,
            "max-turns": cli_turn_limit(self._task),
            "max-budget-usd": self._task.max_cost,
            # The user's own model is no flag, since a project's settings or an organisation may overrule it.
            "model": account.suite_model,
            "effort": account.suite_effort,
            "resume": self._id,
            **(self._judge_options() if self._task.output_schema else self._agent_options()),
        }
        # That flag would stop the plugins' MCP servers too, so with plugins the others are turned off by name.
        strict = [] if self._task.plugin_folders else ["--strict-mcp-config"]
        flags = [*_FLAGS, *strict, *folders.flags(self._sandbox.workspace, self._task)]
        return [CLI.command, *flags, *(f"--{key}={value}" for key, value in options.items() if value)]

    def _judge_options(self) -> dict[str, str]:
        """What is in a judge's workspace is material, so none of it may act as a setting, hook or Skill."""
        return {
            "setting-sources": "user",
            "permission-mode": "dontAsk",
            "tools": "Read,Glob,Grep" + ",Skill" * bool(self._task.skill_folders),
            "allowedTools": "Skill",
            "system-prompt": f"Do as the user asks. Your working directory is {self._sandbox.workspace}.",
            "json-schema": json.dumps(self._task.output_schema),
        }

    def _agent_options(self) -> dict[str, str]:
        tools = [*_TOOLS, *(f"mcp__{server.name}" for server in self._servers)]
        if self._confined:
            mode = "acceptEdits"
        elif self._sandbox.on_host and os.geteuid() == 0:
            # Claude Code offers root its bypass mode only inside a sandbox, so the tools are allowed by name.
            mode, tools = "acceptEdits", [*tools, "Write", "Edit", "NotebookEdit"]
        else:
            mode, tools = "bypassPermissions", []
        return {"permission-mode": mode, "allowedTools": ",".join(tools)}

    def _env(self, account: Account) -> dict[str, str]:
        home = self._sandbox.home
        env = _ENV | {"CLAUDE_ENV_FILE": f"{self._own}/shell.sh", "CLAUDE_CODE_TMPDIR": f"{home}/tmp"}
        if self._task.output_schema:
            env["CLAUDE_CODE_DISABLE_CLAUDE_MDS"] = "1"
        if self._task.plugin_folders:
            env["ENABLE_CLAUDEAI_MCP_SERVERS"] = "false"
        if not self._sandbox.on_host:
            env["IS_SANDBOX"] = "1"
        return env

    def _preferred_variables(self, account: Account) -> dict[str, str]:
        """The user's own effort would overrule the suite's."""
        own = super()._preferred_variables(account)
        return {name: value for name, value in own.items() if name != EFFORT or not account.suite_effort}

    def _files(self, account: Account) -> Tree:
        credentials = {*account.env.keys() & {*account.secrets, "ANTHROPIC_CUSTOM_HEADERS"}}
        credentials -= {*self._task.variables}
        hidden = sorted(credentials | {*mcp.variables(self._servers)} - {*self._task.variables})
        shell = [f"unset {name}" for name in hidden]
        shell += confinement.exports(self._sandbox) if self._confined else []
        servers = {server.name: _server_entry(server, credentials) for server in self._servers}
        files = Tree()
        # The same setting can mean something else when it comes from another file than the user's.
        files[".claude/settings.json"] = File(json.dumps(account.preferences.settings).encode())
        files[".skilled/shell.sh"] = File("\n".join(shell).encode())
        files[".skilled/settings.json"] = File(json.dumps(self._settings()).encode())
        files[".skilled/mcp.json"] = File(json.dumps({"mcpServers": servers}).encode())
        return Tree(files | self._judges_skills(SKILLS))

    def _settings(self) -> dict[str, Any]:
        ours = [f"**/{folder}/**" for folder in (PLUGINS, NESTED)]
        excluded = {"claudeMdExcludes": [*surroundings.memory_patterns(self._sandbox), *ours]}
        if self._task.plugin_folders:
            excluded["disabledMcpjsonServers"] = surroundings.project_servers(self._sandbox)
        confined = self._confined and not self._task.output_schema
        walls = confinement.settings(self._sandbox, self._task.hidden_paths) if confined else {}
        overrides = {name: "off" for name in _STILL_BUNDLED if name not in self._task.skill_folders}
        hooks = walls.get("hooks", {}) | (_ALLOW_PLUGIN_TOOLS if self._task.plugin_folders else {})
        web = _NO_PROVIDER_WEB if self._task.limited_network else {}
        return {**_SETTINGS, **excluded, **web, **walls, "hooks": hooks, "skillOverrides": overrides}


def _server_entry(server: mcp.Server, credentials: set[str]) -> dict[str, Any]:
    if server.url:
        headers = {header: f"${{{variable}}}" for header, variable in server.headers.items()}
        return {"type": "http", "url": server.url, "headers": headers}
    withheld = dict.fromkeys(sorted(credentials - {*server.env}), "")
    return {"command": server.argv[0], "args": server.argv[1:], "env": withheld}
