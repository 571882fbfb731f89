"""The files in a suite's folder of cases that no run reads, although their author may think so."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from skilled.contract.fingerprints import first_few
from skilled.errors import Problem
from skilled.plugin.documents import display_path
from skilled.plugin.files import MIB
from skilled.plugin.sources import read_file

MOST_FOLDERS = 1000
_CASE_NAME = re.compile(r"[^.].*\.ya?ml(\.txt)?", re.IGNORECASE)
_HAS_INPUT = re.compile(rb"""\binput["']?:""")


def not_run(folder: Path, suite: Path, read: Collection[Path], advice: str) -> list[Problem]:
    """A warning that names the cases in a folder which are not among the files that a suite `read`, if there are any.

    A case that another suite's file beside it names is run by that one.
    """
    if not (names := list(_unread_cases(folder, {*map(str, read)}))):
        return []
    for other in set(suite.parent.glob("*.y*ml")) - {suite}:
        with suppress(ValueError):
            text = b"" if other.is_symlink() else read_file(other, MIB)
            names = [name for name in names if os.fsencode(f"{folder.name}/{name}") not in text]
    if not names:
        return []
    found = f"has {'cases that are' if names[1:] else 'a case that is'} never run: {first_few(names)}"
    return [Problem(display_path(folder), None, f"{found}. {advice}")]


def _unread_cases(folder: Path, read: set[str]) -> Iterator[str]:
    """Among them is Notepad's `a.yaml.txt`. A link may lead where nothing is to be read."""
    for above, below, names in islice(os.walk(folder), MOST_FOLDERS) if folder.resolve() == folder else ():
        below[:] = sorted(name for name in below if name[0] != "." and f"{above}/{name}" not in read)
        for path in (f"{above}/{name}" for name in sorted(names) if _CASE_NAME.fullmatch(name)):
            with suppress(ValueError):
                if path not in read and not os.path.islink(path) and _HAS_INPUT.search(read_file(Path(path), MIB)):
                    yield os.path.relpath(path, folder)
