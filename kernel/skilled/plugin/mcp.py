"""An MCP server that a suite gives to the agent."""

import os
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, ValidationInfo, model_validator

from skilled.plugin.block import Block, Data, Many, Text, VariableName
from skilled.plugin.credentials import header_secrets, secrets_filled_into, variables_named_in
from skilled.plugin.documents import read_block
from skilled.plugin.sandbox import Program
from skilled.plugin.secret_values import secrets_among, secrets_handed_in
from skilled.plugin.sources import sources

BUILT_IN_MOCK = "filesystem"
Transport = Annotated[
    Literal["stdio", "http", "streamable_http", "streamable-http"],
    AfterValidator(lambda name: "stdio" if name == "stdio" else "http"),
]
_WithHostVariables = Annotated[str, AfterValidator(lambda text: re.sub(r"\A\$([A-Za-z_]\w*)\Z", r"${\1}", text))]
"""Text with `${VAR}` in it. A whole value may also be written `$VAR`."""


class ToolResponse(Block):
    """What one tool of a mocked server answers."""

    default: Data = None


def _as_response(value: Any) -> Any:
    if isinstance(value, ToolResponse):
        return value
    if not (isinstance(value, dict) and "default" in value):
        return {"default": value}
    if value.keys() != {"default"}:
        raise ValueError("a tool has one answer, its 'default'. Put all that it is to say under that key")
    return value


_Response = Annotated[ToolResponse, BeforeValidator(_as_response, json_schema_input_type=Any)]


class MockedTool(Block):
    """An entry of a mocked server's `tools`: how the tool is listed, and what it answers."""

    description: str = ""
    input_schema: dict[str, Data] = Field(default_factory=dict)
    """It is shown to the agent, and no call is checked against it."""
    response: _Response | None = None
    is_error: bool = False

    @property
    def answer(self) -> JsonValue:
        return self.response.default if self.response else None

    @model_validator(mode="before")
    @classmethod
    def _null_is_an_answer(cls, data: Any) -> Any:
        is_null = isinstance(data, dict) and data.get("response", "") is None
        return data | {"response": ToolResponse()} if is_null else data

    @model_validator(mode="after")
    def _takes_an_object(self) -> Self:
        if self.input_schema and self.input_schema.get("type") != "object":
            raise ValueError("input_schema needs 'type: object'")
        return self


class McpConfig(Block):
    """The content of a `config_ref` file."""

    transport: Transport | None = None
    command: Text | None = None
    args: Many[str] = ()
    env: dict[VariableName, _WithHostVariables] = Field(default_factory=dict)
    endpoint: _WithHostVariables | None = None
    headers: dict[Text, _WithHostVariables] = Field(default_factory=dict)
    required_env: Many[VariableName] = ()
    tools: dict[Text, MockedTool] = Field(default_factory=dict)
    tool_responses: dict[Text, _Response] = Field(default_factory=dict)

    @property
    def mocked_tools(self) -> dict[str, MockedTool]:
        """Those of `tools` and of `tool_responses`, each with its response."""
        return self.tools | {
            name: self.tools.get(name, MockedTool()).model_copy(update={"response": response})
            for name, response in self.tool_responses.items()
        }

    @model_validator(mode="after")
    def _one_response_each(self) -> Self:
        for name, tool in self.tools.items():
            if not tool.response and name not in self.tool_responses:
                raise ValueError(f"the tool '{name}' needs a 'response'")
            if tool.response and name in self.tool_responses:
                raise ValueError(f"the tool '{name}' has a response under both 'tools' and 'tool_responses'")
        return self


def _read_config(name: Any, info: ValidationInfo) -> Any:
    return read_block(McpConfig, name, sources(info)) if isinstance(name, str) else name


class McpServer(Block):
    """An entry of `mcp.servers`. Host variables in `endpoint` and `headers` are filled in where the trial runs."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]
    mode: Literal["real", "mocked"] = "real"
    transport: Transport | None = None
    command: Text | None = None
    args: Many[str] = ()
    endpoint: _WithHostVariables | None = None
    config_ref: Annotated[McpConfig, BeforeValidator(_read_config, json_schema_input_type=str)] = Field(
        default_factory=McpConfig
    )

    @property
    def argv(self) -> list[str]:
        """The command of a real stdio server, with its arguments. Empty if there is none."""
        command = self.command or self.config_ref.command
        return [command, *(self.args or self.config_ref.args)] if command else []

    @property
    def url(self) -> str | None:
        """Where a real server listens, or None if it is a command."""
        transport = self.transport or self.config_ref.transport or ("stdio" if self.argv else "http")
        return self.endpoint or self.config_ref.endpoint if transport == "http" else None

    def programs(self) -> list[Program]:
        """What a real stdio server needs of the host, for a sandbox that shows only what it is told to."""
        if self.mode != "real" or self.url or not self.argv:
            return []
        files = [word for word in self.argv if word.startswith("/") and os.path.isfile(word)]
        return [Program(name) for name in (files if "/" in self.argv[0] else [self.argv[0], *files])]

    def host_variables(self) -> dict[str, str]:
        required = {name: os.environ[name] for name in self.config_ref.required_env if name in os.environ}
        texts = [self.url or "", *self.argv[1:], *self.config_ref.headers.values(), *self.config_ref.env.values()]
        named = required | variables_named_in(texts)
        return {name: value for name, value in named.items() if name not in self._filled_in()}

    def secrets(self) -> dict[str, str]:
        written = {name: value for name, value in self.config_ref.env.items() if "${" not in value}
        found = secrets_among({"endpoint": self.url or "", **written})
        return found | secrets_handed_in(self.host_variables()) | self._filled_in()

    def _filled_in(self) -> dict[str, str]:
        config = self.config_ref
        return secrets_filled_into({"endpoint": self.url or "", **config.env}) | header_secrets(config.headers)

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if self.mode == "mocked" and not self.config_ref.mocked_tools and self.name != BUILT_IN_MOCK:
            needs = "a mocked server needs a config_ref file with tool_responses or tools"
            raise ValueError(f"{needs}, unless it is the built-in one named '{BUILT_IN_MOCK}'")
        wants_http = (self.transport or self.config_ref.transport) == "http"
        if self.mode == "real" and not self.url and (wants_http or not self.argv):
            raise ValueError("a real server needs a command (stdio) or an endpoint (http)")
        return self
