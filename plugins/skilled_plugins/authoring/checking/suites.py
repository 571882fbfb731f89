"""Reading the suites that a check is of."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from skilled import api
from skilled.contract.evidence import as_fault
from skilled.errors import SkilledError
from skilled.plugin import CaseSummary, Overrides, Suite
from skilled.plugin.documents import display_path
from skilled.plugin.repository import Repository
from skilled_plugins.authoring.checking.options import CheckOptions
from skilled_plugins.authoring.checking.report import SuiteCheck


class Sides(NamedTuple):
    """A suite, and the same with each rival in place of its agent judges."""

    suite: Suite
    rivals: Sequence[Suite]


@dataclass
class SuiteReader:
    """Reads suites as a run would. With `within`, no path may leave that folder."""

    options: CheckOptions
    loader: str | None = None
    within: Path | None = None

    def read(self, paths: Sequence[Path], overrides: Overrides) -> list[Sides | SuiteCheck]:
        """In a repository, a suite that is broken is given as its report, and does not stop the others."""
        if repository := api.find_repository(paths or [Path()], self.loader, self.within):
            return self._each(repository, overrides)
        return [self.with_rivals(self._load(next(iter(paths), None), overrides, None))]

    def with_rivals(self, suite: Suite) -> Sides:
        chosen = suite.overrides
        rivals = (
            chosen.replace(judge_engine=each.engine or chosen.judge_engine, judge_model=each.model)
            for each in self.options.rivals
        )
        return Sides(suite, [self._load(suite.path, each, suite.repository) for each in rivals])

    def _load(self, path: Path | None, overrides: Overrides, repository: Repository | None) -> Suite:
        return api.load_suite(
            path,
            overrides.replace(baseline=False),
            loader=self.loader,
            within=self.within,
            run_git=self.options.run_programs,
            repository=repository,
        )

    def _each(self, repository: Repository, overrides: Overrides) -> list[Sides | SuiteCheck]:
        suites, listed = list[Sides | SuiteCheck](), list[CaseSummary]()
        files = [(each.name, each.suite) for each in repository.skills if each.suite]
        for name, file in files:
            try:
                own: Overrides | None = overrides
                if overrides.has_filter:
                    listed += (cases := api.list_cases(file, self.loader, within=self.within, repository=repository))
                    own = overrides.narrowed_to(cases)
                suites += [self.with_rivals(self._load(file, own, repository))] if own else []
            except Exception as error:  # A plugin's fault in one suite must not stop the others either.
                suites.append(SuiteCheck(name=name, file=display_path(file), error=as_fault(error).message))
        if all(isinstance(each, Sides) for each in suites):
            overrides.require_matches(listed)
        if not suites:
            raise SkilledError("the filters leave no case to check" if files else "none of these Skills has a suite")
        return suites
