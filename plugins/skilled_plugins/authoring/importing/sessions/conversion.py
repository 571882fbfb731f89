"""Writing a session's case into a suite, all or nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from skilled.api import SkilledError, find_suite
from skilled.plugin.documents import display_path
from skilled.plugin.skill_finder import SkillFinder
from skilled.plugin.skill_md import skill_around
from skilled_plugins.authoring.files import comments
from skilled_plugins.authoring.importing.conversion import Conversion
from skilled_plugins.authoring.importing.sessions.case import SessionCase
from skilled_plugins.authoring.importing.sessions.recording import Recording
from skilled_plugins.loaders.eval_yaml.place import SuitePlace
from skilled_plugins.loaders.evals_json.draft import ConvertedCase
from skilled_plugins.loaders.evals_json.source import ForeignTests


def suite_for_session(output: Path | None) -> SuitePlace:
    """The suite in `output`, or else that of the Skill which the user is in. It need not exist yet."""
    folder, finder = (output or Path()).resolve(), SkillFinder()
    is_skill = (folder / "SKILL.md").is_file()
    start = folder if output or (folder / "eval.yaml").exists() else skill_around(folder) or folder
    suite = find_suite(start) if start.is_dir() else start
    if suite.suffix not in (".yaml", ".yml"):
        suite = start / "evals/eval.yaml"
    if output and not (is_skill or suite.exists()):
        suite = folder / "eval.yaml"
    place = SuitePlace.of(suite, finder).or_only_skill(finder)
    if not (place.tested or suite.exists()):
        raise SkilledError("run this in the folder of the Skill that the case is for, or name it with --output")
    return place


@dataclass(frozen=True, kw_only=True)
class SessionConversion(Conversion):
    """A session's case, its trigger test if it shows one, and their fixture."""

    case: SessionCase
    can_test_triggers: bool

    @classmethod
    def into(cls, place: SuitePlace, session: Recording, skill: Path | None, can_test_triggers: bool) -> "Conversion":
        case, skills = SessionCase.of(session, skill), [skill] if skill else []
        return cls(ForeignTests((), (), ()), place, skills, case=case, can_test_triggers=can_test_triggers)

    @property
    def _fixture(self) -> Path:
        return self.suite.with_name("fixtures") / self.case.id

    @cached_property
    def cases(self) -> list[ConvertedCase]:
        case, fixture = self.case, self._spelled(self._fixture.resolve())
        cases = [ConvertedCase(case.id, case.data(fixture), case.losses, case.obstacles)]
        if case.chose_the_skill and self.can_test_triggers:
            cases.append(ConvertedCase(f"{case.id}-trigger", case.trigger_test(fixture), (), case.obstacles))
        return cases

    def _case_files(self) -> dict[Path, str]:
        (path, text), *others = super()._case_files().items()
        fixture = {self._fixture / name: content for name, content in self.case.files.items()}
        return {path: f"{text}\n{comments(self.case.notes)}", **dict(others), **fixture}

    def warnings(self, adding: bool) -> Iterator[str]:
        yield "read what was written before you commit it: a credential is found only by its name or its shape"

    def summary(self) -> Iterator[str]:
        yield "Wrote:"
        yield from (f"  {display_path(path)}" for path in self._case_files())
        for heading, lines in (
            ("Not carried over:", self.case.losses),
            ("To do, before you take .todo off the case's name:", self.case.obstacles),
        ):
            yield from (heading, *(f"  {line}" for line in lines)) if lines else ()
        yield "Next: add checks that tell right work from wrong. The session does not say which its own was."
