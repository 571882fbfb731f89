"""Building a case's repository once, on the host, so that a bad patch costs nothing and images need no git."""

import os
import sys
from contextlib import closing
from pathlib import Path

from skilled.contract.tree import File, Tree
from skilled.plugin.files import write_folder
from skilled.plugin.scratch import ScratchFolder
from skilled.plugin.sources import naming_path, read_tree
from skilled_plugins.git import GitError, run_git
from skilled_plugins.loaders.eval_yaml.context import Context, Git

# Fixed, so that every trial sees the same commit and none of the user's own settings.
_VARIABLES = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"} | {
    f"GIT_{role}_DATE": "2000-01-01T00:00:00Z" for role in ("AUTHOR", "COMMITTER")
}
FEWEST_TO_PACK = 32


def build_repository(context: Context, git: Git, shared: dict[File, File] | None = None) -> Tree:
    """A case's files as a git repository. Raises ValueError with git's own complaint.

    `shared` holds one of each file for all the cases, whose repositories mostly have the same files and objects.
    """
    shared = {} if shared is None else shared
    fixture = context.repo_fixture or Tree()
    if ".git" in fixture or any(path.split("/")[0] == ".git" for path in context.inline):
        raise ValueError(".git must be a folder of the fixture, or be left to `init: true`")
    has_history = ".git/HEAD" in fixture
    if not (has_history or git.init) and (git.checkout or git.remotes):
        raise ValueError("`checkout` and `remotes` need `init: true`, or a fixture that is a repository")
    with closing(ScratchFolder()) as scratch:
        folder = Path(scratch.path)
        write_folder(folder, fixture)
        if has_history and git.checkout:
            _git(folder, "checkout", "--quiet", git.checkout, "--")
        write_folder(folder, context.inline)
        if git.init and not has_history:
            _start_history(folder, git.checkout or "main")
            # A case that replaces a file would have a pack of its own, where the others share one in memory.
            if len(fixture) >= FEWEST_TO_PACK and fixture.keys().isdisjoint(context.inline):
                _pack(folder, fixture)
        for remote in git.remotes:
            _git(folder, "config", f"remote.{remote.name}.url", remote.url)
            _git(folder, "config", f"remote.{remote.name}.fetch", f"+refs/heads/*:refs/remotes/{remote.name}/*")
        if git.apply_diff:
            _git(folder, "apply", "--whitespace=nowarn", "-", stdin=git.apply_diff.data)
        with naming_path("the repository"):
            return Tree({sys.intern(path): shared.setdefault(file, file) for path, file in read_tree(folder).items()})


def _start_history(folder: Path, branch: str) -> None:
    _git(folder, "init", "--quiet", "--template=", f"--initial-branch={branch}")
    # Kept in the repository, so that the agent can commit too.
    _git(folder, "config", "user.name", "skilled")
    _git(folder, "config", "user.email", "skilled@localhost")
    _git(folder, "add", "--all")
    _git(folder, "commit", "--quiet", "--allow-empty", "--message", "Initial commit")


def _pack(folder: Path, fixture: Tree) -> None:
    """Put the fixture's objects in one file, which halves the files that every sandbox must write and read back."""
    entries = (line.partition("\t") for line in _git(folder, "ls-tree", "-rz", "HEAD").split("\0"))
    objects = "".join(f"{about.split()[2]}\n" for about, _, path in entries if path in fixture)
    _git(folder, "pack-objects", "--quiet", "--window=0", ".git/objects/pack/pack", stdin=objects.encode())
    _git(folder, "prune-packed", "--quiet")


def _git(folder: Path, *arguments: str, stdin: bytes = b"") -> str:
    ceiling = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CEILING_DIRECTORIES": str(folder.parent)}
    try:
        return run_git(folder, *arguments, env=_VARIABLES | ceiling, stdin=stdin)
    except GitError as error:
        raise ValueError(str(error)) from None
