"""The `eval_yaml` loader: an eval.yaml and its case files."""

from collections.abc import Iterator
from pathlib import Path

from skilled.errors import InvalidInput
from skilled.plugin import CaseSummary, Loader, LoadOptions, Overrides, Suite
from skilled.plugin.documents import Document, display_path, refuse
from skilled.plugin.skill_md import skill_root
from skilled.plugin.sources import Sources
from skilled_plugins.loaders.eval_yaml.layout import CaseFinder, find_suite, read_mapping, summary
from skilled_plugins.loaders.evals_json import evals_json_in


class EvalYaml(Loader):
    """Reads an eval.yaml and its cases. It takes any path that no other loader knows."""

    priority = -100

    def find(self, path: Path, is_chosen: bool) -> Path:
        return find_suite(path)

    def load(self, file: Path, overrides: Overrides, options: LoadOptions) -> Suite:
        from skilled_plugins.loaders.eval_yaml.reader import read_suite

        return read_suite(_document(file), None, overrides, options)

    def list_cases(self, file: Path) -> Iterator[CaseSummary]:
        finder = CaseFinder(_document(file), Sources(skill_root(file)))
        yield from (summary(case_id, case.data) for case_id, case in finder)
        if finder.problems:
            raise InvalidInput(finder.problems)


def _document(file: Path) -> Document:
    """Where the usual suite is missing, say how to get one."""
    if file.parts[-2:] != ("evals", "eval.yaml") or file.exists():
        return read_mapping(file)
    if found := evals_json_in(file.parent.parent):
        raise refuse(
            file, f"does not exist. Name {display_path(found[0])} instead, or convert it with `skilled import`"
        )
    raise refuse(file, "does not exist. `skilled init`, in a Skill's folder, writes one")
