"""The `eval_yaml` loader: an eval.yaml and its case files."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skilled.errors import InvalidInput, Problem
from skilled.plugin import CaseSummary, Loader, LoadOptions, Overrides, Suite
from skilled.plugin.documents import Document, Place, display_path, refuse
from skilled.plugin.skill_md import skill_root
from skilled.plugin.sources import Sources
from skilled_plugins.loaders.eval_yaml.layout import CaseFinder, find_suite, read_mapping, summary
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

    def load(self, file: Path, overrides: Overrides, options: LoadOptions) -> Suite:
        from skilled_plugins.loaders.eval_yaml.reader import read_suite

        return read_suite(_document(file), None, overrides, options)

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

    def list_cases(self, file: Path) -> Iterator[CaseSummary]:
        finder = CaseFinder(_document(file), Sources(skill_root(file)))
        yield from (summary(case_id, case.data) for case_id, case in finder)
        if finder.problems:
            raise InvalidInput(finder.problems)


def _document(file: Path) -> Document:
    """The file of a suite, read. Where the usual one is missing, the error says how to get one."""
    if file.parts[-2:] != ("evals", "eval.yaml") or file.exists():
        return read_mapping(file)
    if found := evals_json_in(file.parent.parent):
        raise refuse(
            file, f"does not exist. Name {display_path(found[0])} instead, or convert it with `skilled import`"
        )
    raise refuse(file, "does not exist. `skilled init`, in a Skill's folder, writes one")
