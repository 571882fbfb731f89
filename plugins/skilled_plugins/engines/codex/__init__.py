"""The `codex` engine."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field

from skilled.plugin import Applied, Capabilities, Sandbox
from skilled.plugin.conventions import Conventions
from skilled_plugins.engines.agent_cli.account import Account
from skilled_plugins.engines.agent_cli.engine import USUAL_CAPABILITIES, CliEngine
from skilled_plugins.engines.agent_cli.program import Options
from skilled_plugins.engines.codex import applied, config, login
from skilled_plugins.engines.codex.listing import CodexListing
from skilled_plugins.engines.codex.session import CodexSession

_NO_CHAT = (
    "wire_api: chat cannot be honoured, since this Codex speaks only the Responses API, which is tried instead. "
    "If the provider offers only Chat Completions, use an engine that speaks that, such as qwen_code"
)


class CodexOptions(Options):
    """Its further `kwargs` are those of skill-up's suites. They change no trial, so they are in no fingerprint."""

    wire_api: Literal["responses", "chat"] = Field("responses", exclude=True)
    max_jsonl_record_bytes: str | None = Field(None, exclude=True)
    max_jsonl_output_bytes: str | None = Field(None, exclude=True)


class Codex(CliEngine):
    """Runs the Codex CLI as the agent."""

    conventions = Conventions(
        providers=["openai"],
        settings=[".agents", ".codex", "AGENTS.md", "AGENTS.override.md"],
        skill_folders=CodexListing.folders,
        skill_settings=["agents/*.yaml"],
        tools={"shell": ["Bash"], "write": ["apply_patch"], "web": ["WebSearch"], "subagent": ["spawn_agent"]},
    )
    skill_listing = CodexListing()
    session = CodexSession

    kwargs: CodexOptions = Field(default_factory=CodexOptions)

    @property
    def capabilities(self) -> Capabilities:
        return replace(USUAL_CAPABILITIES, takes_pictures=True)

    def find_account(self) -> Account:
        return login.find_account(self.model)

    def find_address(self) -> str | None:
        return login.find_address(self.model)

    def model_addresses(self) -> Sequence[str]:
        return login.model_addresses(self._account())

    def obstacle(self, sandbox: Sandbox) -> str | None:
        return config.obstacle(sandbox)

    def applied(self, sandbox: Sandbox, account: Account, version: str) -> Applied:
        found = super().applied(sandbox, account, version)
        return replace(found, warnings=[*found.warnings, _NO_CHAT]) if self.kwargs.wire_api == "chat" else found

    def model_and_effort(self, sandbox: Sandbox, account: Account) -> tuple[str | None, str | None]:
        return applied.model_and_effort(sandbox, account)
