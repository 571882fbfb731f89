"""Making a fresh sandbox's workspace a copy of the one that the agent left."""

import os
import re
from collections.abc import Iterator, Sequence

from skilled.contract.evidence import FaultError
from skilled.contract.tree import File, Tree, display_name, is_inside, resolve
from skilled.contract.workspace import Workspace, require_kept
from skilled.plugin.git_settings import trust_copied_files
from skilled.plugin.sandbox import Command, Sandbox
from skilled.run.answers.hidden import is_in_any
from skilled.run.staging import SETUP_SECONDS

# A service that set-up started keeps its sockets and pipes.
_CLEAR = """chmod -R u+rwX . 2>/dev/null
find . ! -type d ! -type s ! -type p -exec rm -f {} + || exit
find . -depth -type d ! -name . -exec rmdir {} + 2>/dev/null; true"""
_DEPENDS_ON_READER = re.compile(r"(proc|dev/(fd|std\w+))(/|$)")
"""/dev/fd/3 may be the file of answers that a script has open."""
_NOWHERE = File(b"/the-graders-own-files-are-not-the-agents-work", "link")


def restore(sandbox: Sandbox, workspace: Workspace, after_set_up: bool = False, hidden: Sequence[str] = ()) -> None:
    """Set-up runs again for its programs and services, but what it makes gives way to what the agent had.

    `hidden` are the paths of the answers on this machine.
    """
    files, old_path = workspace.with_attributes(), workspace.evidence.workspace_path
    require_kept(files)
    if any(not is_inside(path) or (file.kind != "folder" and path in files.folders) for path, file in files.items()):
        raise FaultError("infrastructure", "the stored workspace has a file outside it, or inside another file")
    if old_path and old_path != sandbox.workspace:
        files = Tree({path: _moved(path, file, old_path, sandbox.workspace) for path, file in files.items()})
    if after_set_up or workspace.evidence.prepared:
        done = sandbox.exec(Command(["sh", "-c", _CLEAR], timeout=SETUP_SECONDS))
        if done.exit_code:
            raise FaultError("infrastructure", f"could not clear what set-up made: {done.complaint}")
    if files:
        sandbox.put(sandbox.workspace, files)
    if cut := [path for path in _links_to_answers(files, sandbox, hidden) if path in workspace.evidence.written]:
        sandbox.put(sandbox.workspace, Tree(dict.fromkeys(cut, _NOWHERE)))
    if any(path.rpartition("/")[2] == ".git" for path in files):
        trust_copied_files(sandbox, after_set_up)


def _links_to_answers(files: Tree, sandbox: Sandbox, hidden: Sequence[str]) -> Iterator[str]:
    """A grader can read what the agent could not, and would take that for the agent's work."""
    links = {f"{sandbox.workspace}/{path}": file.data for path, file in files.items() if file.kind == "link"}
    # As one tree of the whole machine, laid at /top, so that a link is followed out of the workspace too.
    machine = {path[1:]: File(b"/top" * target.startswith(b"/") + target, "link") for path, target in links.items()}
    for path, target in links.items():
        end = resolve(machine, path, "/top")
        is_of_reader = _DEPENDS_ON_READER.match(end) if end else re.search(rb"\b(proc|dev)\b", target)
        if is_of_reader or (hidden and sandbox.on_host and is_in_any(os.path.realpath(path), hidden)):
            yield path.removeprefix(f"{sandbox.workspace}/")


def _moved(path: str, file: File, old_path: str, new_path: str) -> File:
    """For a sandbox that cannot give the old path back. A link can follow the workspace, but a program cannot."""
    old = os.fsencode(f"{old_path}/")
    if file.kind == "link" and (file.data + b"/").startswith(old):
        return File(os.fsencode(new_path) + file.data[len(old) - 1 :], "link", *file.attributes)
    if file.kind == "executable" and (start := next(file.chunks(), b"")).startswith(b"#!") and old in start:
        raise FaultError(
            "infrastructure",
            f"{display_name(path)} works only in {old_path}, where the agent had it, and the copy is in {new_path}",
        )
    return file
