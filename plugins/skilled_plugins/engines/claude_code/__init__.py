"""The `claude_code` engine."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from pydantic import Field

from skilled.errors import SkilledError
from skilled.plugin import AgentPlugin, Applied, Capabilities, Command, Engine, Program, Sandbox, Session, Task
from skilled.plugin.conventions import Conventions
from skilled.plugin.sharing import private_model_server
from skilled_plugins.engines.agent_cli.account import Account, FirstChoices, all_secrets, look_up
from skilled_plugins.engines.agent_cli.program import Options
from skilled_plugins.engines.claude_code import folders
from skilled_plugins.engines.claude_code.applied import model_and_effort
from skilled_plugins.engines.claude_code.confinement import obstacle
from skilled_plugins.engines.claude_code.listing import ClaudeListing
from skilled_plugins.engines.claude_code.login import find_account, find_address
from skilled_plugins.engines.claude_code.session import CLI, QUIET, ClaudeSession


class ClaudeCode(Engine):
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
        },
    )
    skill_listing = ClaudeListing()

    kwargs: Options = Field(default_factory=Options)

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(
            multi_turn=True,
            mcp=True,
            reports_activation=True,
            reports_cost=True,
            enforces_max_turns=True,
            treats_skills_alike=True,
            takes_pictures=True,
        )

    @property
    def shared_by_trials(self) -> str | None:
        """A trial gets no refresh token, so a login can be shared."""
        return private_model_server(find_address(self.model))

    def skill_folder(self, name: str) -> str:
        return folders.skill_folder(name, ())

    def skill_folder_with(self, name: str, shared: Collection[str]) -> str:
        return folders.skill_folder(name, shared)

    def plugin_folder(self, plugin: AgentPlugin) -> str | None:
        return folders.plugin_folder(plugin) if plugin.format == "claude_code" else None

    def programs(self) -> Sequence[Program]:
        return [CLI.program(self.version)]

    def check(self, sandbox: Sandbox) -> Applied:
        version, account = CLI.version(sandbox, self.version), self._account()
        # The suite's variables, an image or managed settings may hold a credential that we cannot see.
        if not account.has_credential and sandbox.exec(Command(["claude", "auth", "status"], QUIET)).exit_code:
            raise SkilledError("Claude Code has no credential. Set ANTHROPIC_API_KEY, or run `claude auth login`.")
        if self.kwargs.confines(sandbox) and (reason := obstacle(sandbox)):
            raise CLI.cannot_confine(reason)
        model, effort = model_and_effort(sandbox, account)
        details = account.details | ({"model found": model} if model else {})
        return Applied("anthropic", account.provider, account.model or model, version, details, effort=effort)

    def start(self, sandbox: Sandbox, task: Task) -> Session:
        return ClaudeSession(sandbox, task, self._account, self.kwargs.confines(sandbox))

    def secrets(self) -> Mapping[str, str]:
        return all_secrets(self._account)

    def own_paths(self) -> Sequence[str]:
        return [".claude/.cc-writes"]

    @cached_property
    def _choices(self) -> FirstChoices:
        return FirstChoices()

    def _account(self) -> Account:
        return self._choices.hold(self.model, look_up(find_account, self.model))
