"""Where a suite lies: what it tests, and where its paths start."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from skilled.contract.fingerprints import first_few
from skilled.plugin import LoadOptions
from skilled.plugin.documents import display_path, refuse
from skilled.plugin.repository import FoundSkill
from skilled.plugin.skill_finder import SkillFinder
from skilled.plugin.skill_md import repository_top, shared_settings_in, skill_around


@dataclass(frozen=True)
class SuitePlace:
    """A suite's surroundings. Every folder is resolved."""

    file: Path
    root: Path
    """The Skill that it lies in or is named after, or else the folder above its own."""
    tested: Path | None
    """The Skill or plugin that it belongs to."""
    starts: tuple[Path, ...]
    """The folders that a path in it may be relative to."""
    is_apart: bool = False
    """Whether it has a folder of its own outside its Skill, such as `evals/NAME`. Its cases are then beside it."""

    @classmethod
    def of(cls, file: Path, skills: SkillFinder) -> "SuitePlace":
        folder = Path(os.path.realpath(file.parent))
        around, tested = skill_around(folder), skills.by_place(file)
        above = around or folder.parent
        if around and tested == around:
            return cls(file, around, around, (around,))
        tests = skills.test_folder(folder)
        if not tested and tests in (None, folder):
            return cls(
                file, above, next((each for each in (folder, above) if plugin_name(each, skills)), None), (above,)
            )
        starts = (above, folder, tests and tests.parent, tested)
        return cls(file, tested or above, tested, tuple(dict.fromkeys(filter(None, starts))), is_apart=True)

    @property
    def is_named(self) -> bool:
        """Whether it is apart from a Skill that was found."""
        return self.is_apart and bool(self.tested)

    @property
    def cases_folder(self) -> str:
        """Where the cases are by default, from the first of `starts`."""
        return os.path.relpath(self.file.parent.resolve() / "cases", self.starts[0]) if self.is_apart else "evals/cases"

    def require_within(self, skills: SkillFinder) -> None:
        if not skills.may_read(self.root / "SKILL.md"):
            raise refuse(self.file, f"belongs to a Skill that is outside {skills.within}")

    def spelled(self, path: Path) -> str:
        """A path as the suite may write it."""
        return os.path.relpath(path, self.starts[0])

    def testing(self, skill: Path | None) -> "SuitePlace":
        return replace(self, tested=skill)

    def or_only_skill(self, skills: SkillFinder) -> "SuitePlace":
        """A repository of one Skill may keep its suite in `evals` at the top."""
        if self.tested or self.is_apart or not skills.test_folder(self.file.parent.resolve()):
            return self
        if os.path.isfile(self.root / "skill.md"):  # Some agents take it, and the engine says if its own does not.
            return self.testing(self.root)
        return self.testing(below[0]) if len(below := skills.below(self.root)) == 1 else self

    def found(self, skills: SkillFinder) -> FoundSkill:
        found = skills.found(self.file, self.tested)
        name = self.tested and plugin_name(self.tested, skills)
        return replace(found, name=name) if name else found

    def why_no_skill(self, skills: SkillFinder, name: str | None = None) -> str:
        folder = self.file.parent.resolve()
        name = name or skills.name_by_place(folder / self.file.name)
        if name and (namesakes := skills.namesakes(name, folder)):
            return f"several Skills are named '{name}': {first_few([display_path(each) for each in namesakes])}"
        return "there is no SKILL.md in or above its folder" + (f", and no Skill named '{name}'" if name else "")


def plugin_name(folder: Path, skills: SkillFinder) -> str | None:
    """The name of the plugin whose root is a folder. One whose manifest is broken has the folder's."""
    if os.path.lexists(folder / "SKILL.md") or not skills.may_read(folder):
        return None
    from skilled_plugins.skills.bounds import Bounds
    from skilled_plugins.skills.manifests import MANIFEST, plugin_at

    try:
        plugin = plugin_at(folder, Bounds.around(folder, LoadOptions(within=skills.within)))
    except ValueError:
        return folder.name if (folder / MANIFEST).is_file() else None
    return plugin.name if plugin else None


def shared_settings_file(suite: Path, options: LoadOptions) -> Path | None:
    """The skilled.yaml that holds for a suite. One that a link leads to has that of the repository with the link."""
    folders = [suite.parent.resolve(), Path(os.path.abspath(suite.parent))]
    tops = map(repository_top, dict.fromkeys([*folders, *([options.repository.root] if options.repository else [])]))
    if not (file := next(filter(None, (shared_settings_in(top) for top in tops if top)), None)):
        return None
    if not options.skills.may_read(file):
        raise refuse(suite, f"takes settings from a {file.name} that is outside {options.within}")
    return file.parent.resolve() / file.name
