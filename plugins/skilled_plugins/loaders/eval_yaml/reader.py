"""Reading a suite. It goes on after a problem, so that the author hears of them all at once."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from skilled.contract.identity import digest
from skilled.contract.tree import File, Tree
from skilled.errors import InvalidInput, Problem, did_you_mean
from skilled.plugin import Agent, Block, Case, CaseSummary, LoadOptions, Overrides, Suite
from skilled.plugin.documents import Document, Place, display_path, refuse
from skilled.plugin.skill_md import skill_name
from skilled.plugin.sources import Sources
from skilled_plugins.loaders.eval_yaml import compatibility, skill_up
from skilled_plugins.loaders.eval_yaml.cases import WrittenCase, other_alternatives, resolve_case
from skilled_plugins.loaders.eval_yaml.context import Context
from skilled_plugins.loaders.eval_yaml.layout import NAMES, CaseFinder, FoundCase, lists_cases, suite_sources
from skilled_plugins.loaders.eval_yaml.overrides import apply, settings_for_judges
from skilled_plugins.loaders.eval_yaml.place import SuitePlace, shared_settings_file
from skilled_plugins.loaders.eval_yaml.schema import CaseFile, EvalFile
from skilled_plugins.loaders.eval_yaml.skills import SkillReader, SuiteSkills
from skilled_plugins.loaders.eval_yaml.unknown_keys import remove_unknown_keys
from skilled_plugins.loaders.eval_yaml.unlisted import not_run
from skilled_plugins.settings.fields import gives_defaults
from skilled_plugins.settings.judges import SuiteSources

if TYPE_CHECKING:
    from skilled_plugins.loaders.eval_yaml.shared import SharedSettings

B = TypeVar("B", bound=Block)


def read_suite(
    document: Document, cases: Sequence[Document] | None, overrides: Overrides, options: LoadOptions
) -> Suite:
    """The suite that an eval.yaml describes. `cases` are given if they are in memory, as converted ones are."""
    place = SuitePlace.of(document.path, options.skills)
    place.require_within(options.skills)
    if _means_own_skill(document.data):
        place = place.or_only_skill(options.skills)
    sources = suite_sources(place, options.within)
    sources.run_files = frozenset(file.resolve() for file in options.outputs)
    sources.owned = {document.path.resolve(), *sources.run_files}
    return _Reader(document, place, sources, overrides, options, cases).read()


def shared_settings(suite: Path, options: LoadOptions) -> "SharedSettings | None":
    """Those that hold for a suite. Raises `InvalidInput`."""
    if not (file := shared_settings_file(suite, options)):
        return None
    from skilled_plugins.loaders.eval_yaml.shared import SharedSettings

    return SharedSettings.read(file, options)


def _means_own_skill(data: dict[str, Any], *paths: str) -> bool:
    """Whether `skills` is left out, or has an entry with no path or with one of these."""
    entries = [{}] if (listed := data.get("skills")) is None else listed if isinstance(listed, list) else []
    return any(isinstance(entry, dict) and entry.get("path") in (None, *paths) for entry in entries)


@dataclass
class _Reader:
    """One reading of a suite, with the problems found so far."""

    document: Document
    place: SuitePlace
    sources: SuiteSources
    overrides: Overrides
    options: LoadOptions
    given_cases: Sequence[Document] | None = None
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    _filtered_out: list[str] = field(default_factory=list)
    _needs_criteria: bool = False
    """Whether the suite's own judge only gives defaults."""
    _alternatives: Sequence[tuple[str, ...]] = ()
    """The `must_contain_any` of the shared settings, and that of the suite's own defaults."""
    _row_files: dict[bytes, Path] = field(default_factory=dict)

    def read(self) -> Suite:
        if re.search("[\ud800-\udfff]", str(self.document.path.resolve())):
            raise refuse(self.document.path, "lies in a folder whose name is not UTF-8; rename it")
        if "engine" not in self.document.data and ("input" in self.document.data or lists_cases(self.document.data)):
            raise refuse(self.document.path, "is a case. Name its suite, and choose it with --include-case-name")
        has_skill, settings = self._has_skill(), self._settings()
        settings = settings if has_skill else None
        written = list(self._case_files())
        # Only now is every file of the suite known, and so what to withhold from the Skill.
        skills = self._skills(settings, [case.written for case in written]) if settings else SuiteSkills()
        if settings:
            self._add_problems(
                self.document,
                compatibility.suite_errors(settings, skills),
                compatibility.suite_warnings(settings, skills),
            )
        cases = [self._case(case, settings, skills) for case in written]
        self._note_unused_defaults(cases)
        agent = settings and self._agent(settings, skills, cases)
        if self.errors or not (settings and agent):
            raise InvalidInput(self.errors)
        self._add_problems(self.document, (), compatibility.listing_warnings(settings, skills, [*filter(None, cases)]))
        return self._suite(settings, skills, agent, tuple(filter(None, cases)))

    def _has_skill(self) -> bool:
        """A folder with no SKILL.md is installed only if `skills` names it, and a folder of suites never is."""
        place = self.place
        if place.tested or not _means_own_skill(self.document.data, *((".", "./") if place.is_apart else ())):
            return True
        advice = "Name it under `skills`, or write `skills: []` to test the agent without one"
        reason = place.why_no_skill(self.options.skills)
        self.errors.append(Problem(display_path(place.file), None, f"its Skill was not found: {reason}. {advice}"))
        return False

    def _settings(self) -> EvalFile | None:
        """The suite's own, over the shared ones and under the command line's."""
        own, shared = self.document.data, shared_settings(self.place.file, self.options)
        has_judge, self._needs_criteria = bool(own.get("judge") or own.get("judges")), gives_defaults(own.get("judge"))
        # A shared model was not chosen for an engine that the command line names.
        has_model = isinstance(own.get("engine"), dict) and bool(own["engine"].get("model"))
        if shared:
            self.warnings += shared.warnings
            self.warnings += shared.lifted_policy(self.document)
            self.document = shared.under(self.document, self.sources)
        inherited = self.sources.judges
        self.sources.judges = settings_for_judges(self.overrides, self.document.data)
        self.sources.judges.defaults, self.sources.judges.shared = inherited.defaults, inherited.shared
        apply(self.overrides, self.document.data, keeps_model=has_model and not self.options.compares_engines)
        self.sources.written = own
        self.warnings += skill_up.remove_idle_keys(self.document)
        settings = self._validate(self.document, EvalFile, self.sources)
        with self._problems_at(self.document, ["environment"]):
            settings = settings and settings.model_copy(
                update={"environment": skill_up.completed(settings.environment)}
            )
        try:
            whole = shared.completing(settings, self.sources, has_judge) if shared else settings
        except ValueError as error:
            raise InvalidInput([self.document.problem(["cases", "defaults", "context"], str(error))]) from None
        own_any = settings.cases.defaults.expect.must_contain_any if settings else ()
        self._alternatives = shared.must_contain_any if shared else (), own_any
        return whole

    def _agent(self, settings: EvalFile, skills: SuiteSkills, cases: Sequence[Case | None]) -> Agent:
        agent, listed = skills.agent(settings.engine), settings.skills or ()
        if not (self.options.repository or any("*" in entry.path for entry in listed)):
            return agent
        from skilled_plugins.loaders.eval_yaml.siblings import SiblingReader

        problems_at = partial(self._problems_at, self.document)
        return SiblingReader(listed, self.sources, self.options, problems_at).add_to(agent, cases)

    def _suite(self, settings: EvalFile, skills: SuiteSkills, agent: Agent, cases: tuple[Case, ...]) -> Suite:
        roots = dict.fromkeys([self.sources.root, *(each.folder for each in skills.installed)])
        tests = [*(root / "evals" for root in roots), *([self.place.file.parent] if self.place.is_apart else [])]
        return Suite(
            path=self.document.path.resolve(),
            root=self.place.root,
            name=skills.under_test.name if skills.under_test else skill_name(self.place.root),
            environment=settings.environment,
            agents=(agent,),
            cases=cases,
            overrides=self.overrides,
            simulator=settings.user_simulator,
            optimizer=settings.optimizer.engine if settings.optimizer else None,
            optimizer_needs_isolation=not settings.optimizer or settings.optimizer.require_isolation,
            baseline=settings.benchmark.enabled,
            parallelism=settings.cases.parallelism,
            retry_policy=settings.cases.retry_policy,
            formats=settings.report.formats,
            extra_formats=("skill_creator",),
            filtered_out=tuple(self._filtered_out),
            warnings=tuple(dict.fromkeys(self.warnings)),
            own_paths=(*self.sources.owned, *skills.other_tests),
            test_folders=tuple(dict.fromkeys(folder.resolve() for folder in tests if folder.is_dir())),
        )

    def _note_unused_defaults(self, cases: Sequence[Case | None]) -> None:
        """Warn of a suite's judge that judges nothing: its author may have left out the criteria."""
        if self._needs_criteria and not any(case and case.checks.judges for case in cases):
            self.warnings.append(self.document.problem(["judge"], "has no criteria, so it judges none of these cases"))

    def _add_problems(
        self,
        document: Document,
        errors: Iterable[compatibility.KeyProblem],
        warnings: Iterable[compatibility.KeyProblem],
    ) -> None:
        self.errors += (document.problem(*found) for found in errors)
        self.warnings += (document.problem(*found) for found in warnings)

    @contextmanager
    def _problems_at(self, document: Document, place: Place) -> Iterator[None]:
        try:
            yield
        except InvalidInput as invalid:
            self.errors += invalid.problems
        except ValueError as error:
            self.errors.append(document.problem(place, str(error)))

    def _validate(self, document: Document, model: type[B], sources: Sources) -> B | None:
        errors, warnings = remove_unknown_keys(document, model)
        self.errors += errors
        self.warnings += warnings
        with self._problems_at(document, []):
            return document.read(model, sources)
        return None

    def _case_files(self) -> Iterator[WrittenCase]:
        finder = CaseFinder(self.document, self.sources, self.place.cases_folder, self.given_cases)
        summaries = []
        for found in finder:
            summaries.append(summary := found.summary)
            if not self.overrides.selects(summary.id, summary.tags):
                self._filtered_out.append(summary.id)
                # Its problems can wait, but its files must still be kept from the agent.
                skimming = replace(self.sources, skim=True)
                _Reader(self.document, self.place, skimming, self.overrides, self.options)._written(found)
            elif written := self._written(found):
                yield WrittenCase(found, written)
            found.document.data = None  # Ten thousand of these add up, and only the source is needed now.
        self.errors += finder.problems
        self.sources.inherit(self.document.path, ())
        self.warnings += finder.warnings
        self._row_files = finder.row_files
        if self.given_cases is None and self.place.file.name in NAMES:  # Any other may be meant to run only some.
            advice = "To be run, a file must match cases.files. Move any other out of this folder"
            folder = self.sources.root / self.place.cases_folder
            self.warnings += not_run(folder, self.place.file, self.sources.owned, advice)
        self.errors += () if finder.problems else _unmatched_filters(self.overrides, summaries)
        if summaries and not self.errors and len(self._filtered_out) == len(summaries):
            self.errors.append(self.document.problem([], "the filters leave no case to run"))

    def _written(self, found: FoundCase) -> CaseFile | None:
        model: type[CaseFile] = CaseFile
        judges = self.sources.judges
        if found.is_listed:
            from skilled_plugins.loaders.eval_yaml.list_schema import CaseWithDefaults

            model = CaseWithDefaults
        self.sources.written, of_the_suite = found.document.data, judges.defaults
        self.sources.filled = {each.text: each.as_path for each in found.filled}
        written = self._validate(found.document, model, self.sources)
        self.sources.filled = {}
        judges.defaults = of_the_suite  # Those of a list hold only for its own cases.
        with self._problems_at(found.document, ["context"]):
            return written and written.with_defaults()
        return None

    def _skills(self, settings: EvalFile, cases: Sequence[CaseFile]) -> SuiteSkills:
        said = [text for case in cases for text in (case.input.prompt or "", *(turn.text for turn in case.input.turns))]
        problems_at = partial(self._problems_at, self.document)
        return SkillReader(
            settings, self.sources, self.options, self.place.tested or self.sources.root, said, problems_at
        ).read()

    def _case(self, read: WrittenCase, settings: EvalFile | None, skills: SuiteSkills) -> Case | None:
        document, written = read.found.document, read.written
        context, inputs = written.context, Tree()
        if settings and settings.cases.defaults.context.model_fields_set:
            with self._problems_at(document, ["context"]):
                context = context.over(settings.cases.defaults.context)
        git_document, git_place = (document, []) if written.context.git else (self.document, ["cases", "defaults"])
        with self._problems_at(git_document, [*git_place, "context", "git"]):
            inputs = self._build_inputs(context)
        if self._row_files and inputs:
            shown = self.sources.once(("rows among", id(inputs)), lambda: self._rows_in(inputs))
            self.errors += [document.problem(["context"], shown)] if shown else []
        if context.git and not self.options.run_git:
            problem = git_document.problem([*git_place, "context", "git"], "was not checked, since that would run git")
            self.warnings.append(problem)
        if not settings:
            return None
        also_any: tuple[str, ...] = ()
        with self._problems_at(document, ["expect"]):
            also_any = other_alternatives(self._alternatives, written)
        case = resolve_case(read, settings, context, inputs, also_any)
        if self._needs_criteria and not (case.checks.judges or written.has_checks):
            advice = "Give it a 'judge' with 'criteria', or give some to the suite's"
            self.errors.append(document.problem([], f"has no checks, and the suite's judge has no criteria. {advice}"))
        self._add_problems(
            document,
            compatibility.errors(case, settings, skills),
            compatibility.warnings(case, settings, skills),
        )
        return case

    def _rows_in(self, inputs: Tree) -> str | None:
        """Why a case cannot start with these files, if the rows of any case are among them."""
        for path, file in inputs.items():
            if rows := self._row_files.get(file.data):
                found = f"{path} would show the agent the rows in {display_path(rows)}, which hold answers"
                return f"{found}. Keep the rows apart from the files that it is given"
        return None

    def _build_inputs(self, context: Context) -> Tree:
        """A case's starting files. Cases with the same context share one tree."""
        key = "inputs", self.options.run_git, digest(context.fingerprint)
        return self.options.once(key, lambda: self._tree(context))

    def _tree(self, context: Context) -> Tree:
        if not (context.git and self.options.run_git):
            return context.tree
        from skilled_plugins.loaders.eval_yaml.git import build_repository

        return build_repository(context, context.git, self.options.once("files of repositories", dict[File, File]))


def _unmatched_filters(overrides: Overrides, cases: Sequence[CaseSummary]) -> Iterator[Problem]:
    matched = set(overrides.include_among(ids := {case.id for case in cases}))
    for pattern in overrides.include:
        if pattern not in matched:
            hint = did_you_mean(pattern, ids)[:300]
            yield Problem("--include-case-name", None, f"no case matches '{pattern}'. {hint}")
    yield from overrides.unknown_tags(tag for case in cases for tag in case.tags)
