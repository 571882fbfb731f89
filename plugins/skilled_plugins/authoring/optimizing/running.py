"""Preparing an optimization and carrying it out."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, get_args

from skilled import api
from skilled.contract.exit_codes import INCOMPLETE, INTERRUPTED
from skilled.errors import SkilledError
from skilled.plugin import Request
from skilled.plugin.documents import display_path
from skilled_plugins.authoring.optimization_reports import refresh_reports, renderers_for, write_reports
from skilled_plugins.authoring.optimizing.declining import require_room_to_improve, require_sound
from skilled_plugins.authoring.optimizing.siblings import among_siblings
from skilled_plugins.authoring.optimizing.stored import StoredOptimization, output_dir_of, stored_optimizations
from skilled_plugins.optimization.folders import OPTIMIZATION, next_folder, read_report
from skilled_plugins.optimization.report import GoalName, OptimizeReport
from skilled_plugins.wording import listed


class Optimized(NamedTuple):
    """An optimization that has run, and the optimize-N folder that holds it."""

    report: OptimizeReport
    folder: Path
    was_interrupted: bool = False

    @property
    def exit_code(self) -> int:
        return INTERRUPTED if self.was_interrupted else INCOMPLETE if self.report.verdict == "incomplete" else 0


class PreparedOptimization:
    """An optimization that was not declined. Nothing has been written or spent."""

    def __init__(self, prepared: api.PreparedRun, within: Path | None, formats: tuple[str, ...] = ()) -> None:
        assert prepared.request.output_dir
        self._renderers = renderers_for(formats)
        self._prepared, self._within, self.folder = prepared, within, prepared.request.output_dir
        self.request, self.suite, self.warnings = prepared.request, prepared.suite, prepared.warnings
        self.outlook = list(prepared.notices)
        """Sentences that say what it will do, and what it can hope to prove."""

    def preview(self) -> api.Preview:
        """What it would take if it used all of `max_trials`. Without that cap, one trial of each case."""
        preview, suite = self._prepared.preview(), self.suite
        # The estimate comes from the Skill's ordinary runs, which lie in the folder above.
        plain = Request(path=suite.path, loader=self.request.loader, output_dir=self.folder.parent)
        usual = api.prepare_suite(plain.over(suite.overrides), within=self._within, run_git=False).preview()
        times = preview.trials.total() / max(usual.trials.total(), 1)
        seconds, cost = (value and value * times for value in (usual.seconds, usual.cost_usd))
        return replace(preview, earlier_trials=usual.earlier_trials, seconds=seconds, cost_usd=cost)

    def run(self, observers: api.ObserverChoice = ()) -> Optimized:
        """Run it once. The Skill is not changed."""
        if not self.request.resume:
            self._make_folder()
        try:
            outcome = self._prepared.run(observers)
        finally:
            with suppress(OSError):
                self.folder.rmdir()  # It is empty if the agent or the sandbox failed its check.
        was_interrupted = bool(outcome.stop and outcome.stop.exit_code == INTERRUPTED)
        refresh_reports(self.folder, report := read_report(self.folder))
        write_reports(self.folder, report, self._renderers)
        return Optimized(report, self.folder, was_interrupted)

    def _make_folder(self) -> None:
        try:
            self.folder.mkdir(parents=True)
        except OSError as error:
            advice = "Run it again" if isinstance(error, FileExistsError) else "Put that right, or use --output-dir"
            raise SkilledError(f"cannot make {display_path(self.folder)}: {error.strerror}. {advice}") from None


def prepare(
    request: Request, goal: GoalName | None = None, *, within: Path | None = None, run_programs: bool = True
) -> PreparedOptimization:
    """Check a request, and decline it with `SkilledError` if it could prove nothing. A resume needs no goal.

    With `within`, no path may leave that folder. Without `run_programs` it can be previewed, but not run.
    """
    if request.plan or request.plan_kwargs or request.failed:
        raise SkilledError("optimize chooses its own trials, so it takes no plan, plan_kwargs or failed")
    is_usual, path = run_programs and not (request.output_dir or within), next(iter(request.named_paths), None)
    moved = api.follow_moves(api.find_suite(path, request.loader)) if is_usual else []
    if request.resume:
        stored = to_resume(request, goal, within)
        folder, chosen = stored.folder, goal or stored.iteration.manifest.choices.get("goal")
    elif not goal:
        raise SkilledError(f"say what to optimize with --goal: {listed(get_args(GoalName)).replace(' and ', ' or ')}")
    elif OPTIMIZATION.fullmatch((output_dir := output_dir_of(request, within)).name):
        raise SkilledError(f"{display_path(output_dir)} names one optimization. Add --resume, or give the folder above")
    else:
        folder, chosen = next_folder(output_dir), goal
    settings = {"goal": chosen, "within": within and str(within)}
    prepared = api.prepare_suite(
        request.replace(plan="optimize", plan_kwargs=settings, output_dir=folder, formats=("json",)),
        within=within,
        run_git=run_programs,
        adapt=partial(among_siblings, within=within, run_git=run_programs) if chosen == "trigger" else None,
    )
    if not request.resume:
        if chosen != "shorter":
            require_room_to_improve(prepared.suite, prepared.plan.arms[0], folder.parent)
        require_sound(prepared.suite, run_programs)
    prepared.notices = (*moved, *prepared.notices)
    return PreparedOptimization(prepared, within, request.formats)


def optimize(request: Request, goal: GoalName | None = None, observers: api.ObserverChoice = ()) -> Optimized:
    """Search for a better Skill, and store what was found. The Skill is not changed."""
    return prepare(request, goal).run(observers)


def to_resume(request: Request, goal: GoalName | None, within: Path | None = None) -> StoredOptimization:
    """The newest that a resume could finish, or else the newest."""
    stored = stored_optimizations(request, within)
    found = [each for each in stored if goal in (None, each.iteration.manifest.choices.get("goal"))]
    if not found:
        place = display_path(output_dir_of(request, within))
        raise SkilledError(f"there is no optimization{f' for the goal {goal}' * bool(goal)} to resume in {place}")
    return next((each for each in found if not each.report or each.report.can_resume), found[0])
