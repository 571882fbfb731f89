"""A question to a model and its answer, whichever protocol carries them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic import JsonValue

from skilled.contract.evidence import Fault
from skilled.contract.file import SentPicture
from skilled.contract.usage import Usage

Ending = Literal["finished", "cut off", "filtered", "failed"]


class ChatMessage(NamedTuple):
    """One message of a conversation."""

    role: Literal["user", "assistant"]
    text: str
    pictures: Sequence[SentPicture] = ()


@dataclass(frozen=True)
class ModelQuestion:
    """All that a model is sent. What is None is left to the server."""

    system: str
    messages: Sequence[ChatMessage]
    schema: Mapping[str, JsonValue] | None = None
    max_tokens: int | None = None
    effort: str | None = None
    caches_system: bool = False
    """Many calls will start with this system prompt, so it is worth asking the server to keep it."""
    more: Mapping[str, JsonValue] = field(default_factory=dict)
    """Further fields of the request's body."""


@dataclass(frozen=True)
class ModelAnswer:
    """What came of a call. One that failed has a `fault`, and still says what it spent."""

    text: str = ""
    usage: Usage = field(default_factory=Usage)
    model: str | None = None
    ending: Ending = "finished"
    fault: Fault | None = None
    waited_seconds: float = 0
    """The time that went on requests that were refused, and on the pauses after them."""


class HttpRequest(NamedTuple):
    """A POST to a model's API."""

    url: str
    headers: dict[str, str]
    body: dict[str, Any]
