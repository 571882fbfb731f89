"""Telling the files that skilled wrote in an iteration's folder from those that someone added."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from skilled import api, entry_points
from skilled.contract.folders import RESULT, STORE, VERDICT
from skilled.contract.slots import TrialPlace
from skilled.contract.tree import parents
from skilled.errors import SkilledError
from skilled.plugin import Renderer, StoredIteration
from skilled.plugin.files import read_folder

_KEPT_FOLDERS = ("artifacts", "workspace")
_TEXTS = frozenset(["response.md", "transcript.json"])
_OUTPUTS = (*_TEXTS, *_KEPT_FOLDERS)
_SECONDS_TO_STORE = 60
_LITTER = re.compile(r"\.DS_Store|Thumbs\.db|.+\.\d+-\d+\.tmp")


def foreign_files(iteration: StoredIteration) -> Iterator[str]:
    """The paths in an iteration's folder that skilled did not write. Raises `SkilledError` if it is damaged."""
    ours = {STORE, ".gitignore", RESULT, VERDICT, *(renderer.filename for renderer in _renderers())}
    ours.update(f"{'/'.join(place)}/{name}" for place in iteration.stored for name in _of_trial(iteration, place))
    holding_ours, pending = {folder for path in ours for folder in parents(path)}, [""]
    while pending:
        prefix = pending.pop()
        for entry in os.scandir(f"{iteration.folder}/{prefix}"):
            if (path := prefix + entry.name) in ours or _is_litter(path):
                continue
            if path in holding_ours and entry.is_dir(follow_symlinks=False):
                pending.append(f"{path}/")
            else:
                yield path
    for place in iteration.stored:
        yield from (f"{'/'.join(place)}/outputs/{path}" for path in _added_to_outputs(iteration, place))


def _added_to_outputs(iteration: StoredIteration, place: TrialPlace) -> list[str]:
    """The agent chose the names there, so a file is known by its content, which an edit changes too."""
    folder = iteration.folder.joinpath(*place, "outputs")
    if folder.is_dir() and _TEXTS.issuperset(os.listdir(folder)):
        return []
    entries = read_folder(folder, lambda path: path in _OUTPUTS or _is_litter(path)) if folder.is_dir() else ()
    found = {path: file.sha256 if file.regular else None for path, file in entries if file.kind != "folder"}
    written = iteration.export_trial(place).evidence.written.values() if found else ()
    copies = {file.sha256 for file in written if file.regular}
    return [*(path for path, sha256 in found.items() if sha256 not in copies), *_changed_later(folder)]


def _changed_later(outputs: Path) -> Iterator[str]:
    """No record is kept of what these folders held, but they were written just after the response."""
    if not (response := outputs / "response.md").exists():
        return
    latest = response.stat().st_ctime + _SECONDS_TO_STORE
    for folder, _, names in (each for name in _KEPT_FOLDERS for each in os.walk(outputs / name)):
        for path in (f"{folder}/{name}" for name in names if not _is_litter(name)):
            if max((status := os.lstat(path)).st_ctime, status.st_mtime) > latest:
                yield os.path.relpath(path, outputs)


def _is_litter(path: str) -> bool:
    """Whether a file manager or a killed run left it."""
    return bool(_LITTER.fullmatch(path.rpartition("/")[2]))


def _of_trial(iteration: StoredIteration, place: TrialPlace) -> Iterator[str]:
    stored = iteration.stored[place]
    yield from ("outputs", "changes.tar", *stored.evidence.checksums)
    yield from (name for renderer in _renderers() if stored.row for name in renderer.trial_files(stored.row))


@cache
def _renderers() -> list[Renderer]:
    """All that are installed, since `skilled report` may have added any format later."""
    found: list[Renderer] = []
    for name in entry_points.names("renderers"):
        with suppress(SkilledError):
            found += api.load_renderers([name]).values()
    return found
