"""Runs that outlive the server. All that is known of one is in its folder, so any server can take it up.

No process id is kept, since it could come to mean another process. A run is alive while its worker holds a lock,
and it is cancelled by a file that the worker looks out for.
"""

import fcntl
import hashlib
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel

from skilled.contract.compare import CamelCaseRecord
from skilled.errors import SkilledError
from skilled.plugin.documents import Document, display_path
from skilled.plugin.files import MIB, write_atomically
from skilled.run.header import now
from skilled_plugins.locks import locked_folder
from skilled_plugins.servers.mcp.arguments import CAPS, RunArguments
from skilled_plugins.servers.mcp.served_folder import ServedFolder

M = TypeVar("M", bound=BaseModel)
RUNS = Path(".skilled/runs")
RUN_ID = "^[0-9a-f]{16}$"
# The shell leaves at once, so the worker is nobody's child: a host that ends the server's descendants misses it.
_DETACHED = ["/bin/sh", "-c", '"$@" &', "sh", sys.executable, "-P", "-X", "utf8", "-m", f"{__package__}.worker"]


class JobSpec(CamelCaseRecord):
    idempotency_key: str
    start_time: str
    arguments: RunArguments


class JobStatus(CamelCaseRecord):
    state: Literal["running", "cancelling", "finished", "stopped", "cancelled", "failed"] = "running"
    trials_done: int = 0
    trials_planned: int | None = None
    exit_code: int | None = None
    reason: str | None = None

    @property
    def is_over(self) -> bool:
        return self.state not in ("running", "cancelling")


@dataclass(frozen=True)
class Job:
    workspace: ServedFolder
    id: str

    @classmethod
    def for_key(cls, workspace: ServedFolder, key: str) -> "Job":
        return cls(workspace, hashlib.sha256(key.encode()).hexdigest()[:16])

    @classmethod
    def find(cls, workspace: ServedFolder, run_id: str) -> "Job":
        if not (job := cls(workspace, run_id)).exists:
            raise SkilledError(f"there is no run {run_id} in this workspace. skilled_status with no runId lists them")
        return job

    @classmethod
    def newest_first(cls, workspace: ServedFolder) -> list["Job"]:
        runs = workspace.inside(RUNS)
        jobs = [cls(workspace, name) for name in (os.listdir(runs) if runs.is_dir() else ()) if re.match(RUN_ID, name)]
        found = (job for job in jobs if job.exists)
        return sorted(found, key=lambda job: job._file("request.json").stat().st_mtime_ns, reverse=True)

    @property
    def folder(self) -> Path:
        return self.workspace.inside(RUNS / self.id)

    @property
    def exists(self) -> bool:
        return self._file("request.json").exists()

    @property
    def ticket(self) -> JobSpec:
        return self._read("request.json", JobSpec)

    @property
    def is_cancelled(self) -> bool:
        return self._file("cancel").exists()

    def start(self, key: str, order: RunArguments, cancel_pipe: int | None = None) -> bool:
        """Whether this call started it. The run is cancelled when the other end of `cancel_pipe` is closed."""
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.workspace.inside(RUNS) / ".gitignore", b"*\n")
        with locked_folder(self.folder):
            if self.exists:
                _require_same(self.ticket, order, set(RunArguments.model_fields))
                return False
            self._launch(JobSpec(idempotency_key=key, start_time=now(), arguments=order), cancel_pipe)
            return True

    def resume(self, order: RunArguments) -> bool:
        """What is not given is as it was, and only the caps may differ."""
        with locked_folder(self.folder):
            ticket, alive = self.ticket, self._is_alive()
            _require_same(ticket, order, order.model_fields_set - (set() if alive else CAPS))
            if not alive:
                caps = {name: cap for name in CAPS if (cap := getattr(order, name)) is not None}
                self._launch(ticket.model_copy(update={"arguments": ticket.arguments.model_copy(update=caps)}))
            return not alive

    def cancel(self) -> None:
        with locked_folder(self.folder):
            if self._is_alive():
                write_atomically(self._file("cancel"), b"")

    def standing(self) -> JobStatus:
        with locked_folder(self.folder):
            alive = self._is_alive()
            standing = self._read("state.json", JobStatus) if self._file("state.json").exists() else JobStatus()
            if alive:
                return standing.model_copy(update={"state": "cancelling" if self.is_cancelled else "running"})
        died = {
            "state": "failed",
            "reason": f"its process ended without a result. See {display_path(self._file('log.txt'))}",
        }
        return standing if standing.is_over else standing.model_copy(update=died)

    def record(self, standing: JobStatus) -> None:
        write_atomically(self._file("state.json"), standing.model_dump_json().encode())

    def _launch(self, ticket: JobSpec, cancel_pipe: int | None = None) -> None:
        """The worker inherits the lock, so there is no moment at which the run seems to have died."""
        with open(self._file("lock"), "ab") as lock, open(self._file("log.txt"), "ab") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for name in ("cancel", "state.json"):
                self._file(name).unlink(missing_ok=True)
            write_atomically(self._file("request.json"), ticket.model_dump_json().encode())
            descriptors = [lock.fileno(), *([] if cancel_pipe is None else [cancel_pipe])]
            subprocess.run(
                [*_DETACHED, self.id, *map(str, descriptors)],
                cwd=self.workspace.root,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=descriptors,
                start_new_session=True,
            )

    def _is_alive(self) -> bool:
        try:
            with open(self._file("lock"), "rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def _file(self, name: str) -> Path:
        path = self.workspace.inside(RUNS / self.id / name)
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise SkilledError(f"{display_path(path)} is not a regular file")
        return path

    def _read(self, name: str, model: type[M]) -> M:
        return Document.from_json(self._file(name), 4 * MIB).read(model)


def _require_same(ticket: JobSpec, order: RunArguments, fields: set[str]) -> None:
    first, again = (each.model_dump(include=fields) for each in (ticket.arguments, order))
    if changes := [f"{name} {value!r}" for name, value in first.items() if value != again[name]]:
        raise SkilledError(
            f"the idempotencyKey '{ticket.idempotency_key}' belongs to a run with {' and '.join(changes)}. "
            "Use a new key for a new run"
        )
