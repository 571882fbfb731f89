"""The `recorder` observer: it stores what can only be known while a run goes on. `skilled_plugins.history` reads it."""

import json
import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from skilled.contract.evidence import ToolCall
from skilled.contract.folders import ACTIVITY, COMMIT, STORE, labels_file
from skilled.contract.report import Row
from skilled.errors import SkilledError
from skilled.plugin import Options, Suite, Trial
from skilled.plugin.files import write_atomically
from skilled.run.hooks import RunInfo, hook

if TYPE_CHECKING:
    from skilled_plugins.history.commits import GitStatus

GIT_SECONDS = 5
"""How long the end of a run waits for git's answer."""


class Recorder:
    """Notes each trial and tool call in the iteration's store as it happens, and the commit that the run began at."""

    def __init__(self, options: Options) -> None:
        self._event_log = options.event_log
        self._folders: dict[str, Sequence[Path]] = {}
        self._files: dict[tuple[str, int], int] = {}
        self._git: dict[str, threading.Thread] = {}
        self._statuses: dict[tuple[Path, ...], GitStatus] = {}
        self._asking_git = threading.Lock()

    @hook
    def repository_started(self) -> None:
        """Having this makes it one observer for all of the Skills, which asks git once."""

    @hook
    def run_started(self, run: RunInfo, skill: str) -> None:
        self._folders[skill] = run.folders
        file, suite = run.folders[0] / STORE / COMMIT, run.suite
        # A resume goes on with the same files, whatever has been committed since.
        if not file.exists() and (top := _repository_of(suite.root)):
            self._git[skill] = threading.Thread(target=self._record_commit, args=(file, top, suite), daemon=True)
            self._git[skill].start()

    @hook
    def trial_started(self, trial: Trial, skill: str) -> None:
        self._note("trial_started", skill, trial)

    @hook
    def tool_called(self, trial: Trial, call: ToolCall, skill: str) -> None:
        from skilled_plugins.observers.tool_calls import summary

        self._note("tool_called", skill, trial, tool=call.name[:200], summary=summary(call, 1000))

    @hook
    def trial_finished(self, trial: Trial, row: Row, resumed: bool, skill: str) -> None:
        if not resumed:
            self._note("trial_finished", skill, trial, status=row.status)

    @hook
    def run_finished(self, skill: str) -> None:
        for key in [key for key in self._files if key[0] == skill]:
            os.close(self._files.pop(key))
        if skill in self._git:
            self._git.pop(skill).join(GIT_SECONDS)

    def _note(self, event: str, skill: str, trial: Trial, **more: str) -> None:
        line = json.dumps({"event": event, "time": time.time(), "case_id": trial.case.id, "slot": trial.slot, **more})
        with suppress(OSError):  # A full disk is for the store to report.
            os.write(self._file(skill, trial.iteration), f"{line}\n".encode())

    def _file(self, skill: str, iteration: int) -> int:
        if (key := (skill, iteration)) not in self._files:
            path = self._folders[skill][iteration] / STORE / ACTIVITY
            self._files[key] = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
            os.write(self._files[key], b'{"event": "run_started", "time": %f}\n' % time.time())
        return self._files[key]

    def _record_commit(self, file: Path, top: Path, suite: Suite) -> None:
        from skilled_plugins.history.commits import read_status

        skills = filter(None, [suite.skill, *suite.other_skills])
        measured = [suite.root, suite.path, *(skill.folder for skill in skills)]
        labels = labels_file(suite.path, suite.root)
        # git ignores the results already.
        unmeasured = [
            labels,
            labels.with_name(".gitattributes"),
            *([self._event_log.resolve()] if self._event_log else []),
        ]
        whole = suite.repository and suite.repository.root
        asked = [max(whole, top)] if whole and all(each.is_relative_to(whole) for each in measured) else measured
        with suppress(SkilledError, OSError), self._asking_git:  # The run is worth as much without it.
            if (key := (top, *asked)) not in self._statuses:
                self._statuses[key] = read_status(top, asked)
            if commit := self._statuses[key].commit_of(measured, unmeasured):
                write_atomically(file, json.dumps(commit._asdict()).encode())


def _repository_of(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if os.path.exists(f"{above}/.git")), None)
