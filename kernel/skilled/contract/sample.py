"""Work that a case's author knows to be good or bad, with which the case's checks are tested."""

from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import JsonValue

from skilled.contract.tree import Tree


class SampleCall(NamedTuple):
    """A tool call in a sample, and what it returned."""

    name: str
    arguments: JsonValue
    result: str = ""
    turn: int | None = None
    """By default, the last."""


@dataclass(frozen=True, kw_only=True)
class Sample:
    """What an agent might say and do in a case. It holds answers, so it is in no fingerprint and no agent gets it."""

    name: str
    is_good: bool
    replies: tuple[str, ...] = ()
    """One for each turn. With none, the reply is what the script prints."""
    files: Tree = field(default_factory=Tree)
    """They are laid over the case's starting files."""
    script: bytes = b""
    """It runs in the workspace after that: by its `#!` line, or else in `sh`."""
    tool_calls: tuple[SampleCall, ...] | None = None
    """None if the sample does not say which tools were called."""
    exit_code: int = 0
