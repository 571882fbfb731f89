"""The `codex` engine."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from pydantic import Field

from skilled.errors import SkilledError
from skilled.plugin import Applied, Capabilities, Command, Engine, Program, Sandbox, Session, Task
from skilled.plugin.conventions import Conventions
from skilled.plugin.sharing import private_model_server
from skilled.plugin.skill_layout import levels_up
from skilled_plugins.engines.agent_cli.account import Account, FirstChoices, all_secrets, look_up
from skilled_plugins.engines.agent_cli.program import Options
from skilled_plugins.engines.codex.applied import model_and_effort
from skilled_plugins.engines.codex.config import obstacle
from skilled_plugins.engines.codex.listing import CodexListing
from skilled_plugins.engines.codex.login import find_account, find_address
from skilled_plugins.engines.codex.session import CLI, SKILLS, CodexSession

_NO_TURN_LIMIT = "Codex cannot enforce max_turns, so only timeout_seconds ends an agent that loops"


class Codex(Engine):
    """Runs the Codex CLI as the agent."""

    conventions = Conventions(
        providers=["openai"],
        settings=[".agents", ".codex", "AGENTS.md", "AGENTS.override.md"],
        skill_folders=CodexListing.folders,
        skill_settings=["agents/*.yaml"],
        tools={"shell": ["Bash"], "write": ["apply_patch"]},
    )
    skill_listing = CodexListing()

    kwargs: Options = Field(default_factory=Options)

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(
            multi_turn=True, mcp=True, reports_activation=True, treats_skills_alike=True, takes_pictures=True
        )

    @property
    def shared_by_trials(self) -> str | None:
        """A trial gets no refresh token, so a login can be shared."""
        return private_model_server(find_address(self.model))

    def skill_folder(self, name: str) -> str:
        return f"{SKILLS}/{name}"

    def skill_folder_with(self, name: str, shared: Collection[str]) -> str:
        """It searches folders within its own, so a Skill can lie deep enough to keep clear of the case's files."""
        return self.skill_folder("_/" * (levels_up(shared) - 2) + name)

    def programs(self) -> Sequence[Program]:
        return [CLI.program(self.version)]

    def check(self, sandbox: Sandbox) -> Applied:
        version, account = CLI.version(sandbox, self.version), self._account()
        # The suite's variables or an image may hold a key that we cannot see.
        if not account.has_credential and sandbox.exec(Command(["printenv", "CODEX_API_KEY"])).exit_code:
            raise SkilledError("Codex has no credential. Set OPENAI_API_KEY, or run `codex login`.")
        if self.kwargs.confines(sandbox) and (reason := obstacle(sandbox)):
            raise CLI.cannot_confine(reason)
        model, effort = model_and_effort(sandbox, account)
        return Applied("openai", account.provider, model, version, account.details, [_NO_TURN_LIMIT], effort)

    def start(self, sandbox: Sandbox, task: Task) -> Session:
        return CodexSession(sandbox, task, self._account, self.kwargs.confines(sandbox))

    def secrets(self) -> Mapping[str, str]:
        return all_secrets(self._account)

    @cached_property
    def _choices(self) -> FirstChoices:
        return FirstChoices()

    def _account(self) -> Account:
        return self._choices.hold(self.model, look_up(find_account, self.model))
