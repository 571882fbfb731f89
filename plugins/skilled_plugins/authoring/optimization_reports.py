"""Writing an optimization's report in the formats that have one."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

from skilled import api
from skilled.errors import SkilledError
from skilled.plugin.files import write_atomically
from skilled_plugins.optimization.report import OptimizeReport


@runtime_checkable
class OptimizationRenderer(Protocol):
    """A report format that can show an optimization too."""

    filename: str

    def render_optimization(self, report: OptimizeReport) -> str: ...


def renderers_for(formats: Sequence[str]) -> dict[str, OptimizationRenderer]:
    """Raises `SkilledError` for a format that cannot show one. `json` needs none: optimize.json is always written."""
    found: dict[str, OptimizationRenderer] = {}
    for name, renderer in api.load_renderers(formats).items():
        if isinstance(renderer, OptimizationRenderer):
            found[name] = renderer
        elif name != "json":
            raise SkilledError(f"an optimization has no report in the format '{name}'. Use html or markdown")
    return found


def write_reports(folder: Path, report: OptimizeReport, renderers: Mapping[str, OptimizationRenderer]) -> list[Path]:
    """Returns the files that were written."""
    for each in renderers.values():
        write_atomically(folder / each.filename, each.render_optimization(report).encode(errors="replace"))
    return [folder / each.filename for each in renderers.values()]


def refresh_reports(folder: Path, report: OptimizeReport) -> None:
    """Write again those that are there, so that none tells of an earlier state."""
    known = renderers_for(["html", "markdown"])
    write_reports(folder, report, {name: each for name, each in known.items() if (folder / each.filename).exists()})
