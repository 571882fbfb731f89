"""Reading a suite. It goes on after a problem, so that the author hears of them all at once."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from skilled.contract.identity import digest
from skilled.contract.tree import File, Tree
from skilled.errors import InvalidInput, Problem, did_you_mean
from skilled.plugin import Agent, Block, Case, LoadOptions, Overrides, Suite
from skilled.plugin.documents import Document, Place, display_path, refuse
from skilled.plugin.skill_md import skill_name, skill_root
from skilled.plugin.sources import Sources
from skilled_plugins.loaders.eval_yaml import compatibility
from skilled_plugins.loaders.eval_yaml.cases import resolve_case
from skilled_plugins.loaders.eval_yaml.context import Context
from skilled_plugins.loaders.eval_yaml.layout import CaseFinder
from skilled_plugins.loaders.eval_yaml.overrides import apply, settings_for_judges
from skilled_plugins.loaders.eval_yaml.schema import CaseFile, EvalFile
from skilled_plugins.loaders.eval_yaml.skills import SkillReader, SuiteSkills
from skilled_plugins.loaders.eval_yaml.unknown_keys import remove_unknown_keys
from skilled_plugins.settings.judges import SuiteSources

B = TypeVar("B", bound=Block)


def read_suite(
    document: Document, cases: Sequence[Document] | None, overrides: Overrides, options: LoadOptions
) -> Suite:
    """The suite that an eval.yaml describes. `cases` are given if they are in memory, as converted ones are."""
    owned = {file.resolve() for file in (document.path, *options.outputs)}
    judges = settings_for_judges(overrides, document.data)
    sources = SuiteSources(skill_root(document.path), options.within, owned=owned, judges=judges)
    return _Reader(document, sources, overrides, options, cases).read()


@dataclass
class _Reader:
    """One reading of a suite, with the problems found so far."""

    document: Document
    sources: SuiteSources
    overrides: Overrides
    options: LoadOptions
    given_cases: Sequence[Document] | None = None
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    _filtered_out: list[str] = field(default_factory=list)
    _inputs: dict[str, Tree] = field(default_factory=dict)
    _repository_files: dict[File, File] = field(default_factory=dict)

    def read(self) -> Suite:
        if re.search("[\ud800-\udfff]", str(self.document.path.resolve())):
            raise refuse(self.document.path, "lies in a folder whose name is not UTF-8; rename it")
        if "input" in self.document.data and "engine" not in self.document.data:
            raise refuse(self.document.path, "is a case. Name its suite, and choose it with --include-case-name")
        apply(self.overrides, self.document.data, self.options.compares_engines)
        settings = self._validate(self.document, EvalFile, self.sources)
        written = list(self._case_files())
        # Only now is every file of the suite known, and so what to withhold from the Skill.
        skills = self._skills(settings, [case for *_, case in written]) if settings else SuiteSkills()
        if settings:
            self._add_problems(
                self.document,
                compatibility.suite_errors(settings, skills),
                compatibility.suite_warnings(settings, skills),
            )
        cases = [self._case(*case, settings, skills) for case in written]
        self._note_unused_defaults(cases)
        agent = settings and self._agent(settings, skills, cases)
        if self.errors or not (settings and agent):
            raise InvalidInput(self.errors)
        self._add_problems(self.document, (), compatibility.listing_warnings(settings, skills, [*filter(None, cases)]))
        return self._suite(settings, skills, agent, tuple(filter(None, cases)))

    def _agent(self, settings: EvalFile, skills: SuiteSkills, cases: Sequence[Case | None]) -> Agent:
        agent, listed = skills.agent(settings.engine), settings.skills or ()
        if not (self.options.repository or any("*" in entry.path for entry in listed)):
            return agent
        from skilled_plugins.loaders.eval_yaml.siblings import SiblingReader

        problems_at = partial(self._problems_at, self.document)
        return SiblingReader(listed, self.sources, self.options, problems_at).add_to(agent, cases)

    def _suite(self, settings: EvalFile, skills: SuiteSkills, agent: Agent, cases: tuple[Case, ...]) -> Suite:
        roots = dict.fromkeys([self.sources.root, *(each.folder for each in skills.installed)])
        return Suite(
            path=self.document.path.resolve(),
            root=self.sources.root,
            name=skills.under_test.name if skills.under_test else skill_name(self.sources.root),
            environment=settings.environment,
            agents=(agent,),
            cases=cases,
            overrides=self.overrides,
            simulator=settings.user_simulator,
            baseline=settings.benchmark.enabled,
            parallelism=settings.cases.parallelism,
            retry_policy=settings.cases.retry_policy,
            formats=settings.report.formats,
            extra_formats=("skill_creator",),
            filtered_out=tuple(self._filtered_out),
            warnings=tuple(self.warnings),
            own_paths=(*self.sources.owned, *skills.other_tests),
            test_folders=tuple((root / "evals").resolve() for root in roots if (root / "evals").is_dir()),
        )

    def _note_unused_defaults(self, cases: Sequence[Case | None]) -> None:
        """Warn of a suite's judge that judges nothing: its author may have left out the criteria."""
        if self.sources.judges.defaults and not any(case and case.checks.judges for case in cases):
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

    def _case_files(self) -> Iterator[tuple[str, Document, CaseFile]]:
        finder, ids = CaseFinder(self.document, self.sources, self.given_cases), []
        for case_id, document in finder:
            ids.append(case_id)
            if not self.overrides.selects(case_id):
                self._filtered_out.append(case_id)
                # Its problems can wait, but its files must still be kept from the agent.
                _Reader(document, self.sources, self.overrides, self.options)._validate(
                    document, CaseFile, replace(self.sources, skim=True)
                )
            elif written := self._validate(document, CaseFile, self.sources):
                document.data = None  # Ten thousand of these add up, and only the source is needed now.
                yield case_id, document, written
        self.errors += finder.problems
        self.warnings += (
            Problem(display_path(path), None, "is not in cases.files, so it is not run") for path in finder.strays
        )
        known = set(ids)
        for pattern in () if finder.problems else self.overrides.include:
            if pattern not in known and not any(map(Overrides(include=[pattern]).selects, ids)):
                hint = did_you_mean(pattern, ids)[:300]
                self.errors.append(Problem("--include-case-name", None, f"no case matches '{pattern}'. {hint}"))
        if ids and not self.errors and not any(map(self.overrides.selects, ids)):
            self.errors.append(self.document.problem([], "the filters leave no case to run"))

    def _skills(self, settings: EvalFile, cases: Sequence[CaseFile]) -> SuiteSkills:
        said = [text for case in cases for text in (case.input.prompt or "", *(turn.text for turn in case.input.turns))]
        problems_at = partial(self._problems_at, self.document)
        return SkillReader(settings, self.sources, self.options, self.sources.root, said, problems_at).read()

    def _case(
        self, case_id: str, document: Document, written: CaseFile, settings: EvalFile | None, skills: SuiteSkills
    ) -> Case | None:
        inputs = Tree()
        with self._problems_at(document, ["context", "git"]):
            inputs = self._build_inputs(written.context)
        if written.context.git and not self.options.run_git:
            self.warnings.append(document.problem(["context", "git"], "was not checked, since that would run git"))
        if not settings:
            return None
        case = resolve_case(case_id, document.path, written, settings, inputs)
        if self.sources.judges.defaults and not (case.checks.judges or written.has_checks):
            advice = "Give it a 'judge' with 'criteria', or give some to the suite's"
            self.errors.append(document.problem([], f"has no checks, and the suite's judge has no criteria. {advice}"))
        self._add_problems(
            document,
            compatibility.errors(case, settings, skills),
            compatibility.warnings(case, settings, skills),
        )
        return case

    def _build_inputs(self, context: Context) -> Tree:
        """A case's starting files. Cases with the same context share one tree."""
        if (key := digest(context.fingerprint)) not in self._inputs:
            tree = context.tree
            if context.git and self.options.run_git:
                from skilled_plugins.loaders.eval_yaml.git import build_repository

                tree = build_repository(context, context.git, self._repository_files)
            self._inputs[key] = tree
        return self._inputs[key]
