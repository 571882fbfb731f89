"""The optimize-N folders of an output folder.

The trials lie one level further down, so that nothing which looks for a Skill's runs takes them for one.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skilled.errors import SkilledError
from skilled.plugin.documents import Document
from skilled.plugin.files import MAX_TREE_BYTES, write_atomically
from skilled_plugins.optimization.report import OptimizeReport

OPTIMIZATION = re.compile(r"optimize-([0-9]{1,9})")
REPORT, PATCH, TRIALS = "optimize.json", "skill.patch", "iteration-1"


def optimizations_in(output_dir: Path) -> list[Path]:
    """Newest first. One that was killed early has no report."""
    return [output_dir / name for _, name in sorted(_numbered(output_dir), reverse=True)]


def next_folder(output_dir: Path) -> Path:
    return output_dir / f"optimize-{max(_numbered(output_dir), default=(0,))[0] + 1}"


def _numbered(output_dir: Path) -> Iterator[tuple[int, str]]:
    names = os.listdir(output_dir) if output_dir.is_dir() else []
    return ((int(found[1]), name) for name in names if (found := OPTIMIZATION.fullmatch(name)))


def read_report(folder: Path) -> OptimizeReport:
    """Raises `SkilledError` if it is missing or damaged."""
    return Document.from_json(folder / REPORT, MAX_TREE_BYTES).read(OptimizeReport)


def reports_in(output_dir: Path) -> Iterator[tuple[Path, OptimizeReport]]:
    """Those that can be read, newest first."""
    for folder in optimizations_in(output_dir):
        with suppress(SkilledError):
            yield folder, read_report(folder)


def save_report(folder: Path, report: OptimizeReport) -> None:
    write_atomically(folder / REPORT, report.model_dump_json(indent=2).encode())
