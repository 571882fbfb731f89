"""The `bubblewrap` sandbox: Linux namespaces around the programs that are already installed."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field, model_validator

from skilled.plugin import Block, Environment, Program, Provider, Say
from skilled.plugin.block import Many, Text
from skilled_plugins.sandboxes.host.settings import refuse_container_settings
from skilled_plugins.sandboxes.images import workspace_in_image


def _absolute(path: str) -> str:
    if not os.path.isabs(os.path.expanduser(path)):
        raise ValueError(f"'{path}' must begin with / or ~")
    if not os.path.normpath(path).strip("/"):
        raise ValueError("showing the whole machine would isolate nothing")
    return path


class BubblewrapOptions(Block):
    """More of this machine to show in the sandbox: programs by name, and folders."""

    programs: Many[Text] = ()
    read_only: Many[Annotated[Text, AfterValidator(_absolute)]] = ()


class Bubblewrap(Environment):
    """Runs this machine's programs in Linux namespaces, with no daemon and no image."""

    isolated: ClassVar[bool] = True
    can_deny_network: ClassVar[bool] = True
    can_filter_network: ClassVar[bool] = True

    kwargs: BubblewrapOptions = Field(default_factory=BubblewrapOptions)

    @model_validator(mode="after")
    def _can_be_honoured(self) -> Self:
        refuse_container_settings(self, "the sandbox 'bubblewrap' runs this machine's programs")
        workspace_in_image(self)
        return self

    @property
    def shared_by_trials(self) -> str | None:
        """Only `allow_all` shares the network. A socket leads to a service even when it is read-only."""
        if self.network_policy == "allow_all":
            return "this machine's ports"
        for path in map(Path, map(os.path.expanduser, self.kwargs.read_only)):
            if os.path.exists(path) and (path.is_socket() or any(map(path.is_relative_to, ("/run", "/var/run")))):
                return f"the service at {path}"
        return None

    def prepare(self, programs: Sequence[Program], say: Say) -> Provider:
        from skilled_plugins.sandboxes.bubblewrap.provider import BubblewrapProvider

        return BubblewrapProvider(self, programs)
