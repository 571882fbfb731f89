"""A copy of a stored trial's workspace in the suite's sandbox, for a person to run commands in.

An agent made those files. So nothing in them runs by itself, and commands get none of the user's credentials.
"""

import glob
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from skilled import api
from skilled.contract.fingerprints import changed_parts, first_few
from skilled.contract.identity import digest
from skilled.contract.report import WITH_SKILL
from skilled.contract.tree import Tree, display_name
from skilled.contract.workspace import Workspace
from skilled.errors import SkilledError
from skilled.plugin import Case, Command, Completed, Environment, Sandbox, Say, Suite
from skilled.plugin.credentials import secrets_among
from skilled.run.executor import Bench, Setup
from skilled_plugins.history.trials import FoundTrial

COMMAND_SECONDS = 24 * 3600
# The prompt is set last, since a shell that only runs a script drops it.
SHELL = ("/bin/sh", "-c", 'export PS1="(trial) $ "; command -v bash >/dev/null && exec bash --norc; exec /bin/sh')
ON_THE_HOST = (
    "this sandbox does not isolate: whatever you run here runs as you, and an agent wrote these files. "
    "To be safe from them, add --sandbox bubblewrap or --sandbox docker"
)
_NOT_A_CASE_FILE = ("prompt", "limits", "mcp", "trigger test")
# A repository's own settings name programs that even `git status` would start.
_GIT_SETTINGS = {"GIT_CONFIG_PARAMETERS": "'core.fsmonitor=false' 'core.hooksPath=/dev/null'"}


@runtime_checkable
class Attachable(Protocol):
    """A sandbox in which a person can work at a terminal."""

    def attach(self, command: Command) -> int:
        """Run a command on the terminal of this process, with no time limit. Returns its exit code."""


@dataclass(frozen=True)
class OpenWorkspace:
    """A sandbox that holds the copy."""

    sandbox: Sandbox
    withheld: Sequence[str]
    """The variables that the agent had, and that commands do not get."""

    @property
    def has_terminal(self) -> bool:
        return isinstance(self.sandbox, Attachable)

    def attach(self, argv: Sequence[str] = ()) -> int:
        """Run a command, or else a shell, on the user's terminal. Returns its exit code."""
        if not isinstance(self.sandbox, Attachable):
            raise SkilledError("this sandbox has no terminal. Give a command after --, or choose one with --sandbox")
        return self.sandbox.attach(Command(self._argv(argv), _GIT_SETTINGS | {"TERM": os.environ.get("TERM", "dumb")}))

    def run(self, argv: Sequence[str] = (), stdin: bytes = b"") -> Completed:
        """Run a command, or else the shell script in `stdin`, to its end."""
        return self.sandbox.exec(Command(self._argv(argv), _GIT_SETTINGS, stdin=stdin, timeout=COMMAND_SECONDS))

    def _argv(self, argv: Sequence[str]) -> list[str]:
        return ["env", *(word for name in self.withheld for word in ("-u", name)), "--", *(argv or SHELL)]


class StoredWorkspace:
    """A trial's workspace as the agent left it, ready to be copied. Making one starts nothing."""

    def __init__(
        self, trial: FoundTrial, suite_file: Path | None = None, sandbox: str | None = None, image: str | None = None
    ) -> None:
        self._trial, self._suite = trial, _suite_of(trial, suite_file, sandbox, image)
        self.environment = self._suite.environment
        if not sandbox:
            _refuse_less_isolation(trial, self.environment)
        case = next(case for case in self._suite.cases if case.id == trial.place[0])
        evidence = trial.iteration.export_trial(trial.place).evidence
        if reason := evidence.workspace_not_kept:
            raise SkilledError(f"that trial's workspace was not kept: {reason}")
        lost = {path for tree in (evidence.written, evidence.prepared) for path in _not_kept(tree)}
        evidence.deleted = [*evidence.deleted, *lost]
        evidence.written = Tree({path: file for path, file in evidence.written.items() if path not in lost})
        self._workspace = Workspace(evidence, case.inputs, self._skills())
        self.warnings = [
            *[ON_THE_HOST] * (not self.environment.isolated),
            *[f"not kept, and so not in the copy: {first_few(sorted(map(display_name, lost)))}"] * bool(lost),
            *_edited_inputs(trial, case),
        ]
        """How the copy may surprise its user."""

    @contextmanager
    def opened(self, say: Say, pass_env: bool = False) -> Iterator[OpenWorkspace]:
        """The copy is removed afterwards. `pass_env` gives commands the variables that the suite gives the agent."""
        secret = (label.partition(" ")[0] for label in secrets_among(self.environment.variables()))
        withheld = [] if pass_env else sorted({*self.environment.pass_env, *secret})
        side = self._trial.arm.configuration if self._trial.arm else WITH_SKILL
        with closing(Bench(Setup.of(self._suite), say)) as bench, bench.open_copy(self._workspace, side) as sandbox:
            yield OpenWorkspace(sandbox, withheld)

    def _skills(self) -> Tree:
        """As they were installed. Those of a baseline are not stored."""
        arm = self._trial.arm
        return self._trial.iteration.skills(arm.id).files if arm and arm.role != "baseline" else Tree()


def _suite_of(trial: FoundTrial, suite_file: Path | None, sandbox: str | None, image: str | None) -> Suite:
    manifest, arm = trial.iteration.manifest, trial.arm
    chosen: dict[str, object] = {"include": glob.escape(trial.place[0]), "exclude": (), "tags": (), "baseline": False}
    chosen |= {"sandbox": sandbox, "image": image} if sandbox else {"image": image} if image else {}
    if arm and isinstance(manifest.overrides.engine, tuple):
        chosen["engine"] = arm.engine
    return api.load_suite(
        suite_file or trial.iteration.suite_file, manifest.overrides.replace(**chosen), loader=manifest.loader
    )


def _refuse_less_isolation(trial: FoundTrial, environment: Environment) -> None:
    stored = trial.arm and trial.arm.fingerprints.environment.get("type")
    if stored and stored != digest(environment.type) and not environment.isolated:
        raise SkilledError(
            f"the trial ran in another sandbox, and the suite's is now '{environment.type}', which does not isolate. "
            "Choose one with --sandbox"
        )


def _not_kept(files: Tree) -> Iterator[str]:
    return (path for path, file in files.items() if file.kind == "listed")


def _edited_inputs(trial: FoundTrial, case: Case) -> Iterator[str]:
    """Only what the agent changed is stored. The rest of a case's files come from the suite as it is now."""
    known = trial.iteration.manifest.header.fingerprints
    then, now = (
        {name: part for name, part in parts.items() if name not in _NOT_A_CASE_FILE}
        for parts in (known.cases.get(case.id, {}) if known else {}, case.fingerprint)
    )
    if then != now:
        yield f"the case's files have changed since the run, and the copy has today's: {changed_parts(then, now)}"
