"""Asking the installed loaders which suite a path means, and which suites lie in a folder."""

import os
from contextlib import suppress
from pathlib import Path

from skilled import entry_points
from skilled.errors import SkilledError
from skilled.plugin import registry
from skilled.plugin.documents import refuse
from skilled.plugin.loader import Loader
from skilled.plugin.skill_finder import SkillFinder
from skilled.plugin.skill_md import as_folder, shared_settings_in


class Loaders:
    """The installed loaders, or the one that the user chose, in the order in which they are asked."""

    def __init__(self, chosen: str | None, within: Path | None) -> None:
        self.is_chosen, self.finder = bool(chosen), SkillFinder(within)
        self.all: list[Loader] = []
        self._failures: list[SkilledError] = []
        for name in [chosen] if chosen else entry_points.names("loaders"):
            try:
                self.all.append(registry.load_class("loaders", name, Loader)())
            except SkilledError as error:  # A broken loader matters only if no other knows the path.
                self._failures.append(error)
        self.all.sort(key=lambda loader: -loader.priority)

    def find(self, path: Path) -> tuple[Loader, Path]:
        for loader in self.all:
            if file := loader.find(path, is_chosen=self.is_chosen):
                return loader, file
        raise next(iter(self._failures), refuse(path, "is not a suite in any installed format"))

    def one_suite(self, path: Path) -> Path | None:
        """The file, if a path means one suite whatever else lies below it. Nothing is searched to tell."""
        if not self.finder.may_read(path):
            raise refuse(path, f"is outside {self.finder.within}")
        if not os.path.isdir(folder := as_folder(path)):
            return path
        with suppress(SkilledError):
            loader, file = self.find(path)
            if os.path.lexists(file) and not shared_settings_in(folder):
                is_skill = os.path.lexists(folder / "SKILL.md")
                # A plugin's own suite is one among those of its Skills.
                return file if is_skill or loader.tested_by(file, self.finder).folder != folder.resolve() else None
        return None

    def may_have_suite(self, folder: Path) -> bool:
        """Whether a search might find that a folder means one suite."""
        return os.path.lexists(folder / "SKILL.md") or any(map(self.suites_in, (folder, folder / "evals")))

    def suites_in(self, folder: Path) -> list[tuple[Loader, Path]]:
        if not self.finder.may_read(folder):
            return []
        return [(each, file) for each in self.all for file in each.suites_in(folder, self.finder, self.is_chosen)]
