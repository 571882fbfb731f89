"""A whole run: check, make or reopen its folders, loop, report."""

import os
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from pydantic import BaseModel

from skilled.contract.fingerprints import attributed, differences
from skilled.contract.folders import RESULT, VERDICT
from skilled.contract.report import Report, Row
from skilled.contract.slots import TrialPlace, arm_and_repeat
from skilled.errors import SkilledError
from skilled.plugin.files import write_atomically
from skilled.plugin.pause import Pause
from skilled.plugin.plan import Manifest, Plan
from skilled.plugin.sandbox import Say
from skilled.plugin.trial import Arm
from skilled.run.budget import Budget
from skilled.run.executor import Runner
from skilled.run.finish import finish
from skilled.run.header import new_header, now, with_checks
from skilled.run.hooks import Observers, RunInfo
from skilled.run.loop import Loop
from skilled.run.outcome import Outcome, StopSignal
from skilled.run.pool import run_on_own_pool
from skilled.run.process_variables import loaded_file_name
from skilled.run.results import load_renderers
from skilled.run.resume import count_earlier_spending, require_same, resumed_budget
from skilled.run.runners import Runners
from skilled.run.store import Iteration, require_room

if TYPE_CHECKING:
    from skilled.run.shared_triggers import SharedTriggers

M = TypeVar("M", bound=BaseModel)


class Shared(NamedTuple):
    """What the runs of a repository's Skills have in common."""

    run_id: str
    budget: Budget
    pause: Pause
    plan_lock: threading.RLock
    warnings_said: set[str]
    """Many Skills may have the same one. Each report still holds its own."""


class Run:
    """A plan being carried out. Making one checks all that can be checked without a sandbox, and changes nothing.

    The plan's request is complete: it names its plan, output folder and formats.
    """

    def __init__(self, plan: Plan, resumed: Sequence[Iteration] = (), shared: Shared | None = None) -> None:
        request = plan.request
        assert request.output_dir
        self.plan, self.resumed, self.output_dir = plan, list(resumed), request.output_dir.absolute()
        if shared:
            self.budget = shared.budget
        else:
            self.budget = resumed_budget(resumed, request) if resumed else Budget(request.max_trials, request.max_cost)
        self._shared, self._claims = shared, ExitStack()
        self._renderers = load_renderers([*request.formats, *plan.suite.extra_formats], verbose=request.verbose)
        self._runners = Runners(plan, self.output_dir, self.budget)
        self.triggers: SharedTriggers | None = None
        """Set by a repository, if other suites have some of its trigger tests."""
        self._iterations: list[Iteration] = []
        self._runner_of: dict[str, Runner] = {}
        self._adding_arm, self._plan_lock = threading.Lock(), shared.plan_lock if shared else threading.RLock()
        self._reported()

    def execute(self, observers: Observers) -> Outcome:
        """Run the trials on a pool of their own, and write the reports."""
        outcome = None
        try:
            with closing(self):
                loop = self.start(observers)
                run_on_own_pool(loop, self.cancel)
                outcome = self.finish(loop)
            if run_id := self.resumed and self.resumed[0].manifest.part_of:
                from skilled.run.repository_store import update_repository

                errors = update_repository(run_id, outcome, len(loop.rows))
                outcome = replace(outcome, render_errors=[*outcome.render_errors, *errors])
            return outcome
        finally:
            observers.tell("run_finished", outcome=outcome)

    def start(self, observers: Observers) -> Loop:
        """Make the checks that need a sandbox, and open the folders. Whatever happens, `close` must follow."""
        self._open_folders(self._claims, observers.say)
        plan, manifest = self.plan, self._iterations[0].manifest
        plan.say = observers.say
        plan.begin(self._iterations)
        runner, stop_signal = partial(self._runner, say=observers.say), StopSignal(self._shared and self._shared.pause)
        loop = Loop(plan, runner, self._iterations, self.budget, observers, self._plan_lock, stop_signal, self.triggers)
        said = self._shared.warnings_said if self._shared else set()
        for warning in (warning for warning in manifest.header.warnings if warning not in said):
            said.add(warning)
            observers.say(warning, "warning")
        folders = [iteration.folder for iteration in self._iterations]
        info = RunInfo(manifest.run_id, manifest.header, folders, plan.size, plan.suite.at_once.most, plan.suite)
        observers.tell("run_started", run=info)
        return loop

    def cancel(self) -> None:
        """End the steps under way."""
        self._runners.cancel()

    def finish(self, loop: Loop) -> Outcome:
        """Write the reports of its loop, which is over."""
        self._runners.close()
        self._save_reported()
        self.plan.end(stop.reason if (stop := loop.stop_signal.stop) else None)
        return finish(loop, self._renderers, self.without_credentials)

    def close(self) -> None:
        """Free its sandboxes and its folders."""
        with self._claims:
            self._runners.close()

    def without_credentials(self, record: M) -> M:
        """A record that is about to be stored, with the credentials of this run hidden."""
        for arm in (arm for arm in self.plan.arms if arm.role != "baseline"):
            record = self._runners.redactor(arm).model(record)
        return record

    def _open_folders(self, claims: ExitStack, say: Say) -> None:
        # Read anew, once nobody else can write.
        plan, iterations = self.plan, [Iteration(each.folder) for each in self.resumed]
        for iteration in iterations:
            iteration.journal.claim()
            claims.callback(iteration.journal.release)
            iteration.mark_damaged_work()
        manifest = self._manifest(self._header(say))
        if iterations:
            for iteration in (each for each in iterations if each.manifest.plan == plan.extends):
                iteration.manifest.plan = manifest.plan
            require_same(iterations[0], manifest, can_regrade=plan.size is not None and plan.iterations == 1)
            if not self._shared:  # A repository counts all of its Skills before the first one starts.
                count_earlier_spending(iterations, self.budget)
            caps = {"max_trials": manifest.max_trials, "max_cost": manifest.max_cost}
            for iteration in iterations:
                iteration.save_manifest(iteration.manifest.model_copy(update=caps))
                iteration.manifest.header.warnings = manifest.header.warnings
            manifest = iterations[0].manifest
        require_room(self.output_dir)
        for index in range(len(iterations), plan.iterations):
            iterations.append(Iteration.create(self.output_dir, manifest.model_copy(update={"index": index})))
            claims.callback(iterations[-1].journal.release)
            write_atomically(iterations[-1].folder / ".gitignore", b"*\n")
        for iteration in iterations:
            iteration.trial_files = self._trial_files
            # They are about to be out of date, and a run that is killed could not replace them.
            for name in (RESULT, VERDICT):
                (iteration.folder / name).unlink(missing_ok=True)
        self._iterations = iterations
        for arm in plan.arms:
            self._start_arm(arm, say)

    def _header(self, say: Say) -> Report:
        plan = self.plan
        checked = [self._runners.check(arm, say) for arm in plan.arms]
        if not (header := plan.stored_header()):
            warnings: dict[str, list[str]] = {}
            for record, found in checked:
                warnings.setdefault(record.agent, []).extend(found)
            header = new_header(plan.suite, [record for record, _ in checked], attributed(warnings))
        return with_checks(header, plan.suite, plan.warnings())

    def _manifest(self, header: Report) -> Manifest:
        plan, run_id = self.plan, os.urandom(8).hex()
        folder, found = self.output_dir.resolve() / "iteration-N", plan.suite.repository
        manifest = Manifest(
            run_id=run_id,
            index=0,
            iterations=plan.iterations,
            suite=os.path.relpath(plan.suite.path, folder),
            loader=plan.request.loader,
            overrides=plan.suite.overrides,
            plan=str(plan.request.plan),
            choices=plan.choices(),
            source=plan.source and plan.source.folder.name,
            part_of=self._shared and self._shared.run_id,
            repository=[os.path.relpath(path, folder) for path in (found.paths if found else ())],
            formats=list(plan.request.formats),
            max_trials=self.budget.max_trials,
            max_cost=self.budget.max_cost,
            env_file=loaded_file_name(),
            reported=self._reported(),
            header=header.model_copy(update={"run_id": run_id, "start_time": now()}),
        )
        return self.without_credentials(manifest)

    def _start_arm(self, arm: Arm, say: Say) -> None:
        if arm.role != "baseline":  # A regrade needs the Skill as it was, and it may have been edited by then.
            files = self._runners.redactor(arm).tree(arm.skills.files)
            for iteration in self._iterations:
                iteration.save_skills(arm.id, files)
        self._runner_of[arm.id] = self._runners.start(arm, say)

    def _runner(self, arm: Arm, say: Say) -> Runner:
        """An arm's runner. One that the plan has added is checked and recorded first, like those it began with."""
        self._runners.add(arm)
        if arm.id not in self._runner_of:
            with self._adding_arm:
                if arm.id not in self._runner_of:
                    self._record_arm(arm, say)
                    self._start_arm(arm, say)
        return self._runner_of[arm.id]

    def _record_arm(self, arm: Arm, say: Say) -> None:
        record, _ = self._runners.check(arm, say)
        arms = self._iterations[0].manifest.header.arms
        if not (stored := next((each for each in arms if each.id == arm.id), None)):
            for iteration in self._iterations:
                iteration.manifest.header.arms = [*arms, record.model_copy(update={"added_later": True})]
                iteration.save_manifest(iteration.manifest)
            self._save_reported()  # Or a run that is killed now would look complete.
        elif changes := differences(stored.fingerprints, record.fingerprints):
            raise SkilledError(f"cannot resume the arm '{arm.id}' without mixing results: {'. '.join(changes)}")

    def _reported(self) -> list[TrialPlace]:
        with self._plan_lock:
            places = list(self.plan.reported())
        for (case, arm), times in Counter((case, arm_and_repeat(slot)[0]) for case, slot in places).items():
            if times > 1:
                raise SkilledError(f"the plan reports '{case}' on the arm '{arm}' twice. Use iterations for repeats")
        return places

    def _save_reported(self) -> None:
        """Store what the plan has added to its report. After an early stop, it may know of less than it once did."""
        places = self._reported()
        for iteration in self._iterations:
            known = iteration.manifest.reported
            if len(reported := list(dict.fromkeys([*known, *places]))) > len(known):
                iteration.save_manifest(iteration.manifest.model_copy(update={"reported": reported}))

    def _trial_files(self, row: Row) -> dict[str, bytes]:
        return {name: data for renderer in self._renderers.values() for name, data in renderer.trial_files(row).items()}
