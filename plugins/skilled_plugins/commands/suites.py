"""Opening the suite that a command was pointed at."""

from collections.abc import Iterable
from pathlib import Path

from skilled.api import Overrides, load_suite
from skilled.suite.layout import find_suite
from skilled.suite.suite import Suite


def suite_file(path: Path | None, auto: bool = False) -> Path:
    return find_suite(path or Path())


def open_suite(file: Path, overrides: Overrides | None = None, outputs: Iterable[Path] = ()) -> Suite:
    return load_suite(file, overrides, outputs=outputs)
