"""Telling an optimization from a run. Its trials are of many versions, so they are in no history."""

from pathlib import Path

from skilled import api
from skilled.errors import SkilledError
from skilled.plugin.documents import display_path
from skilled_plugins.optimization.folders import OPTIMIZATION, REPORT, optimizations_in


def optimization_meant(path: Path) -> Path | None:
    """An optimization's folder, by itself or its report, or the newest in an output folder that holds no run."""
    if path.name == REPORT or (path / REPORT).is_file():
        return path.parent if path.name == REPORT else path
    found = optimizations_in(path)
    return found[0] if found and not api.stored_iterations(path) else None


def holds_optimization(folder: Path) -> bool:
    """Whether it is an optimization's folder, even one that has no report yet or has been renamed."""
    return bool(OPTIMIZATION.fullmatch(folder.name)) or (folder / REPORT).is_file()


def refuse_optimization(path: Path | None, advice: str) -> None:
    if holds_optimization(folder := (path or Path()).resolve()):
        raise SkilledError(f"{display_path(folder)} is an optimization, not a folder of runs. {advice}")
