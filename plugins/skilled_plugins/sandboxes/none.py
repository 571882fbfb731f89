"""No isolation: a fresh folder, a clean environment, and no process left at the end."""

import itertools
from collections.abc import Sequence
from typing import Self

from pydantic import model_validator

from skilled.plugin.sandbox import Environment, Program, Provider, Sandbox, Say, SetupStep
from skilled.plugin.scratch import ScratchFolder
from skilled_plugins.sandboxes.descriptors import allow_many_descriptors
from skilled_plugins.sandboxes.host.keepers import Keepers
from skilled_plugins.sandboxes.host.sandbox import HostSandbox
from skilled_plugins.sandboxes.host.settings import refuse_container_settings


class NoSandbox(Environment):
    """Runs trials directly on this machine, each in a fresh folder."""

    @model_validator(mode="after")
    def _nothing_for_containers(self) -> Self:
        refuse_container_settings(self, "the sandbox 'none' runs on this machine")
        return self

    def prepare(self, programs: Sequence[Program], say: Say) -> Provider:
        return _Host(self)


class _Host:
    identity = ""

    def __init__(self, environment: Environment) -> None:
        self.pending_steps: Sequence[SetupStep] = environment.setup_steps
        self._variables, self._numbers = environment.variables(), itertools.count()
        allow_many_descriptors()
        self._folder = ScratchFolder()
        self._keepers = Keepers(self._folder.path)

    def open(self) -> Sandbox:
        folder = f"{self._folder.path}/{next(self._numbers)}"
        return HostSandbox(folder, self._variables, self._keepers.take(), self._keepers.give_back)

    def close(self) -> None:
        self._keepers.close()
        self._folder.close()
