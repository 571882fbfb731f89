"""How a run ended."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from skilled.plugin.pause import Pause
from skilled.plugin.renderer import Results

FAILED, INCOMPLETE, INTERRUPTED = 1, 3, 130


class Stop(NamedTuple):
    """Why a run ended early."""

    exit_code: int
    reason: str


class StopSignal:
    """A request to stop the run, which any thread may make. The highest exit code gives the reason."""

    def __init__(self) -> None:
        self.event, self._stops = threading.Event(), list[Stop]()
        self.pause = Pause(self.event)

    def set(self, exit_code: int, reason: str) -> None:
        self._stops.append(Stop(exit_code, reason))
        self.event.set()

    @property
    def stop(self) -> Stop | None:
        return max(self._stops, key=lambda stop: stop.exit_code, default=None)


@dataclass(frozen=True)
class Outcome:
    """The results of a run, where they were written, and how it ended."""

    results: Results
    folders: Sequence[Path]
    """One for each iteration."""
    files: Sequence[Path]
    """What the renderers wrote for the last iteration."""
    stop: Stop | None
    """Why it ended early, if it did."""
    render_errors: Sequence[str]
    warnings: Sequence[str] = ()
    """All that the command would have warned of."""

    @property
    def exit_code(self) -> int:
        stopped = self.stop.exit_code if self.stop else 0
        if verdict := self.results.verdict:
            by_verdict = {"regressed": FAILED, "incomplete": INCOMPLETE}.get(verdict.verdict, 0)
            return INTERRUPTED if stopped == INTERRUPTED else by_verdict
        references = {arm.id for report in self.results.reports for arm in report.arms if arm.role == "reference"}
        rows = [row for row in self.results.rows if not (row.is_baseline or row.arm in references)]
        passed = bool(rows) and all(row.status == "PASS" for row in rows)
        whole = all(report.complete for report in self.results.reports) and not self.render_errors
        return max(stopped, 0 if passed and whole else FAILED)
