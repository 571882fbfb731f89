"""The `copilot` engine."""

from collections.abc import Sequence
from dataclasses import replace

from skilled.errors import SkilledError
from skilled.plugin import Capabilities, Program, Sandbox
from skilled.plugin.conventions import Conventions
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.engine import USUAL_CAPABILITIES, CliEngine
from skilled_plugins.engines.copilot import login
from skilled_plugins.engines.copilot.listing import CopilotListing
from skilled_plugins.engines.copilot.session import CopilotSession

_EFFORTS = ("low", "medium", "high", "xhigh", "max")


class Copilot(CliEngine):
    """Runs the GitHub Copilot CLI as the agent."""

    conventions = Conventions(
        providers=["github"],
        # Not .github, whose workflows may be the work that is judged. As a judge, it is told to read nothing there.
        settings=[".agents", ".claude", ".copilot", "AGENTS.md", "CLAUDE.md", "GEMINI.md"],
        skill_folders=CopilotListing.folders,
        tools={
            "shell": ["Bash"],
            "read": ["Read"],
            "write": ["create", "edit", "apply_patch"],
            "list": ["glob"],
            "search": ["Grep"],
            "skill": ["Skill"],
            "web": ["web_fetch", "web_search"],
            "subagent": ["task"],
        },
    )
    skill_listing = CopilotListing()
    session = CopilotSession

    @property
    def capabilities(self) -> Capabilities:
        return replace(USUAL_CAPABILITIES, enforces_max_turns=True, takes_pictures=True)

    def programs(self) -> Sequence[Program]:
        return [replace(program, unpacks_to="COPILOT_PKG_CACHE_HOME") for program in super().programs()]

    def find_account(self) -> Account:
        return login.find_account(self.model)

    def find_address(self) -> str | None:
        return login.find_address(self.model)

    def model_addresses(self) -> Sequence[str]:
        return [address] if (address := self.find_address()) else login.github_addresses()

    def efforts(self, account: Account) -> Sequence[str]:
        """For Anthropic's protocol it would turn a lower one into 'high'."""
        return _EFFORTS if account.protocol == "anthropic" else ("none", "minimal", *_EFFORTS)

    def model_and_effort(self, sandbox: Sandbox, account: Account) -> tuple[str | None, str | None]:
        model, effort = super().model_and_effort(sandbox, account)
        if account.endpoint and not model:
            raise SkilledError("Copilot needs a model's name for a provider of your own. Give it with --model.")
        return account.env.get("COPILOT_PROVIDER_WIRE_MODEL") or model, effort
