"""What a resume needs, besides the stored trials, to take the search down the same path."""

import os
from pathlib import Path

from pydantic import Field

from skilled.contract.folders import STORE
from skilled.contract.slots import TrialPlace
from skilled.contract.usage import Record
from skilled.plugin.documents import Document
from skilled.plugin.files import MAX_TREE_BYTES, write_atomically

_FILE = f"{STORE}/search.json"


class SearchState(Record):
    """On another path, a stored proposal would answer another request, and a second finalist could be tested."""

    id: str = Field(default_factory=lambda: os.urandom(8).hex())
    seed: str = ""
    """It orders the trials. It is not random, so a search on an agent that never varies can be repeated."""
    max_trials: int | None = None
    max_cost: float | None = None
    window: int = 1
    """How many trials the search takes to run at once."""
    is_fixed: bool = False
    """Set with the first trial that is not of the original. Until then, a resume may change the caps and the window."""
    passed_over: list[TrialPlace] = Field(default_factory=list)
    """The missing trials that the search went on without. They stay missing."""

    @classmethod
    def read(cls, iteration: Path) -> "SearchState":
        file = iteration / _FILE
        return Document.from_json(file, MAX_TREE_BYTES).read(cls) if file.exists() else cls()

    def save(self, iteration: Path) -> None:
        write_atomically(iteration / _FILE, self.model_dump_json().encode())
