"""What a search asks for, and what became of its candidates."""

from collections.abc import Generator, Sequence
from typing import Literal, NamedTuple, TypeVar

ORIGINAL = 0
"""The version that the author wrote. Candidates count from 1."""

Score = float | None
"""From 0 for an outright failure to 1 for a full pass. None is a missing trial."""


class VersionTrial(NamedTuple):
    """The nth trial of a case on a version, counting from 1."""

    case: str
    version: int
    n: int


Outcome = Literal["dropped", "unmeasured", "no_better", "worse", "undecided", "superseded", "finalist"]


class Fate(NamedTuple):
    """What became of a candidate on the working cases."""

    candidate: int
    parent: int
    outcome: Outcome
    trials: int = 0
    better: tuple[str, ...] = ()
    """The cases on which it seemed better than its parent."""
    worse: tuple[str, ...] = ()
    reason: str = ""
    """Why it was dropped, in the caller's words."""


class Proposal(NamedTuple):
    """A request for a candidate, to be made by editing the version `parent`. It tells only of working cases."""

    candidate: int
    parent: int
    failures: tuple[VersionTrial, ...]
    """Failed trials of the parent, one for each of a few cases."""
    fates: tuple[Fate, ...]


Step = VersionTrial | Proposal
T = TypeVar("T")
Rounds = Generator[Sequence[Step], None, T]
"""Yields steps that can run at once, and goes on when all of them have finished."""
