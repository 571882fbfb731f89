"""The base of an engine that drives an agent's command-line program."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import ClassVar

from pydantic import Field

from skilled.errors import SkilledError
from skilled.plugin import Applied, Capabilities, Command, Engine, Program, Sandbox, Session, Task
from skilled.plugin.credentials import provider_variable
from skilled.plugin.sharing import private_model_server
from skilled.plugin.skill_layout import levels_up
from skilled_plugins.engines.agent_cli import confinement
from skilled_plugins.engines.agent_cli.account import Account, FirstChoices, all_secrets, look_up
from skilled_plugins.engines.agent_cli.program import Cli, Options
from skilled_plugins.engines.agent_cli.session import CliSession

USUAL_CAPABILITIES = Capabilities(multi_turn=True, mcp=True, reports_activation=True, treats_skills_alike=True)


class CliEngine(Engine):
    """A subclass sets `session` and `conventions`, and writes `find_account`. The rest has defaults."""

    session: ClassVar[type[CliSession]]

    kwargs: Options = Field(default_factory=Options)

    @abstractmethod
    def find_account(self) -> Account:
        """How to reach the model, from the suite, the variables and the user's own set-up. Asked before each turn."""

    def find_address(self) -> str | None:
        """The model's server, unless it is the vendor's. Write this if `find_account` may run a program."""
        return look_up(self.find_account, self.model).endpoint

    def has_credential_in(self, sandbox: Sandbox) -> bool:
        """Whether the suite's variables or an image hold a credential that the account lacks."""
        return any(not sandbox.exec(Command(["printenv", name])).exit_code for name in self.cli.key_variables)

    def obstacle(self, sandbox: Sandbox) -> str | None:
        """Why the agent cannot be confined on this machine."""
        return confinement.obstacle(sandbox)

    def efforts(self, account: Account) -> Sequence[str]:
        """The levels that a suite may ask for."""
        return ()

    def model_and_effort(self, sandbox: Sandbox, account: Account) -> tuple[str | None, str | None]:
        """Those that a request would have. An effort that the suite asks for and would not get is refused."""
        if account.suite_effort not in (None, *(levels := self.efforts(account))):
            fix = f"Choose one of: {', '.join(levels)}." if levels else "It cannot be given any, so remove it."
            raise SkilledError(f"{self.cli.title} has no effort '{account.suite_effort}'. {fix}")
        return account.model, account.suite_effort

    def warnings(self, account: Account) -> list[str]:
        """What to tell the user before a run."""
        no_limit = f"{self.cli.title} cannot enforce max_turns, so only timeout_seconds ends an agent that loops"
        return [] if self.capabilities.enforces_max_turns else [no_limit]

    def applied(self, sandbox: Sandbox, account: Account, version: str) -> Applied:
        """What `check` reports once nothing is in the way."""
        model, effort = self.model_and_effort(sandbox, account)
        protocol = account.protocol or self.cli.protocol
        return Applied(protocol, account.provider, model, version, account.details, self.warnings(account), effort)

    @property
    def cli(self) -> Cli:
        return self.session.cli

    @property
    def capabilities(self) -> Capabilities:
        return USUAL_CAPABILITIES

    @property
    def shared_by_trials(self) -> str | None:
        """A trial gets no refresh token, so a login can be shared."""
        return private_model_server(self.find_address())

    def skill_folder(self, name: str) -> str:
        return f"{self.conventions.skill_folders[0]}/{name}"

    def skill_folder_with(self, name: str, shared: Collection[str]) -> str:
        """If the CLI finds it there, a Skill lies deep enough for its shared files to keep clear of the case's."""
        can_lie_deeper = self.skill_listing is not None and self.skill_listing.searches_below
        return self.skill_folder("_/" * (levels_up(shared) - 2) * can_lie_deeper + name)

    def programs(self) -> Sequence[Program]:
        return [self.cli.program(self.version)]

    def check(self, sandbox: Sandbox) -> Applied:
        version, account = self.cli.version(sandbox, self.version), self._account()
        if not (account.has_credential or self.has_credential_in(sandbox)):
            raise SkilledError(f"{self.cli.title} has no credential. {self._credential_advice(account)}")
        if self.kwargs.confines(sandbox) and (reason := self.obstacle(sandbox)):
            raise self.cli.cannot_confine(reason)
        return self.applied(sandbox, account, version)

    def _credential_advice(self, account: Account) -> str:
        """The key of the CLI's usual provider is of no use to a suite that names another."""
        if not (provider := self.model.provider) or provider == account.provider:
            return self.cli.credential_advice
        key, address = (provider_variable(provider, setting) for setting in ("api_key", "base_url"))
        return f"For the provider '{provider}', set {key} and {address}, or choose another with --provider."

    def start(self, sandbox: Sandbox, task: Task) -> Session:
        return self.session(sandbox, task, self._account, self.kwargs.confines(sandbox))

    def secrets(self) -> Mapping[str, str]:
        return all_secrets(self._account)

    @cached_property
    def _choices(self) -> FirstChoices:
        return FirstChoices()

    def _account(self) -> Account:
        return self._choices.hold(self.model, look_up(self.find_account, self.model))
