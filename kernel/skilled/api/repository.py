"""A request for a repository: which of its Skills will run, each with its suite and its plan."""

import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from skilled.api.change import NewSkill, change_of
from skilled.api.discovery import find_repository
from skilled.api.planning import DEFAULT_FORMAT, completed, plan_of, require_credentials
from skilled.api.preview import Preview, combined, preview
from skilled.api.single_use import ObserverChoice, SingleUse
from skilled.api.suites import list_cases, load_suite
from skilled.contract.evidence import as_fault
from skilled.contract.fingerprints import first_few
from skilled.contract.folders import REPOSITORY_OUTPUT
from skilled.contract.summary import Change, SkillSummary
from skilled.errors import SkilledError
from skilled.plugin.documents import display_path
from skilled.plugin.pause import Pause
from skilled.plugin.plan import Plan
from skilled.plugin.repository import FoundSkill, Repository
from skilled.plugin.request import Overrides, Request
from skilled.run.budget import Budget
from skilled.run.header import now
from skilled.run.outcome import RepositoryOutcome
from skilled.run.repository_run import RepositoryRun
from skilled.run.repository_store import RepositoryManifest, read_manifest, stored_runs
from skilled.run.results import load_renderers
from skilled.run.run import Run, Shared
from skilled.run.store import Iteration
from skilled.run.stored_runs import StoredRun

_KEPT = ("loader", "iterations", "against", "reuse_baseline", "reuse_days", "plan", "plan_kwargs", "formats")
_CAPS = ("max_trials", "max_cost")
"""With the overrides, the fields that a resume keeps unless they are given anew."""


class PreparedRepository:
    """A request for several Skills, checked as far as it can be without a sandbox. Nothing has been written or spent.

    A suite that is broken has the verdict `error` in `skills`. Only what is wrong with all of them is an exception.
    """

    def __init__(self, request: Request, repository: Repository | None, within: Path | None, run_git: bool) -> None:
        self._within, self._run_git = within, run_git
        stored = None
        if request.resume:
            request, repository, stored = _continued(request, repository, within)
        assert repository
        self._repository, self.name = repository, repository.root.name
        self.output_dir = (request.output_dir or repository.root / REPOSITORY_OUTPUT).absolute()
        self.request = request.replace(output_dir=self.output_dir)
        self.skills = [_unread(found, repository.root) for found in repository.skills]
        """Every Skill that was found. One that is to run is `incomplete`."""
        self._matched: set[str] = set()
        plans = self._plans(stored_runs(self.output_dir, stored.run_id) if stored else {})
        self._manifest = self._new_manifest(plans, stored)
        budget = Budget(request.max_trials, request.max_cost)
        self._shared = Shared(self._manifest.run_id, budget, Pause(), threading.RLock())
        self._runs = self._make_runs(plans)
        self._require_a_suite_that_works()
        self.plans = {name: run.plan for name, run in self._runs.items()}
        """Of each Skill that is to run, by name."""
        formats = [name for plan, _ in plans.values() for name in plan.request.formats]
        self._renderers = load_renderers(dict.fromkeys(request.formats or formats or [DEFAULT_FORMAT]))
        self.warnings = _by_message(
            {name: [*map(str, plan.suite.warnings), *plan.advice()] for name, plan in self.plans.items()}
        )
        """What the command would warn of before it begins."""
        self.notices = [*dict.fromkeys(notice for plan in self.plans.values() for notice in plan.suite.notices)]
        self._use = SingleUse(self.request, run_git)

    @property
    def change(self) -> Change:
        """Of the whole, in a run against an earlier version. A broken suite might hide a change."""
        changes = {skill.change or "changed" for skill in self.skills if skill.change or skill.verdict == "error"}
        return changes.pop() if len(changes) == 1 else "changed"

    def preview(self) -> Preview:
        """What running it would do and take."""
        previews = {name: preview(run) for name, run in self._runs.items()}
        warnings = _by_message({name: each.warnings for name, each in previews.items()})
        return combined(previews, self._shared.budget, warnings)

    def run(self, observers: ObserverChoice = ()) -> RepositoryOutcome:
        """Run it once. Nothing is printed, unless by the "installed" observers, which are the command line's."""
        run = RepositoryRun(
            self.name,
            self.output_dir,
            self._manifest,
            self._shared,
            self.skills,
            self._runs,
            self._renderers,
            self.request.resume,
        )
        outcome = run.execute(self._use.begin(observers, of_repository=True))
        later = _by_message({name: results.report.warnings for name, results in outcome.results.skills.items()})
        return outcome._replace(warnings=[*self.warnings, *later])

    def _plans(self, started: Mapping[str, StoredRun]) -> dict[str, tuple[Plan, list[Iteration]]]:
        """The plan of each Skill that could be read, with the run that it continues."""
        plans = {}
        for found, skill in zip(self._repository.skills, self.skills, strict=True):
            try:
                if found.suite and (request := self._request_for(found, skill)):
                    plans[found.name] = self._plan(request, skill, started.get(found.name))
            except Exception as error:  # A plugin's fault in one suite must not stop the others either.
                skill.verdict, skill.reason = "error", as_fault(error).message
        self._repository.cache.clear()
        if unmatched := [pattern for pattern in self.request.include if pattern not in self._matched]:
            raise SkilledError(f"--include-case-name: no case in any suite matches '{unmatched[0]}'")
        return plans

    def _request_for(self, found: FoundSkill, skill: SkillSummary) -> Request | None:
        """One Skill's part of the request. None if the filters leave it no case."""
        request = self.request.replace(
            path=found.suite,
            paths=(),
            output_dir=self.output_dir / found.name,
            resume=False,
            drop_caps=False,
            reuse_from=[folder / found.name for folder in self.request.reuse_from]
            if self.request.reuse_baseline
            else (),
        )
        if not (request.include or request.exclude):
            return request
        ids = [case.id for case in list_cases(found.suite, request.loader)]
        matched = [pattern for pattern in request.include if any(map(Overrides(include=[pattern]).selects, ids))]
        self._matched.update(matched)
        if not any(map(request.selects, ids)):
            skill.verdict = "filtered_out"
            return None
        return request.replace(include=matched)

    def _plan(self, request: Request, skill: SkillSummary, started: StoredRun | None) -> tuple[Plan, list[Iteration]]:
        try:
            plan, resumed = self._read(request, started)
            skill.change = change_of(plan) if request.against else None
        except NewSkill:
            plan, resumed = self._read(request.replace(against=None, baseline=False), started)
            skill.change = "new"
        skill.verdict = "unchanged" if skill.change == "unchanged" else "incomplete"
        return plan, resumed

    def _read(self, request: Request, started: StoredRun | None) -> tuple[Plan, list[Iteration]]:
        request, resumed = completed(request.replace(resume=True, output_dir=started[0].folder) if started else request)
        outputs = filter(None, [self.output_dir, request.event_log])
        suite = load_suite(
            request.path,
            request,
            loader=request.loader,
            outputs=outputs,
            within=self._within,
            run_git=self._run_git,
            repository=self._repository,
        )
        return plan_of(suite, request), resumed

    def _new_manifest(
        self, plans: Mapping[str, tuple[Plan, list[Iteration]]], stored: RepositoryManifest | None
    ) -> RepositoryManifest:
        request, changes = self.request, {skill.name: skill.change for skill in self.skills if skill.change}
        # What the plans made of it lasts, where a name such as HEAD may come to mean something else.
        against = next(filter(None, (plan.request.against for plan, _ in plans.values())), request.against)
        kept = {name: getattr(request, name) for name in (*Overrides.model_fields, *_KEPT, *_CAPS)}
        asked = Request(**kept | {"against": against})
        if stored:
            self._require_same(stored, asked, changes)
            return stored.model_copy(update={"request": asked, "changes": stored.changes | changes})
        paths = request.paths or (request.path or Path(),)
        # A broken suite may be mended before a resume, and then have a verdict too.
        tested = sum(skill.change == "changed" or skill.verdict == "error" for skill in self.skills)
        return RepositoryManifest(
            run_id=os.urandom(8).hex(),
            start_time=now(),
            paths=[os.path.relpath(path.resolve(), self.output_dir.resolve()) for path in paths],
            request=asked,
            changes=changes,
            verdicts_in_run=max(tested, 1) if against else 1,
        )

    def _require_same(self, stored: RepositoryManifest, asked: Request, changes: dict[str, Change]) -> None:
        """Each Skill's own run checks what it measures. This is what Skills that have not started must share."""
        fields = (
            name
            for name in (*Overrides.model_fields, *_KEPT)
            if name not in ("parallelism", "formats", "engine_kwargs", "plan_kwargs")
        )
        problems = [f"'{name}' changed" for name in fields if getattr(asked, name) != getattr(stored.request, name)]
        if moved := [name for name, change in changes.items() if stored.changes.get(name, change) != change]:
            problems.append(f"These have been edited since: {first_few(moved)}")
        if sum(change == "changed" for change in (stored.changes | changes).values()) > stored.verdicts_in_run:
            problems.append("More Skills have changed than when it began")
        if problems:
            heading = f"cannot resume the run in {display_path(self.output_dir)} without mixing results:"
            raise SkilledError("\n  ".join([heading, *problems, "Undo that, or start a new run."]))

    def _make_runs(self, plans: Mapping[str, tuple[Plan, list[Iteration]]]) -> dict[str, Run]:
        runs = {}
        for skill in (skill for skill in self.skills if skill.verdict == "incomplete"):
            plan, resumed = plans[skill.name]
            plan.verdicts_in_run = self._manifest.verdicts_in_run
            shared = self._shared._replace(budget=self._shared.budget.for_skill(skill.name))
            try:
                runs[skill.name] = Run(plan, resumed, shared)
            except SkilledError as error:
                skill.verdict, skill.reason = "error", str(error)
        return runs

    def _require_a_suite_that_works(self) -> None:
        """The same error in every suite is an error in the request, or in what the suites share."""
        suites = [skill for skill in self.skills if skill.verdict not in ("no_suite", "filtered_out")]
        if not suites and any(skill.suite for skill in self.skills):
            raise SkilledError("the filters leave no case to run")
        if not suites:
            names = first_few([skill.name for skill in self.skills])
            raise SkilledError(
                f"none of these Skills has a suite: {names}. `skilled init`, in a Skill's folder, writes one"
            )
        if suites[0].reason and all(skill.reason == suites[0].reason for skill in suites):
            raise SkilledError(suites[0].reason)


def _unread(found: FoundSkill, root: Path) -> SkillSummary:
    path, suite = (each and os.path.relpath(each, root) for each in (found.folder, found.suite))
    return SkillSummary(name=found.name, verdict="incomplete" if suite else "no_suite", path=path, suite=suite)


def _continued(
    request: Request, repository: Repository | None, within: Path | None
) -> tuple[Request, Repository, RepositoryManifest]:
    """The request of a resume, with whatever was asked the first time and is not asked anew."""
    output_dir = request.output_dir or (repository.root if repository else Path()) / REPOSITORY_OUTPUT
    stored = read_manifest(output_dir)
    paths = [Path(os.path.normpath(output_dir.resolve() / path)) for path in stored.paths]
    if (given := request.paths or (request.path and [request.path])) and {path.resolve() for path in given} != {*paths}:
        names = first_few([display_path(path) for path in paths])
        raise SkilledError(f"the run in {display_path(output_dir)} is of {names}. Resume it with those paths, or none")
    kept = {
        name: getattr(request, name) or getattr(stored.request, name)
        for name in _KEPT + _CAPS * (not request.drop_caps)
    }
    kept["plan_kwargs"] = stored.request.plan_kwargs | request.plan_kwargs
    request = request.over(stored.request).replace(**kept, output_dir=output_dir)
    require_credentials(request)
    if not (repository := find_repository(paths, request.loader, within)):
        raise SkilledError(f"the Skills of the run in {display_path(output_dir)} are no longer where they were")
    return request, repository, stored


def _by_message(messages: Mapping[str, Sequence[str]]) -> list[str]:
    """Each message once, after the Skills that it is about."""
    skills: dict[str, list[str]] = {}
    for name, own in messages.items():
        for message in own:
            skills.setdefault(message, []).append(name)
    return [f"{first_few(names)}: {message}" for message, names in skills.items()]
