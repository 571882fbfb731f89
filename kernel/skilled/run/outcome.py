"""How a run ended."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from skilled.contract.coverage import skill_went_untested
from skilled.contract.exit_codes import FAILED, INCOMPLETE, INTERRUPTED
from skilled.contract.report import Row
from skilled.plugin.pause import Pause
from skilled.plugin.renderer import RepositoryResults, Results

if TYPE_CHECKING:
    from skilled.contract.summary import SkillVerdict


class Stop(NamedTuple):
    """Why a run ended early."""

    exit_code: int
    reason: str
    is_outage: bool = False
    """The model's provider stayed down."""
    cap: Literal["max_trials", "max_cost"] | None = None
    """The field of the request that would have to be higher for the run to go on."""


class StopSignal:
    """A request to stop the run, which any thread may make. The highest exit code gives the reason."""

    def __init__(self, pause_of_all_runs: Pause | None = None) -> None:
        self.event, self._stops = threading.Event(), list[Stop]()
        self.pause = Pause(self.event, pause_of_all_runs)

    def set(self, exit_code: int, reason: str, is_outage: bool = False) -> None:
        self.add(Stop(exit_code, reason, is_outage))

    def add(self, stop: Stop) -> None:
        self._stops.append(stop)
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
        rows = self._judged_rows()
        passed = bool(rows) and all(row.status == "PASS" for row in rows)
        whole = all(report.complete for report in self.results.reports) and not self.render_errors
        if not (passed and whole):
            return max(stopped, FAILED)
        return max(stopped, INCOMPLETE if skill_went_untested(self.results.reports) else 0)

    def _judged_rows(self) -> list[Row]:
        references = {arm.id for report in self.results.reports for arm in report.arms if arm.role == "reference"}
        return [row for row in self.results.rows if not (row.is_baseline or row.arm in references)]

    @property
    def verdict(self) -> "SkillVerdict":
        """How it went, in the word that a repository's summary has for it."""
        if verdict := self.results.verdict:
            return verdict.verdict
        if any(row.status != "PASS" and not row.is_missing for row in self._judged_rows()):
            return "failed"
        return "error" if self.render_errors else "incomplete" if self.exit_code else "passed"


class RepositoryOutcome(NamedTuple):
    """The results of a repository's run, where they were written, and how it ended."""

    results: RepositoryResults
    folder: Path
    """The output folder, which holds summary.json."""
    files: Sequence[Path]
    """What the renderers wrote there."""
    stop: Stop | None
    """Why the whole run ended early, if it did."""
    render_errors: Sequence[str]
    warnings: Sequence[str] = ()
    """All that the command would have warned of."""

    @property
    def verdict(self) -> "SkillVerdict":
        """That of the Skill which most needs attention."""
        return self.results.summary.verdict

    @property
    def exit_code(self) -> int:
        if self.stop and self.stop.exit_code == INTERRUPTED:
            return INTERRUPTED
        if self.verdict in ("regressed", "failed", "error") or self.render_errors:
            return FAILED
        return INCOMPLETE if self.verdict == "incomplete" else 0
