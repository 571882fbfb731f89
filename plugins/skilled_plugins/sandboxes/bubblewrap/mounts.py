"""The part of the host that a sandbox sees, as arguments to bwrap. All of it is read-only."""

import os
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence

from skilled.contract.tree import parents
from skilled.errors import SkilledError
from skilled_plugins.sandboxes.bubblewrap.installed import NeededPaths, is_within

SYSTEM = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/resolv.conf", "/sys/devices/system/cpu")
HIDDEN = ("/usr/src", "/usr/local/src", "/etc/claude-code", "/etc/codex", "/etc/qwen-code")
"""Places within the system's folders that may hold a checkout, or Skills for every user."""
EVERYDAY_PROGRAMS = ("git", "node", "npm", "npx", "python", "python3", "pip", "pip3", "uv", "uvx", "bun", "deno", "jq")
CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class HostMounts:
    """The host's paths to show: the system's folders, what `programs` need, and `folders`."""

    def __init__(self, programs: Iterable[str], folders: Iterable[str], variables: Mapping[str, str]) -> None:
        self._system, self._extra = NeededPaths(""), NeededPaths(variables.get("PATH", os.defpath))
        for path in SYSTEM:
            self._system.add_path(path)
        # A set-up step may add one that is missing, so that is for the engine to report.
        for name in (*programs, *EVERYDAY_PROGRAMS):
            self._extra.add_program(name)
        for path in folders:
            if not os.path.exists(path):
                raise SkilledError(f"environment.kwargs.read_only names {path}, which does not exist")
            self._extra.add_path(path)
        for path in filter(os.path.isabs, (variables.get(name, "") for name in CERTIFICATES)):
            self._extra.add_path(path)

    def overlaps(self, folder: str) -> bool:
        taken = (*self._system.paths, *self._system.links, *self._extra.paths, *self._extra.links)
        return any(is_within(path, folder) or is_within(folder, path) for path in taken)

    def arguments(self) -> list[str]:
        """bwrap's arguments. Each path is shown or hidden as the nearest rule at or above it says."""
        shown = dict.fromkeys(_private_paths(), False) | dict.fromkeys(self._system.paths | self._extra.paths, True)
        shown[os.path.realpath(tempfile.gettempdir())] = False  # It holds the other trials.
        steps = [_mount(path, shown[path]) for path in sorted(shown) if shown[path] != _inherits(path, shown)]
        links = self._system.links | self._extra.links
        steps += [("--symlink", target, path) for path, target in links.items() if not _inherits(path, shown)]
        return [word for step in steps for word in step]


def _inherits(path: str, shown: Mapping[str, bool]) -> bool:
    return next((shown[folder] for folder in parents(path) if folder in shown), False)


def _mount(path: str, shown: bool) -> Sequence[str]:
    if shown:
        return "--ro-bind", path, path
    return ("--tmpfs", path) if os.path.isdir(path) else ("--ro-bind", os.devnull, path)


def _private_paths() -> Iterator[str]:
    yield from map(os.path.realpath, filter(os.path.isdir, (*HIDDEN, os.path.expanduser("~"), os.getcwd())))
    yield from _not_for_everyone("/etc")


def _not_for_everyone(folder: str) -> Iterator[str]:
    """What this user can read and others cannot: for root, the machine's keys and passwords."""
    for entry in os.scandir(folder):
        mode = entry.stat(follow_symlinks=False).st_mode
        if not mode & stat.S_IROTH:
            if os.access(entry.path, os.R_OK):
                yield entry.path
        elif stat.S_ISDIR(mode) and os.access(entry.path, os.X_OK):
            yield from _not_for_everyone(entry.path)
