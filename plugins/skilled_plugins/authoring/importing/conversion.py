"""`import`: from another tool's files to ours, all or nothing."""

import glob
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from skilled.api import SkilledError, find_suite, load_suite
from skilled.contract.report import SCHEMA_VERSION
from skilled.plugin.documents import display_path, refuse
from skilled.plugin.skill_finder import SkillFinder
from skilled.plugin.skill_md import skill_name
from skilled_plugins.authoring.files import comments, creating, is_half_created, require_absent, to_yaml
from skilled_plugins.authoring.importing.plugin_eval import CASE_FILES, case_folders, has_graders, read_plugin_cases
from skilled_plugins.authoring.starter import eval_yaml
from skilled_plugins.loaders.eval_yaml.place import SuitePlace, plugin_name
from skilled_plugins.loaders.evals_json import evals_json_in
from skilled_plugins.loaders.evals_json.draft import ConvertedCase, by_message, finish
from skilled_plugins.loaders.evals_json.reader import EvalsFile
from skilled_plugins.loaders.evals_json.source import ForeignTests, skills_in
from skilled_plugins.machine.choice import Choice
from skilled_plugins.wording import count

UNFINISHED = ".todo"
CASES = "*.y*ml"
"""One pattern for both endings, since a pattern that matches nothing is refused."""
_INHERITING = "# The engine and the sandbox are those of skilled.yaml.\n"
_VERSION = {"schema_version": SCHEMA_VERSION}


@dataclass(frozen=True)
class Conversion:
    """Another tool's tests, the suite that they will go into, and the Skills that they test."""

    source: ForeignTests
    place: SuitePlace
    """Of the suite, with what it would test if it listed no Skill."""
    skills: Sequence[Path]
    missing: str | None = None
    """Why there is no Skill."""

    @classmethod
    def of(cls, given: Path, output: Path | None, adding: bool) -> "Conversion":
        (tests, folder), finder = _find(given), SkillFinder()
        home = SuitePlace.of(folder / "eval.yaml", finder).or_only_skill(finder)
        written = EvalsFile.read(tests) if isinstance(tests, Path) else None
        named = written.place(finder) if written else home
        suite = (output or _usual_folder(named, finder)) / "eval.yaml"
        if adding and not suite.exists():
            suite = find_suite(output or named.tested or home.root, "eval_yaml")
        place = SuitePlace.of(suite, finder)
        is_in_skill = output and place.tested and suite.resolve().is_relative_to(place.tested)
        skill = place.tested if is_in_skill and not plugin_name(place.root, finder) else named.tested or place.tested
        if written and written.declared and not named.tested and not is_in_skill:
            skill = None
        missing = None if skill else named.why_no_skill(finder, written.declared if written else None)
        place = place.or_only_skill(finder)
        if written:
            return cls(written.converted(skill, finder), place, [skill] if skill else [], missing)
        assert isinstance(tests, list)
        names = [finder.name_of(each) for each in skills_in(skill or home.root)]
        source = read_plugin_cases(tests, folder.resolve(), home.starts[0], names, names if skill else names[:1])
        return cls(source, place, [skill] if skill else skills_in(home.root), missing)

    @property
    def suite(self) -> Path:
        return self.place.file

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
        own = self._case_files() if is_half_created(self.suite) else {}
        # Beside an evals.json, cases without an eval.yaml are no suite yet. They join the new one.
        cases = () if self.suite.with_name("evals.json").exists() else self.folder.glob(CASES)
        others = [self.suite.with_suffix(".yml"), *sorted({*cases} - own.keys())]
        require_absent([self.suite, *others], "Use --add to add to that suite, or --output to write another.")

    def write_suite(self, choice: Choice | None) -> None:
        """With no `choice`, the suite takes its engine and sandbox from the shared settings."""
        folder = self._spelled(self.folder.resolve())
        cases = {} if folder == self.place.cases_folder else {"files": [f"{glob.escape(folder)}/{CASES}"]}
        more = {key: value for key, value in {"skills": self._skill_entries(), "cases": cases}.items() if value}
        settings = comments(self.source.notes) + (
            eval_yaml(choice, **more) if choice else _INHERITING + to_yaml(more | _VERSION)
        )
        with creating({self.suite: settings} | self._case_files()):
            if self.skills and not all(case.obstacles for case in self.cases):
                load_suite(self.suite)

    def add_to_suite(self) -> None:
        if not (self.suite.exists() or self.folder.is_dir()):
            raise refuse(self.suite, "does not exist, so there is no suite to add to")
        with creating(self._case_files()):
            if all(case.obstacles for case in self.cases):
                return
            suite = load_suite(self.suite)
            found, skill = {case.id for case in suite.cases}, suite.skill
            if any(case.id not in found for case in self.cases if not case.obstacles):
                pattern = f"{self._spelled(self.folder.resolve())}/*.yaml"
                raise refuse(self.suite, f"would not run the new cases. Put {pattern} in cases.files, then try again")
            if skill and (seen := [name for name in self._exposed(skill.folder) if skill.files.has(name)]):
                raise refuse(self.suite, f"would show the agent the checks in {seen[0]}. Put it in skills[].exclude")

    def _spelled(self, path: Path) -> str:
        return self.place.spelled(path)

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
        is_implied = self.place.tested and entries == [{"path": self._spelled(self.place.tested)}]
        return [] if is_implied else entries

    def warnings(self, adding: bool) -> Iterator[str]:
        if not self.skills:
            suite = display_path(self.suite)
            yield f"the Skill was not found: {self.missing}. Name it under `skills` in {suite} before you run it"
        elif len(self.skills) > 1 and not adding:
            yield f"{skill_name(self.skills[0])} is the Skill under test, since it is the first under `skills`"

    def summary(self) -> Iterator[str]:
        ready = [case for case in self.cases if not case.obstacles]
        triggers = sum("should_trigger" in case.data for case in ready)
        among = f" ({count(triggers, 'trigger test')})" if triggers else ""
        yield f"Imported {count(len(ready), 'case')}{among} into {display_path(self.folder)}"
        losses = [*self.source.losses, *by_message((case.id, [*case.losses, *case.remarks]) for case in self.cases)]
        yield from _listed("Not carried over:", losses)
        obstacles = by_message((case.id, case.obstacles) for case in self.cases)
        yield from _listed(f"Written as *.yaml{UNFINISHED}, to run once you finish and rename them:", obstacles)
        yield f"Next: {shlex.join(['skilled', 'run', display_path(self.suite)])}"


def _usual_folder(tests: SuitePlace, finder: SkillFinder) -> Path:
    """Beside the tests. Those in `evals/NAME.json` go to `evals/NAME`, since `evals` is for other Skills too."""
    folder = tests.file.parent.resolve()
    return tests.file.with_suffix("") if tests.is_apart and finder.test_folder(folder) == folder else tests.file.parent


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
    losses = (f"Not carried over: {text}" for text in (*case.losses, *case.remarks))
    notes = [*(f"To do: {text}" for text in case.obstacles), *losses]
    return comments(dict.fromkeys(notes)) + to_yaml(case.data)


def _listed(heading: str, lines: Sequence[str]) -> list[str]:
    return [heading, *(f"  {line}" for line in lines)] if lines else []
