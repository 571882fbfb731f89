"""The `evals_json` loader: skill-creator's evals.json and its dialects, converted in memory."""

from collections.abc import Iterator
from pathlib import Path

from skilled.errors import SkilledError
from skilled.plugin import CaseSummary, Loader, LoadOptions, Overrides, Suite
from skilled.plugin.documents import display_path
from skilled.plugin.repository import FoundSkill
from skilled.plugin.skill_finder import SkillFinder

NAMES = ("evals/evals.json", "evals.json")


def evals_json_in(folder: Path) -> list[Path]:
    return [folder / name for name in NAMES if (folder / name).is_file()]


class EvalsJson(Loader):
    """Reads an evals.json as it is. It names no engine or sandbox, so those that work on this machine are chosen."""

    priority = -50

    def find(self, path: Path, is_chosen: bool) -> Path | None:
        if not path.is_dir():
            # An eval.yaml may be written in JSON too, under its own name.
            return path if path.suffix.lower() == ".json" and path.name != "eval.json" else None
        if not is_chosen:
            return None
        if len(found := evals_json_in(path)) > 1:
            raise SkilledError(f"--auto found both {' and '.join(map(display_path, found))}. Name the one to run.")
        if not found:
            raise SkilledError(f"--auto found neither {' nor '.join(NAMES)} in {path.absolute()}")
        return found[0]

    def suites_in(self, folder: Path, skills: SkillFinder, is_chosen: bool) -> list[Path]:
        from skilled_plugins.loaders.evals_json.finding import suites_in

        return suites_in(folder, skills, is_chosen)

    def tested_by(self, file: Path, skills: SkillFinder) -> FoundSkill:
        from skilled_plugins.loaders.evals_json.finding import tested_by

        return tested_by(file, skills)

    def load(self, file: Path, overrides: Overrides, options: LoadOptions) -> Suite:
        from skilled_plugins.loaders.evals_json.in_place import read_in_place

        return read_in_place(file, overrides, options)

    def list_cases(self, file: Path, options: LoadOptions) -> Iterator[CaseSummary]:
        from skilled_plugins.loaders.eval_yaml.layout import summary
        from skilled_plugins.loaders.evals_json.in_place import convert

        return (summary(case.id, case.data) for case in convert(file, options).cases)
