"""An evals.json as a suite, converted in memory."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from skilled.api import InvalidInput, Overrides
from skilled.errors import Problem
from skilled.plugin.documents import Document, Place, refuse, shown
from skilled.suite.layout import skill_root
from skilled.suite.load import read_suite
from skilled.suite.skill_md import skill_name
from skilled.suite.suite import Suite
from skilled_plugins.commands.importing.draft import Converted, by_message, finish
from skilled_plugins.commands.importing.evals_json import read_evals_json


@dataclass
class _Case(Document):
    id: str = ""

    def problem(self, place: Place, message: str) -> Problem:
        """The converted keys are not in the user's file, but the id leads to the case."""
        return Problem(shown(self.path), None, message if f"'{self.id}'" in message else f"{self.id}: {message}")


def converted_cases(file: Path) -> tuple[list[Converted], list[str]]:
    """The cases, and the losses that concern no one case."""
    root = skill_root(file)
    source = read_evals_json(file, skill_name(root) if (root / "SKILL.md").is_file() else None)
    return finish(source.drafts, lambda path: os.path.relpath(path, root)), list(source.losses)


class EvalsJson:
    """Making one checks the file, so that its faults are heard of before this machine's."""

    def __init__(self, file: Path, overrides: Overrides) -> None:
        self.file, self.root = file, skill_root(file)
        self._cases, self._losses = converted_cases(file)
        self._selected = [case for case in self._cases if overrides.selects(case.id)]
        if not (self.root / "SKILL.md").is_file():
            advice = "Move it into the Skill, or use `skilled import FILE --output SKILL/evals`"
            raise refuse(file, f"has no SKILL.md in or above its folder. {advice}")
        if obstacles := by_message((case.id, case.obstacles) for case in self._selected):
            advice = "put that right, or leave those cases out with --exclude-case-name"
            raise InvalidInput(self._problems([*obstacles, advice]))

    def suite(self, overrides: Overrides, outputs: Iterable[Path]) -> Suite:
        """`overrides` name the engine and the sandbox."""
        cases = [_Case(self.file, case.data, id=case.id) for case in self._cases]
        suite = read_suite(Document(self.file, {}), cases, overrides, outputs=[*outputs, *self._imported()])
        losses = self._problems([*self._losses, *by_message((case.id, case.losses) for case in self._selected)])
        return replace(suite, warnings=(*losses, *suite.warnings))

    def _imported(self) -> list[Path]:
        """What `import` wrote beside the file holds the same checks."""
        folder = self.file.parent
        return [folder / "eval.yaml", folder / "cases"] if (folder / "eval.yaml").exists() else []

    def _problems(self, messages: Iterable[str]) -> list[Problem]:
        return [Problem(shown(self.file), None, message) for message in messages]
