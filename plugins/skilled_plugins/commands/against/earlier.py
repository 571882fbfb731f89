"""Finding the earlier Skill, in a folder or in git."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from skilled.errors import SkilledError
from skilled.suite.skill import Skill

# Nothing may be written into the repository, and none of its hooks may run.
QUIET_GIT = ["-c", "core.hooksPath=/dev/null", "-c", "core.splitIndex=false", "-c", "core.fsmonitor=false"]
# A git hook exports these, and they would point git away from the repository that holds the Skill.
INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def earlier_skill(old: str, skill: Skill) -> tuple[str, Skill]:
    """A lasting name for OLD, and its files, chosen by the same rules as the current ones."""
    with earlier_folder(old, skill.folder) as (name, folder):
        if "SKILL.md" in skill.files and not os.path.exists(folder / "SKILL.md"):
            raise SkilledError(f"--against: '{old}' has no SKILL.md. It should be the Skill's own folder, as it was")
        if folder.is_relative_to(skill.folder) and folder.relative_to(skill.folder).as_posix() in skill.files.folders:
            raise SkilledError(f"--against: '{old}' is inside the Skill and would be installed with it. Move it out")
        try:
            return name, skill.other_version(folder)
        except (ValueError, SkilledError) as error:
            raise SkilledError(f"--against: in '{old}', {error}") from None


@contextmanager
def earlier_folder(old: str, skill: Path) -> Iterator[tuple[str, Path]]:
    """OLD as a commit or a full path, and a folder that holds it. A commit is unpacked outside the repository."""
    folder = Path(os.path.realpath(os.path.expanduser(old)))
    is_skill = bool(old) and os.path.isfile(folder / "SKILL.md")
    try:
        commit = _commit(old, skill)
    except SkilledError as error:
        if not (old and os.path.isdir(folder)):
            raise SkilledError(f"--against: '{old}' is not a folder, and {error}") from None
        commit = None
    if commit and is_skill:
        raise SkilledError(f"--against: '{old}' is both a folder and a git revision. Write ./{old} or {old}~0")
    if commit is None:
        yield str(folder), folder
        return
    with tempfile.TemporaryDirectory(prefix="skilled-against-") as scratch:
        yield commit, _unpack(old, commit, skill, Path(scratch).resolve())


def _commit(revision: str, skill: Path) -> str:
    top = _git(skill, "rev-parse", "--show-toplevel")
    with suppress(SkilledError):
        commit = _git(skill, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        if commit.isalnum():  # git also verifies ^HEAD, which excludes a commit.
            return commit
    shallow = _git(skill, "rev-parse", "--is-shallow-repository") == "true"
    hint = ". The clone is shallow: fetch the revision first" if shallow else ""
    raise SkilledError(f"{top} has no such git revision{hint}")


def _unpack(name: str, commit: str, skill: Path, scratch: Path) -> Path:
    """Through an index of its own, so that line endings and filters come out as in a checkout."""
    place = _git(skill, "rev-parse", "--show-prefix")
    entries = [entry for entry in _git(skill, "ls-tree", "-r", "-z", commit).split("\0") if entry]
    if not entries:
        raise SkilledError(
            f"--against: revision '{name}' has nothing at {place or 'its top'}. To test a new Skill, use --baseline"
        )
    if submodules := [entry.partition("\t")[2] for entry in entries if entry.startswith("160000")]:
        raise SkilledError(
            f"--against: in revision '{name}', {submodules[0]} is a git submodule. "
            "Check the revision out elsewhere and name that folder"
        )
    index = scratch / "index"
    _git(skill, "read-tree", "--no-sparse-checkout", commit, index=index)
    _git(skill, "checkout-index", "--all", f"--prefix={scratch}/files/", index=index)
    return scratch / "files" / place


def _git(folder: Path, *arguments: str, index: Path | None = None) -> str:
    env = {name: value for name, value in os.environ.items() if name not in INHERITED}
    env |= {"GIT_INDEX_FILE": str(index)} if index else {}
    try:
        done = subprocess.run(
            ["git", *QUIET_GIT, *arguments],
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except OSError as error:
        raise SkilledError(f"git cannot be started: {error.strerror}") from None
    if done.returncode:
        raise SkilledError(f"git cannot read {folder}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")
