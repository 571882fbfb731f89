"""Reading each suite of a repository into its plan, going on after one that is broken."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from skilled.api.change import NewSkill, change_of
from skilled.api.failed import NeverRun, only_failed
from skilled.api.planning import Planned, read_plan
from skilled.api.suites import list_cases
from skilled.contract.evidence import as_fault
from skilled.contract.folders import REPOSITORY_OUTPUT, default_output_dir
from skilled.contract.summary import SkillSummary
from skilled.contract.tree import display_name
from skilled.errors import NothingToRun, SkilledError
from skilled.plugin import CaseSummary
from skilled.plugin.repository import FoundSkill, Repository
from skilled.plugin.request import Request
from skilled.run.stored_runs import StoredRun


@dataclass
class RepositoryPlans:
    """The plans of a repository's Skills. The request names its output folder. Call `read` once."""

    repository: Repository
    request: Request
    within: Path | None
    run_git: bool
    skills: list[SkillSummary] = field(default_factory=list)
    """Every Skill. One that is to run is `incomplete`."""
    planned: dict[str, Planned] = field(default_factory=dict)
    against: str | None = None
    """A name for the earlier version that lasts, where one such as HEAD may come to mean something else."""
    _listed: list[CaseSummary] = field(default_factory=list)
    _has_earlier_run: bool = False

    def read(self, started: Mapping[str, StoredRun]) -> None:
        """`started` has the stored run of each Skill that is being resumed."""
        for found in self.repository.skills:
            root, places = self.repository.root, (found.folder, found.suite)
            path, suite = (each and display_name(os.path.relpath(each, root)) for each in places)
            self.skills.append(skill := SkillSummary(name=found.name, verdict="no_suite", path=path, suite=suite))
            try:
                if found.suite:
                    self._read_skill(found, skill, started.get(found.name))
            except Exception as error:  # A plugin's fault in one suite must not stop the others either.
                skill.verdict, skill.reason = "error", as_fault(error).message
        self.repository.cache.clear()
        if self.request.failed and not (self._has_earlier_run or self.request.resume):
            raise SkilledError("--failed: none of these Skills has an earlier run")
        if all(skill.verdict != "error" for skill in self.skills):
            self.request.require_matches(self._listed)

    def _read_skill(self, found: FoundSkill, skill: SkillSummary, started: StoredRun | None) -> None:
        if not (request := self._of_failed(self._filtered(self._request_for(found)), found, started)):
            skill.verdict = "filtered_out"
            return
        try:
            planned = self._plan(request, started)
            skill.change = change_of(planned.plan) if request.against else None
            self.against = planned.plan.request.against
        except NewSkill as new:
            planned = self._plan(request.replace(against=None, bisect=False, baseline=False), started)
            skill.change, skill.note, self.against = "new", new.reason, new.against
        skill.verdict = "unchanged" if skill.change == "unchanged" else "incomplete"
        self.planned[found.name] = planned

    def _request_for(self, found: FoundSkill) -> Request:
        whole = self.request
        assert whole.output_dir
        reuse_from = [folder / found.name for folder in whole.reuse_from if whole.reuse_baseline]
        output_dir = whole.output_dir / found.name
        return whole.replace(
            path=found.suite, paths=(), output_dir=output_dir, reuse_from=reuse_from, resume=False, drop_caps=False
        )

    def _filtered(self, request: Request) -> Request | None:
        """The request with only the filters that match in its suite. None if they leave it no case."""
        if not request.has_filter:
            return request
        cases = list_cases(request.path, request.loader, within=self.within, repository=self.repository)
        self._listed += cases
        return request.narrowed_to(cases)

    def _of_failed(self, request: Request | None, found: FoundSkill, started: StoredRun | None) -> Request | None:
        """With `failed`, the request for those cases. None of a Skill that has never run has passed."""
        if not (request and request.failed):
            return request
        if started:  # It has stored its own filter.
            return request.replace(failed=False, include=(), exclude=(), tags=())
        is_usual = self.request.output_dir == self.repository.root / REPOSITORY_OUTPUT
        alone = [default_output_dir(found.folder)] if found.folder and is_usual and not self.within else []
        try:
            request = only_failed(request, [*alone, *(folder / found.name for folder in self.request.reuse_from)])
        except NeverRun:
            return request.replace(failed=False)
        except NothingToRun:
            request = None
        self._has_earlier_run = True
        return request

    def _plan(self, request: Request, started: StoredRun | None) -> Planned:
        request = request.replace(resume=True, output_dir=started[0].folder) if started else request
        return read_plan(request, self.within, self.run_git, repository=self.repository)
