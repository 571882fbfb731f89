"""A prepared Docker environment, which opens a container for each trial."""

import contextlib
import math
import shlex
from collections.abc import Sequence

from skilled.contract.evidence import FaultError
from skilled.plugin import Command, Program, Sandbox, Say, SetupStep
from skilled.plugin.variables import PROXIES
from skilled_plugins.sandboxes.descriptors import allow_many_descriptors
from skilled_plugins.sandboxes.docker import Docker, daemon
from skilled_plugins.sandboxes.docker.container import Container
from skilled_plugins.sandboxes.docker.image import ImageBuilder
from skilled_plugins.sandboxes.unpacking import IN_SANDBOX


class DockerProvider:
    """Prepares the image once, and opens a `Container` from it for each trial."""

    def __init__(self, settings: Docker, programs: Sequence[Program], say: Say) -> None:
        allow_many_descriptors()
        api = daemon.connect(settings.ready_timeout_seconds)
        with contextlib.closing(api), daemon.blame(api, f"prepare {settings.image}"):
            daemon.clear_leftovers(api)
            self.image = ImageBuilder(settings, api, say).build(programs)
        self._settings, self._api_version, self._say = settings, api.api_version, say
        self._variables = {each.unpacks_to: IN_SANDBOX for each in programs if each.unpacks_to}
        self._variables |= settings.variables(PROXIES)
        self.identity = self.image.identity
        self.pending_steps: Sequence[SetupStep] = settings.setup_steps[self.image.steps_built :]

    def open(self) -> Sandbox:
        container = Container(
            self._settings, self._api_version, self.image.id, self._variables, self.image.owner, self._say
        )
        with contextlib.ExitStack() as undo:
            undo.callback(container.close)
            container.limit_life(self._settings.sandbox_timeout_seconds or math.inf)
            if self.image.has_volumes:
                container.make_folders()
            if self._settings.entrypoint:
                _start_entrypoint(container, self._settings.entrypoint)
            undo.pop_all()
        return container

    def close(self) -> None:
        """Nothing to do: each container is closed by its trial, or goes with this process."""


def _start_entrypoint(container: Container, argv: Sequence[str]) -> None:
    script = 'command -v "$1" >/dev/null || exit; "$@" >/dev/null 2>&1 &'
    if container.exec(Command(["sh", "-c", script, "sh", *argv])).exit_code:
        raise FaultError("setup", f"the entrypoint {shlex.join(argv)} is not in the image")
