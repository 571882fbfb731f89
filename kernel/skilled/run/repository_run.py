"""The run of a repository: the runs of its Skills on one pool, under one budget, with one summary."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from skilled.contract.evidence import as_fault
from skilled.contract.exit_codes import INCOMPLETE, INTERRUPTED
from skilled.contract.folders import REPOSITORY_MANIFEST, REPOSITORY_OUTPUT, STORE, SUMMARY
from skilled.contract.summary import RepositorySummary, SkillSummary, by_urgency
from skilled.errors import SkilledError
from skilled.plugin.documents import display_path
from skilled.plugin.files import write_atomically
from skilled.plugin.locks import open_locked
from skilled.plugin.plan import Plan
from skilled.plugin.renderer import Renderer, RepositoryResults, Results
from skilled.run.header import now
from skilled.run.hooks import Observers, RepositoryInfo
from skilled.run.loop import Loop
from skilled.run.outcome import RepositoryOutcome, Stop
from skilled.run.pool import Pool, threads_for
from skilled.run.repository_store import (
    RepositoryManifest,
    hide_from_git,
    record_outcome,
    remove_reports,
    render_repository_into,
    require_own_summary,
    save_summary,
    stored_runs,
)
from skilled.run.resume import count_earlier_spending
from skilled.run.run import Run, Shared
from skilled.run.store import require_room


@dataclass
class RepositoryRun:
    """Carries out the runs of a repository's Skills. A Skill whose run fails does not stop the others."""

    name: str
    output_dir: Path
    manifest: RepositoryManifest
    shared: Shared
    skills: Sequence[SkillSummary]
    """Every Skill. One that has a run is incomplete until that has ended."""
    runs: Mapping[str, Run]
    renderers: dict[str, Renderer]
    is_resumed: bool

    @property
    def parallelism(self) -> int:
        """The most trials that can be under way."""
        return max((run.plan.suite.at_once.most for run in self.runs.values()), default=1)

    @property
    def is_auto(self) -> bool:
        return any(run.plan.suite.at_once.is_auto for run in self.runs.values())

    def execute(self, observers: Observers) -> RepositoryOutcome:
        """Run the trials and write the reports."""
        outcome = None
        try:
            with self._claimed():
                self._begin()
                sizes = {name: run.plan.size for name, run in self.runs.items()}
                info = RepositoryInfo(
                    self.manifest.run_id, self.name, self.output_dir, sizes, self.parallelism, self.is_auto
                )
                observers.tell("repository_started", repository=info)
                stops, skills = _Stops(), {skill.name: skill for skill in self.skills}
                runs = [
                    _SkillRun(skills[name], run, observers, stops, self._save_progress)
                    for name, run in self.runs.items()
                ]
                threads = max([self.parallelism, *(threads_for(run.plan) for run in self.runs.values())])
                (pool := Pool(runs, self.shared.plan_lock)).run(threads)
                if advice := pool.advice:
                    observers.say(advice)
                stop = Stop(INTERRUPTED, "interrupted") if pool.was_interrupted else stops.cap
                outcome = self._finish({run.summary.name: run.results for run in runs if run.results}, stop)
            return outcome
        finally:
            observers.tell("repository_finished", outcome=outcome)

    @contextmanager
    def _claimed(self) -> Iterator[None]:
        require_own_summary(self.output_dir)
        require_room(self.output_dir / STORE)
        try:
            descriptor = open_locked(self.output_dir / STORE, wait=False)
        except BlockingIOError:
            raise SkilledError(f"another run is still writing to {display_path(self.output_dir)}") from None
        try:
            yield
        finally:
            os.close(descriptor)

    def _begin(self) -> None:
        """From now on nothing in the output folder passes an earlier run's verdict off as this one's."""
        budget, manifest = self.shared.budget, self.manifest
        if self.is_resumed and (budget.max_trials or budget.max_cost):
            for name, stored in stored_runs(self.output_dir, manifest.run_id).items():
                count_earlier_spending(stored, budget.for_skill(name))
        # The usual folder is all ours, and git is then spared looking through every stored run.
        hide_from_git(self.output_dir, ["*"] if self.output_dir.name == REPOSITORY_OUTPUT else [STORE, SUMMARY])
        remove_reports(self.output_dir)
        if manifest.request.engine_kwargs or manifest.request.sandbox_kwargs or manifest.request.plan_kwargs:
            for run in self.runs.values():
                manifest = run.without_credentials(manifest)
        # With no run, nothing says which of the settings are credentials. An earlier run can then still be resumed.
        if self.runs:
            write_atomically(self.output_dir / REPOSITORY_MANIFEST, manifest.model_dump_json().encode())
        save_summary(self.output_dir, self._summary())

    def _save_progress(self) -> None:
        """After a kill, the summary shows the Skills that had ended. A disk that is full is reported at the end."""
        with self.shared.plan_lock, suppress(OSError):
            save_summary(self.output_dir, self._summary())

    def _summary(self) -> RepositorySummary:
        skills = by_urgency(self.skills)
        return RepositorySummary(
            run_id=self.manifest.run_id,
            name=self.name,
            verdict=skills[0].verdict,
            against=self.manifest.request.against,
            start_time=self.manifest.start_time,
            skills=skills,
        )

    def _finish(self, results: Mapping[str, Results], stop: Stop | None) -> RepositoryOutcome:
        summary = self._summary().model_copy(update={"end_time": now(), "stop_reason": stop and stop.reason})
        save_summary(self.output_dir, summary)
        whole = RepositoryResults(summary, results)
        files, errors = render_repository_into(self.output_dir, whole, self.renderers)
        return RepositoryOutcome(whole, self.output_dir, files, stop, errors)


@dataclass
class _Stops:
    """What has stopped one Skill's run, and would stop others too."""

    loops: dict[str, Loop] = field(default_factory=dict)
    """Those that have started and not ended."""
    cap: Stop | None = None
    outages: dict[str, Stop] = field(default_factory=dict)
    """By the settings of the engines."""
    errors_said: set[str] = field(default_factory=set)

    def note(self, loop: Loop) -> None:
        if (stop := loop.stop_signal.stop) and stop.exit_code == INCOMPLETE:
            self.cap = stop
        elif stop and stop.is_outage:
            self.outages[_engines(loop.plan)] = stop

    def of(self, run: Run) -> Stop | None:
        for loop in self.loops.copy().values():
            self.note(loop)
        return self.cap or (self.outages.get(_engines(run.plan)) if self.outages else None)


def _engines(plan: Plan) -> str:
    return "".join(agent.engine.model_dump_json() for agent in plan.suite.agents)


@dataclass(eq=False)
class _SkillRun:
    """One Skill's run in the pool. It fills in the Skill's summary."""

    summary: SkillSummary
    _run: Run
    _observers: Observers
    _stops: _Stops
    _save_summary: Callable[[], None]
    results: Results | None = None
    _is_cancelled: bool = False

    def __post_init__(self) -> None:
        self.at_once = self._run.plan.suite.at_once

    def start(self) -> Loop | None:
        # A resumed run may need nothing more, and has its results to report.
        if not self._run.resumed and (stop := self._stops.of(self._run)):
            self.summary.reason = f"it was not started: {stop.reason}"
            return None
        self._observers = self._observers.for_skill(self.summary.name)
        try:
            loop = self._stops.loops[self.summary.name] = self._run.start(self._observers)
        except Exception as error:
            self._break_off(error)
            return None
        return loop

    def cancel(self) -> None:
        self._is_cancelled = True
        self._run.cancel()

    def end(self) -> None:
        self._stops.note(loop := self._stops.loops[self.summary.name])
        del self._stops.loops[self.summary.name]
        try:
            with closing(self._run):
                outcome = self._run.finish(loop)
        except Exception as error:
            self._break_off(error)
            return
        self.results = outcome.results
        record_outcome(self.summary, outcome, len(loop.rows))
        self._save_summary()
        self._observers.tell("run_finished", outcome=outcome)

    def _break_off(self, error: Exception) -> None:
        with suppress(Exception):  # The first error is the one to report.
            self._run.close()
        if not self._is_cancelled:
            self.summary.verdict, self.summary.reason = "error", as_fault(error).message
            if self.summary.reason not in self._stops.errors_said:
                self._stops.errors_said.add(self.summary.reason)
                self._observers.say(self.summary.reason, "error")
        self._observers.tell("run_finished", outcome=None)
