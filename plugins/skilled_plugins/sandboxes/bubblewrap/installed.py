"""Which of the host's files an installed program needs. A program's folder is never taken whole on a guess."""

import glob
import json
import os
import shutil
from collections.abc import Iterator

from skilled.contract.tree import MAX_LINK_HOPS, parents

STORES = ("/nix/store", "/gnu/store", "/home/linuxbrew/.linuxbrew")
"""Package managers whose programs load libraries from all over their own folder."""
_LIBRARIES = {"python": "lib/python*/os.py", "node": "lib/libnode.so*"}
"""Programs that may need the `lib` beside their `bin`, as conda's do, and the file there that says so."""


class NeededPaths:
    """The host's paths that some programs need.

    `paths` are free of links, and `links` are those met on the way to them.
    """

    def __init__(self, search_path: str) -> None:
        self._search_path = search_path
        self.paths: set[str] = set()
        self.links: dict[str, str] = {}

    def add_path(self, path: str) -> bool:
        """Add a path. Returns whether it exists and is new."""
        if not os.path.exists(path) or (real := self._resolve(path)) in self.paths:
            return False
        self.paths.add(real)
        return True

    def add_program(self, name: str) -> None:
        path = name if os.path.isabs(name) else shutil.which(name, path=self._search_path)
        if not path or not os.path.isabs(path) or not os.path.isfile(path):
            return
        for alias in _aliases(path):
            for folder in _runtime_of(alias):
                self.add_path(folder)
        if self.add_path(path):
            self._add_package(_package_holding(os.path.realpath(path)))
            for interpreter in _interpreters(path):
                self.add_program(interpreter)

    def _add_package(self, package: str | None) -> None:
        if package and self.add_path(package):
            real = os.path.realpath(package)
            for name in _dependencies(real):
                places = (f"{folder}/node_modules/{name}" for folder in (real, *parents(real)))
                self._add_package(next(filter(os.path.isdir, places), None))

    def _resolve(self, path: str) -> str:
        reached = "/"
        for part in path.split("/"):
            reached = os.path.normpath(os.path.join(reached, part))
            if os.path.islink(reached):
                self.links[reached] = os.readlink(reached)
                reached = self._resolve(os.path.join(os.path.dirname(reached), self.links[reached]))
        return reached


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def _aliases(path: str) -> Iterator[str]:
    """The path and each link's target in turn. A virtual environment is known only by the first."""
    for _ in range(MAX_LINK_HOPS):
        yield path
        if not os.path.islink(path):
            return
        path = os.path.join(os.path.realpath(os.path.dirname(path)), os.readlink(path))


def _runtime_of(program: str) -> Iterator[str]:
    folder, name = os.path.split(program)
    prefix = os.path.dirname(folder)
    yield from (store for store in STORES if is_within(program, store))
    if os.path.basename(folder) == "shims" and os.path.isdir(f"{prefix}/versions"):
        # pyenv and its like choose a version as they start.
        yield prefix
    elif name == "pwsh" and os.path.isfile(f"{folder}/pwsh.dll"):
        yield from (folder, *[f"{prefix}/lib"] * os.path.isdir(f"{prefix}/conda-meta"))
    elif os.path.isfile(f"{prefix}/pyvenv.cfg"):
        yield from (f"{prefix}/{part}" for part in ("pyvenv.cfg", "bin"))
        yield from glob.glob(f"{glob.escape(prefix)}/lib*/python*")
        yield from _base_of_venv(prefix)
    elif any(name.startswith(start) and glob.glob(f"{glob.escape(prefix)}/{own}") for start, own in _LIBRARIES.items()):
        yield from (f"{prefix}/{part}" for part in ("lib", "ssl"))


def _base_of_venv(venv: str) -> Iterator[str]:
    with open(f"{venv}/pyvenv.cfg", errors="surrogateescape") as settings:
        homes = [line.partition("=")[2].strip() for line in settings if line.partition("=")[0].strip() == "home"]
    for home in homes:
        if not is_within(home, venv):
            yield from _runtime_of(f"{home}/python")


def _interpreters(script: str) -> list[str]:
    with open(script, "rb") as stream:
        line = stream.readline(1024)
    words = os.fsdecode(line[2:]).split() if line.startswith(b"#!") and b"\0" not in line else []
    if words and os.path.basename(words[0]) == "env":
        return [words[0], *[word for word in words[1:] if not word.startswith("-") and "=" not in word][:1]]
    return words[:1]


def _package_holding(path: str) -> str | None:
    modules, found, rest = path.rpartition("/node_modules/")
    name = rest.split("/")[: 2 if rest.startswith("@") else 1]
    return "/".join([modules, "node_modules", *name]) if found else None


def _dependencies(package: str) -> list[str]:
    try:
        with open(f"{package}/package.json", "rb") as stream:
            manifest = json.load(stream)
    except (OSError, ValueError):
        return []
    kinds = ("dependencies", "optionalDependencies", "peerDependencies")
    return [name for kind in kinds for name in manifest.get(kind) or ()]
