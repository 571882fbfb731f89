"""The `gemini` engine."""

from collections.abc import Sequence
from dataclasses import replace

from skilled.plugin import Capabilities, Program
from skilled.plugin.conventions import Conventions
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.engine import USUAL_CAPABILITIES, CliEngine
from skilled_plugins.engines.gemini import login
from skilled_plugins.engines.gemini.listing import GeminiListing
from skilled_plugins.engines.gemini.models import is_routed
from skilled_plugins.engines.gemini.session import GeminiSession

_ROUTED = (
    "Gemini CLI chooses a model for each message, so trials may be answered by different ones. "
    "Name one with --model to compare like with like"
)


class Gemini(CliEngine):
    """Runs Gemini CLI as the agent."""

    conventions = Conventions(
        providers=["gemini"],
        settings=[".agents", ".gemini", ".geminiignore", "GEMINI.md"],
        skill_folders=GeminiListing.folders,
        tools={
            "shell": ["Bash"],
            "read": ["Read", "read_many_files"],
            "write": ["write_file", "replace"],
            "list": ["list_directory", "glob"],
            "search": ["Grep"],
            "skill": ["Skill"],
            "web": ["web_fetch", "google_web_search"],
            "subagent": ["invoke_agent"],
        },
    )
    skill_listing = GeminiListing()
    session = GeminiSession

    @property
    def capabilities(self) -> Capabilities:
        return replace(USUAL_CAPABILITIES, enforces_max_turns=True, takes_pictures=True)

    def programs(self) -> Sequence[Program]:
        """Compiling its code is a tenth of a short trial, so that is done once for all."""
        return [replace(program, unpacks_to="NODE_COMPILE_CACHE") for program in super().programs()]

    def find_account(self) -> Account:
        return login.find_account(self.model)

    def find_address(self) -> str | None:
        return login.find_connection(self.model).endpoint

    def model_addresses(self) -> Sequence[str]:
        return login.model_addresses(login.find_connection(self.model))

    def warnings(self, account: Account) -> list[str]:
        return [_ROUTED] if is_routed(account.model) else []
