"""How drafting is carried out."""

from typing import Annotated

from pydantic import Field

from skilled.plugin import Block
from skilled.plugin.block import Positive

MOST_DRAFTS = 50
"""One conversation writes them all."""


class DraftOptions(Block):
    """What drafting may do and spend."""

    tries: Annotated[int, Field(ge=0, le=1000)] = 0
    """How often each draft that is kept is then run: a task both with and without the Skill."""
    max_trials: Positive | None = None
    """The most drafting turns, calls to judges and trials, together."""
    max_cost: Annotated[float, Field(gt=0)] | None = None
    dry_run: bool = False
    """Only say what would be done."""
