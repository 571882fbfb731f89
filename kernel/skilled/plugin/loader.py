"""The loader interface: the files of one format in, a suite out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

from skilled.errors import SkilledError
from skilled.plugin.repository import FoundSkill, Repository
from skilled.plugin.request import Overrides
from skilled.plugin.skill_finder import SkillFinder
from skilled.plugin.suite import Suite

T = TypeVar("T")


@dataclass(frozen=True)
class LoadOptions:
    """The limits within which a loader reads a suite."""

    outputs: tuple[Path, ...] = ()
    """Files and folders that the run will write. They are never installed with the Skill."""
    within: Path | None = None
    """If set, no path in the suite may lead outside this resolved folder."""
    run_git: bool = True
    """If false, no program may be started, and the suite is for checking only."""
    will_run: bool = True
    """If false, nothing that the suite leaves open need work on this machine."""
    compares_engines: bool = False
    """If true, it is read for one engine of several. What the suite says of its own engine must reach no other."""
    repository: Repository | None = None
    """Set when the suite is read as one of several."""
    _made: dict[Hashable, Any] = field(default_factory=dict, repr=False, compare=False)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` returns, made once for all the suites that are read together."""
        made = self.repository.cache if self.repository else self._made
        if key not in made:
            made[key] = make()
        return cast(T, made[key])

    @property
    def skills(self) -> SkillFinder:
        """Finds the Skill of a suite that lies outside it."""
        root = self.repository.root if self.repository else None
        return self.once((SkillFinder.__name__, self.within), lambda: SkillFinder(self.within, root))


class CaseSummary(NamedTuple):
    """A case as `skilled list-cases` shows it. It need not have been checked."""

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

        `is_chosen` says that the user named this loader. Given a file that it has returned, it returns that again.
        """

    def suites_in(self, folder: Path, skills: SkillFinder, is_chosen: bool) -> Iterable[Path]:
        """The suites that lie directly in a folder. Write this to have them found in a repository.

        It is asked about each Skill's folder and each test folder. `find` must return each of these files again.
        """
        return ()

    def tested_by(self, file: Path, skills: SkillFinder) -> FoundSkill:
        """The Skill or plugin that a suite tests. Write this if the file can name it. It must not raise."""
        return skills.found(file, skills.by_place(file))

    @abstractmethod
    def load(self, file: Path, overrides: Overrides, options: LoadOptions) -> Suite:
        """Read the suite for one engine and one model. Raises `InvalidInput` with every problem.

        It applies every override, and keeps the suite's own files out of the Skill's, since they hold the answers.
        The easy way to do both is to convert the file, and call `load_converted` of an installed loader.
        """

    def load_converted(
        self,
        file: Path,
        settings: dict[str, Any],
        cases: Sequence[dict[str, Any]],
        overrides: Overrides,
        options: LoadOptions,
    ) -> Suite:
        """Read a suite that another loader has converted from `file` to this format's data. Optional.

        Each case has its `id`. All else is as in `load`, and problems are reported against `file`.
        """
        raise SkilledError(f"the loader {type(self).__name__} reads only files of its own")

    def list_cases(self, file: Path, options: LoadOptions) -> Iterable[CaseSummary]:
        """The cases in a suite. Write this if it can be done without the plugins and fixtures that the suite names."""
        suite = self.load(file, Overrides(), replace(options, run_git=False, will_run=False))
        return (CaseSummary(case.id, case.tags, case.title) for case in suite.cases)
