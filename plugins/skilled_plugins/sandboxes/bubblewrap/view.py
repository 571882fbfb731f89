"""The part of the host that a sandbox sees, as arguments to bwrap. All of it is read-only."""

import os
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence

from skilled.errors import SkilledError
from skilled_plugins.sandboxes.bubblewrap.installed import Needs, is_within

SYSTEM = ("/usr", "/etc", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/resolv.conf", "/sys/devices/system/cpu")
HIDDEN = ("/usr/src", "/usr/local/src", "/etc/claude-code", "/etc/codex")
"""Places within the system's folders that may hold a checkout, or Skills for every user."""
EVERYDAY_PROGRAMS = ("git", "node", "npm", "npx", "python", "python3")
CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


class View:
    def __init__(self, programs: Iterable[str], folders: Iterable[str], variables: Mapping[str, str]) -> None:
        self._system, self._extra = Needs(""), Needs(variables.get("PATH", os.defpath))
        for path in SYSTEM:
            self._system.add_path(path)
        for name in programs:
            if not self._extra.add_program(name):
                raise SkilledError(f"{name} is not installed, or not on PATH")
        for name in EVERYDAY_PROGRAMS:
            self._extra.add_program(name)
        for path in (*folders, *(variables[name] for name in CERTIFICATES if variables.get(name))):
            self._extra.add_path(os.path.abspath(path))

    def reaches_into(self, folder: str) -> bool:
        return any(is_within(path, folder) for path in (*self._extra.paths, *self._extra.links))

    def arguments(self) -> list[str]:
        """The system, less what is hidden, and then what programs need from elsewhere."""
        system = _outermost(self._system.paths)
        hidden = _outermost(path for path in _private_paths() if _is_below_any(path, system))

        def missing(path: str) -> bool:
            return not _is_within_any(path, system) or _is_within_any(path, hidden)

        extra = _outermost(filter(missing, self._extra.paths))
        links = self._system.links | self._extra.links
        links = {path: target for path, target in links.items() if missing(path) and not _is_within_any(path, extra)}
        steps: list[Sequence[str]] = [("--ro-bind", path, path) for path in system]
        steps += map(_mask, hidden)
        steps += [("--ro-bind", path, path) for path in extra]
        steps += [("--symlink", target, path) for path, target in links.items()]
        steps += [_mask(path) for path in _outermost(_users_own()) if _is_below_any(path, extra)]
        return [word for step in steps for word in step]


def _mask(path: str) -> Sequence[str]:
    return ("--tmpfs", path) if os.path.isdir(path) else ("--ro-bind", os.devnull, path)


def _users_own() -> Iterator[str]:
    """The temporary folder holds the other trials."""
    return map(os.path.realpath, (tempfile.gettempdir(), os.path.expanduser("~"), os.getcwd()))


def _private_paths() -> Iterator[str]:
    yield from (os.path.realpath(path) for path in HIDDEN if os.path.isdir(path))
    yield from filter(os.path.isdir, _users_own())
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


def _is_within_any(path: str, folders: Iterable[str]) -> bool:
    return any(is_within(path, folder) for folder in folders)


def _is_below_any(path: str, folders: Sequence[str]) -> bool:
    return path not in folders and _is_within_any(path, folders)


def _outermost(paths: Iterable[str]) -> list[str]:
    kept: list[str] = []
    for path in sorted(set(paths)):
        if not _is_within_any(path, kept):
            kept.append(path)
    return kept
