"""From a request to a run: its defaults, what a resume inherits, and its plan."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from skilled import entry_points
from skilled.api.preview import Preview, preview
from skilled.api.suites import find_suite, load_suite
from skilled.contract.folders import default_output_dir
from skilled.errors import SkilledError
from skilled.plugin import registry
from skilled.plugin.plan import Plan
from skilled.plugin.request import Options, Request
from skilled.plugin.skill_md import skill_root
from skilled.plugin.suite import Suite
from skilled.run.hooks import Observers
from skilled.run.outcome import Outcome
from skilled.run.redaction.markers import MARKER
from skilled.run.run import Run
from skilled.run.store import Iteration
from skilled.run.stored_runs import run_to_resume

DEFAULT_PLAN, DEFAULT_FORMAT = "every_case", "json"
ObserverChoice = Sequence[object] | Literal["installed"]


class PreparedRun:
    """A request that has been checked as far as it can be without a sandbox. Nothing has been written or spent."""

    def __init__(self, plan: Plan, resumed: Sequence[Iteration], can_run: bool = True) -> None:
        self._run = Run(plan, resumed)
        self._refusal = None if can_run else "with run_git=False a request can be checked and previewed, but not run"
        self.plan, self.suite, self.request = plan, plan.suite, plan.request
        """The request has its defaults, and what a resume inherits, filled in."""
        self.warnings = [*map(str, plan.suite.warnings), *plan.advice()]
        """What the command would warn of before it begins."""

    def preview(self) -> Preview:
        """What running it would do and take."""
        return preview(self._run)

    def run(self, observers: ObserverChoice = ()) -> Outcome:
        """Run it once. Nothing is printed, unless by the "installed" observers, which are the command line's."""
        if self._refusal:
            raise SkilledError(self._refusal)
        if self.request.event_log and not observers:
            raise SkilledError("event_log is written by an observer, and none was given")
        self._refusal = "this run has been carried out. Prepare the request again"
        outcome = self._run.execute(
            Observers.installed(self.request) if observers == "installed" else Observers(observers)
        )
        return replace(outcome, warnings=[*self.warnings, *outcome.results.report.warnings])


def prepare(request: Request, *, within: Path | None = None, run_git: bool = True) -> PreparedRun:
    """Read and check all that a request names. `within` and `run_git` are as for `load_suite`."""
    return PreparedRun(*plan_for(request, within, run_git), can_run=run_git)


def run(request: Request, observers: ObserverChoice = ()) -> Outcome:
    """Carry out a request, store the results and return them. A failed case is not an exception."""
    return prepare(request).run(observers)


def run_suite(
    suite: Suite, options: Options | None = None, iterations: int | None = None, observers: ObserverChoice = ()
) -> Outcome:
    """Run every case of a suite that has been read already."""
    options = options or Options()
    if not isinstance(suite, Suite) or isinstance(options, Request):
        raise SkilledError("run_suite takes a suite and Options. For anything else, give a Request to `run`")
    request, resumed = _completed(
        Request(path=suite.path, iterations=iterations, **dict(suite.overrides), **dict(options))
    )
    return PreparedRun(_plan(suite, request), resumed).run(observers)


def plan_for(request: Request, within: Path | None = None, run_git: bool = True) -> tuple[Plan, list[Iteration]]:
    """A request's plan, with its suite read, and the run that it continues."""
    request, resumed = _completed(request)
    outputs = filter(None, [request.output_dir, request.event_log])
    suite = load_suite(request.path, request, loader=request.loader, outputs=outputs, within=within, run_git=run_git)
    return _plan(suite, request), resumed


def _completed(request: Request) -> tuple[Request, list[Iteration]]:
    """The request with all that is known before its suite is read, and the run that it continues."""
    request, resumed = _continued(request) if request.resume else (request, [])
    stored = resumed[0].manifest if resumed else None
    name = _chosen_plan(request) or (stored.plan if stored else DEFAULT_PLAN)
    plan, stored = registry.load_class("plans", name, Plan), stored if stored and stored.plan == name else None
    if stored and plan.choices is Plan.choices:  # What it stored are its `plan_kwargs`.
        request = request.replace(plan_kwargs=stored.choices | request.plan_kwargs)
    if resumed:
        _require_credentials("--engine-kwarg", request.engine_kwargs)
        _require_credentials("--plan-kwarg", request.plan_kwargs)
    request = plan.complete(request, stored)
    output_dir = request.output_dir or default_output_dir(skill_root(find_suite(request.path, request.loader)))
    return request.replace(plan=name, output_dir=output_dir), resumed


def _continued(request: Request) -> tuple[Request, list[Iteration]]:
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


def _require_credentials(option: str, settings: Mapping[str, object]) -> None:
    if hidden := [key for key, value in settings.items() if MARKER.search(str(value))]:
        raise SkilledError(f"a credential is never stored, so give {option} {hidden[0]}=... again")


def _chosen_plan(request: Request) -> str | None:
    by_field = [name for name in entry_points.names("plans") if name in Request.model_fields and getattr(request, name)]
    chosen = list(dict.fromkeys([*by_field, *filter(None, [request.plan])]))
    if request.plan in Request.model_fields and request.plan not in by_field:
        raise SkilledError(f"the plan '{request.plan}' is chosen by its own option or command, not by --plan")
    if len(chosen) > 1:
        one, other, *_ = (f"--{name}".replace("_", "-") if name in by_field else f"--plan {name}" for name in chosen)
        raise SkilledError(f"{one} chooses its own trials, so it cannot be combined with {other}")
    return next(iter(chosen), None)


def _plan(suite: Suite, request: Request) -> Plan:
    request = request.replace(formats=request.formats or suite.formats or DEFAULT_FORMAT)
    return registry.load_class("plans", str(request.plan), Plan)(suite, request)
