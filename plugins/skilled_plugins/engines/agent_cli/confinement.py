"""Running a whole CLI on the bare host so that it writes only in its trial's folders and cannot read the answers."""

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import replace

from skilled.contract.tree import File, Tree
from skilled.plugin import Command, Sandbox, Task
from skilled_plugins.engines.agent_cli.program import caches, paths_to_hide

# The sandbox interrupts a whole process group. bwrap would die of that, and not wait for the CLI's last words.
_IGNORING_INTERRUPTS = ("sh", "-c", 'trap "" INT; exec "$@"', "sh")
# Run by root, bwrap keeps its capabilities unless told otherwise.
_READ_ONLY = ("--unshare-user", "--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc")
# An agent that ends its server with `pkill node` must not end the user's programs, or another trial's CLI.
_OWN_PROCESSES = "--unshare-pid"
_PROBE = """
touch "$1/written" || exit
if (: > "$2/written") 2>/dev/null; then echo "a write outside the workspace was not refused"; exit 1; fi
if grep -qs answer "$1/hidden"; then echo "a hidden file could be read"; exit 1; fi
"""


def for_trial(command: Command, sandbox: Sandbox, task: Task) -> Command:
    """A judge only reads its workspace. The home must have a folder `tmp`."""
    temporary = f"{sandbox.home}/tmp"
    writable = [sandbox.home] if task.output_schema else [sandbox.home, sandbox.workspace]
    command = replace(command, env={"TMPDIR": temporary, **caches(temporary), **command.env})
    return confined(command, writable, task.hidden_paths)


def confined(command: Command, writable: Sequence[str], hidden_paths: Sequence[str]) -> Command:
    """The command, with the rest of the machine read-only and its processes out of reach. The network is as it was."""
    real = [os.path.realpath(path) for path in writable]
    hidden = _real_paths(hidden_paths)
    if sys.platform == "darwin":
        return replace(command, argv=[*_seatbelt(real, hidden), *command.argv])
    binds = (word for path in real for word in ("--bind", path, path))
    return _in_bubblewrap(command, [_OWN_PROCESSES, *_READ_ONLY, *binds], hidden)


def hiding(command: Command, hidden_paths: Sequence[str]) -> Command:
    """The command with those paths masked and no other limit, for a CLI whose own sandbox does the rest."""
    return _in_bubblewrap(command, ["--dev-bind", "/", "/"], _real_paths(hidden_paths))


def can_nest(sandbox: Sandbox) -> bool:
    """Whether a CLI's own bubblewrap starts under `hiding`. Ubuntu's AppArmor rules, for one, may forbid that."""
    inner = Command(["bwrap", "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "true"])
    return sys.platform == "linux" and not sandbox.exec(hiding(inner, ())).exit_code


def obstacle(sandbox: Sandbox) -> str | None:
    """Why that does not work on this machine. It is tried, with a write and a read that must both fail."""
    inside, outside = (f"{sandbox.home}/.skilled/{name}" for name in ("inside", "outside"))
    sandbox.put(sandbox.home, Tree({f".skilled/{name}/hidden": File(b"answer") for name in ("inside", "outside")}))
    done = sandbox.exec(confined(Command(["sh", "-c", _PROBE, "sh", inside, outside]), [inside], [f"{inside}/hidden"]))
    if done.exit_code == 127:
        return f"it needs {'sandbox-exec' if sys.platform == 'darwin' else 'bubblewrap (bwrap)'}, which is missing"
    return done.complaint or "its confinement does not start" if done.exit_code else None


def _real_paths(hidden_paths: Sequence[str]) -> list[str]:
    return [os.path.realpath(path) for path in paths_to_hide(hidden_paths)]


def _in_bubblewrap(command: Command, options: Sequence[str], hidden: Sequence[str]) -> Command:
    masks: list[str] = []
    for path in hidden:
        masks += ["--tmpfs", path, "--remount-ro", path] if os.path.isdir(path) else ["--ro-bind", os.devnull, path]
    return replace(command, argv=[*_IGNORING_INTERRUPTS, "bwrap", *options, *masks, "--", *command.argv])


def _seatbelt(writable: Sequence[str], hidden: Sequence[str]) -> list[str]:
    """In a profile, the last rule that matches decides."""
    rules = ["(version 1)", "(allow default)", "(deny file-write*)"]
    rules += ["(deny signal)", "(allow signal (target same-sandbox))"]
    rules += [f"(allow file-write* {_below(path)})" for path in ("/dev", *writable)]
    rules += [f"(deny file-read* file-write* {_below(path)})" for path in hidden]
    return ["sandbox-exec", "-p", "\n".join(rules)]


def _below(path: str) -> str:
    return f"(subpath {json.dumps(path, ensure_ascii=False)})"
