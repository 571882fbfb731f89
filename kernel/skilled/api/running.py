"""Preparing a request and carrying it out, for one suite or for a repository."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from skilled.api.change import NewSkill, change_of
from skilled.api.discovery import find_repository
from skilled.api.moves import follow_moves
from skilled.api.notices import notices_of
from skilled.api.planning import completed, make_plan, read_plan
from skilled.api.single_use import ObserverChoice, SingleUse
from skilled.api.suites import find_suite
from skilled.contract.folders import REPOSITORY_MANIFEST
from skilled.errors import SkilledError
from skilled.plugin.plan import Plan
from skilled.plugin.repository import FoundSkill, Repository
from skilled.plugin.request import Options, Request
from skilled.plugin.sandbox import Say
from skilled.plugin.suite import Suite
from skilled.run.outcome import Outcome, RepositoryOutcome
from skilled.run.process_variables import env_file
from skilled.run.run import Run
from skilled.run.store import Iteration

if TYPE_CHECKING:
    from skilled.api.preview import Preview
    from skilled.api.repository import PreparedRepository
    from skilled.contract.summary import Change


class PreparedRun:
    """A request that has been checked as far as it can be without a sandbox. Nothing has been written or spent."""

    def __init__(self, plan: Plan, resumed: Sequence[Iteration], can_run: bool = True) -> None:
        self._run = Run(plan, resumed)
        self._use = SingleUse(plan.request, can_run)
        self.plan, self.suite, self.request = plan, plan.suite, plan.request
        """The request has its defaults, and what a resume inherits, filled in."""
        self.warnings = [*map(str, plan.suite.warnings), *plan.advice()]
        """What the command would warn of before it begins."""
        self.notices = notices_of(plan.suite)

    def preview(self) -> "Preview":
        """What running it would do and take."""
        from skilled.api.preview import preview

        with self._use.variables():
            return preview(self._run)

    def run(self, observers: ObserverChoice = ()) -> Outcome:
        """Run it once. Nothing is printed, unless by the "installed" observers, which are the command line's."""
        with self._use.variables():
            outcome = self._run.execute(self._use.begin(observers))
        return replace(outcome, warnings=[*self.warnings, *outcome.results.report.warnings])


def prepare(
    request: Request, *, within: Path | None = None, run_git: bool = True, say_moved: Say | None = None
) -> "PreparedRun | PreparedRepository":
    """Read and check all that a request names. `within` and `run_git` are as for `load_suite`.

    Only with `say_moved`, which is told of it, does a renamed Skill take over its results.
    """
    if not ((repository := _named_repository(request, within)) or _resumes_repository(request)):
        return prepare_suite(request, within=within, run_git=run_git, say_moved=say_moved)
    from skilled.api.repository import PreparedRepository

    is_usual = _goes_to_usual_folder(request, within, run_git)
    moved = _follow_moves(repository.skills, say_moved) if repository and is_usual else []
    with env_file(request.env_file) as notices:
        prepared = PreparedRepository(request, repository, within, run_git)
    prepared.notices = [*moved, *notices, *prepared.notices]
    return prepared


def prepare_suite(
    request: Request,
    *,
    within: Path | None = None,
    run_git: bool = True,
    adapt: Callable[[Suite], Suite] | None = None,
    say_moved: Say | None = None,
) -> PreparedRun:
    """`prepare`, for a path that must be that of one suite. `adapt` may change the suite before the plan gets it."""
    request = _with_one_path(request)
    is_usual = _goes_to_usual_folder(request, within, run_git)
    moved = _follow_moves(find_suite(request.path, request.loader), say_moved) if is_usual else []
    with env_file(request.env_file) as notices:
        plan, resumed = read_plan(request, within, run_git, adapt=adapt)
        prepared = PreparedRun(plan, resumed, can_run=run_git)
    prepared.notices = (*moved, *notices, *prepared.notices)
    return prepared


def _follow_moves(skills: Sequence[FoundSkill] | Path, say_moved: Say | None) -> list[str]:
    """Returns the notices of what has not moved. A move is told at once, since the request may yet be refused."""
    if not say_moved:
        return follow_moves(skills, dry_run=True)
    for notice in follow_moves(skills):
        say_moved(notice)
    return []


def _goes_to_usual_folder(request: Request, within: Path | None, run_git: bool) -> bool:
    """Results that a Skill left behind may lie outside `within`."""
    return run_git and not (request.output_dir or request.regrade or within)


def _named_repository(request: Request, within: Path | None) -> Repository | None:
    """With no path, a resume goes by its output folder, which may be that of one Skill in the repository here."""
    paths = request.named_paths
    if request.regrade or (request.resume and request.output_dir and not paths):
        return None
    return find_repository(paths or [Path()], request.loader, within)


def _resumes_repository(request: Request) -> bool:
    folder = request.output_dir if request.resume and not request.named_paths else None
    return bool(folder and (folder / REPOSITORY_MANIFEST).exists())


def _with_one_path(request: Request) -> Request:
    if len({path.resolve() for path in request.paths}) > 1:
        raise SkilledError("give one suite here, not several")
    return request.replace(path=request.paths[0], paths=()) if request.paths else request


def run(request: Request, observers: ObserverChoice = ()) -> Outcome | RepositoryOutcome:
    """Carry out a request, store the results and return them. A failed case is not an exception."""
    return prepare(request, say_moved=lambda notice: None).run(observers)


def skill_change(request: Request) -> "Change":
    """How the Skill stands to `request.against`, by the files that a trial would get: those of other Skills too.

    A repository is `new` or `unchanged` only if all of its Skills that have a suite are.
    """
    if not request.against:
        raise SkilledError("--show-change needs --against")
    try:
        prepared = prepare(request)
    except NewSkill:
        return "new"
    return change_of(prepared.plan) if isinstance(prepared, PreparedRun) else prepared.change


def run_suite(
    suite: Suite, options: Options | None = None, iterations: int | None = None, observers: ObserverChoice = ()
) -> Outcome:
    """Run every case of a suite that has been read already."""
    options = options or Options()
    if not isinstance(suite, Suite) or isinstance(options, Request):
        raise SkilledError("run_suite takes a suite and Options. For anything else, give a Request to `run`")
    with env_file(options.env_file):
        request, resumed = completed(
            Request(path=suite.path, iterations=iterations, **dict(suite.overrides), **dict(options))
        )
        return PreparedRun(make_plan(suite, request), resumed).run(observers)
