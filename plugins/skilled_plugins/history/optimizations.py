"""Telling an optimization from a run. Its trials are of many versions, so they are in no history."""

from pathlib import Path

from skilled import api
from skilled.errors import SkilledError
from skilled.plugin.documents import display_path
from skilled_plugins.optimization.folders import OPTIMIZATION, REPORT, TRIALS, optimizations_in


def optimization_meant(path: Path) -> Path | None:
    """An optimization's folder, by its report or anything else in it, or the newest in an output folder with no run."""
    if path.name == REPORT:
        return path.parent
    real = path.resolve()
    if folder := next(filter(holds_optimization, (real, *real.parents[:2])), None):
        return folder
    found = optimizations_in(path)
    return found[0] if found and not api.stored_iterations(path) else None


def holds_optimization(folder: Path) -> bool:
    """Whether it is an optimization's folder, even one that has no report yet."""
    return bool(OPTIMIZATION.fullmatch(folder.name)) and (folder / TRIALS).is_dir()


def refuse_optimization(path: Path | None, advice: str) -> None:
    if holds_optimization(folder := (path or Path()).resolve()):
        raise SkilledError(f"{display_path(folder)} is an optimization, not a folder of runs. {advice}")
