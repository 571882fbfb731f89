"""The config.toml of a trial. A file, not flags: a version that lacks a key then warns instead of failing."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from skilled.contract.tree import FOLDER, File, Tree
from skilled.plugin import Command, Sandbox, Task
from skilled.plugin.variables import HOST_BASICS, PROXIES
from skilled_plugins.engines.agent_cli import mcp
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.program import caches
from skilled_plugins.engines.codex.confinement import permissions
from skilled_plugins.engines.codex.preferences import EFFORT

Config = dict[str, Any]
_FEATURES_OFF = (
    *("apps", "plugins", "enable_request_compression", "shell_snapshot", "unbounded_connection_retries"),
    "mcp_connection_sharing",  # It adds two seconds to every exit.
    "omit_skill_descriptions",  # Without its description the model cannot know when a Skill applies.
)
# Codex says how long it waits for a retry only in its log.
LOG = {"RUST_LOG": "error,codex_otel.trace_safe[{retry.delay_ms}]=trace"}
# And it says only there when a step begins, which a trigger test among other Skills needs to know.
STEP_LOG = {"RUST_LOG": LOG["RUST_LOG"] + ",codex_otel.trace_safe[{auth.env_openai_api_key_present}]=trace"}
_CLEAN_ROOM: Config = {
    "approval_policy": "never",
    "allow_login_shell": False,  # A login shell resets PATH.
    "check_for_update_on_startup": False,
    "cli_auth_credentials_store": "file",
    "project_root_markers": [],  # Nothing is looked for above the workspace.
    "analytics": {"enabled": False},
    "feedback": {"enabled": False},
    "features": dict.fromkeys(_FEATURES_OFF, False),
    "skills": {"bundled": {"enabled": False}},
}


def trial_config(task: Task, account: Account, servers: Sequence[mcp.Server]) -> Config:
    hidden = {*LOG, *account.env, *mcp.variables(servers)} - {*task.variables}
    preferred = account.preferences.settings
    config = {**preferred, **_CLEAN_ROOM, **account.settings}
    config |= {table: preferred.get(table, {}) | _CLEAN_ROOM[table] for table in ("features", "skills")}
    config["shell_environment_policy"] = {"ignore_default_excludes": True, "exclude": sorted(hidden)}
    config["mcp_servers"] = {server.name: _server_entry(server, task) for server in servers}
    if task.limited_network:
        config["web_search"] = "disabled"
    if task.output_schema:
        # What is in a judge's workspace is material, so none of it may act as an instruction.
        config |= {"project_doc_max_bytes": 0, "web_search": "disabled"}
        config["skills"] = config["skills"] | {"include_instructions": bool(task.skill_folders)}
    return config | {key: value for key, value in (("model", account.model), (EFFORT, account.suite_effort)) if value}


def home_files(config: Config) -> Tree:
    text = "".join(f"{_toml(key)} = {_toml(value)}\n" for key, value in config.items())
    return Tree({".codex/config.toml": File(text.encode()), "tmp": FOLDER})


def variables(sandbox: Sandbox) -> dict[str, str]:
    temporary = f"{sandbox.home}/tmp"
    return {"CODEX_HOME": f"{sandbox.home}/.codex", "TMPDIR": temporary} | caches(temporary)


def obstacle(sandbox: Sandbox) -> str | None:
    """Why Codex's own sandbox cannot work on this machine."""
    sandbox.put(sandbox.home, home_files(_CLEAN_ROOM | permissions(confined=True)))
    done = sandbox.exec(Command(["codex", "sandbox", "-P", "skilled", "--", "true"], variables(sandbox)))
    return done.complaint.rpartition("\n")[2] or "its sandbox does not start" if done.exit_code else None


def _server_entry(server: mcp.Server, task: Task) -> Config:
    entry = {"required": True, "default_tools_approval_mode": "approve", "startup_timeout_sec": mcp.START_SECONDS}
    if server.url:
        return entry | {"url": server.url, "env_http_headers": server.headers}
    variables = [*HOST_BASICS, *PROXIES, *task.variables, *server.env]
    return entry | {"command": server.argv[0], "args": server.argv[1:], "env_vars": variables}


def _toml(value: Any) -> str:
    """TOML writes strings, numbers and booleans as JSON does."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
