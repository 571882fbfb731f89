"""Which Skills of a repository some changed files reach, from inside their folders or from outside."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from skilled import api
from skilled.errors import InvalidInput, SkilledError
from skilled.plugin import Skill
from skilled.plugin.skill_md import SHARED_SETTINGS, SkillMd


class CommittedFiles:
    """The files of a commit, by absolute path."""

    def __init__(self, changed: Iterable[str], deleted: Iterable[str]) -> None:
        self.deleted = set(map(_absolute, deleted))
        self.files = self.deleted.union(map(_absolute, changed))
        self._within = {above for file in self.files for above in (file, *file.parents)}

    def touch(self, paths: Iterable[Path]) -> bool:
        """Whether any of them is at or below one of these paths, or is a link on the way to one."""
        return any(path in self._within or not self.files.isdisjoint(path.parents) for path in paths)

    def touch_skill(self, skill: Skill, loose: Collection[Path]) -> bool:
        """Of a plugin's folder, only what is installed counts, and the `loose` files that may have been."""
        roots = {path for path in skill.looked_at if skill.folder.is_relative_to(path)}
        shared = (Path(os.path.normpath(skill.folder / path)) for path in skill.shared)
        if self.touch([skill.folder, *shared, *skill.looked_at - roots]):
            return True
        inside = ((file, root) for root in roots for file in self.files if file.is_relative_to(root))
        installed = skill.plugin.files if skill.plugin else ()
        return any(file in loose or file.relative_to(root).as_posix() in installed for file, root in inside)


def reached(changes: CommittedFiles) -> Iterator[tuple[Path | None, Path | None]]:
    """The folder and the suite of each Skill below the current folder that the changes reach."""
    repository = api.find_repository([Path()])
    found = [(each.folder, each.suite) for each in repository.skills] if repository else [*_lone()]
    folders = {folder for folder, _ in found if folder and os.path.lexists(folder / "SKILL.md")}
    loose = {file for file in changes.deleted if folders.isdisjoint(file.parents)}
    for folder, suite in found:
        own = [*folders & {folder}, *([suite.absolute().parent] if suite else [])]
        settings = (above / name for path in own for above in (path, *path.parents) for name in SHARED_SETTINGS)
        try:
            if changes.touch([*own, *settings]):
                yield folder, suite
            elif suite:
                read = api.validate_suite(suite, run_git=False, repository=repository)
                skills = filter(None, [read.skill, *read.other_skills])
                if changes.touch(read.own_paths) or any(changes.touch_skill(skill, loose) for skill in skills):
                    yield folder, suite
            elif folder in folders and changes.touch(_linked_from(folder)):
                yield folder, suite
        except (ValueError, SkilledError) as error:
            # What it names is unknown, so it counts if the commit may be what broke it.
            problems = error.problems if isinstance(error, InvalidInput) else ()
            said = " ".join(problem.message for problem in problems) or str(error)
            lacks_one = loose and (not folder or any(name in said for file in loose for name in _names_gone(file)))
            if lacks_one or changes.touch(_absolute(problem.file) for problem in problems):
                yield folder, suite


def _names_gone(file: Path) -> list[str]:
    """What an error may call a deleted file: by the highest folder that went with it, or else by its name or folder."""
    gone = [folder.name for folder in file.parents if not os.path.lexists(folder)]
    return gone[-1:] or [file.name, file.parent.name]


def _linked_from(folder: Path) -> Iterator[Path]:
    """All that `validate` looks at of a Skill without a suite."""
    targets = [target for target, _ in SkillMd.read(folder).references()]
    return (Path(os.path.realpath(folder / target)) for target in ("SKILL.md", *targets))


def _lone() -> Iterator[tuple[Path, Path]]:
    with suppress(SkilledError):
        if (suite := api.find_suite()).exists():
            yield Path.cwd(), suite


def _absolute(file: str) -> Path:
    """A link stays itself."""
    return Path(os.path.realpath(os.path.dirname(file) or "."), os.path.basename(file))
