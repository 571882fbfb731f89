"""Finding the Skill that a suite belongs to."""

import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from skilled.errors import SkilledError
from skilled.plugin.repository import FoundSkill
from skilled.plugin.skill_md import (
    MAX_BYTES,
    at_and_above,
    is_public_folder,
    repository_top,
    skill_around,
    skill_name,
)
from skilled.plugin.sources import read_file

if TYPE_CHECKING:
    from skilled.plugin.walk import Folder


class SkillFinder:
    """Finds the Skill of a suite. It searches a folder once at most, and never for a suite at the top of a Skill."""

    def __init__(self, within: Path | None = None, root: Path | None = None) -> None:
        """`root` is the folder that the user named. It is searched even if nothing marks it as a repository."""
        self.within, self._root = within, root
        self._below: dict[Path, list[Path]] = {}
        self._by_name: dict[Path, dict[str, list[Path]]] = {}
        self._names: dict[Path, str] = {}
        self._places: dict[Path, Path | None] = {}

    def may_read(self, path: Path) -> bool:
        return not self.within or Path(os.path.realpath(path)).is_relative_to(self.within)

    def name_of(self, skill: Path) -> str:
        if skill not in self._names:
            self._names[skill] = skill_name(skill) if self.may_read(skill / "SKILL.md") else skill.name
        return self._names[skill]

    def found(self, suite: Path, skill: Path | None) -> FoundSkill:
        """A suite with its Skill. Without one it is named after its folder."""
        folder = suite.parent.parent if suite.parent.name == "evals" else suite.parent
        skill = skill if skill and self.may_read(skill / "SKILL.md") else None
        return FoundSkill(self.name_of(skill) if skill else folder.name, skill, suite)

    def by_place(self, suite: Path) -> Path | None:
        """The Skill that a suite lies in, or that it is named after, as in `evals/NAME`."""
        if suite not in self._places:
            self._places[suite] = self._by_place(suite)
        return self._places[suite]

    def _by_place(self, suite: Path) -> Path | None:
        real = Path(os.path.realpath(suite.parent))
        if (around := skill_around(real)) in (real, real.parent):
            return around
        written = Path(os.path.abspath(suite.parent))
        for folder in dict.fromkeys([real, written if os.path.realpath(written) == str(real) else real]):
            name = self.name_by_place(folder / suite.name)
            if skill := (name and self.named(name, folder)) or skill_around(folder):
                return skill.resolve()
        return None

    def test_folder(self, folder: Path) -> Path | None:
        """The folder such as `evals` or `tests` that is, or holds, a suite's folder."""
        from skilled.plugin.walk import MAX_TEST_DEPTH, is_test_folder

        for above in islice(at_and_above(folder), MAX_TEST_DEPTH + 1):
            if os.path.isfile(f"{above}/SKILL.md") or os.path.lexists(f"{above}/.git"):
                return None
            if is_test_folder(above):
                return Path(above)
        return None

    def name_by_place(self, suite: Path) -> str | None:
        """NAME, for a suite in `evals/NAME` and for `evals/NAME.json`."""
        from skilled.plugin.walk import is_test_name

        if not (tests := self.test_folder(suite.parent)):
            return None
        return suite.parent.name if suite.parent != tests else None if is_test_name(suite.stem) else suite.stem

    def named(self, name: str, folder: Path) -> Path | None:
        """The Skill that a suite in a folder means by a name. None if there is none, or several that differ."""
        skills = self.namesakes(name, folder)
        with suppress(ValueError):
            if len(skills) == 1 or len({read_file(skill / "SKILL.md", MAX_BYTES) for skill in skills}) == 1:
                return skills[0]
        return None

    def namesakes(self, name: str, folder: Path) -> list[Path]:
        """The nearest Skills of that name. A suite that lies in a Skill can mean no Skill outside it."""
        start = tests.parent if (tests := self.test_folder(folder)) else folder
        if tests in (folder, folder.parent) and (usual := self._usual(name, start)):
            return [usual]
        root = self._root if self._root and start.is_relative_to(self._root) else None
        around = skill_around(folder)
        scopes = [start, root if around and not self.may_read(around) else around or repository_top(start) or root]
        skills = next(filter(None, (self._index(scope).get(name.casefold()) for scope in scopes if scope)), [])

        def nearness(skill: Path) -> tuple[int, int, bool]:
            above = Path(os.path.commonpath([skill, folder]))
            way = skill.parent.parts[len(above.parts) :]
            is_shown = not any(part.startswith(".") for part in way)
            return len(above.parts), len({*way} & {*folder.parent.parts[len(above.parts) :]}), is_shown

        if skills[1:]:
            best = max(map(nearness, skills))
            skills = [skill for skill in skills if nearness(skill) == best]
        return skills

    def _usual(self, name: str, start: Path) -> Path | None:
        """`skills/NAME` beside `evals`, which is nearer than any other and needs no search."""
        skill = Path(os.path.realpath(start / "skills" / os.path.basename(name)))
        is_skill = self.may_read(skill / "SKILL.md") and os.path.isfile(skill / "SKILL.md")
        return skill if is_skill and self.name_of(skill) == name else None

    def below(self, folder: Path) -> list[Path]:
        """The Skills at and below a folder. None, if it is too large to search or not the user's alone."""
        from skilled.plugin.walk import walk

        if folder not in self._below:
            self._below[folder] = []
            with suppress(SkilledError):
                if self.may_read(folder) and not is_public_folder(folder):
                    self.note(folder, walk(folder, self.within))
        return self._below[folder]

    def note(self, start: Path, walked: "Iterable[Folder]") -> list[Path]:
        """Keep the Skills that a walk has found, and return them."""
        skills = (Path(folder.path) for folder in walked if folder.is_skill)
        self._below[start] = [skill for skill in skills if self.may_read(skill / "SKILL.md")]
        return self._below[start]

    def _index(self, scope: Path) -> dict[str, list[Path]]:
        """A Skill goes by its own name, and by its folder's if no Skill has that."""
        if scope not in self._by_name:
            by_name: dict[str, list[Path]] = {}
            by_folder: dict[str, list[Path]] = {}
            for skill in self.below(scope):
                by_name.setdefault(self.name_of(skill).casefold(), []).append(skill)
                by_folder.setdefault(skill.name.casefold(), []).append(skill)
            self._by_name[scope] = by_folder | by_name
        return self._by_name[scope]


def skill_root(suite_file: Path, within: Path | None = None) -> Path:
    """The folder of the Skill that a suite lies in or is named after, or else the folder above the suite's own."""
    return SkillFinder(within).by_place(suite_file) or suite_file.parent.resolve().parent
