"""How often held-out cases have met a finalist. It is kept apart from the results, which may be moved or cleaned."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from skilled.contract.folders import STORE
from skilled.contract.identity import digest
from skilled.plugin import Case
from skilled.plugin.files import write_atomically
from skilled_plugins.plans.optimize.proposing.sides import what_is_given


class HeldOutUses:
    """A file for each final test, named after its search, in each of some output folders."""

    def __init__(self, output_dirs: Iterable[Path], skill_name: str, search_id: str) -> None:
        self._folders = [each / STORE / "final-tests" for each in dict.fromkeys(output_dirs)]
        self._skill_name, self._search_id = skill_name, search_id

    def count(self, cases: Sequence[Case]) -> int:
        """How many other searches had any of these in their final test."""
        marks, searches = set(self._marks(cases)), set[str]()
        for file in (file for folder in self._folders for file in folder.glob("*.txt")):
            with suppress(OSError):
                searches.update(() if marks.isdisjoint(file.read_text("ascii", "replace").split()) else [file.stem])
        return len(searches - {self._search_id})

    def record(self, cases: Sequence[Case]) -> None:
        for folder in self._folders:
            with suppress(OSError):  # The usual folder need not be writable when another is chosen.
                os.makedirs(folder, exist_ok=True)
                write_atomically(folder / ".gitignore", b"*\n")
                write_atomically(folder / f"{self._search_id}.txt", "\n".join(self._marks(cases)).encode())

    def _marks(self, cases: Sequence[Case]) -> Iterator[str]:
        """A case is still known after it is renamed, or after it is edited."""
        return (digest([self._skill_name, each]) for case in cases for each in (case.id, what_is_given(case)))
