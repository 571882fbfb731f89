"""`--event-log`: one JSON object a line, written as it happens."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from skilled.contract.report import Row
from skilled.plugin import Options, Trial
from skilled.run.hooks import Outcome, RunInfo, hook, now
from skilled_plugins.observers.arms import ArmLabels

ROW_FIELDS = {"status", "error_kind", "duration_ms", "cost_usd", "skill_activation", "reused_from"}
LAST = "run_finished"


class EventLog:
    """Writes the run's events to the file that `--event-log` names."""

    def __init__(self, options: Options) -> None:
        self._path, self._invocation = options.event_log, os.urandom(16).hex()
        self._file: TextIO | None = None
        self._sequence = 0
        self._labels = ArmLabels()
        self._folders: Sequence[Path] = ()
        self._planned: int | None = None
        self._open: dict[int, Counter[tuple[str, str]]] = {}

    @hook
    def run_started(self, run: RunInfo) -> None:
        self._folders, self._planned = run.folders, run.trials and run.trials // len(run.folders)
        names = run.header.model_dump(include={"skill_name", "engine_name", "model_name"})
        sizes = {"iterations": len(run.folders), "trials": run.trials, "parallelism": run.parallelism}
        self._labels = ArmLabels(run.header)
        arms = [arm.model_dump(include={"id", "role", "engine", "model"}) for arm in run.header.arms]
        self._write("run_started", run_id=run.run_id, **names, **sizes, arms=arms)

    @hook
    def trial_started(self, trial: Trial) -> None:
        if self._path:
            self._enter(trial.iteration)
            self._write("case_started", **_identity(trial))

    @hook
    def trial_finished(self, trial: Trial, row: Row, resumed: bool) -> None:
        if not self._path:
            return
        finished = self._enter(trial.iteration)
        finished[trial.arm.id if self._labels.of(trial) else trial.configuration, row.status] += 1
        self._write(
            "case_completed",
            **_identity(trial),
            **row.model_dump(include=ROW_FIELDS),
            tokens=row.known_tokens,
            resumed=resumed,
        )
        if finished.total() == self._planned:
            self._leave(trial.iteration)

    @hook
    def run_finished(self, outcome: Outcome | None) -> None:
        for index in sorted(self._open):
            self._leave(index)
        self._write(
            LAST,
            exit_code=outcome.exit_code if outcome else None,
            stop_reason=(outcome.stop and outcome.stop.reason) if outcome else "it broke off without a report",
            verdict=outcome.results.verdict.verdict if outcome and outcome.results.verdict else None,
        )
        if self._file:
            self._file.close()

    def _enter(self, index: int) -> Counter[tuple[str, str]]:
        if index not in self._open:
            self._open[index] = Counter()
            self._write("iteration_started", iteration=index + 1, folder=str(self._folders[index]))
        return self._open[index]

    def _leave(self, index: int) -> None:
        finished, statuses = self._open.pop(index), dict[str, dict[str, int]]()
        for (side, status), number in finished.items():
            statuses.setdefault(side, {})[status] = number
        self._write(
            "iteration_completed",
            iteration=index + 1,
            planned=self._planned,
            finished=finished.total(),
            statuses=statuses,
        )

    def _write(self, event: str, **payload: object) -> None:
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
            "payload": payload,
        }
        self._file.write(json.dumps(line | {"last_event": True} if event == LAST else line) + "\n")


def _identity(trial: Trial) -> dict[str, object]:
    return {
        "iteration": trial.iteration + 1,
        "case_id": trial.case.id,
        "configuration": trial.configuration,
        "arm": trial.arm.id,
        "slot": trial.slot,
    }
