"""Telling the files that skilled wrote in an iteration's folder from those that someone added."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from skilled import api, entry_points
from skilled.contract.folders import RESULT, STORE, VERDICT
from skilled.contract.slots import TrialPlace
from skilled.contract.tree import parents
from skilled.errors import SkilledError
from skilled.plugin import Renderer, StoredIteration

_LEFT_BY_PROGRAMS = re.compile(r"\.DS_Store|Thumbs\.db|.+\.\d+-\d+\.tmp")


def foreign_files(iteration: StoredIteration) -> Iterator[str]:
    """The paths in an iteration's folder that skilled did not write. Raises `SkilledError` if it is damaged."""
    ours = {STORE, ".gitignore", RESULT, VERDICT, *(renderer.filename for renderer in _renderers())}
    ours.update(f"{'/'.join(place)}/{name}" for place in iteration.stored for name in _of_trial(iteration, place))
    holding_ours, pending = {folder for path in ours for folder in parents(path)}, [""]
    while pending:
        prefix = pending.pop()
        for entry in os.scandir(iteration.folder / prefix):
            if (path := prefix + entry.name) in ours or _LEFT_BY_PROGRAMS.fullmatch(entry.name):
                continue
            if path in holding_ours and entry.is_dir(follow_symlinks=False):
                pending.append(f"{path}/")
            else:
                yield path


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
