"""Which stored iterations a path means."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from skilled import api
from skilled.contract.folders import (
    ITERATION,
    JOURNAL,
    MANIFEST,
    REPOSITORY_MANIFEST,
    REPOSITORY_OUTPUT,
    default_output_dir,
)
from skilled.errors import SkilledError, did_you_mean
from skilled.plugin import StoredIteration
from skilled.plugin.documents import display_path
from skilled.plugin.locks import is_locked
from skilled.plugin.skill_finder import skill_root
from skilled_plugins.optimization.folders import OPTIMIZATION
from skilled_plugins.wording import one_line


@dataclass
class FoundRuns:
    """The stored iterations that a path means, newest first."""

    iterations: list[StoredIteration] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    """Why each of the others could not be read."""
    suite_file: Path | None = None
    """The suite, if the path was a Skill's or a suite's."""
    skills: set[Path] = field(default_factory=set)
    """The folders of the Skills, if the path was theirs or their repository's."""


def find_runs(path: Path | None = None) -> FoundRuns:
    """The runs of a Skill, a suite, a repository, an output folder or an iteration's folder; by default, those here."""
    named, path = path, path or Path()
    if not path.exists():
        raise SkilledError(f"{display_path(path)} does not exist")
    suite_file, skills = _meant(path, may_look_up=not (named or any(_below(path))))
    found = FoundRuns(suite_file=suite_file, skills=skills)
    own = {default_output_dir(skill).resolve() for skill in skills}
    own.update(() if suite_file else (folder.resolve() for folder in _below(path)))
    tops = {above for skill in skills for above in (skill, *skill.parents)}
    around = {folder.resolve() for top in tops for folder in _subfolders(top / REPOSITORY_OUTPUT)} - own
    candidates = [each for folder in sorted(own | around) for each in api.stored_iterations(folder)]
    for iteration in [api.stored_iteration(path)] if is_iteration(path) else candidates:
        try:
            suite = iteration.suite_file
            # A repository's output folder has other Skills' runs too.
            if iteration.folder.parent not in around or skill_root(suite) in skills:
                found.iterations.append(iteration)
        except SkilledError as error:
            found.damaged.append(str(error))
    found.iterations = newest_first(found.iterations)
    return found


def no_runs_advice(path: Path | None) -> str:
    """What to tell someone who finds no runs at a path. A renamed Skill may have left them behind."""
    notices = []
    with suppress(SkilledError):
        repository = api.find_repository([path or Path()])
        notices = api.follow_moves(repository.skills if repository else api.find_suite(path), dry_run=True)
    return ". ".join(notices) or "Name a Skill or an output folder, or use `skilled run`"


def newest_first(iterations: Iterable[StoredIteration]) -> list[StoredIteration]:
    def age(each: StoredIteration) -> tuple[str, int, str]:
        # Of two runs that began in the same instant, the later has the higher number.
        return each.manifest.header.start_time or "", len(each.folder.name), each.folder.name

    return sorted(iterations, key=age, reverse=True)


def no_such_case(case_id: str, cases: Iterable[str]) -> SkilledError:
    """The error for a case of which nothing is stored."""
    hint = did_you_mean(case_id, others) if (others := set(cases) - {case_id}) else ""
    return SkilledError(f"there is no stored trial of a case '{case_id}'. {one_line(hint, 400)}".rstrip())


def is_iteration(folder: Path) -> bool:
    """Whether it is an iteration's folder that skilled wrote."""
    return (folder / MANIFEST).is_file()


def journal_of(folder: Path) -> Path:
    """The file that a run keeps locked for as long as it writes to an iteration's folder."""
    return folder / JOURNAL


def is_running(folder: Path) -> bool:
    """Whether a run is writing to an iteration's folder."""
    return is_locked(journal_of(folder))


def _meant(path: Path, may_look_up: bool) -> tuple[Path | None, set[Path]]:
    """The one suite that a path means, if it does, and the folders of the Skills. An output folder means neither.

    With `may_look_up`, a folder inside a Skill means that Skill.
    """
    if is_iteration(path) or _holds_iterations(path) or (path / REPOSITORY_MANIFEST).exists():
        return None, set()
    if repository := api.find_repository([path]):
        return None, {skill.folder for skill in repository.skills if skill.folder}
    file = api.find_suite(None if may_look_up else path)
    return (file, {skill_root(file)}) if file.is_file() or (path / "SKILL.md").is_file() else (None, set())


def _below(path: Path) -> Iterator[Path]:
    """An output folder itself, those of a repository's Skills in it, or the usual ones in a folder of Skills."""
    if _holds_iterations(path):
        yield path
    yield from _subfolders(path / REPOSITORY_OUTPUT)
    yield from _subfolders(path)


def _subfolders(folder: Path) -> list[Path]:
    """Those that hold iterations of runs. Links are not followed."""
    names = (name for name in _names_in(folder) if not (ITERATION.fullmatch(name) or OPTIMIZATION.fullmatch(name)))
    inside = (folder / name for name in names)
    return [each for each in inside if not each.is_symlink() and _holds_iterations(each)]


def _holds_iterations(folder: Path) -> bool:
    return any(map(ITERATION.fullmatch, _names_in(folder)))


def _names_in(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(os.listdir(folder))
    return []
