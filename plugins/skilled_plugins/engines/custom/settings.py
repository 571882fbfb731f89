"""The `engine.custom` block."""

import json
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, PrivateAttr, ValidationInfo, model_validator

from skilled.plugin import Block
from skilled.plugin.block import Data, Many, MaybeEmpty, Seconds, Text, VariableName, WorkspacePath
from skilled.plugin.documents import texts_in
from skilled.plugin.files import MAX_TREE_BYTES
from skilled.plugin.sources import naming_path, read_file, sources
from skilled_plugins.engines.custom.placeholders import names_in, private, public

INPUT_FILE, OUTPUT_FILE = "inputs/messages.json", "outputs/session-result.json"
SCRIPT_ENDINGS = (".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl")


def _from_workspace(path: Any) -> Any:
    if isinstance(path, str) and names_in(path := path.removeprefix("${workspace}/")):
        raise ValueError("should be a path in the workspace, without placeholders")
    return path


def _structured(body: JsonValue) -> JsonValue:
    """A body written as JSON text is read as data, so that a prompt can never break out of its quotes."""
    if isinstance(body, str) and body.lstrip().startswith(("{", "[")):
        try:
            body = json.loads(body)
        except ValueError as error:
            raise ValueError(f"is not JSON ({error}); put quotes around each placeholder") from None
    for text in texts_in(body):
        private(text)
    return body


Argument = Annotated[str, AfterValidator(public)]
Private = Annotated[MaybeEmpty, AfterValidator(private)]
InWorkspace = Annotated[WorkspacePath, BeforeValidator(_from_workspace)]


class LocalCommand(Block):
    """The `local` block: a command to run in the sandbox."""

    command: Annotated[Text, AfterValidator(public)]
    args: Many[Argument] = ()
    cwd: Argument | None = None
    input_file: InWorkspace = INPUT_FILE
    output_file: InWorkspace | None = None
    _carried: dict[str, bytes] = PrivateAttr(default_factory=dict)
    _in_skill: set[str] = PrivateAttr(default_factory=set)

    @model_validator(mode="after")
    def _read_own_programs(self, info: ValidationInfo) -> Self:
        suite = sources(info)
        for word in self.program_words:
            if not word.startswith("/") and ((start := suite.start_of(word)) / word).is_file():
                with naming_path(word):
                    self._carried[word] = read_file(suite.locate(word), MAX_TREE_BYTES)
                if start == suite.start_of(".") and (start / "SKILL.md").is_file():
                    self._in_skill.add(word)
        return self

    def starts_at_skill(self, word: str) -> bool:
        """Whether a carried program's path starts at the Skill, and not at skilled.yaml or at a suite outside it."""
        return word in self._in_skill

    @property
    def program_words(self) -> list[str]:
        """The command if it is a path, and the first argument that names a script."""
        scripts = [word for word in self.args if word.endswith(SCRIPT_ENDINGS) and "\n" not in word and len(word) < 255]
        return [self.command, *scripts[:1]] if "/" in self.command else scripts[:1]

    @cached_property
    def carried(self) -> dict[str, bytes]:
        """The programs that lie under the Skill root. They travel with the suite, into any sandbox."""
        return self._carried


class Upload(Block):
    """An entry of `http.files`: what to send from the workspace."""

    path: InWorkspace
    required: bool = True


class HttpCall(Block):
    """The `http` block: a service to call."""

    url: Annotated[Text, AfterValidator(private)]
    method: Annotated[Literal["POST", "PUT", "PATCH"], BeforeValidator(lambda word: str(word).upper())] = "POST"
    headers: dict[Text, Private] = Field(default_factory=dict)
    request_body: Annotated[Data, AfterValidator(_structured)] = "${session_input}"
    files: tuple[Upload, ...] = ()


class CustomSettings(Block):
    """The `custom` block: how to reach the agent and read its answer."""

    transport: Literal["local", "http"] | None = None
    response_format: Literal["session_result", "text"] = "session_result"
    conversation_mode: Literal["batch", "stateful"] = "batch"
    timeout_seconds: Seconds | None = None
    env: dict[VariableName, Private] = Field(default_factory=dict)
    kwargs: dict[Text, MaybeEmpty] = Field(default_factory=dict)
    local: LocalCommand | None = None
    http: HttpCall | None = None

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        given = [name for name in ("local", "http") if getattr(self, name)]
        if len(given) != 1 or self.transport not in (None, *given):
            raise ValueError(f"needs a '{self.transport or 'local'}' block, and no block for another transport")
        if self.conversation_mode == "stateful" and self.response_format == "text":
            raise ValueError("a stateful agent returns its session_id, so it needs response_format: session_result")
        if self.http and self.env:
            raise ValueError("'env' is for a local command; send values to a service in 'headers'")
        if self.http and "api_key" in names_in(self.http.url):
            raise ValueError("${api_key} belongs in 'headers' or 'request_body', not in the address")
        return self

    @property
    def public_templates(self) -> list[str]:
        return [self.local.command, *self.local.args, self.local.cwd or ""] if self.local else []

    @cached_property
    def placeholders(self) -> frozenset[str]:
        return frozenset(name for template in self.templates for name in names_in(template))

    @cached_property
    def templates(self) -> list[str]:
        remote = [self.http.url, *self.http.headers.values(), *texts_in(self.http.request_body)] if self.http else []
        return [*self.public_templates, *self.env.values(), *remote]
