"""What a client may reach. Every path that it names, or that its files name, is checked here."""

import os
from dataclasses import dataclass
from pathlib import Path

from skilled import api
from skilled.contract.folders import RESULT, STORE, VERDICT
from skilled.plugin import Results, Suite
from skilled.plugin.documents import display_path, refuse
from skilled.plugin.files import MIB
from skilled.plugin.skill_md import skill_root
from skilled.run.store import numbered_folders
from skilled_plugins.commands.suites import is_evals_json, require_suite
from skilled_plugins.loaders.eval_yaml.layout import find_suite

MAX_RESULTS_MIB = 256


@dataclass(frozen=True)
class ServedFolder:
    root: Path
    may_execute: bool = False

    def holds(self, path: str | Path) -> bool:
        return Path(os.path.realpath(self.root / path)).is_relative_to(self.root)

    def inside(self, name: str | Path) -> Path:
        """The path, if it leads to a place in the workspace. The error never says where else it leads."""
        if not self.holds(name):
            raise api.SkilledError(f"'{display_path(Path(name))}' leads outside the workspace, {self.root}")
        return self.root / name

    def require_execution(self, what: str) -> None:
        if not self.may_execute:
            raise api.SkilledError(f"{what} needs a server that the user has started with --allow-execution")

    def skill(self, name: str) -> Path:
        path = self.inside(name)
        return self.inside(path if path.name == "SKILL.md" else path / "SKILL.md")

    def suite_file(self, name: str) -> str:
        """One spelling for each suite, relative to the workspace."""
        file = self.inside(find_suite(self.inside(name)))
        return str(self.inside(file.parent).resolve().relative_to(self.root) / file.name)

    def suite(self, name: str, overrides: api.Overrides | None = None, *, run_git: bool = False) -> Suite:
        file = self.root / self.suite_file(name)
        if is_evals_json(file):
            raise refuse(file, "is not an eval.yaml. Convert it with `skilled import`")
        if os.path.isfile(file):
            if not self.holds(root := skill_root(file)):
                raise refuse(file, "belongs to a Skill whose folder is above the workspace")
            self.inside(root / "SKILL.md")
        return api.load_suite(require_suite(file), overrides, within=self.root, run_git=run_git)

    def results(self, name: str, max_mib: float) -> Results:
        path = self.inside(name)
        if path.is_dir():
            self.check_outputs(path, max_mib)
        else:
            self._check_iteration(path.parent, MAX_RESULTS_MIB)
        return api.read_results(path, max_mib)

    def check_outputs(self, top: Path, max_mib: float = MAX_RESULTS_MIB) -> None:
        for folder in [self.inside(top), *numbered_folders(top).values()]:
            self._check_iteration(folder, max_mib)

    def _check_iteration(self, folder: Path, max_mib: float) -> None:
        """Reading a run opens files that nobody named, and any of them could be a link, a pipe or huge."""
        files = [self.inside(folder / name) for name in (RESULT, VERDICT, f"{STORE}/run.json", f"{STORE}/trials.jsonl")]
        # The journal is larger than the report made from it, and stands in for one that is missing.
        limit = MAX_RESULTS_MIB if files[0].exists() else max_mib
        for file in filter(Path.exists, files):
            if not file.is_file() or file.stat().st_size > limit * MIB:
                raise refuse(file, f"is not a regular file of at most {limit:g} MiB")
