"""Progress on standard error: a live display on a terminal, and otherwise a line for each trial."""

import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from skilled.contract.evidence import ToolCall
from skilled.contract.fingerprints import first_few
from skilled.contract.report import Row
from skilled.errors import loggable
from skilled.plugin import Options, Trial
from skilled.run.hooks import RepositoryInfo, RunInfo, hook
from skilled_plugins.observers.arms import ArmLabels
from skilled_plugins.observers.progress.counts import RunCounts
from skilled_plugins.wording import count, duration, one_line, reasons

if TYPE_CHECKING:
    from skilled_plugins.observers.progress.display import Display

WHY_SO_MANY = {
    "room": "there is room",
    "rate_limit": "the model's provider refused a call",
    "machine": "the machine is busy",
    "timeout": "a trial may have lacked time or memory",
}


class Progress:
    """Shows how the run is going, and prints its notices."""

    def __init__(self, options: Options) -> None:
        self._verbose = options.verbose
        self._counts = RunCounts()
        self._display: Display | None = None
        self._sizes: Mapping[str, int | None] = {}
        self._has_told_of_limit = False
        self._opening = ""
        """Held back until there is work, since a resumed run may have none."""

    @hook
    def notice(self, message: str) -> None:
        self._say(message)

    @hook
    def repository_started(self, repository: RepositoryInfo) -> None:
        self._sizes = repository.trials
        if self._sizes:
            what = f"{count(len(self._sizes), 'Skill')} of {one_line(repository.name)}"
            self._begin(what, repository.total_trials, repository.parallelism, repository.is_auto)

    @hook
    def run_started(self, run: RunInfo, skill: str) -> None:
        if not skill:
            agents = one_line(first_few(run.header.agents)) or run.header.engine_name
            self._begin(f"{run.header.skill_name} on {agents}", run.trials, run.parallelism, run.suite.at_once.is_auto)
        self._counts.iterations, self._counts.labels[skill] = len(run.folders), ArmLabels(run.header)

    def _begin(self, what: str, trials: int | None, parallelism: int, is_auto: bool) -> None:
        self._counts = RunCounts(trials, 1 if is_auto else parallelism, is_auto=is_auto)
        work = "as many trials as it takes" if trials is None else count(trials, "trial")
        most = min(parallelism, trials or parallelism)
        at_once = "as many at once as there is room for" if is_auto else f"{most} at once"
        self._opening = f"Running {what}: {work}" + (f", {at_once}" if most > 1 else "")
        if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            from skilled_plugins.observers.progress.display import Display

            self._display = Display(self._counts)

    @hook
    def parallelism_changed(self, parallelism: int, reason: str) -> None:
        self._counts.parallelism = parallelism
        if self._verbose or (reason == "rate_limit" and not self._has_told_of_limit):
            self._has_told_of_limit |= reason == "rate_limit"
            self._say(f"now {count(parallelism, 'trial')} at once, since {WHY_SO_MANY.get(reason, reason)}")

    @hook
    def trial_started(self, trial: Trial, skill: str) -> None:
        self._open()
        self._counts.start(trial, skill)

    @hook
    def tool_called(self, trial: Trial, call: ToolCall, skill: str) -> None:
        if self._verbose:
            from skilled_plugins.observers.tool_calls import summary

            self._say(f"  {self._counts.name(trial, skill)}: {one_line(call.name, 80)} {summary(call, 200)}".rstrip())

    @hook
    def trial_finished(self, trial: Trial, row: Row, resumed: bool, skill: str) -> None:
        self._counts.finish(trial, row, resumed, skill)
        expected = row.status == "PASS" or (row.is_baseline and not row.is_missing)
        if resumed:
            return
        self._open()
        if self._verbose or not (self._display and expected):
            self._say(self._line(trial, row, skill), crop=not self._verbose)

    @hook
    def run_finished(self, skill: str) -> None:
        if not skill:
            self._end()
        elif skill not in self._counts.labels and self._counts.planned:  # It failed its checks.
            self._counts.planned -= self._sizes[skill] or 0

    @hook
    def repository_finished(self) -> None:
        self._end()

    def _end(self) -> None:
        if self._display:
            self._display.close()
            self._display = None
        if self._opening and self._counts.done and self._counts.done == self._counts.planned:
            self._say(f"Nothing left to run: {count(self._counts.done, 'trial')} had already finished.")

    def _open(self) -> None:
        if self._opening:
            self._say(self._opening)
            self._opening = ""

    def _line(self, trial: Trial, row: Row, skill: str) -> str:
        counts = self._counts
        place = f"{counts.done}/{counts.planned}" if counts.planned else counts.done
        took = "reused" if row.reused_from else duration(row.duration_ms / 1000)
        why = "".join(f"  {one_line(str(reason), 160)}" for reason in reasons(row)[:1])
        status = "MISSING" if row.is_missing else row.status
        return f"[{place}] {status:5} {counts.name(trial, skill)}  {took}{why}"

    def _say(self, line: str, crop: bool = False) -> None:
        if self._display:
            self._display.print(loggable(line), crop)
        else:
            sys.stderr.write(loggable(line) + "\n")
