"""The `claude_code` engine."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from skilled.plugin import AgentPlugin, Applied, Capabilities, Command, Sandbox
from skilled.plugin.conventions import Conventions
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.engine import USUAL_CAPABILITIES, CliEngine
from skilled_plugins.engines.claude_code import addresses, applied, confinement, folders, login
from skilled_plugins.engines.claude_code.listing import ClaudeListing
from skilled_plugins.engines.claude_code.session import QUIET, ClaudeSession


class ClaudeCode(CliEngine):
    """Runs the Claude Code CLI as the agent."""

    conventions = Conventions(
        providers=["anthropic"],
        settings=[".claude", "CLAUDE.md", "CLAUDE.local.md", ".mcp.json"],
        skill_folders=ClaudeListing.folders,
        plugin_manifests=[".claude-plugin/plugin.json"],
        private_files=["settings.local.json"],
        bracketed_keys=["argument-hint"],
        tools={
            "shell": ["Bash"],
            "read": ["Read"],
            "write": ["Write", "Edit", "NotebookEdit"],
            "list": ["Glob", "LS"],
            "search": ["Grep"],
            "skill": ["Skill"],
            "web": ["WebFetch", "WebSearch"],
            "subagent": ["Agent"],
        },
    )
    skill_listing = ClaudeListing()
    session = ClaudeSession

    @property
    def capabilities(self) -> Capabilities:
        return replace(USUAL_CAPABILITIES, reports_cost=True, enforces_max_turns=True, takes_pictures=True)

    def skill_folder_with(self, name: str, shared: Collection[str]) -> str:
        return folders.skill_folder(name, shared)

    def plugin_folder(self, plugin: AgentPlugin) -> str | None:
        return folders.plugin_folder(plugin) if plugin.format == "claude_code" else None

    def own_paths(self) -> Sequence[str]:
        return [".claude/.cc-writes"]

    def find_account(self) -> Account:
        return login.find_account(self.model)

    def find_address(self) -> str | None:
        return login.find_address(self.model)

    def model_addresses(self) -> Sequence[str]:
        return addresses.model_addresses(self._account())

    def has_credential_in(self, sandbox: Sandbox) -> bool:
        """Managed settings may hold one too."""
        return not sandbox.exec(Command(["claude", "auth", "status"], QUIET)).exit_code

    def obstacle(self, sandbox: Sandbox) -> str | None:
        return confinement.obstacle(sandbox)

    def applied(self, sandbox: Sandbox, account: Account, version: str) -> Applied:
        model, effort = applied.model_and_effort(sandbox, account)
        details = account.details | ({"model found": model} if model else {})
        return Applied(self.cli.protocol, account.provider, account.model or model, version, details, effort=effort)
