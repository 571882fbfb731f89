"""`import`: from another tool's files to ours, all or nothing."""

import glob
import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from skilled.api import SkilledError, load_suite
from skilled.plugin.documents import display_path, refuse
from skilled.plugin.skill_md import skill_name, skill_root
from skilled_plugins.authoring.files import comments, creating, require_absent, to_yaml
from skilled_plugins.authoring.importing.plugin_eval import CASE_FILES, case_folders, has_graders, read_plugin_cases
from skilled_plugins.authoring.starter import eval_yaml
from skilled_plugins.loaders.eval_yaml.layout import find_suite
from skilled_plugins.loaders.evals_json import evals_json_in
from skilled_plugins.loaders.evals_json.draft import ConvertedCase, by_message, finish
from skilled_plugins.loaders.evals_json.reader import read_evals_json
from skilled_plugins.loaders.evals_json.source import ForeignTests, skills_in
from skilled_plugins.machine.choice import Choice
from skilled_plugins.wording import count

UNFINISHED = ".todo"
CASES = "*.y*ml"
"""One pattern for both endings, since a pattern that matches nothing is refused."""


@dataclass(frozen=True)
class Conversion:
    """Another tool's tests, the suite that they will go into, and the Skills that they test."""

    source: ForeignTests
    suite: Path
    skills: Sequence[Path]

    @classmethod
    def of(cls, given: Path, output: Path | None, adding: bool) -> "Conversion":
        tests, folder = _find(given)
        home = skill_root(folder / "eval.yaml")
        suite = (output or folder) / "eval.yaml"
        if adding and not suite.exists():
            suite = find_suite(output or home)
        skills = skills_in(skill_root(suite)) or skills_in(home)
        names = [skill_name(skill) for skill in skills]
        if isinstance(tests, Path):
            return cls(read_evals_json(tests, next(iter(names), None)), suite, skills)
        return cls(read_plugin_cases(tests, folder.resolve(), home, names), suite, skills)

    @cached_property
    def root(self) -> Path:
        return skill_root(self.suite)

    @cached_property
    def cases(self) -> list[ConvertedCase]:
        cases = finish(self.source.drafts, self._spelled)
        if all(case.obstacles for case in cases):
            reasons = by_message((case.id, [*case.losses, *case.obstacles]) for case in cases)
            raise SkilledError("\n  ".join(["no case could run, so nothing was written:", *reasons]))
        return cases

    @property
    def folder(self) -> Path:
        return self.suite.with_name("cases")

    def require_room(self) -> None:
        others = [self.suite.with_suffix(".yml"), *sorted(self.folder.glob(CASES))]
        require_absent([self.suite, *others], "Use --add to add to that suite, or --output to write another.")

    def write_suite(self, choice: Choice) -> None:
        folder = self._spelled(self.folder.resolve())
        cases = {} if folder == "evals/cases" else {"files": [f"{glob.escape(folder)}/{CASES}"]}
        settings = eval_yaml(choice, skills=self._skill_entries(), cases=cases)
        with creating({self.suite: settings} | self._case_files()):
            # With no Skill, the root is just some folder, which may be huge.
            if self.skills:
                load_suite(self.suite)

    def add_to_suite(self) -> None:
        if not self.suite.exists():
            raise refuse(self.suite, "does not exist, so there is no suite to add to")
        with creating(self._case_files()):
            suite = load_suite(self.suite)
            found, skill = {case.id for case in suite.cases}, suite.skill
            if any(case.id not in found for case in self.cases if not case.obstacles):
                pattern = f"{self._spelled(self.folder.resolve())}/*.yaml"
                raise refuse(self.suite, f"would not run the new cases. Put {pattern} in cases.files, then try again")
            if skill and (seen := [name for name in self._exposed(skill.folder) if skill.files.has(name)]):
                raise refuse(self.suite, f"would show the agent the checks in {seen[0]}. Put it in skills[].exclude")

    def _spelled(self, path: Path) -> str:
        return os.path.relpath(path, self.root)

    def _case_files(self) -> dict[Path, str]:
        return {
            self.folder / f"{case.id}.yaml{UNFINISHED if case.obstacles else ''}": _case_text(case)
            for case in self.cases
        }

    def _exposed(self, skill: Path) -> list[str]:
        """The checks that lie in a Skill outside evals/, where they would be installed with it."""
        inside = (path for path in (*self.source.answers, self.folder.resolve()) if path.is_relative_to(skill))
        return [name for path in inside if not (name := path.relative_to(skill).as_posix()).startswith("evals/")]

    def _skill_entries(self) -> list[dict[str, Any]]:
        entries: list[dict[str, Any]] = []
        for skill in self.skills:
            hidden = list(map(glob.escape, self._exposed(skill)))
            entries.append({"path": self._spelled(skill)} | ({"exclude": hidden} if hidden else {}))
        return [] if entries == [{"path": "."}] else entries

    def warnings(self, adding: bool) -> Iterator[str]:
        if not self.skills:
            suite = display_path(self.suite)
            yield f"no SKILL.md was found. Name the Skill under `skills` in {suite} before you run it"
        elif len(self.skills) > 1 and not adding:
            yield f"{skill_name(self.skills[0])} is the Skill under test, since it is the first under `skills`"

    def summary(self) -> Iterator[str]:
        ready = [case for case in self.cases if not case.obstacles]
        triggers = sum("should_trigger" in case.data for case in ready)
        among = f" ({count(triggers, 'trigger test')})" if triggers else ""
        yield f"Imported {count(len(ready), 'case')}{among} into {display_path(self.folder)}"
        losses = [*self.source.losses, *by_message((case.id, case.losses) for case in self.cases)]
        yield from _listed("Not carried over:", losses)
        obstacles = by_message((case.id, case.obstacles) for case in self.cases)
        yield from _listed(f"Written as *.yaml{UNFINISHED}, to run once you finish and rename them:", obstacles)
        yield f"Next: {shlex.join(['skilled', 'run', display_path(self.suite)])}"


def _find(given: Path) -> tuple[Path | list[Path], Path]:
    """A JSON file or some case folders, and the folder that they are in."""
    if given.name in CASE_FILES and given.is_file():
        given = given.resolve().parent
    if not given.is_dir():
        return given, given.parent
    folder = (given / "evals" if (given / "evals").is_dir() else given).resolve()
    cases, files = case_folders(folder), evals_json_in(given)
    has_cases = any(map(has_graders, cases))
    if has_cases and (given.resolve() == folder or not files):
        return cases, _around(folder, cases)
    if not (options := [*files, *([folder] if has_cases else [])]):
        raise refuse(given, "holds no evals.json, and no folder with a case.yaml, or a prompt.md and graders/")
    if len(options) > 1:
        raise refuse(given, f"holds more than one set of tests. Name {' or '.join(map(display_path, options))}")
    return files[0], files[0].parent


def _around(folder: Path, cases: Sequence[Path]) -> Path:
    """The evals folder, when what was named is one case or one group of them."""
    usual = (above for above in (folder, *folder.parents[:3]) if above.name == "evals" and above not in cases)
    return next(usual, folder.parent if folder in cases else folder)


def _case_text(case: ConvertedCase) -> str:
    notes = [*(f"To do: {text}" for text in case.obstacles), *(f"Not carried over: {text}" for text in case.losses)]
    return comments(dict.fromkeys(notes)) + to_yaml(case.data)


def _listed(heading: str, lines: Sequence[str]) -> list[str]:
    return [heading, *(f"  {line}" for line in lines)] if lines else []
