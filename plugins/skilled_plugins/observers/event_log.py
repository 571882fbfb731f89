"""`--event-log`: one JSON object a line, written as it happens."""

import json
import os
from collections import Counter
from typing import TextIO

from skilled.contract.report import Row
from skilled.plugin import Options, Trial
from skilled.run.hooks import Outcome, RepositoryInfo, RepositoryOutcome, RunInfo, hook, now
from skilled_plugins.observers.arms import ArmLabels

ROW_FIELDS = {"status", "error_kind", "duration_ms", "cost_usd", "skill_activation", "reused_from"}


class _Run:
    """Where one Skill's run stands."""

    def __init__(self, run: RunInfo) -> None:
        self.folders, self.labels = run.folders, ArmLabels(run.header)
        self.planned = run.trials and run.trials // len(run.folders)
        self.open: dict[int, Counter[tuple[str, str]]] = {}
        """For each iteration that has begun and not ended: how many trials had each side and status."""


class EventLog:
    """Writes the run's events to the file that `--event-log` names."""

    def __init__(self, options: Options) -> None:
        self._path, self._invocation = options.event_log, os.urandom(16).hex()
        self._file: TextIO | None = None
        self._sequence = 0
        self._runs: dict[str, _Run] = {}

    @hook
    def repository_started(self, repository: RepositoryInfo) -> None:
        sizes = {"trials": dict(repository.trials), "parallelism": repository.parallelism, "auto": repository.is_auto}
        self._write("repository_started", "", run_id=repository.run_id, folder=str(repository.folder), **sizes)

    @hook
    def run_started(self, run: RunInfo, skill: str) -> None:
        if not self._path:
            return
        self._runs[skill] = _Run(run)
        names = run.header.model_dump(include={"skill_name", "engine_name", "model_name"})
        sizes = {"iterations": len(run.folders), "trials": run.trials, "parallelism": run.parallelism}
        sizes["auto"] = run.suite.at_once.is_auto
        arms = [arm.model_dump(include={"id", "role", "engine", "model"}) for arm in run.header.arms]
        self._write("run_started", skill, run_id=run.run_id, **names, **sizes, arms=arms)

    @hook
    def parallelism_changed(self, parallelism: int, reason: str) -> None:
        self._write("parallelism_changed", "", parallelism=parallelism, reason=reason)

    @hook
    def trial_started(self, trial: Trial, skill: str) -> None:
        if self._path:
            self._enter(skill, trial.iteration)
            self._write("case_started", skill, **_identity(trial))

    @hook
    def trial_finished(self, trial: Trial, row: Row, resumed: bool, skill: str) -> None:
        if not self._path:
            return
        run, finished = self._runs[skill], self._enter(skill, trial.iteration)
        finished[trial.arm.id if run.labels.of(trial) else trial.configuration, row.status] += 1
        self._write(
            "case_completed",
            skill,
            **_identity(trial),
            **row.model_dump(include=ROW_FIELDS),
            tokens=row.known_tokens,
            resumed=resumed,
        )
        if finished.total() == run.planned:
            self._leave(skill, trial.iteration)

    @hook
    def run_finished(self, outcome: Outcome | None, skill: str) -> None:
        for index in sorted(self._runs[skill].open) if skill in self._runs else ():
            self._leave(skill, index)
        verdict = outcome.results.verdict.verdict if outcome and outcome.results.verdict else None
        self._write("run_finished", skill, is_last=not skill, **_ending(outcome), verdict=verdict)

    @hook
    def repository_finished(self, outcome: RepositoryOutcome | None) -> None:
        self._write("repository_finished", "", is_last=True, **_ending(outcome), verdict=outcome and outcome.verdict)

    def _enter(self, skill: str, index: int) -> Counter[tuple[str, str]]:
        if index not in (run := self._runs[skill]).open:
            run.open[index] = Counter()
            self._write("iteration_started", skill, iteration=index + 1, folder=str(run.folders[index]))
        return run.open[index]

    def _leave(self, skill: str, index: int) -> None:
        finished, statuses = self._runs[skill].open.pop(index), dict[str, dict[str, int]]()
        for (side, status), number in finished.items():
            statuses.setdefault(side, {})[status] = number
        counts = {"planned": self._runs[skill].planned, "finished": finished.total(), "statuses": statuses}
        self._write("iteration_completed", skill, iteration=index + 1, **counts)

    def _write(self, event: str, skill: str, /, is_last: object = False, **payload: object) -> None:
        if not self._path:
            return
        if not self._file:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("w", buffering=1, encoding="utf-8")
        self._sequence += 1
        line = {
            "protocol_version": 1,
            "event_version": 1,
            "sequence_number": self._sequence,
            "invocation_id": self._invocation,
            "time": now(),
            "event": event,
            "payload": {"skill": skill, **payload} if skill else payload,
        }
        self._file.write(json.dumps(line | {"last_event": True} if is_last else line) + "\n")
        if is_last:
            self._file.close()


def _ending(outcome: Outcome | RepositoryOutcome | None) -> dict[str, object]:
    return {
        "exit_code": outcome.exit_code if outcome else None,
        "stop_reason": (outcome.stop and outcome.stop.reason) if outcome else "it broke off without a report",
    }


def _identity(trial: Trial) -> dict[str, object]:
    return {
        "iteration": trial.iteration + 1,
        "case_id": trial.case.id,
        "configuration": trial.configuration,
        "arm": trial.arm.id,
        "slot": trial.slot,
    }
