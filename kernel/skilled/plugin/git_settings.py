"""Settings for git in a sandbox. They lie in its home folder, so they hold for a repository made at any time."""

from collections.abc import Iterable

from skilled.contract.tree import File, Tree
from skilled.plugin.sandbox import Sandbox, get_file

_USER, _WORKSPACE, _IGNORED = ".gitconfig", ".gitconfig-workspace", ".gitignore-workspace"
_ESCAPED = str.maketrans({"\n": "?"} | {symbol: f"\\{symbol}" for symbol in "\\*?[ "})


def ignore_in_workspace(sandbox: Sandbox, paths: Iterable[str], after_set_up: bool) -> None:
    """Keep what skilled itself puts in the workspace out of the agent's `git status` and `git add -A`.

    With `after_set_up`, it adds to the settings and the paths that are there.
    """
    earlier = (after_set_up and get_file(sandbox, f"{sandbox.home}/{_IGNORED}")) or b""
    patterns = "".join(f"/{path.translate(_ESCAPED)}\n" for path in paths).encode(errors="surrogateescape")
    if b"\n" + patterns in b"\n" + earlier:
        return
    # Only there: in a repository that the agent makes further down, /SKILL.md would be its own work.
    place = sandbox.workspace.translate(_ESCAPED).replace("\\", "\\\\").replace('"', '\\"')
    files = _user_settings(sandbox, f'[includeIf "gitdir:{place}/.git"]\npath = {_WORKSPACE}\n', after_set_up)
    files[_WORKSPACE] = File(f"[core]\nexcludesFile = ~/{_IGNORED}\n".encode())
    files[_IGNORED] = File(earlier + patterns)
    sandbox.put(sandbox.home, files)


def trust_copied_files(sandbox: Sandbox, after_set_up: bool) -> None:
    """A copy has new inodes, by which git would take each file for changed."""
    sandbox.put(
        sandbox.home, _user_settings(sandbox, "[core]\ncheckStat = minimal\ntrustctime = false\n", after_set_up)
    )


def _user_settings(sandbox: Sandbox, more: str, after_set_up: bool) -> Tree:
    """A set-up step may have written some, such as the user's name."""
    earlier = get_file(sandbox, f"{sandbox.home}/{_USER}") if after_set_up else None
    return Tree({_USER: File((earlier or b"") + f"\n{more}".encode(errors="surrogateescape"))})
