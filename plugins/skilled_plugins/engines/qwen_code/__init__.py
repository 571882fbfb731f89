"""The `qwen_code` engine."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from skilled.plugin import Capabilities, Command, Sandbox
from skilled.plugin.conventions import Conventions
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.engine import USUAL_CAPABILITIES, CliEngine
from skilled_plugins.engines.agent_cli.program import Options
from skilled_plugins.engines.qwen_code import login, settings
from skilled_plugins.engines.qwen_code.listing import QwenListing
from skilled_plugins.engines.qwen_code.session import OWN_PATHS, QwenSession


class QwenOptions(Options):
    """The `kwargs` of the `qwen_code` engine."""

    pictures: bool = False
    """The model takes pictures, so a judge is shown them."""


class QwenCode(CliEngine):
    """Runs the Qwen Code CLI as the agent."""

    conventions = Conventions(
        providers=["dashscope"],
        settings=[".qwen", ".agents", "QWEN.md", "AGENTS.md", ".qwenignore", ".mcp.json"],
        skill_folders=QwenListing.folders,
        tools={
            "shell": ["Bash"],
            "read": ["Read"],
            "write": ["write_file", "edit", "notebook_edit"],
            "list": ["glob", "list_directory"],
            "search": ["Grep"],
            "skill": ["Skill"],
            "web": ["web_fetch", "web_search"],
            "subagent": ["agent"],
        },
    )
    skill_listing = QwenListing()
    session = QwenSession

    kwargs: QwenOptions = Field(default_factory=QwenOptions)

    @property
    def capabilities(self) -> Capabilities:
        return replace(USUAL_CAPABILITIES, enforces_max_turns=True, takes_pictures=self.kwargs.pictures)

    def find_account(self) -> Account:
        return login.find_account(self.model)

    def has_credential_in(self, sandbox: Sandbox) -> bool:
        """The CLI starts from variables alone only if they hold all three."""
        return not sandbox.exec(Command(["printenv", "OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL"])).exit_code

    def model_addresses(self) -> Sequence[str] | None:
        return [address] if (address := self.find_address()) else None

    def efforts(self, account: Account) -> Sequence[str]:
        return "low", "medium", "high", "xhigh", "max"

    def model_and_effort(self, sandbox: Sandbox, account: Account) -> tuple[str | None, str | None]:
        model, _ = super().model_and_effort(sandbox, account)
        return model, settings.effort(account)

    def warnings(self, account: Account) -> list[str]:
        effort = settings.effort(account)
        unsure = f"Qwen Code is asked for the effort '{effort}', and does not say if it gives this model another"
        return [unsure] if effort else []

    def own_paths(self) -> Sequence[str]:
        return OWN_PATHS
