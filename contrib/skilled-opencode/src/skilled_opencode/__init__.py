"""The `opencode` engine for skilled."""

from collections.abc import Mapping, Sequence
from typing import Self

from pydantic import Field, model_validator

from skilled.errors import SkilledError
from skilled.plugin import Applied, Capabilities, Command, Engine, Program, Sandbox, Session, Task
from skilled.plugin.conventions import Conventions
from skilled.plugin.credentials import access
from skilled_opencode.config import SKILL_FOLDERS, find_access, home_files, variables
from skilled_opencode.effort import check_effort
from skilled_opencode.session import CLI, OpenCodeSession
from skilled_plugins.engines.agent_cli import confinement
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.program import Options

VENDORS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com"}
RIPGREP = Program("rg", install="apk add ripgrep || { apt-get update && apt-get install -y ripgrep; }")


class OpenCode(Engine):
    """Runs the opencode CLI as the agent."""

    conventions = Conventions(
        settings=[".opencode", "opencode.json", "opencode.jsonc", "AGENTS.md", "CLAUDE.md"],
        skill_folders=SKILL_FOLDERS,
        tools={
            "shell": ["Bash"],
            "read": ["Read"],
            "write": ["write", "edit", "apply_patch"],
            "list": ["glob", "list"],
            "search": ["Grep"],
            "skill": ["skill"],
            "web": ["webfetch", "websearch"],
            "subagent": ["task"],
        },
    )

    kwargs: Options = Field(default_factory=Options)

    @model_validator(mode="after")
    def _names_a_model(self) -> Self:
        if self.model.name in (None, "", "auto"):
            raise ValueError("opencode has no default model. Name one, as in `model: anthropic/claude-sonnet-4-5`")
        return self

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(
            multi_turn=True, mcp=True, reports_activation=True, reports_cost=True, enforces_max_turns=True
        )

    def skill_folder(self, name: str) -> str:
        return f"{SKILL_FOLDERS[0]}/{name}"

    def programs(self) -> Sequence[Program]:
        return [CLI.program(self.version), RIPGREP]

    def model_addresses(self) -> Sequence[str] | None:
        found = find_access(self.model)
        address = found.base_url or VENDORS.get(str(found.provider))
        return [address] if address else None

    def own_paths(self) -> Sequence[str]:
        return [".git/opencode"]

    def secrets(self) -> Mapping[str, str]:
        return access(self.model).secrets()

    def check(self, sandbox: Sandbox) -> Applied:
        if self.kwargs.confines(sandbox) and (reason := confinement.obstacle(sandbox)):
            raise CLI.cannot_confine(reason)
        found = find_access(self.model)
        # Without it the Skill tool tries a download in every trial, and a failure would look like the Skill's.
        if sandbox.exec(Command([RIPGREP.name, "--version"])).exit_code:
            raise SkilledError("opencode needs ripgrep (`rg`) to load a Skill. Install it.")
        details = Account(str(found.provider), found.model, endpoint=found.base_url).details
        version, effort = CLI.version(sandbox, self.version), self.model.effort
        if effort:
            sandbox.put(sandbox.home, home_files())
            check_effort(sandbox, variables(sandbox, Task("check"), found, ()), found, effort)
        return Applied(None, found.provider, found.model, version, details, effort=effort)

    def start(self, sandbox: Sandbox, task: Task) -> Session:
        return OpenCodeSession(sandbox, task, find_access(self.model), self.model.effort, self.kwargs.confines(sandbox))
