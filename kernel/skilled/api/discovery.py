"""What paths mean: one suite, or the Skills and suites of a repository."""

import os
from collections.abc import Sequence
from pathlib import Path

from skilled.api.loaders import Loaders
from skilled.plugin.documents import refuse
from skilled.plugin.files import StrPath
from skilled.plugin.loader import Loader
from skilled.plugin.repository import Repository
from skilled.plugin.skill_md import as_folder


def find_repository(
    paths: Sequence[StrPath], loader: str | None = None, within: Path | None = None
) -> Repository | None:
    """All that lies below the paths. None if they mean one suite, which is then run by itself.

    With `within`, a resolved folder, nothing outside it is searched or read.
    """
    loaders = Loaders(loader, within)
    distinct = list({os.path.realpath(path): Path(path) for path in paths or [""]}.values())
    own = loaders.one_suite(distinct[0]) if len(distinct) == 1 else None
    if own and not _may_hold_more_suites(distinct[0]):
        return None
    from skilled.api.search import lone_suite, search

    repository = search(distinct, loaders)
    if own and len({each.suite.resolve() for each in repository.skills if each.suite} | {own.resolve()}) == 1:
        return None
    # A Skill with no suite, or with two for the loader that was chosen, is refused when it is loaded.
    is_refused = all(each.folder == repository.root and (loader or not each.suite) for each in repository.skills)
    return None if (is_refused and len(distinct) == 1) or lone_suite(repository) else repository


def _may_hold_more_suites(folder: Path) -> bool:
    """A suite at the top of a git repository must not keep those of its Skills from being run."""
    return os.path.lexists(folder / ".git") and not os.path.lexists(folder / "SKILL.md")


def find_with_loader(path: StrPath | None, loader: str | None, within: Path | None) -> tuple[Loader, Path]:
    """The suite file that a path means, which need not exist, and the loader that reads it.

    No path means the current folder, or if that has no suite, the Skill that it lies inside.
    """
    reader, file = _found_at(Path(path or ""), loader, within)
    if not (path or os.path.lexists(file)) and (skill := _skill_around(within)):
        return _found_at(skill, loader, within)
    return reader, file


def _skill_around(within: Path | None) -> Path | None:
    """The search ends at the top of a git repository."""
    for folder in (here := Path.cwd(), *here.parents):
        if os.path.lexists(folder / "SKILL.md"):
            return folder if folder != here and folder.is_relative_to(within or folder) else None
        if os.path.lexists(folder / ".git"):
            break
    return None


def _found_at(place: Path, loader: str | None, within: Path | None) -> tuple[Loader, Path]:
    loaders = Loaders(loader, within)
    if not loaders.one_suite(place) and loaders.may_have_suite(folder := as_folder(place)):
        from skilled.api.search import lone_suite, search

        place = lone_suite(search([folder], loaders)) or place
    reader, file = loaders.find(place)
    if not loaders.finder.may_read(file):
        raise refuse(file, f"is outside {within}")
    return reader, file
