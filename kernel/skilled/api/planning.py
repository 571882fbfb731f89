"""From a request to a plan: its defaults, what a resume inherits, and which plan it chooses."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from skilled import entry_points
from skilled.api.discovery import find_repository
from skilled.api.suites import find_suite, load_suite
from skilled.contract.folders import default_output_dir
from skilled.errors import SkilledError
from skilled.plugin import registry
from skilled.plugin.plan import Plan
from skilled.plugin.repository import Repository
from skilled.plugin.request import Request
from skilled.plugin.skill_finder import skill_root
from skilled.plugin.suite import Suite
from skilled.run.process_variables import loaded_file
from skilled.run.redaction.markers import MARKER
from skilled.run.store import Iteration
from skilled.run.stored_runs import StoredRun, run_to_resume

DEFAULT_PLAN, DEFAULT_FORMAT = "every_case", "json"


class Planned(NamedTuple):
    """A plan, and the stored run that it continues, if any."""

    plan: Plan
    resumed: StoredRun


def read_plan(
    request: Request,
    within: Path | None,
    run_git: bool,
    *,
    repository: Repository | None = None,
    adapt: Callable[[Suite], Suite] | None = None,
) -> Planned:
    """Complete a request for one suite, read that suite, and make its plan.

    A suite that is resumed or regraded alone is read within the repository that it was first run in.
    """
    request, resumed = completed(request)
    earlier = resumed[0] if resumed else request.regrade and Iteration(request.regrade.resolve())
    if earlier and not repository:
        repository = _stored_repository(earlier, request.loader, within)
    # A Skill's output folder lies in its repository's, all of which holds answers.
    output_dir = request.output_dir.parent if repository and request.output_dir else request.output_dir
    suite = load_suite(
        request.path,
        request,
        loader=request.loader,
        outputs=filter(None, [output_dir, request.event_log]),
        within=within,
        run_git=run_git,
        repository=repository,
    )
    return Planned(make_plan(adapt(suite) if adapt else suite, request), resumed)


def _stored_repository(iteration: Iteration, loader: str | None, within: Path | None) -> Repository | None:
    """That of the run which an iteration was part of, if it is still there. It has the siblings and shared files."""
    paths = [(iteration.folder / path).resolve() for path in iteration.manifest.repository]
    is_there = all(path.exists() and path.is_relative_to(within or path) for path in paths)
    repository = find_repository(paths, loader, within) if paths and is_there else None
    suites = (each.suite.resolve() for each in repository.skills if each.suite) if repository else ()
    return repository if iteration.suite_file in suites else None


def completed(request: Request) -> tuple[Request, StoredRun]:
    """The request with all that is known before its suite is read, and the run that it continues."""
    if request.failed and not request.resume:
        from skilled.api.failed import only_failed

        request = only_failed(request)
    request, resumed = _resumed_request(request) if request.resume else (request, [])
    stored = resumed[0].manifest if resumed else None
    name = _chosen_plan(request) or (stored.plan if stored else DEFAULT_PLAN)
    if stored and name in _extended_by([stored.plan]):
        name = stored.plan
    plan = registry.load_class("plans", name, Plan)
    stored = stored if stored and stored.plan in (name, plan.extends) else None
    if stored and plan.choices is Plan.choices:  # What it stored are its `plan_kwargs`.
        request = request.replace(plan_kwargs=stored.choices | request.plan_kwargs)
    if resumed:
        require_credentials(request, resumed[0].manifest.env_file)
    request = plan.complete(request, stored)
    output_dir = request.output_dir or default_output_dir(skill_root(find_suite(request.path, request.loader)))
    return request.replace(plan=name, output_dir=output_dir), resumed


def _resumed_request(request: Request) -> tuple[Request, StoredRun]:
    """The request of a resume, with whatever was asked the first time and is not asked anew, and the stored run."""
    file, is_named = find_suite(request.path, request.loader), bool(request.path or request.loader)
    resumed = run_to_resume(request.output_dir or default_output_dir(skill_root(file)), file, is_named)
    stored = resumed[0].manifest
    request = request.over(stored.overrides).replace(
        path=file if is_named else resumed[0].suite_file,
        loader=request.loader if is_named else stored.loader,
        output_dir=resumed[0].folder.parent,
        formats=request.formats or stored.formats,
        iterations=request.iterations or stored.iterations,
    )
    return request, resumed


def require_credentials(request: Request, env_file: str | None) -> None:
    """Refuse a resume that has not been given the run's credentials again. It might go on at another's expense."""
    if env_file and not loaded_file():
        advice = "Give it again, or --env-file /dev/null to go on with your own variables"
        raise SkilledError(f"this run was given variables from {env_file}, which only --env-file loads. {advice}")
    for kind in ("engine", "sandbox", "plan"):
        option, settings = f"--{kind}-kwarg", getattr(request, f"{kind}_kwargs")
        if hidden := [key for key, value in settings.items() if MARKER.search(str(value))]:
            raise SkilledError(f"a credential is never stored, so give {option} {hidden[0]}=... again")


def _chosen_plan(request: Request) -> str | None:
    by_field = [name for name in entry_points.names("plans") if name in Request.model_fields and getattr(request, name)]
    chosen = list(dict.fromkeys([*by_field, *filter(None, [request.plan])]))
    if request.plan in Request.model_fields and request.plan not in by_field:
        raise SkilledError(f"the plan '{request.plan}' is chosen by its own option or command, not by --plan")
    chosen = [name for name in chosen if name not in _extended_by(chosen)]
    if len(chosen) > 1:
        one, other, *_ = (f"--{name}".replace("_", "-") if name in by_field else f"--plan {name}" for name in chosen)
        raise SkilledError(f"{one} chooses its own trials, so it cannot be combined with {other}")
    return next(iter(chosen), None)


def _extended_by(names: Sequence[str]) -> set[str | None]:
    """The plans that some others stand in for."""
    installed = entry_points.names("plans")
    return {registry.load_class("plans", name, Plan).extends for name in names if name in installed}


def make_plan(suite: Suite, request: Request) -> Plan:
    """The plan of a completed request, for its suite."""
    request = request.replace(formats=request.formats or suite.formats or DEFAULT_FORMAT)
    return registry.load_class("plans", str(request.plan), Plan)(suite, request)
