"""The loader interface: the files of one format in, a suite out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from skilled.plugin.request import Overrides
from skilled.plugin.suite import Suite


@dataclass(frozen=True)
class LoadOptions:
    """How to read a suite."""

    outputs: tuple[Path, ...] = ()
    """Files and folders that the run will write. They are never installed with the Skill."""
    within: Path | None = None
    """If set, no path in the suite may lead outside this resolved folder."""
    run_git: bool = True
    """If false, no program may be started, and the suite is for checking only."""
    will_run: bool = True
    """If false, nothing that the suite leaves open need work on this machine."""


class CaseSummary(NamedTuple):
    id: str
    tags: tuple[str, ...] = ()
    title: str = ""


class Loader(ABC):
    """A suite format. Every installed loader is imported to be asked `find`, so keep that import light."""

    priority: ClassVar[int] = 0
    """Loaders are asked from the highest down."""

    @abstractmethod
    def find(self, path: Path, is_chosen: bool) -> Path | None:
        """The suite file that a path means, or None if it is not of this format. The file need not exist.

        `is_chosen` says that the user named this loader.
        """

    @abstractmethod
    def load(self, file: Path, overrides: Overrides, options: LoadOptions) -> Suite:
        """Read the suite for one engine and one model. Raises `InvalidInput` with every problem."""

    def list_cases(self, file: Path) -> Iterable[CaseSummary]:
        """Write this if it can be done without the plugins and fixtures that the suite names."""
        suite = self.load(file, Overrides(), LoadOptions(run_git=False, will_run=False))
        return (CaseSummary(case.id, title=case.title) for case in suite.cases)
