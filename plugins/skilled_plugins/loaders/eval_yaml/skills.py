"""Choosing, reading and placing the Skills of a suite."""

import posixpath
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path

from skilled.plugin import Agent, Engine, LoadOptions
from skilled.plugin.documents import Place
from skilled.plugin.skill_layout import SkillLayout, lay_out
from skilled_plugins.loaders.eval_yaml.schema import EvalFile
from skilled_plugins.settings.judges import SuiteSources
from skilled_plugins.skills.selection import Installing, SelectedSkill, SkillEntry


@dataclass(frozen=True)
class SuiteSkills:
    """The Skills that a suite installs, and where they go."""

    installed: Sequence[SelectedSkill] = ()
    under_test: SelectedSkill | None = None
    layout: SkillLayout = field(default_factory=SkillLayout)

    def agent(self, engine: Engine) -> Agent:
        return Agent(engine, self.under_test, tuple(other for other in self.installed if other is not self.under_test))

    @property
    def other_tests(self) -> list[Path]:
        """The files that were withheld from these Skills because they are another tool's tests."""
        return [each.folder / path for each in self.installed for path in each.other_tests.withheld]


@dataclass(frozen=True)
class SkillReader:
    """Reads the Skills of one suite. Every file of the suite must be in `sources.owned` by now."""

    settings: EvalFile
    sources: SuiteSources
    options: LoadOptions
    tested: Path
    """The resolved folder of the Skill or plugin that the suite belongs to. It need not be `sources.root`."""
    said: Sequence[str]
    """All that the user says in the cases."""
    problems_at: Callable[[Place], AbstractContextManager[None]]
    """Records an error that is raised within it against a place in the suite's file, and goes on."""

    def read(self) -> SuiteSkills:
        skills = [self._placed(skill) for skill in self._listed()]
        layout = SkillLayout()
        with self.problems_at(["skills"]):
            layout = lay_out(skills, self.settings.engine)
        under_test = next((skill for skill in skills if skill.folder == self.tested), next(iter(skills), None))
        return SuiteSkills(skills, under_test, layout)

    def _listed(self) -> list[SelectedSkill]:
        skills, listed = [], self.settings.skills
        installing = Installing(self.settings.engine, self.options, self.sources.owned, self.said)
        # A glob chooses siblings, which are read apart.
        entries = {index: entry for index, entry in enumerate(listed or ()) if "*" not in entry.path}
        for index, entry in (entries or ({} if listed == () else {0: SkillEntry()})).items():
            with self.problems_at(["skills", index] if listed else []):
                skills.append(installing.read(entry, self._folder(entry)))
        return skills

    def _folder(self, entry: SkillEntry) -> Path:
        """An entry with no `path` means the suite's own Skill."""
        is_own = "path" not in entry.model_fields_set and self.tested != self.sources.root
        return self.sources.locate(str(self.tested) if is_own else entry.path)

    def _placed(self, skill: SelectedSkill) -> SelectedSkill:
        """The Skill with its folder for this engine.

        Where engines are compared, a target among the Skills of the suite's own engine moves to where each looks for
        Skills, or the others would lose for not finding it. One that a prompt names stays.
        """
        engine, own, target = self.settings.engine, self.sources.judges.default_engine, skill.target
        if self.options.compares_engines and own and target and not any(target in text for text in self.said):
            name = posixpath.basename(target)
            skill = replace(skill, target=engine.skill_folder(name)) if target == own.skill_folder(name) else skill
        return skill.as_called(engine, self.said)
