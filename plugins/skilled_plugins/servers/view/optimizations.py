"""The optimizations in the viewed folder."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from skilled_plugins.optimization.folders import REPORT, read_report
from skilled_plugins.optimization.report import OptimizeReport
from skilled_plugins.servers.view.folder import Stamp, require_plain
from skilled_plugins.view_model.optimization import OptimizationView, optimization_view


@dataclass(frozen=True)
class FoundOptimization:
    """An optimize-N folder, as it stood at some moment."""

    folder: Path
    stamp: Stamp
    is_running: bool
    report: OptimizeReport = field(repr=False)
    view: OptimizationView = field(repr=False)

    @property
    def label(self) -> str:
        return "running" if self.is_running else self.report.verdict.replace("_", " ")

    def is_of(self, skill_folder: Path) -> bool:
        return (self.folder / self.report.skill_folder).resolve() == skill_folder.resolve()


def read_optimization(folder: Path, is_running: bool) -> FoundOptimization:
    """Raises `SkilledError` if its report is missing, damaged or a link."""
    require_plain(folder)
    return _read(folder, require_plain(folder / REPORT), is_running)


@lru_cache(maxsize=256)
def _read(folder: Path, stamp: Stamp, is_running: bool) -> FoundOptimization:
    report = read_report(folder)
    return FoundOptimization(folder, stamp, is_running, report, optimization_view(report, is_running))
