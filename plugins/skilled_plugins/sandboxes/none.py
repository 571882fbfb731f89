"""No isolation: a fresh folder, a clean environment, and no process left at the end."""

from collections.abc import Sequence
from typing import Self

from pydantic import model_validator

from skilled.plugin import Environment, Program, Provider, Say
from skilled_plugins.sandboxes.host.settings import refuse_container_settings


class NoSandbox(Environment):
    """Runs trials directly on this machine, each in a fresh folder."""

    @model_validator(mode="after")
    def _nothing_for_containers(self) -> Self:
        refuse_container_settings(self, "the sandbox 'none' runs on this machine")
        return self

    def prepare(self, programs: Sequence[Program], say: Say) -> Provider:
        from skilled_plugins.sandboxes.host.provider import HostProvider

        return HostProvider(self, programs)
