"""Reading the suites that a check is of."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from skilled import api
from skilled.contract.evidence import as_fault
from skilled.errors import SkilledError
from skilled.plugin import Overrides, Suite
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
            return list(self._each(repository, overrides))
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

    def _each(self, repository: Repository, overrides: Overrides) -> Iterator[Sides | SuiteCheck]:
        matched, is_all_read, has_any = set[str](), True, False
        for found in (each for each in repository.skills if each.suite):
            assert found.suite
            try:
                if own := self._own_filters(found.suite, overrides, repository):
                    matched.update(own.include)
                    has_any = True
                    yield self.with_rivals(self._load(found.suite, own, repository))
            except Exception as error:  # A plugin's fault in one suite must not stop the others either.
                is_all_read = False
                yield SuiteCheck(name=found.name, file=display_path(found.suite), error=as_fault(error).message)
        if is_all_read and (unmatched := [each for each in overrides.include if each not in matched]):
            raise SkilledError(f"--include-case-name: no case in any suite matches '{unmatched[0]}'")
        if is_all_read and not has_any:
            has_suite = any(each.suite for each in repository.skills)
            raise SkilledError(
                "the filters leave no case to check" if has_suite else "none of these Skills has a suite"
            )

    def _own_filters(self, file: Path, overrides: Overrides, repository: Repository) -> Overrides | None:
        """With only the filters that match in a suite. None if they leave it no case."""
        if not (overrides.include or overrides.exclude):
            return overrides
        ids = [case.id for case in api.list_cases(file, self.loader, within=self.within, repository=repository)]
        matched = [each for each in overrides.include if any(map(Overrides(include=[each]).selects, ids))]
        return overrides.replace(include=matched) if any(map(overrides.selects, ids)) else None
