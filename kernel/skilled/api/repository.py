"""A request for a repository, or for any other set of Skills."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from skilled.api.notices import network_notice
from skilled.api.planning import DEFAULT_FORMAT
from skilled.api.preview import Preview, combined, preview
from skilled.api.repository_plans import RepositoryPlans
from skilled.api.repository_resume import continued, manifest_of
from skilled.api.single_use import ObserverChoice, SingleUse
from skilled.contract.alike import each_once
from skilled.contract.fingerprints import first_few
from skilled.contract.folders import REPOSITORY_OUTPUT
from skilled.contract.summary import Change, SkillSummary
from skilled.errors import NothingToRun, SkilledError
from skilled.plugin.pause import Pause
from skilled.plugin.repository import Repository
from skilled.plugin.request import Request
from skilled.plugin.suite import Suite
from skilled.run.budget import Budget
from skilled.run.outcome import RepositoryOutcome
from skilled.run.repository_run import RepositoryRun
from skilled.run.repository_store import stored_runs
from skilled.run.results import load_renderers
from skilled.run.run import Run, Shared
from skilled.run.shared_triggers import shared_triggers


class PreparedRepository:
    """A request for several Skills, checked as far as it can be without a sandbox. Nothing has been written or spent.

    A suite that is broken has the verdict `error` in `skills`. Only what is wrong with all of them is an exception.
    """

    def __init__(self, request: Request, repository: Repository | None, within: Path | None, run_git: bool) -> None:
        stored = None
        if request.resume or not repository:
            request, repository, stored = continued(request, repository, within)
        output_dir = (request.output_dir or repository.root / REPOSITORY_OUTPUT).absolute()
        self.name, self.request = repository.root.name, request.replace(output_dir=output_dir)
        plans = RepositoryPlans(repository, self.request, within, run_git)
        plans.read(stored_runs(output_dir, stored.run_id) if stored else {})
        manifest = manifest_of(plans, output_dir, stored)
        budget = Budget(request.max_trials, request.max_cost)
        shared = Shared(manifest.run_id, budget, Pause(), threading.RLock(), set())
        runs = _runs(plans, shared, manifest.verdicts_in_run)
        _require_a_suite_that_works(plans.skills, request.failed)
        formats = request.formats or [name for plan, _ in plans.planned.values() for name in plan.request.formats]
        renderers = load_renderers(dict.fromkeys(formats or [DEFAULT_FORMAT]))
        self._run = RepositoryRun(self.name, output_dir, manifest, shared, plans.skills, runs, renderers, bool(stored))
        self._use = SingleUse(self.request, run_git)
        self.skills = plans.skills
        """Every Skill that was found. One that is to run is `incomplete`."""
        self.plans = {name: run.plan for name, run in runs.items()}
        """Of each Skill that is to run, by name."""
        self.warnings = _each_once({name: [*plan.suite.warnings, *plan.advice()] for name, plan in self.plans.items()})
        """What the command would warn of before it begins."""
        self.notices = _notices({name: plan.suite for name, plan in self.plans.items()})

    @property
    def change(self) -> Change:
        """Of the whole, in a run against an earlier version. A broken suite might hide a change."""
        changes = {skill.change or "changed" for skill in self.skills if skill.change or skill.verdict == "error"}
        return changes.pop() if len(changes) == 1 else "changed"

    def preview(self) -> Preview:
        """What running it would do and take."""
        with self._use.variables():
            previews = {name: preview(run) for name, run in self._run.runs.items()}
        warnings = _each_once({name: each.warnings for name, each in previews.items()})
        return combined(previews, self._run.shared.budget, warnings)

    def run(self, observers: ObserverChoice = ()) -> RepositoryOutcome:
        """Run it once. Nothing is printed, unless by the "installed" observers, which are the command line's."""
        with self._use.variables():
            outcome = self._run.execute(self._use.begin(observers, of_repository=True))
        later = _each_once({name: results.report.warnings for name, results in outcome.results.skills.items()})
        return outcome._replace(warnings=[*self.warnings, *later])


def _runs(plans: RepositoryPlans, shared: Shared, verdicts_in_run: int) -> dict[str, Run]:
    runs = {}
    for skill in (skill for skill in plans.skills if skill.verdict == "incomplete"):
        plan, resumed = plans.planned[skill.name]
        plan.verdicts_in_run = verdicts_in_run
        try:
            runs[skill.name] = Run(plan, resumed, shared._replace(budget=shared.budget.for_skill(skill.name)))
        except SkilledError as error:
            skill.verdict, skill.reason = "error", str(error)
    triggers = shared_triggers(run.plan for run in runs.values())
    for run in runs.values():
        run.triggers = triggers.get(run.plan)
    return runs


def _require_a_suite_that_works(skills: Sequence[SkillSummary], only_failed: bool) -> None:
    """The same error in every suite is an error in the request, or in what the suites share."""
    chosen = [skill for skill in skills if skill.verdict not in ("no_suite", "filtered_out")]
    if not chosen and only_failed:
        raise NothingToRun("Nothing to run: --failed found no case that did not pass in its Skill's newest run.")
    if not chosen and any(skill.suite for skill in skills):
        raise SkilledError("the filters leave no case to run")
    if not chosen:
        names = first_few([skill.name for skill in skills])
        raise SkilledError(
            f"none of these Skills has a suite: {names}. `skilled init`, in a Skill's folder, writes one"
        )
    if chosen[1:] and (reason := chosen[0].reason) and all(skill.reason == reason for skill in chosen):
        raise SkilledError(reason)


def _notices(suites: Mapping[str, Suite]) -> list[str]:
    """One that is true of only some suites, such as the sandbox that was chosen for them, names their Skills."""
    owners: dict[str, list[str]] = {}
    for name, suite in suites.items():
        for notice in suite.notices:
            owners.setdefault(notice, []).append(name)
    own = (text if len(names) == len(suites) else f"{first_few(names)}: {text}" for text, names in owners.items())
    return [*own, *dict.fromkeys(filter(None, map(network_notice, suites.values())))]


def _each_once(messages: Mapping[str, Sequence[object]]) -> list[str]:
    return each_once((name, str(message)) for name, own in messages.items() for message in own)
