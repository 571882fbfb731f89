"""The `chat` engine."""

import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from skilled.contract.usage import Usage
from skilled.errors import SkilledError
from skilled.plugin import Applied, Block, Capabilities, Engine, Sandbox, Session, Task
from skilled.plugin.block import Data, Positive, Text
from skilled.plugin.skill_layout import levels_up

if TYPE_CHECKING:
    from skilled_plugins.model_api.endpoint import Endpoint

WHO = "the chat engine"
Dollars = Annotated[float, Field(ge=0)]
_VENDORS_MODELS = {"anthropic": r"claude-", "openai": r"gpt-\d|o\d"}
_OWN_FIELDS = ("model", "messages", "system", "stream", "tools", "max_tokens", "max_completion_tokens")


class Price(Block):
    """What a model costs, in US dollars for a million tokens. The cache's prices default to the most they can be."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None

    def cost_of(self, usage: Usage) -> float:
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input * 1.25 if self.cache_write is None else self.cache_write
        cached = usage.cache_read_tokens * read + usage.cache_write_tokens * write
        return (usage.input_tokens * self.input + usage.output_tokens * self.output + cached) / 1e6


def _not_our_own(body: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if own := next((key for key in _OWN_FIELDS if key in body), None):
        raise ValueError(f"cannot set '{own}', which the engine decides")
    return body


class ChatOptions(Block):
    """The `kwargs` of the `chat` engine."""

    protocol: Literal["anthropic", "openai"] | None = None
    max_tokens: Positive | None = None
    temperature: Annotated[float, Field(ge=0)] | None = None
    pictures: bool | None = None
    body: Annotated[dict[Text, Data], AfterValidator(_not_our_own)] = Field(default_factory=dict)
    # By model, so that --model cannot inherit another's. They change no answer, so no fingerprint has them.
    prices: dict[Text, Price] = Field(default_factory=dict, exclude=True)


class Chat(Engine):
    """Calls a model's API, with the text of the Skills and no tools."""

    name: Text = "chat"
    kwargs: ChatOptions = Field(default_factory=ChatOptions)

    @model_validator(mode="after")
    def _has_no_version(self) -> Self:
        if self.version:
            raise ValueError("the chat engine runs no program, so it has no 'version' that could be checked")
        return self

    @property
    def capabilities(self) -> Capabilities:
        pictures = self.kwargs.pictures
        return Capabilities(
            multi_turn=True,
            reports_cost=self.price is not None,
            in_sandbox=False,
            has_tools=False,
            takes_pictures=self._provider in _VENDORS_MODELS if pictures is None else pictures,
        )

    @property
    def shared_by_trials(self) -> str | None:
        from skilled.plugin.sharing import private_model_server

        return private_model_server(self.endpoint().base_url)

    @property
    def price(self) -> Price | None:
        """That of its model, whose name may be written with its provider or without."""
        name, prices = (self.model.name or "").removeprefix(f"{self._provider}/"), self.kwargs.prices
        return prices.get(f"{self._provider}/{name}") or prices.get(name)

    def endpoint(self) -> "Endpoint":
        from skilled_plugins.model_api.endpoint import Endpoint

        protocol = self.kwargs.protocol or ("anthropic" if self._provider == "anthropic" else "openai")
        return Endpoint.of(self.model.model_copy(update={"provider": self._provider}), protocol)

    def skill_folder(self, name: str) -> str:
        return self.skill_folder_with(name, ())

    def skill_folder_with(self, name: str, shared: Collection[str]) -> str:
        return f".skills/{'_/' * (levels_up(shared) - 1)}{name}"

    def secrets(self) -> Mapping[str, str]:
        return self.endpoint().secrets

    def check(self, sandbox: Sandbox) -> Applied:
        from urllib.parse import urlsplit

        if not (self.model.name and (self._provider or self.model.base_url)):
            lack = f"does not know who serves '{self.model.name}'" if self.model.name else "has no default model"
            raise SkilledError(
                f"{WHO} {lack}. Name one as PROVIDER/MODEL, such as anthropic/claude-haiku-4-5, "
                "or give the 'name' and 'base_url' of a model on your own server."
            )
        (endpoint := self.endpoint()).require_usable(WHO)
        return Applied(
            endpoint.protocol,
            endpoint.provider,
            endpoint.model,
            details={"endpoint": urlsplit(endpoint.origin).hostname or ""},
            warnings=[endpoint.why_no_key] if endpoint.withholds_key else [],
            effort=self.model.effort,
        )

    def start(self, sandbox: Sandbox, task: Task) -> Session:
        from skilled_plugins.engines.chat.session import ChatSession

        return ChatSession(self, sandbox, task)

    @property
    def _provider(self) -> str | None:
        """Beside a `base_url`, a name is the server's own, and a slash in it means nothing."""
        if self.model.provider or self.model.base_url:
            return self.model.provider
        head, slash, _ = (self.model.name or "").partition("/")
        return head if slash else next((name for name, its in _VENDORS_MODELS.items() if re.match(its, head)), None)
