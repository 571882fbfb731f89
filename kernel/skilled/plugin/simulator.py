"""The simulated user's interface. Plugins are named after the protocol that they speak."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from skilled.contract.evidence import TurnResult
from skilled.contract.usage import Usage
from skilled.plugin.block import Block, Seconds, Text


class UserTurn(NamedTuple):
    """A simulated user's next message, and what it cost to write."""

    message: str | None
    """None when the user has nothing more to say."""
    usage: Usage


class Simulator(Block):
    """A model that plays the user, and the `user_simulator` block that configures it.

    A plugin subclasses it and writes `respond`, which is called from several threads at once.
    """

    provider: Text | None = None
    protocol: Text | None = None
    model: Text
    timeout_seconds: Seconds = 60

    @property
    def shared_by_trials(self) -> str | None:
        """Optional. As for an engine."""
        return "the simulated user's server"

    @abstractmethod
    def respond(self, so_far: Sequence[TurnResult], scenario: str | None, instruction: str | None) -> UserTurn:
        """The user's next message; with an instruction there must be one. Raise `FaultError` on failure."""

    def check(self) -> None:
        """Check, with no model call, that it can work. Raise `SkilledError` if not, such as for want of a key."""

    def secrets(self) -> Mapping[str, str]:
        """Every credential that it uses, by a stable name, so that none is stored."""
        return {}
