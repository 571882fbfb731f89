"""The `recorder` observer: it stores what can only be known while a run goes on. `skilled_plugins.history` reads it."""

import json
import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from skilled.contract.evidence import ToolCall
from skilled.contract.folders import ACTIVITY, COMMIT, STORE, labels_file
from skilled.contract.report import Row
from skilled.errors import SkilledError
from skilled.plugin import Options, Suite, Trial
from skilled.plugin.files import write_atomically
from skilled.run.hooks import RunInfo, hook

GIT_SECONDS = 5
"""How long the end of a run waits for git's answer."""


class Recorder:
    """Notes each trial and tool call in the iteration's store as it happens, and the commit that the run began at."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._folders: Sequence[Path] = ()
        self._files: dict[int, int] = {}
        self._git: threading.Thread | None = None

    @hook
    def run_started(self, run: RunInfo) -> None:
        self._folders = run.folders
        file, suite = run.folders[0] / STORE / COMMIT, run.suite
        # A resume goes on with the same files, whatever has been committed since.
        if not file.exists() and (top := _repository_of(suite.root)):
            outputs = [*filter(None, [self._options.event_log])]  # git ignores the results already.
            self._git = threading.Thread(target=_record_commit, args=(file, top, suite, outputs), daemon=True)
            self._git.start()

    @hook
    def trial_started(self, trial: Trial) -> None:
        self._note("trial_started", trial)

    @hook
    def tool_called(self, trial: Trial, call: ToolCall) -> None:
        from skilled_plugins.observers.tool_calls import summary

        self._note("tool_called", trial, tool=call.name[:200], summary=summary(call, 1000))

    @hook
    def trial_finished(self, trial: Trial, row: Row, resumed: bool) -> None:
        if not resumed:
            self._note("trial_finished", trial, status=row.status)

    @hook
    def run_finished(self) -> None:
        while self._files:
            os.close(self._files.popitem()[1])
        if self._git:
            self._git.join(GIT_SECONDS)

    def _note(self, event: str, trial: Trial, **more: str) -> None:
        line = json.dumps({"event": event, "time": time.time(), "case_id": trial.case.id, "slot": trial.slot, **more})
        with suppress(OSError):  # A full disk is for the store to report.
            os.write(self._file(trial.iteration), f"{line}\n".encode())

    def _file(self, iteration: int) -> int:
        if iteration not in self._files:
            path = self._folders[iteration] / STORE / ACTIVITY
            self._files[iteration] = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
            os.write(self._files[iteration], b'{"event": "run_started", "time": %f}\n' % time.time())
        return self._files[iteration]


def _repository_of(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if os.path.exists(f"{above}/.git")), None)


def _record_commit(file: Path, top: Path, suite: Suite, outputs: Sequence[Path]) -> None:
    from skilled_plugins.history.commits import find_commit

    skills = filter(None, [suite.skill, *suite.other_skills])
    measured = [suite.root, suite.path, *(skill.folder for skill in skills)]
    labels = labels_file(suite.path, suite.root)
    unmeasured = [*(path.resolve() for path in outputs), labels, labels.with_name(".gitattributes")]
    with suppress(SkilledError, OSError):  # The run is worth as much without it.
        if commit := find_commit(top, measured, unmeasured):
            write_atomically(file, json.dumps(commit._asdict()).encode())
