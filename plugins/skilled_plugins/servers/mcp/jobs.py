"""Runs that outlive the server. All that is known of one is in its folder, so any server can take it up.

No process id is kept, since it could come to mean another process. A run is alive while its worker holds a lock,
and it is cancelled by a file that the worker looks out for.
"""

import hashlib
import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field

from skilled import api
from skilled.contract.comparison import CamelCaseRecord
from skilled.contract.folders import REPOSITORY_MANIFEST
from skilled.errors import SkilledError
from skilled.plugin import StoredIteration
from skilled.plugin.documents import Document, display_path
from skilled.plugin.files import MIB, write_atomically
from skilled.plugin.locks import is_locked, locked
from skilled.run.hooks import now
from skilled_plugins.optimization.folders import TRIALS
from skilled_plugins.optimization.report import GoalName
from skilled_plugins.servers.mcp.arguments import RunArguments
from skilled_plugins.servers.mcp.served_folder import ServedFolder

M = TypeVar("M", bound=BaseModel)
RUNS = Path(".skilled/runs")
CAPS = {"max_trials", "max_cost"}
CHANGEABLE = {*api.Options.model_fields, "parallelism", "reuse_from", "bisect"}
"""The arguments that a resume may change, since they do not decide what is measured."""
PLACES = {"path", "paths", "loader"}
RUN_ID = "^[0-9a-f]{16}$"
# The shell leaves at once, so the worker is nobody's child: a host that ends the server's descendants misses it.
_DETACHED = ["/bin/sh", "-c", '"$@" &', "sh", sys.executable, "-P", "-X", "utf8", "-m", f"{__package__}.worker"]


class JobSpec(CamelCaseRecord):
    """What was asked of a job, as its request.json holds it."""

    idempotency_key: str
    start_time: str
    arguments: RunArguments
    goal: GoalName | None = None
    """Only an optimization has one."""


class JobStatus(CamelCaseRecord):
    """How far a job has got, as its state.json holds it."""

    state: Literal["running", "cancelling", "finished", "stopped", "cancelled", "failed"] = "running"
    trials_done: int = 0
    trials_planned: int | None = None
    exit_code: int | None = None
    reason: str | None = None
    warnings: list[str] = Field(default_factory=list)
    """Those of the suite and the plan, which no report holds."""

    @property
    def is_over(self) -> bool:
        return self.state not in ("running", "cancelling")


@dataclass(frozen=True)
class Job:
    """A run in the background, which need not exist yet."""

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
    def spec(self) -> JobSpec:
        return self._read("request.json", JobSpec)

    @property
    def output_dir(self) -> Path:
        """Where its results are. A regrade is written beside the iteration that it grades."""
        arguments = self.spec.arguments
        if self.spec.goal:
            return self.optimization() or self._folder_of_searches(arguments)
        if arguments.regrade:
            return self.workspace.inside(self.workspace.inside(arguments.regrade).resolve().parent)
        return self._own_output_dir(arguments)

    def _own_output_dir(self, arguments: RunArguments) -> Path:
        """The Skills of a repository name folders, which must not meet the job's own files."""
        return self.workspace.inside(self.folder / "repository") if arguments.paths else self.folder

    def _folder_of_searches(self, arguments: RunArguments) -> Path:
        """A suite's searches share it, since each must know how often the held-out cases have been used."""
        own = RUNS / f"searches-{hashlib.sha256(os.fsencode(arguments.path or '')).hexdigest()[:16]}"
        return self.workspace.usual_output_dir(arguments) or self.workspace.inside(own)

    def optimization(self) -> Path | None:
        """Its optimize-N folder, if it is an optimization that has begun."""
        if not (self.exists and self.spec.goal and (file := self._file("stored-run-id")).exists()):
            return None
        for folder in self.workspace.optimizations(self._folder_of_searches(self.spec.arguments)):
            with suppress(SkilledError):  # A damaged one does not say whose it is.
                if api.stored_iteration(folder / TRIALS).manifest.run_id == file.read_text():
                    return folder
        return None

    def optimization_request(self, arguments: RunArguments) -> api.Request:
        """As `request`, for an optimization."""
        if begun := self.optimization():
            return _resuming(arguments, output_dir=begun)
        return arguments.request(output_dir=self._folder_of_searches(arguments), drop_caps=False)

    def is_of(self, arguments: RunArguments) -> bool:
        """Whether it runs the same suite or repository."""
        own = self.spec.arguments
        return (own.path, own.paths) == (arguments.path, arguments.paths)

    def iterations(self) -> list[StoredIteration]:
        """The iterations of its run so far, in order. A later regrade in its own folder takes that run's place."""
        stored, file = self.workspace.stored_iterations(self.output_dir), self._file("stored-run-id")
        if self.spec.arguments.regrade:
            run_id = file.read_text() if file.exists() else None
        else:
            run_id = stored[0].manifest.run_id if stored else None
        return [each for each in reversed(stored) if each.manifest.run_id == run_id]

    def is_superseded_by(self, iteration: StoredIteration) -> bool:
        """Whether one of `iterations` is of a later run than the job's own."""
        return (file := self._file("stored-run-id")).exists() and file.read_text() != iteration.manifest.run_id

    def request(self, arguments: RunArguments) -> api.Request:
        """The request that starts this job, or that continues it if anything has been stored."""
        fields: dict[str, Any] = {} if arguments.regrade else {"output_dir": self._own_output_dir(arguments)}
        if arguments.reuse_baseline or arguments.failed:
            fields["reuse_from"] = [*arguments.reuse_from, *self._folders_to_reuse(arguments)]
        if not (self.exists and (begun := self._folder_to_resume(arguments))):
            return arguments.request(**fields, drop_caps=False)
        return _resuming(arguments, **fields | {"output_dir": begun})

    def _folder_to_resume(self, arguments: RunArguments) -> Path | None:
        if arguments.paths:
            return self.output_dir if (self.output_dir / REPOSITORY_MANIFEST).exists() else None
        stored = self.iterations()
        return (stored[0].folder if arguments.regrade else self.folder) if stored else None

    def _folders_to_reuse(self, arguments: RunArguments) -> list[Path]:
        """Those of the suite's other jobs, and the one that the command would use."""
        jobs = (job for job in Job.newest_first(self.workspace) if job.id != self.id)
        folders = [job._own_output_dir(arguments) for job in jobs if job.is_of(arguments)]
        return [*folders, *filter(None, [self.workspace.usual_output_dir(arguments)])]

    def record_stored_run(self, run_id: str) -> None:
        """Note the id that its iterations bear, to know them among those of other runs."""
        write_atomically(self._file("stored-run-id"), run_id.encode())

    @property
    def is_cancelled(self) -> bool:
        return self._file("cancel").exists()

    def start(
        self, key: str, arguments: RunArguments, cancel_pipe: int | None = None, goal: GoalName | None = None
    ) -> bool:
        """Start it unless it exists, and say which. It is cancelled when the other end of `cancel_pipe` is closed."""
        self.folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self.workspace.inside(RUNS) / ".gitignore", b"*\n")
        with locked(self.folder):
            if self.exists:
                _require_same(self.spec, arguments, set(), goal)
                return False
            self._launch(JobSpec(idempotency_key=key, start_time=now(), arguments=arguments, goal=goal), cancel_pipe)
            return True

    def resume(self, given: RunArguments) -> bool:
        """Continue it unless it is running, and say which. What is not given is as it was."""
        with locked(self.folder):
            spec, alive = self.spec, self._is_alive()
            dropped = dict.fromkeys(CAPS) if given.drop_caps else {}
            changes = {"drop_caps": False} | dropped | given.given()
            arguments = self.workspace.normalised(spec.arguments.model_copy(update=changes))
            _require_same(spec, arguments, set() if alive else CHANGEABLE, spec.goal)
            if not alive:
                self.workspace.check_request((self.optimization_request if spec.goal else self.request)(arguments))
                self._launch(spec.model_copy(update={"arguments": arguments}))
            return not alive

    def cancel(self) -> None:
        with locked(self.folder):
            if self._is_alive():
                write_atomically(self._file("cancel"), b"")

    def status(self) -> JobStatus:
        with locked(self.folder):
            alive = self._is_alive()
            status = self._read("state.json", JobStatus) if self._file("state.json").exists() else JobStatus()
            if alive:
                return status.model_copy(update={"state": "cancelling" if self.is_cancelled else "running"})
        died = {
            "state": "failed",
            "reason": f"its process ended without a result. See {display_path(self._file('log.txt'))}",
        }
        return status if status.is_over else status.model_copy(update=died)

    def record(self, status: JobStatus) -> None:
        write_atomically(self._file("state.json"), status.model_dump_json().encode())

    def _launch(self, spec: JobSpec, cancel_pipe: int | None = None) -> None:
        """Start the worker. It inherits the lock, so there is no moment at which the run seems to have died."""
        with locked(self._file("lock"), os.O_WRONLY | os.O_CREAT) as lock, open(self._file("log.txt"), "ab") as log:
            for name in ("cancel", "state.json"):
                self._file(name).unlink(missing_ok=True)
            write_atomically(self._file("request.json"), spec.model_dump_json(exclude_defaults=True).encode())
            descriptors = [lock, *([] if cancel_pipe is None else [cancel_pipe])]
            with api.env_file(None):  # Another call may be preparing a run with variables of its own.
                variables = dict(os.environ)
            subprocess.run(
                [*_DETACHED, self.id, *map(str, descriptors)],
                env=variables,
                cwd=self.workspace.root,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=descriptors,
                start_new_session=True,
            )

    def _is_alive(self) -> bool:
        return is_locked(self._file("lock"))

    def _file(self, name: str) -> Path:
        path = self.workspace.inside(RUNS / self.id / name)
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise SkilledError(f"{display_path(path)} is not a regular file")
        return path

    def _read(self, name: str, model: type[M]) -> M:
        return Document.from_json(self._file(name), 4 * MIB).read(model)


def _resuming(arguments: RunArguments, **fields: Any) -> api.Request:
    """The stored run knows what is measured, such as the commit that `against` stood for: HEAD may have moved since."""
    again = {name: value for name, value in arguments.given().items() if name in {*CHANGEABLE, *PLACES}}
    return api.Request(**again | fields, resume=True)


def _require_same(spec: JobSpec, arguments: RunArguments, changeable: set[str], goal: GoalName | None) -> None:
    first, again = (each.model_dump(exclude={*changeable, "drop_caps"}) for each in (spec.arguments, arguments))
    first["goal"], again["goal"] = spec.goal, goal
    if changes := [f"{name} {value!r}" for name, value in first.items() if value != again[name]]:
        raise SkilledError(
            f"the idempotencyKey '{spec.idempotency_key}' belongs to a run with {' and '.join(changes)}. "
            "Use a new key for a new run"
        )
