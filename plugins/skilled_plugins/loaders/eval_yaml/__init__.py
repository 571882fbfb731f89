"""The `eval_yaml` loader: an eval.yaml and its case files."""

import os
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skilled.errors import InvalidInput, Problem
from skilled.plugin import CaseSummary, Loader, LoadOptions, Overrides, Suite
from skilled.plugin.documents import Document, Place, display_path, refuse
from skilled.plugin.repository import FoundSkill
from skilled.plugin.skill_finder import SkillFinder
from skilled_plugins.loaders.eval_yaml.layout import NAMES, CaseFinder, find_suite, read_mapping, suite_sources
from skilled_plugins.loaders.eval_yaml.place import SuitePlace, shared_settings_file
from skilled_plugins.loaders.evals_json import evals_json_in


@dataclass
class _ConvertedCase(Document):
    """A case from another format. Its keys are not in the user's file, so a problem names its id and no line."""

    id: str = ""

    def problem(self, place: Place, message: str) -> Problem:
        return Problem(display_path(self.path), None, f"{self.id}: {message}")


class EvalYaml(Loader):
    """Reads an eval.yaml and its cases. It takes any path that no other loader knows."""

    priority = -100

    def find(self, path: Path, is_chosen: bool) -> Path:
        return find_suite(path)

    def suites_in(self, folder: Path, skills: SkillFinder, is_chosen: bool) -> list[Path]:
        from skilled_plugins.loaders.eval_yaml.finding import suite_in

        return [file] if (file := suite_in(folder, skills)) else []

    def tested_by(self, file: Path, skills: SkillFinder) -> FoundSkill:
        from skilled_plugins.loaders.eval_yaml.finding import tested_by

        return tested_by(file, skills)

    def load(self, file: Path, overrides: Overrides, options: LoadOptions) -> Suite:
        from skilled_plugins.loaders.eval_yaml.reader import read_suite

        return read_suite(_document(file, options), None, overrides, options)

    def load_converted(
        self,
        file: Path,
        settings: dict[str, Any],
        cases: Sequence[dict[str, Any]],
        overrides: Overrides,
        options: LoadOptions,
    ) -> Suite:
        from skilled_plugins.loaders.eval_yaml.reader import read_suite

        if not cases:
            raise refuse(file, "has no case")
        # Reading changes the data, which the caller may use again for the next engine.
        documents = [_ConvertedCase(file, deepcopy(case), id=str(case.get("id", file.stem))) for case in cases]
        return read_suite(Document(file, deepcopy(settings)), documents, overrides, options)

    def list_cases(self, file: Path, options: LoadOptions) -> Iterator[CaseSummary]:
        place = SuitePlace.of(file, options.skills)
        place.require_within(options.skills)
        finder = CaseFinder(_document(file, options), suite_sources(place, options.within), place.cases_folder)
        yield from (case.summary for case in finder)
        if finder.problems:
            raise InvalidInput(finder.problems)


def _document(file: Path, options: LoadOptions) -> Document:
    """The file of a suite, read. Where the usual one is missing, the error says how to get one."""
    if os.path.lexists(file):
        return read_mapping(file)
    if file.name == NAMES[0] and file.with_name("cases").is_dir() and shared_settings_file(file, options):
        return Document(file, {})
    if file.parts[-2:] != ("evals", NAMES[0]):
        return read_mapping(file)
    if found := evals_json_in(file.parent.parent):
        names = " or ".join(map(display_path, found))
        raise refuse(file, f"does not exist. Name {names} instead, or convert it with `skilled import`")
    raise refuse(file, "does not exist. `skilled init`, in a Skill's folder, writes one")
