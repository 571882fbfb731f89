"""The sandbox interface: prepare once; then open, put, exec, stop, get and close for each trial."""

import os
import posixpath
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, Literal, Protocol, Self, runtime_checkable

from pydantic import (
    AfterValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)

from skilled.contract.evidence import FaultError
from skilled.contract.tree import Tree
from skilled.plugin.block import Block, Many, Seconds, Text, VariableName, Variables, WorkspacePath
from skilled.plugin.files import MAX_TREE_BYTES, Entries, check_size
from skilled.plugin.hosts import HostRule
from skilled.plugin.sources import sources
from skilled.plugin.variables import HOST_BASICS, PROXIES, with_own_path

MAX_ALLOWED_HOSTS = 1000
Say = Callable[[str], None]
"""A function that shows the user one line, such as a download's progress. Any thread may call it."""


@dataclass(frozen=True)
class Command:
    """A program to run in a sandbox, and how to run it.

    `argv` is never read by a shell. `env` adds to the sandbox's own. `cwd` defaults to the workspace. With `on_line`,
    standard output goes there line by line instead of being kept. It returns None to carry on, or the seconds after
    which to end the command.
    """

    argv: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str | None = None
    stdin: bytes = b""
    timeout: float = 60
    on_line: Callable[[bytes], float | None] | None = None
    on_stderr_line: Callable[[bytes], float | None] | None = None
    """The same for standard error, which is kept as well. A sandbox may ignore it."""
    extra_seconds: Callable[[], float] | None = None
    """How much to add to `timeout`. It may grow while the command runs. A sandbox may ignore it."""


@dataclass(frozen=True)
class Completed:
    """The result of a command.

    A program that cannot be found gives 127, one that cannot be run 126, and a signal 128 plus its number. `stderr` is
    the last part.
    """

    exit_code: int
    stdout: bytes = b""
    stderr: bytes = b""
    ended: Literal["exited", "timeout", "asked", "too_much_output"] = "exited"

    @property
    def complaint(self) -> str:
        """The end of what it printed, for a message."""
        return (self.stderr or self.stdout)[-1000:].decode(errors="replace").strip()


@dataclass(frozen=True)
class Program:
    """A command that must run in the sandbox: a name on PATH, or the absolute path of a file on the host."""

    name: str
    install: str | None = None
    """A shell command that adds it to an image that lacks it."""
    unpacks_to: str | None = None
    """If it unpacks or compiles itself when first run: the variable that names the folder. A sandbox may run it
    once with `--version`, and set the variable in every trial, provided that no trial can change what another finds."""


class Sandbox(Protocol):
    """The place where one trial runs. Paths are absolute. Raise `FaultError` when the sandbox itself fails."""

    workspace: str
    home: str
    """An empty folder outside the workspace, and the value of HOME."""
    on_host: bool
    """Whether commands can reach the user's own files, so that an agent must confine itself."""

    def put(self, folder: str, tree: Tree) -> None:
        """Add files to the workspace or the home folder, replacing those in the way.

        Keep the mode, time and hard link of each that has one, if that can be done.
        """

    def exec(self, command: Command) -> Completed:
        """Run a command to its end. To end it early, send SIGINT, then SIGKILL. Its background processes live on."""

    def stop(self) -> None:
        """End every process for good; `get` still works. May be called from another thread, and twice."""

    def get(self, path: str) -> Entries:
        """All that is below a folder; for a file, one entry named '.'; for nothing, no entries.

        Where they are known, each has its mode and its time, and a further name of a file has `hard_link`.
        """

    def close(self) -> None:
        """Stop, and remove everything."""


Untouched = Callable[[], Collection[str] | None]
"""Gives the watched files that nothing has opened, run, moved or changed, or None if it has lost track.

It is called once, after `stop`.
"""


@runtime_checkable
class Watching(Protocol):
    """A sandbox that can tell which files were left alone, so that an edit to those needs no further trials."""

    def watch(self, paths: Sequence[str]) -> Untouched | None:
        """Begin to watch one or more files, by their paths from the workspace.

        Earlier reads do not count, and a later `get` does. Return None unless a read is sure to be noticed here.
        """


@runtime_checkable
class Filtering(Protocol):
    """A sandbox under `allow_declared`. Its commands reach `allowed_egress` by the HTTP proxy in `https_proxy`."""

    def allow(self, servers: Sequence[HostRule]) -> None:
        """From now on, let it reach these too, even at private addresses. Each has a port."""

    def refused_hosts(self) -> Sequence[str]:
        """Each `host:port` that it has been refused, once and in order."""

    def has_reached_a_host(self) -> bool:
        """Whether any connection has got through since the last call of `allow`."""


class Provider(Protocol):
    """A prepared environment. Several threads open sandboxes from it at once."""

    identity: str
    """Whatever, beyond the suite's settings, makes it this environment: an image's id, say."""
    pending_steps: Sequence["SetupStep"]
    """The set-up steps that are not built in, which the kernel runs in each new sandbox."""

    def open(self) -> Sandbox:
        """A new, empty sandbox. The caller closes it."""

    def close(self) -> None:
        """Remove what was prepared. It is called once, when the run no longer needs it."""


@runtime_checkable
class Reopening(Protocol):
    """A provider whose sandboxes differ in their workspace's path, which scripts and virtual environments remember."""

    def reopen(self, workspace: str) -> Sandbox:
        """A fresh sandbox at the path that a trial of this or an earlier run had, or elsewhere if that cannot be."""


@dataclass(frozen=True)
class _StepFile:
    """A file or folder for a set-up step. `tree` has it under the last part of its path."""

    path: str
    name: str
    tree: Tree = field(repr=False)

    def as_in(self, skill: Tree, version: Tree) -> "_StepFile":
        """If it is part of a Skill: as another version of that Skill has it."""
        parts = posixpath.normpath(self.path).split("/")
        for start in range(len(parts)):
            now, then = (_renamed(files, "/".join(parts[start:]), self.name) for files in (skill, version))
            if now and now.items() <= self.tree.items():
                return replace(self, tree=then) if then and then != now else self
        return self


def _renamed(files: Tree, path: str, name: str) -> Tree:
    return Tree({name + each[len(path) :]: file for each, file in files.items() if f"{each}/".startswith(f"{path}/")})


def _step_file(path: object, info: ValidationInfo) -> _StepFile:
    if isinstance(path, _StepFile):
        return path
    if not isinstance(path, str) or (name := posixpath.basename(posixpath.normpath(path))) in ("", ".", ".."):
        raise ValueError("should be the path of a file or folder, such as requirements.txt")
    tree = Tree({posixpath.normpath(f"{name}/{each}"): file for each, file in sources(info).copy(path).items()})
    if any(posixpath.basename(each) == "SKILL.md" for each in tree):
        raise ValueError(f"'{path}' would give SKILL.md to a step that a baseline runs too. Name only what it needs")
    return _StepFile(str(path), name, tree)


StepFile = Annotated[
    _StepFile,
    PlainValidator(_step_file, json_schema_input_type=str),
    PlainSerializer(lambda file: [file.name, file.tree.digest]),
]


class SetupStep(Block):
    """A shell command that gets the workspace ready. Unless it differs by trial, a provider may build it in."""

    run: Text
    per_trial: bool = False
    files: Many[StepFile] = ()
    """What it needs from the Skill or the suite. They lie in the workspace only while it runs."""
    case_files: Many[WorkspacePath] = ()
    """What it needs of a case's own files. It then runs in each trial of a case that has any of them."""

    @property
    def is_same_for_all(self) -> bool:
        """Whether a provider may build it in. It must then run it within `with_files`."""
        return not (self.per_trial or self.case_files)

    @contextmanager
    def with_files(self, sandbox: Sandbox) -> Iterator[None]:
        """Have `files` in the workspace for a while, so that no agent finds them, least of all a baseline's."""
        for each in self.files:
            sandbox.put(sandbox.workspace, each.tree)
        yield
        if self.files:
            done = sandbox.exec(Command(["rm", "-rf", "--", *(each.name for each in self.files)]))
            if done.exit_code:
                raise FaultError("setup", f"the files of a set-up step could not be removed: {done.complaint}")


_Host = Annotated[Text, AfterValidator(lambda entry: str(HostRule.parse(entry)))]


class Environment(Block):
    """A kind of sandbox, and the `environment` block that configures it.

    A plugin subclasses it, with its own model for `kwargs`, and writes `prepare`.
    """

    isolated: ClassVar[bool] = False
    """A claim that nothing of the host or of other trials can be seen. The kernel tests it before a baseline."""
    can_deny_network: ClassVar[bool] = False
    can_filter_network: ClassVar[bool] = False
    """A claim that its sandboxes are `Filtering` under `allow_declared`. The kernel tests it before it uses one."""

    type: Text
    image: Text | None = None
    workspace_mount: Text = Field("/workspace", pattern="^/.")
    entrypoint: Many[str] = ()
    env: Variables = Field(default_factory=dict)
    pass_env: Many[VariableName] = ()
    setup_steps: tuple[SetupStep, ...] = ()
    network_policy: Literal["allow_all", "allow_declared", "deny_all"] = "allow_all"
    allowed_egress: Annotated[Many[_Host], AfterValidator(lambda hosts: tuple(sorted({*hosts})))] = Field(
        (), max_length=MAX_ALLOWED_HOSTS
    )
    ready_timeout_seconds: Seconds = 120
    sandbox_timeout_seconds: Seconds | None = None
    kwargs: Block = Field(default_factory=Block)

    _configuration_variable: str | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _hosts_are_enforced(self) -> Self:
        if self.allowed_egress and not self.filters_network:
            raise ValueError("allowed_egress needs network_policy: allow_declared")
        if self.filters_network and not self.can_filter_network:
            raise ValueError(f"the sandbox '{self.type}' cannot enforce network_policy: allow_declared")
        return self

    @property
    def filters_network(self) -> bool:
        """Whether its sandboxes may reach only the hosts that are allowed."""
        return self.network_policy == "allow_declared"

    @abstractmethod
    def prepare(self, programs: Sequence[Program], say: Say) -> Provider:
        """Do once what every trial needs. Raise `SkilledError`, with the fix, if trials cannot run."""

    @property
    def shared_by_trials(self) -> str | None:
        """What trials under way together could disturb each other through, as a noun phrase. None if nothing."""
        return f"the ports and files of the sandbox '{self.type}'"

    def for_version(self, skill: Tree, version: Tree) -> Self:
        """For another version of a Skill: the set-up steps get that version's requirements."""
        if skill is version or not any(step.files for step in self.setup_steps):
            return self
        steps = (
            step.model_copy(update={"files": tuple(each.as_in(skill, version) for each in step.files)})
            for step in self.setup_steps
        )
        return self.model_copy(update={"setup_steps": tuple(steps)})

    def reach(self) -> str | None:
        """For `doctor`: ask the service that would run an image for its name, fetching and building nothing."""
        return None

    def variables(self, basics: Sequence[str] = (*HOST_BASICS, *PROXIES)) -> dict[str, str]:
        """What commands get. A sandbox with its own file system passes only `PROXIES` as the basics."""
        host = {name: os.environ[name] for name in (*basics, *self.pass_env) if name in os.environ}
        return host | with_own_path(self.env, host.get("PATH", "$PATH"))

    def with_configuration_in(self, variable: str) -> Self:
        """For a loader: a copy in which a variable tells set-up steps and the agent their trial's configuration."""
        copy = self.model_copy()
        copy._configuration_variable = variable
        return copy

    def variables_for(self, configuration: str) -> dict[str, str]:
        """What the kernel adds for the set-up steps that it runs, and for the agent. No grader gets it."""
        return {self._configuration_variable: configuration} if self._configuration_variable else {}


def get_file(sandbox: Sandbox, path: str) -> bytes | None:
    """The content of one regular file, or None."""
    for name, file in sandbox.get(path):
        check_size(os.path.basename(path), file.size, MAX_TREE_BYTES)
        return file.data if name == "." and file.regular else None
    return None
