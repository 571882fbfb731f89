"""Getting a sandbox ready for the agent: set-up steps, the Skills and the case's own files."""

from collections.abc import Sequence
from typing import NamedTuple

from skilled.contract.evidence import FaultError
from skilled.contract.file import USUAL
from skilled.contract.tree import Tree, is_inside
from skilled.plugin.files import MAX_WORKSPACE_FILES, Entries, check_size
from skilled.plugin.sandbox import Command, Sandbox, SetupStep
from skilled.plugin.spool import Spool

SETUP_SECONDS = 1800
# Output goes to a file so that a service which the step leaves running never blocks on a full pipe.
_RUN_STEP = 'sh -c "$1" >"$2" 2>&1 </dev/null || { status=$?; cat "$2" >&2; exit $status; }'


def set_up(sandbox: Sandbox, steps: Sequence[SetupStep], inputs: Tree | None = None) -> None:
    """`inputs` are the files of the case that the sandbox is for, if it is for one."""
    for number, step in enumerate(steps, 1):
        if step.case_files:
            if not (wanted := _among(inputs or Tree(), step.case_files)):
                continue
            sandbox.put(sandbox.workspace, wanted)
        log = f"{sandbox.home}/.setup-{number}.log"
        with step.with_files(sandbox):
            done = sandbox.exec(Command(["sh", "-c", _RUN_STEP, "sh", step.run, log], timeout=SETUP_SECONDS))
        if done.exit_code or done.ended != "exited":
            outcome = f"exited {done.exit_code}" if done.ended == "exited" else f"took over {SETUP_SECONDS} s"
            raise FaultError("setup", f"the set-up step `{step.run.strip()}` {outcome}: {done.complaint}")


def _among(files: Tree, paths: Sequence[str]) -> Tree:
    starts = tuple("" if path == "." else f"{path}/" for path in paths)
    return Tree({path: file for path, file in files.items() if f"{path}/".startswith(starts)})


class StartingWorkspace(NamedTuple):
    """A workspace before the agent starts. `prepared` is what set-up left there."""

    skills: Tree
    inputs: Tree
    prepared: Tree


def install(sandbox: Sandbox, skills: Tree, inputs: Tree, spool: Spool | None = None) -> StartingWorkspace:
    """Put the Skills in, read them back, then add the case's own files.

    What set-up made goes to `spool`, which trials share since it is mostly the same in each.
    """
    if skills:
        sandbox.put(sandbox.workspace, skills)
    try:
        prepared = _read_back(sandbox, skills, spool or Spool())
    except FaultError as error:
        if error.fault.kind == "agent":
            raise FaultError("setup", f"the set-up steps leave too much in the workspace: {error}") from None
        raise
    if inputs:
        sandbox.put(sandbox.workspace, inputs)
    return StartingWorkspace(skills, inputs, prepared)


def _read_back(sandbox: Sandbox, skills: Tree, spool: Spool) -> Tree:
    unverified, prepared = {path for path, file in skills.items() if file.regular}, Tree()
    for path, file in list_workspace(sandbox):
        if path in skills:
            unverified -= {path} if file.same_content(skills[path]) else set()
        elif path not in skills.folders:
            prepared[path] = prepared.get(file.hard_link or "") or spool.keep_once(file.with_attributes(USUAL))
    if unverified:
        raise FaultError("infrastructure", f"the Skill did not arrive intact: SHA-256 differs for {min(unverified)}")
    return prepared.without_implied_folders()


def list_workspace(sandbox: Sandbox) -> Entries:
    """A sandbox's own account of its workspace, which is not taken on trust. Past a limit, the cause is `agent`."""
    size = 0
    for count, (path, file) in enumerate(sandbox.get(sandbox.workspace)):
        if path == "." or file.kind == "listed":
            continue
        if ".." in path.split("/") or not is_inside(path):
            raise FaultError("infrastructure", f"the sandbox returned a path outside the workspace: {path!r}")
        if count >= MAX_WORKSPACE_FILES:
            raise FaultError("agent", f"it holds more than the limit of {MAX_WORKSPACE_FILES:,} files")
        check_size("it", size := size + file.size)
        yield path, file
