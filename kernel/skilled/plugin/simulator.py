"""The simulated user's interface. Plugins are named after the protocol that they speak."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from skilled.contract.evidence import TurnResult
from skilled.contract.usage import Usage
from skilled.plugin.block import Block, Seconds, Text


class UserTurn(NamedTuple):
    message: str | None
    """None when the user has nothing more to say."""
    usage: Usage


class Simulator(Block):
    """The suite's `user_simulator` block."""

    provider: Text | None = None
    protocol: Text | None = None
    model: Text
    timeout_seconds: Seconds = 60

    @abstractmethod
    def respond(self, so_far: Sequence[TurnResult], scenario: str | None, instruction: str | None) -> UserTurn:
        """The user's next message; with an instruction there must be one. Raise `FaultError` on failure."""

    def check(self) -> None:
        """Raise `SkilledError` if it cannot work, such as for want of a key. No model call."""

    def secrets(self) -> Mapping[str, str]:
        return {}
