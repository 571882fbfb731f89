"""Getting files into a sandbox, and finding out what the agent did to them."""

from collections.abc import Sequence
from dataclasses import dataclass

from skilled.contract.evidence import FaultError
from skilled.contract.tree import FOLDER, LISTED, File, Tree, is_inside, parents, resolve
from skilled.contract.workspace import Workspace
from skilled.plugin.files import MAX_TREE_BYTES, MAX_TREE_FILES, MIB, Entries
from skilled.plugin.sandbox import Command, Sandbox, SetupStep

SETUP_SECONDS = 1800
KEPT_SETUP_FILE_BYTES = 64 * 1024
KEPT_SETUP_BYTES = 4 * MIB
_USUAL_MODES = (None, 0o644, 0o664, 0o755, 0o775)
# Output goes to a file so that a service which the step leaves running never blocks on a full pipe.
_RUN_STEP = 'sh -c "$1" >"$2" 2>&1 </dev/null || { status=$?; cat "$2" >&2; exit $status; }'


def set_up(sandbox: Sandbox, steps: Sequence[SetupStep]) -> None:
    for number, step in enumerate(steps, 1):
        log = f"{sandbox.home}/.setup-{number}.log"
        done = sandbox.exec(Command(["sh", "-c", _RUN_STEP, "sh", step.run, log], timeout=SETUP_SECONDS))
        if done.exit_code or done.ended != "exited":
            outcome = f"exited {done.exit_code}" if done.ended == "exited" else f"took over {SETUP_SECONDS} s"
            raise FaultError("setup", f"the set-up step `{step.run.strip()}` {outcome}: {done.complaint}")


@dataclass(frozen=True)
class Start:
    """A workspace before the agent starts. Of what set-up made, small files are kept and the rest hashed."""

    given: Tree
    prepared: Tree
    prepared_hashes: dict[str, str]

    def has_same(self, path: str, file: File) -> bool:
        known = self.given.get(path) or self.prepared.get(path)
        return known == file or (
            known is not None and known.kind == "listed" and self.prepared_hashes[path] == file.sha256
        )


def install(sandbox: Sandbox, skills: Tree, inputs: Tree) -> Start:
    """Put the Skills in, read them back, then add the case's own files."""
    if skills:
        sandbox.put(sandbox.workspace, skills)
    unverified = {path for path, file in skills.items() if file.regular}
    prepared, hashes, room = Tree(), {}, KEPT_SETUP_BYTES
    for path, file in _listing(sandbox):
        if path in skills:
            if file.sha256 == skills.hashes[path]:
                unverified.discard(path)
        elif file.regular and len(file.data) > min(room, KEPT_SETUP_FILE_BYTES):
            prepared[path], hashes[path] = LISTED, file.sha256
        elif path not in skills.folders:
            prepared[path], room = file, room - len(file.data)
    if unverified:
        raise FaultError("infrastructure", f"the Skill did not arrive intact: SHA-256 differs for {min(unverified)}")
    if inputs:
        sandbox.put(sandbox.workspace, inputs)
    return Start(Tree({**skills, **inputs}) if inputs else skills, prepared.without_implied_folders(), hashes)


def _listing(sandbox: Sandbox) -> Entries:
    """A sandbox's own account of its workspace, which is not taken on trust."""
    for count, (path, file) in enumerate(sandbox.get(sandbox.workspace)):
        if path == ".":
            continue
        if ".." in path.split("/") or not is_inside(path):
            raise FaultError("infrastructure", f"the sandbox returned a path outside the workspace: {path!r}")
        if count > 2 * MAX_TREE_FILES:
            raise FaultError("agent", f"the workspace holds more than {2 * MAX_TREE_FILES:,} files")
        if file.kind == "link" and file.data.startswith(inside := f"{sandbox.workspace}/".encode()):
            file = File(b"../" * path.count("/") + file.data.removeprefix(inside), "link")
        if file.kind != "listed":
            yield path, file


@dataclass(frozen=True)
class Changes:
    written: Tree
    deleted: list[str]
    dropped_links: list[str]
    modes: dict[str, int]


def find_changes(sandbox: Sandbox, start: Start, ignored: Sequence[str]) -> Changes:
    written, links, seen, size = Tree(), Tree(), set(), 0
    modes: dict[str, int] = {}
    below_ignored = tuple(f"{path}/" for path in ignored)
    for path, file in _listing(sandbox):
        seen.add(path)
        if file.kind == "link":
            links[path] = file
        elif file.mode not in _USUAL_MODES and ".git" not in path.split("/"):
            modes[path] = file.mode or 0
        if path not in ignored and not path.startswith(below_ignored) and not start.has_same(path, file):
            written[path], size = file, size + len(file.data)
            if size > MAX_TREE_BYTES:
                raise FaultError("agent", f"the agent wrote more than the limit of {MAX_TREE_BYTES // MIB} MiB")
    filled = {path.rpartition("/")[0] for path in seen}
    unsafe = {path for path in links if path in filled or resolve(links, path) is None}
    filled.update(folder for path in ignored for folder in parents(path))
    kept = {
        path: file for path, file in written.items() if path not in unsafe and (file != FOLDER or path not in filled)
    }
    gone = {path for known in (start.given, start.prepared) for path in known if path not in seen}
    # A file that became a folder is gone too, and nothing else would say so.
    gone.update(path for path in written.keys() - kept.keys() if path in start.given or path in start.prepared)
    dropped = sorted(path for path in unsafe if path in written)
    return Changes(Tree(kept | {path: LISTED for path in dropped if path not in filled}), sorted(gone), dropped, modes)


def restore(sandbox: Sandbox, workspace: Workspace) -> None:
    """Make a fresh sandbox's workspace a copy of the one that the agent left. Set-up has already run in it."""
    evidence = workspace.evidence
    made = evidence.prepared
    stale = [path for path in evidence.deleted if path in made]
    stale += sorted(path for path in evidence.written if path in made.folders or made.get(path) == FOLDER)
    if stale:
        sandbox.exec(Command(["xargs", "-0", "rm", "-rf", "--"], stdin="\0".join(stale).encode()))
    ours = Tree({path: file for path, file in workspace.after.items() if made.get(path) is not file and file != LISTED})
    if any(folder in ours and ours[folder] != FOLDER for path in ours for folder in parents(path)):
        raise FaultError("infrastructure", "the stored workspace has a file inside another file")
    sandbox.put(sandbox.workspace, ours)
    # A folder may be closed even to its owner, so those modes come last.
    for mode in sorted(set(evidence.modes.values()), key=lambda mode: not mode & 0o100):
        paths = (path for path, wanted in evidence.modes.items() if wanted == mode)
        sandbox.exec(Command(["xargs", "-0", "chmod", "--", f"{mode:o}"], stdin="\0".join(paths).encode()))
