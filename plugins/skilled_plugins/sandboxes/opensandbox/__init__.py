"""The `opensandbox` sandbox: one remote sandbox a trial, from an OpenSandbox server."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from skilled.errors import SkilledError
from skilled.plugin import Block, Environment, Program, Provider, Say
from skilled.plugin.block import Seconds, Text
from skilled_plugins.sandboxes.images import workspace_in_image

SHORTEST_LIFE_SECONDS = 60
Extensions = Annotated[
    dict[str, str], BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) else value)
]
"""A mapping, which may be written as JSON text."""


class OpenSandboxOptions(Block):
    """The server's address, and what to ask of it for each sandbox."""

    base_url: Text | None = Field(None, pattern="^https?://.")
    request_timeout_seconds: Seconds = 120
    cpu: Text = "1"
    memory: Text = "4Gi"
    extensions: Extensions = Field(default_factory=dict)
    file_transfer_parallelism: str | None = Field(None, exclude=True)
    """Accepted, and without effect: files travel in one archive."""


class OpenSandbox(Environment):
    """Runs trials on an OpenSandbox server.

    It claims neither isolation nor a closed network. Both are up to the server, whose default network
    policy filters only DNS.
    """

    kwargs: OpenSandboxOptions = Field(default_factory=OpenSandboxOptions)
    sandbox_template: Text | None = Field(None, exclude=True)
    """Another name for `image`, which comes first."""
    use_server_proxy: bool = Field(False, exclude=True)
    """Reach each sandbox through the server, where it cannot be reached directly."""
    metadata: dict[Text, str] = Field(default_factory=dict, exclude=True)
    """Labels for each sandbox. Like the proxy they change no trial, so they are in no fingerprint."""

    @model_validator(mode="before")
    @classmethod
    def _template_as_image(cls, data: Any) -> Any:
        is_needed = isinstance(data, dict) and data.get("sandbox_template") and not data.get("image")
        return data | {"image": data["sandbox_template"]} if is_needed else data

    @model_validator(mode="after")
    def _can_be_honoured(self) -> Self:
        if not self.image:
            raise ValueError("the opensandbox sandbox needs an image: set environment.image, or pass --image")
        if (self.sandbox_timeout_seconds or SHORTEST_LIFE_SECONDS) < SHORTEST_LIFE_SECONDS:
            raise ValueError(f"OpenSandbox needs a sandbox_timeout_seconds of at least {SHORTEST_LIFE_SECONDS}")
        workspace_in_image(self)
        return self

    def reach(self) -> None:
        _require_extra()

    def prepare(self, programs: Sequence[Program], say: Say) -> Provider:
        _require_extra()
        from skilled_plugins.sandboxes.opensandbox.sandbox import OpenSandboxProvider

        return OpenSandboxProvider(self, programs, say)


def _require_extra() -> None:
    """A suite validates without the extra, so loading this module does not need it."""
    if not find_spec("opensandbox"):
        raise SkilledError("the sandbox 'opensandbox' needs an extra: pip install 'skilled-eval[opensandbox]'")
