"""A whole run: check, make or reopen its folders, loop, report."""

import os
import tempfile
import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from skilled.contract.evidence import Evidence
from skilled.contract.report import Report, Row
from skilled.errors import SkilledError
from skilled.plugin import registry
from skilled.plugin.documents import Document
from skilled.plugin.files import write_all
from skilled.plugin.scratch import ScratchFolder
from skilled.run.bench import Bench
from skilled.run.budget import Budget
from skilled.run.executor import Executor, Runner
from skilled.run.finish import finish
from skilled.run.header import now
from skilled.run.hooks import Observers, RunInfo
from skilled.run.isolation import require_isolation
from skilled.run.journal import Entry
from skilled.run.loop import Loop
from skilled.run.options import Options
from skilled.run.outcome import Outcome
from skilled.run.plan import Plan
from skilled.run.results import RESULT, VERDICT, load_renderers
from skilled.run.resume import count_earlier_spending, require_same, resumed_budget
from skilled.run.secrets import Secrets
from skilled.run.store import Iteration, Manifest
from skilled.run.stored_runs import run_to_resume
from skilled.run.trial import Setup
from skilled.suite.layout import default_output_dir

PROBE_BYTES = 8 * 1024


class Run:
    """Making one checks all that can be checked without a sandbox, and changes nothing."""

    def __init__(self, plan: Plan, options: Options) -> None:
        suite = plan.suite
        self.plan, self.options = plan, options
        folder = (options.output_dir or default_output_dir(suite.root)).absolute()
        self.resumed = run_to_resume(folder, suite.path) if options.resume else []
        self.output_dir = self.resumed[0].folder.parent if self.resumed else folder
        self._setup = Setup.of(suite, options.keep_workspaces, self.output_dir, plan.iterations)
        self._renderers = load_renderers(options.formats or suite.settings.report.formats)
        self._executor = _executor(options)
        self.budget = (
            resumed_budget(self.resumed, options) if self.resumed else Budget(options.max_trials, options.max_cost)
        )
        self.budget.require_enforceable(self._setup)
        if plan.has_baseline:
            require_isolation(self._setup.environment, self._setup.engine)

    def execute(self, observers: Observers) -> Outcome:
        outcome = None
        try:
            with ExitStack() as claims:
                threading.Timer(0.005, _build_schemas).start()
                with closing(self._start_runner(observers)) as runner:
                    iterations = self._open_folders(runner, claims)
                    loop = self._loop(runner, iterations, observers)
                outcome = finish(loop, self._renderers)
            return outcome
        finally:
            observers.tell("run_finished", outcome=outcome)

    def _start_runner(self, observers: Observers) -> Runner:
        return self._executor.start(self._setup, observers.say) if self._executor else Bench(self._setup, observers.say)

    def _header(self, runner: Runner) -> Report:
        suite = self.plan.suite
        if not self.plan.has_baseline:
            return self.plan.header(runner, None)
        _require_room(self.output_dir)
        with closing(ScratchFolder(str(self.output_dir))) as planted:
            skill = [str(suite.skill.folder / path) for path in list(suite.skill.files)[:20]] if suite.skill else []
            return self.plan.header(runner, [str(suite.path), planted.path, *skill])

    def _open_folders(self, runner: Runner, claims: ExitStack) -> list[Iteration]:
        plan, hide = self.plan, Secrets(self._setup).hide
        iterations = [Iteration(each.folder) for each in self.resumed]  # Read anew, once nobody else can write.
        for iteration in iterations:
            iteration.journal.claim()
            claims.callback(iteration.journal.release)
            iteration.give_up_damaged_work()
        manifest = hide.model(self._manifest(self._header(runner)))
        if iterations:
            require_same(iterations[0], manifest)
            count_earlier_spending(iterations, self.budget)
            caps = {"max_trials": manifest.max_trials, "max_cost": manifest.max_cost}
            for iteration in iterations:
                iteration.save_manifest(iteration.manifest.model_copy(update=caps))
                iteration.manifest.header.warnings = manifest.header.warnings
            manifest = iterations[0].manifest
        _require_room(self.output_dir)
        for index in range(len(iterations), plan.iterations):
            iterations.append(Iteration.create(self.output_dir, manifest.model_copy(update={"index": index})))
            claims.callback(iterations[-1].journal.release)
        for iteration in iterations:
            iteration.save_skills(hide.tree(plan.skills.files))
            # They are about to be out of date, and a run that is killed could not replace them.
            for name in (RESULT, VERDICT):
                (iteration.folder / name).unlink(missing_ok=True)
        return iterations

    def _manifest(self, header: Report) -> Manifest:
        plan, run_id = self.plan, os.urandom(8).hex()
        return Manifest(
            run_id=run_id,
            index=0,
            iterations=plan.iterations,
            suite=os.path.relpath(plan.suite.path, self.output_dir.resolve() / "iteration-N"),
            overrides=plan.suite.overrides,
            choices=plan.choices(),
            formats=list(self._renderers),
            max_trials=self.budget.max_trials,
            max_cost=self.budget.max_cost,
            reported=list(plan.reported),
            header=header.model_copy(update={"run_id": run_id, "start_time": now()}),
        )

    def _loop(self, runner: Runner, iterations: Sequence[Iteration], observers: Observers) -> Loop:
        plan, manifest = self.plan, iterations[0].manifest
        parallelism = plan.suite.settings.cases.parallelism
        plan.begin(iterations)
        loop = Loop(plan, runner, iterations, self.budget, observers)
        for warning in manifest.header.warnings:
            observers.say(f"warning: {warning}")
        folders = [iteration.folder for iteration in iterations]
        observers.tell("run_started", run=RunInfo(manifest.run_id, manifest.header, folders, plan.size, parallelism))
        loop.run(parallelism)
        return loop


def _build_schemas() -> None:
    """They would be built on first use, but just after the start the checks are only waiting for the sandbox."""
    for model in (Report, Manifest, Entry, Evidence, Row):
        model.model_rebuild()


def _require_room(output_dir: Path) -> None:
    """Or a round of trials would be paid for and lost."""
    try:
        output_dir.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=output_dir, buffering=0) as probe:
            write_all(probe.fileno(), bytes(PROBE_BYTES))
    except OSError as error:
        raise SkilledError(
            f"cannot write to {output_dir}: {error.strerror}. Put that right, or use --output-dir"
        ) from None


def _executor(options: Options) -> Executor | None:
    if not options.executor:
        return None
    plugin = registry.load_class("executors", options.executor, Executor)
    return Document(Path("--executor-kwarg"), dict(options.executor_kwargs)).read(plugin)
