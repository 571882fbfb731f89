"""The `docker` sandbox: one container a trial, from an image that is prepared once."""

import contextlib
import re
from collections.abc import Sequence
from typing import Annotated, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from skilled.plugin import Block, Environment, Program, Provider, Say
from skilled.plugin.block import Positive, Text
from skilled_plugins.sandboxes.images import workspace_in_image


def _bytes(size: object) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmg])i?)?b?", str(size).lower())
    if not match or (count := float(match[1]) * 1024 ** " kmg".index(match[2] or " ")) < 6 * 1024**2:
        raise ValueError(f"'{size}' is not a size of at least 6m, such as 512m or 4g")
    return int(count)


class DockerOptions(Block):
    """Each container's limits, network and user."""

    memory: Annotated[int, BeforeValidator(_bytes)] = 4 * 1024**3
    pids: Positive = Field(2048, ge=32)
    cpus: float | None = Field(None, ge=0.01)
    network: Text | None = None
    user: Text | None = None
    relay_image: Text = "debian:stable-slim"


class Docker(Environment):
    """Runs each trial in a container of its own."""

    isolated: ClassVar[bool] = True
    can_deny_network: ClassVar[bool] = True
    can_filter_network: ClassVar[bool] = True

    kwargs: DockerOptions = Field(default_factory=DockerOptions)

    @model_validator(mode="after")
    def _can_be_honoured(self) -> Self:
        if not self.image:
            raise ValueError(
                "the docker sandbox needs an image, such as node:22-bookworm: set environment.image, or pass --image"
            )
        if self.kwargs.network and self.network_policy != "allow_all":
            raise ValueError(f"kwargs.network cannot be joined under network_policy: {self.network_policy}")
        workspace_in_image(self)
        return self

    @property
    def shared_by_trials(self) -> str | None:
        """Nothing is mounted. A network is joined for the sake of what is on it, and `host` has the host's ports."""
        network = self.kwargs.network
        return None if network in (None, "bridge", "default", "none") else f"the Docker network '{network}'"

    def reach(self) -> str:
        from skilled_plugins.sandboxes.docker import daemon

        with contextlib.closing(api := daemon.connect(timeout=5)), daemon.blame(api, "answer"):
            return f"Docker {api.version()['Version']}"

    def prepare(self, programs: Sequence[Program], say: Say) -> Provider:
        from skilled_plugins.sandboxes.docker.provider import DockerProvider

        return DockerProvider(self, programs, say)
