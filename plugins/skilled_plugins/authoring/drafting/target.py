"""The suite that drafts are for, which may not exist yet."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from skilled import api
from skilled.errors import InvalidInput, SkilledError
from skilled.plugin import Case, LoadOptions, Model, Overrides, Skill, Suite, yaml_data
from skilled.plugin.credentials import secrets_among
from skilled.plugin.documents import Document, refuse
from skilled_plugins.authoring.files import creating, holds
from skilled_plugins.authoring.first_suite import read_frontmatter
from skilled_plugins.authoring.inherited import Inherited
from skilled_plugins.authoring.starter import eval_yaml
from skilled_plugins.loaders.eval_yaml.layout import read_mapping
from skilled_plugins.loaders.eval_yaml.place import SuitePlace, shared_settings_file
from skilled_plugins.loaders.eval_yaml.reader import read_suite
from skilled_plugins.loaders.evals_json import evals_json_in
from skilled_plugins.machine.choice import HOST
from skilled_plugins.machine.manual_skills import is_manual


@dataclass
class Target:
    """A Skill's suite. A new one is written only together with its first draft."""

    skill_folder: Path
    file: Path
    overrides: Overrides
    new_settings: str | None = None
    """The text of the eval.yaml, if the Skill has no suite."""
    advice: list[str] = field(default_factory=list)
    """What this machine lacks for a new suite."""
    _options: LoadOptions = field(default_factory=lambda: LoadOptions(outputs=api.loaded_env_files()))

    @classmethod
    def of(cls, path: Path, overrides: Overrides) -> "Target":
        folder = path.parent if path.name == "SKILL.md" else path
        read_frontmatter(folder)
        file = api.find_suite(folder, "eval_yaml")
        if os.path.lexists(file) or (file.with_name("cases").is_dir() and shared_settings_file(file, LoadOptions())):
            return cls(folder, file, overrides)
        inherited, engine, model = Inherited.by(file), overrides.engine, overrides.model
        assert not isinstance(engine, tuple) and not isinstance(model, tuple)
        choice = inherited.choice(folder.resolve(), engine, overrides.sandbox, overrides.image)
        is_unchosen = not (overrides.sandbox or inherited.sandbox)
        if is_unchosen and not choice.environment.isolated and choice.engine.capabilities.has_tools:
            raise SkilledError(
                "no sandbox that isolates works here (`skilled doctor` says why), so nothing was drafted. "
                f"`--sandbox {HOST}` has the agent draft directly on this machine."
            )
        choice = replace(choice, engine=choice.engine.model_copy(update={"model": Model(name=model)}))
        return cls(folder, file, overrides, eval_yaml(choice), choice.advice)

    @cached_property
    def suite(self) -> Suite:
        """As it was before any draft. Its Skill comes without the files that hold answers."""
        if self._has_cases():
            return self._read(None, self.overrides)
        return replace(self._read([self._placeholder()], self.overrides), cases=())

    @cached_property
    def skill(self) -> Skill:
        if not (skill := self.suite.skill) or skill.folder != self.skill_folder.resolve():
            raise refuse(self.file, "does not test this Skill, so no cases can be drafted for it")
        return skill

    @cached_property
    def is_manual(self) -> bool:
        """Whether the Skill loads only when it is called by name."""
        return is_manual(self.skill_folder)

    @cached_property
    def is_isolated(self) -> bool:
        """Whether its sandbox isolates, both now and when it is later run without --sandbox."""
        if self.suite.environment.isolated and self.overrides.sandbox:
            with suppress(InvalidInput):
                written = self.overrides.replace(sandbox=None, image=None)
                return self._read([self._placeholder()], written).environment.isolated
            return False
        return self.suite.environment.isolated

    @cached_property
    def why_no_commands(self) -> str | None:
        """Why a command that nobody has read may not run in its sandbox, if it may not."""
        if not self.is_isolated:
            return "the suite's own sandbox does not isolate"
        environment = self.suite.environment
        if environment.pass_env or secrets_among(environment.env):
            return "the suite gives its sandbox credentials or variables of this machine"
        return None

    @cached_property
    def cases_folder(self) -> Path:
        place = SuitePlace.of(self.file, self._options.skills)
        return Path(os.path.normpath(place.starts[0] / place.cases_folder))

    @cached_property
    def importable(self) -> list[Path]:
        """The tests in another format whose place a new suite takes."""
        return evals_json_in(self.skill_folder) if self.new_settings else []

    @cached_property
    def existing_cases(self) -> list[Case]:
        """What drafts must not repeat: its cases, and any that can be read among those that it does not run."""
        cases = list(self.suite.cases)
        for file in self.importable:
            with suppress(SkilledError):
                cases += api.validate_suite(file, run_git=False).cases
        for file in sorted({*self.cases_folder.glob("*.yaml")} - {case.file for case in cases}):
            with suppress(SkilledError):
                cases += self._read([read_mapping(file)], self.overrides).cases
        return cases

    def taken_ids(self) -> set[str]:
        """Those of the cases and of whatever else lies among them, in lower case."""
        names = (path.name.partition(".")[0] for path in self.cases_folder.glob("*"))
        return {name.casefold() for name in (*names, *(case.id for case in self.existing_cases))}

    def with_case(self, case: Document) -> Suite:
        """The suite with this case alone. With a baseline, the loader also finds what would be unfair to one."""
        return self._read([case], self.overrides.replace(baseline=not self.is_manual))

    def with_only(self, files: Sequence[Path], are_listed: bool) -> Suite:
        """The suite as a run with a baseline reads it, with only the drafts in these files."""
        overrides = self.overrides.replace(include=tuple(file.stem for file in files), baseline=True)
        if are_listed:
            return api.load_suite(self.file, overrides)
        suite = self._read([read_mapping(file) for file in files], overrides)
        # Only with all of its cases does the loader know every file to keep from the agent.
        agent = replace(suite.agents[0], skill=self.skill, other_skills=self.suite.other_skills)
        return replace(suite, agents=(agent,), filtered_out=tuple(case.id for case in self.suite.cases))

    def require_readable_drafts(self) -> None:
        """Raise now, before anything is paid for, what would be raised for every draft."""
        self.with_case(self._placeholder())

    def add(self, file: Path, text: str) -> None:
        settings = {self.file: self.new_settings} if self.new_settings and not os.path.lexists(self.file) else {}
        with creating(settings | ({} if holds(file, text) else {file: text})):
            pass

    def listed_ids(self) -> set[str]:
        """The cases that a run would now find."""
        return {case.id for case in api.list_cases(self.file)}

    def _settings(self) -> Document:
        if self.new_settings:
            return Document(self.file, yaml_data.parse(self.new_settings.encode()))
        return read_mapping(self.file) if os.path.lexists(self.file) else Document(self.file, {})

    def _has_cases(self) -> bool:
        block = self._settings().data.get("cases")
        return any(self.cases_folder.glob("*.y*ml")) or (isinstance(block, dict) and block.get("files") is not None)

    def _placeholder(self) -> Document:
        """A suite cannot be read without a case."""
        judge = {"type": "rule_based", "success": [{"output_contains": {"all": ["a"]}}]}
        return Document(self.cases_folder / "draft.yaml", {"input": {"prompt": "b"}, "judge": judge})

    def _read(self, cases: Sequence[Document] | None, overrides: Overrides) -> Suite:
        return read_suite(self._settings(), cases, overrides, self._options)
