"""Giving this process the variables of an env file for a while.

Plugins, their libraries and the programs that they start all read `os.environ`, so that is where the variables go.
Work that needs other variables therefore waits its turn, and work that needs the same goes on side by side.
"""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from skilled.errors import SkilledError
from skilled.plugin.files import StrPath
from skilled.run.env_file import EnvFile


class _LoadedVariables:
    """The file whose variables are set, if any, and how many pieces of work rely on that."""

    def __init__(self) -> None:
        self.file: EnvFile | None = None
        self._users, self._changed = 0, threading.Condition()
        self._replaced: dict[str, str | None] = {}

    def own_variables(self) -> dict[str, str]:
        """The process's variables, as they are without any file."""
        with self._changed:
            return {name: value for name, value in {**os.environ, **self._replaced}.items() if value is not None}

    def enter(self, file: EnvFile | None) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._users or self.file == file)
            if not self._users:
                variables = file.variables if file else {}
                self.file, self._replaced = file, {name: os.environ.get(name) for name in variables}
                os.environ.update(variables)
            self._users += 1

    def leave(self) -> None:
        with self._changed:
            self._users -= 1
            if self._users:
                return
            for name, value in self._replaced.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value
            self.file, self._replaced = None, {}
            self._changed.notify_all()


_LOADED = _LoadedVariables()
_IS_IN_BLOCK: ContextVar[bool] = ContextVar("is_in_block", default=False)


def loaded_file() -> EnvFile | None:
    """The file whose variables are set now."""
    return _LOADED.file


def loaded_env_files() -> tuple[Path, ...]:
    """The path of the file that is loaded now, to keep from agents. A device is left out: they need /dev/null."""
    return (file.path,) if (file := _LOADED.file) and file.path.is_file() else ()


def loaded_file_name() -> str | None:
    return file.path.name.encode(errors="replace").decode() if (file := _LOADED.file) else None


def loaded_variables() -> Mapping[str, str]:
    return file.variables if (file := _LOADED.file) else {}


@contextmanager
def variables_of(file: EnvFile | None) -> Iterator[None]:
    """Work with a file's variables, or with the process's own alone. Within another such block, that one's hold."""
    if _IS_IN_BLOCK.get():
        if file and file != _LOADED.file:
            raise SkilledError("an env file cannot be loaded within work that began with other variables")
        yield
        return
    _LOADED.enter(file)
    token = _IS_IN_BLOCK.set(True)
    try:
        yield
    finally:
        _IS_IN_BLOCK.reset(token)
        _LOADED.leave()


@contextmanager
def env_file(path: StrPath | None) -> Iterator[list[str]]:
    """Have the variables of a file set within the block, which gets the notices that say what was loaded.

    With None, the block only keeps clear of the files that other threads load.
    """
    loaded = _LOADED.file if _IS_IN_BLOCK.get() else None
    file = None
    if path and not (loaded and loaded.path == Path(path).absolute()):
        file = EnvFile.read(Path(path), _LOADED.own_variables())
    with variables_of(file):
        yield [file.notice] if file else []
