"""An MCP server that a suite gives to the agent."""

import os
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from skilled.plugin.block import Block, Data, Many, Text, VariableName
from skilled.plugin.credentials import header_secrets, secrets_filled_into, variables_named_in
from skilled.plugin.documents import read_block
from skilled.plugin.sandbox import Program
from skilled.plugin.secret_values import secrets_among, secrets_handed_in
from skilled.plugin.sources import sources

Transport = Literal["stdio", "http"]


class ToolResponse(Block):
    """What one tool of a mocked server answers."""

    default: Data = None


class McpConfig(Block):
    """The content of a `config_ref` file."""

    transport: Transport | None = None
    endpoint: Text | None = None
    headers: dict[Text, str] = Field(default_factory=dict)
    required_env: Many[VariableName] = ()
    tool_responses: dict[Text, ToolResponse] = Field(default_factory=dict)


def _read_config(name: Any, info: ValidationInfo) -> Any:
    return read_block(McpConfig, name, sources(info)) if isinstance(name, str) else name


class McpServer(Block):
    """An entry of `mcp.servers`. Host variables in `endpoint` and `headers` are filled in where the trial runs."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
    mode: Literal["real", "mocked"] = "real"
    transport: Transport | None = None
    command: Text | None = None
    args: Many[str] = ()
    endpoint: Text | None = None
    config_ref: Annotated[McpConfig, BeforeValidator(_read_config, json_schema_input_type=str)] = Field(
        default_factory=McpConfig
    )

    @property
    def url(self) -> str | None:
        """Where a real server listens, or None if it is a command."""
        transport = self.transport or self.config_ref.transport or ("stdio" if self.command else "http")
        return self.endpoint or self.config_ref.endpoint if transport == "http" else None

    def programs(self) -> list[Program]:
        """What a real stdio server needs of the host, for a sandbox that shows only what it is told to."""
        if self.mode != "real" or self.url or not self.command:
            return []
        files = [word for word in (self.command, *self.args) if word.startswith("/") and os.path.isfile(word)]
        return [Program(name) for name in (files if "/" in self.command else [self.command, *files])]

    def host_variables(self) -> dict[str, str]:
        required = {name: os.environ[name] for name in self.config_ref.required_env if name in os.environ}
        named = required | variables_named_in([self.url or "", *self.args, *self.config_ref.headers.values()])
        return {name: value for name, value in named.items() if name not in self._filled_in()}

    def secrets(self) -> dict[str, str]:
        return (
            secrets_among({"endpoint": self.url or ""}) | secrets_handed_in(self.host_variables()) | self._filled_in()
        )

    def _filled_in(self) -> dict[str, str]:
        return secrets_filled_into({"endpoint": self.url or ""}) | header_secrets(self.config_ref.headers)

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if self.mode == "mocked" and not self.config_ref.tool_responses:
            raise ValueError("a mocked server needs a config_ref file with tool_responses")
        wants_http = (self.transport or self.config_ref.transport) == "http"
        if self.mode == "real" and not self.url and (wants_http or not self.command):
            raise ValueError("a real server needs a command (stdio) or an endpoint (http)")
        return self
