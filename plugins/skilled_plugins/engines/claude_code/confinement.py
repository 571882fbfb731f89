"""Claude Code's own sandbox, which on the bare host keeps its writes in the workspace and the answers out of sight."""

import os
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from skilled.plugin import Command, Sandbox
from skilled.plugin.git_settings import ignore_in_workspace
from skilled_plugins.engines.agent_cli.program import caches, paths_to_hide

MAX_SOCKET_FOLDER_BYTES = 72
_PROBE = """
[ "$(uname)" != Darwin ] || exec sandbox-exec -p '(version 1) (allow default)' true
for program in bwrap socat; do
    command -v $program >/dev/null || { echo "it needs bubblewrap and socat, and $program is missing"; exit 1; }
done
exec bwrap --ro-bind / / --dev /dev --unshare-net --unshare-pid --proc /proc true
"""
# Its shell sees a device at each of these, which would show in `git status` and make `git add -A` fail.
_MASKED = (
    *(".bash_profile", ".bashrc", ".gitconfig", ".gitmodules", ".idea", ".mcp.json", ".profile"),
    *(".ripgreprc", ".vscode", ".zprofile", ".zshrc", ".claude"),
)


def keep_masks_out_of_git(sandbox: Sandbox) -> None:
    ignore_in_workspace(sandbox, _MASKED, after_set_up=True)


def obstacle(sandbox: Sandbox) -> str | None:
    """Why it cannot work on this machine."""
    done = sandbox.exec(Command(["sh", "-c", _PROBE]))
    return done.complaint or "its sandbox does not start" if done.exit_code else None


def variables(sandbox: Sandbox) -> dict[str, str]:
    """It makes sockets in TMPDIR, and a socket's path must be short: 107 bytes on Linux, and 103 on macOS."""
    too_deep = len(os.fsencode(sandbox.home)) > MAX_SOCKET_FOLDER_BYTES
    return {"TMPDIR": "/tmp" if too_deep else sandbox.home}


def exports(sandbox: Sandbox) -> list[str]:
    """Lines for its shell, which gets a temporary folder of this trial's own in any case."""
    private = {"TMPDIR": f"{sandbox.home}/tmp"} | caches(f"{sandbox.home}/tmp")
    return [f"export {name}={shlex.quote(value)}" for name, value in private.items()]


def settings(sandbox: Sandbox, hidden_paths: Sequence[str]) -> dict[str, Any]:
    guard = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("write_guard.py")), sandbox.workspace])
    hook = {"type": "command", "command": f"{guard} || exit 2"}
    hidden = paths_to_hide(hidden_paths)
    return {
        "permissions": {"deny": [_read_rule(path) for path in hidden]},
        "sandbox": {
            "enabled": True,
            "failIfUnavailable": True,
            "autoAllowBashIfSandboxed": True,
            "allowUnsandboxedCommands": False,
            "filesystem": {"allowWrite": [f"{sandbox.home}/tmp"], "denyRead": hidden},
            "network": {"allowedDomains": ["*"], "allowLocalBinding": True},
        },
        "disableAllHooks": False,
        "hooks": {"PreToolUse": [{"matcher": "Write|Edit|MultiEdit|NotebookEdit", "hooks": [hook]}]},
    }


def _read_rule(path: str) -> str:
    """It covers the tools that read, search and list. The path is written as in a .gitignore, after one more slash."""
    pattern = re.sub(r"[][*?\\]", r"\\\g<0>", path)
    return f"Read(/{pattern}{'/**' * os.path.isdir(path)})"
