"""The files that a suite names. A block's validators reach them through `sources(info)`."""

import os
import stat
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, cast

from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from skilled.contract.tree import File, Tree, resolve
from skilled.errors import SkilledError
from skilled.plugin.files import MAX_TREE_BYTES, MAX_TREE_FILES, MIB, check_size, read_folder

T = TypeVar("T")


def read_file(path: str | Path, limit: int) -> bytes:
    """Read a regular file of at most `limit` bytes. Raises ValueError with the reason, less the path."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("is not a regular file")
        if status.st_size > limit:
            raise ValueError(
                "is larger than the limit of " + (f"{limit / MIB:g} MiB" if limit >= MIB else f"{limit / 1024:g} KiB")
            )
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None


def read_tree(folder: Path, skip: Callable[[str], bool] | None = None) -> Tree:
    """Read one of the user's folders. Raises ValueError past the limits and for a link that leads out."""
    tree, size = Tree(), 0
    try:
        for path, file in read_folder(folder, skip):
            check_size(path, size := size + file.size, MAX_TREE_BYTES)
            tree[path] = _relative_link(folder, path) if file.kind == "link" else File(file.data, file.kind)
            if len(tree) > MAX_TREE_FILES:
                raise ValueError(f"is over the limit of {MAX_TREE_FILES:,} files")
    except (OSError, SkilledError) as error:
        raise ValueError(f"cannot be read: {error}") from None
    if leaving := [path for path, file in tree.items() if file.kind == "link" and not resolve(tree, path)]:
        raise ValueError(f"holds a link that leads outside it: {leaving[0]}. Copy its target in, or exclude it")
    return Tree(sorted(tree.without_implied_folders().items()))


def _relative_link(folder: Path, path: str) -> File:
    link = folder.resolve() / path
    return File(os.fsencode(os.path.relpath(os.path.realpath(link), link.parent)), "link")


@dataclass
class Sources:
    """The reader of the files that a suite names.

    It reads each once and notes it as the suite's own, so that it is never installed with the Skill. Methods raise
    ValueError, which a validator turns into a problem with a file and line.
    """

    root: Path
    within: Path | None = None
    """When set, no path may lead outside this folder."""
    owned: set[Path] = field(default_factory=set)
    run_files: frozenset[Path] = frozenset()
    """The outputs and the env file of this run, which are no part of a suite's folder that they lie in."""
    skim: bool = False
    """Note the paths without reading them, for cases that will not run."""
    _made: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` returns, made once for all the cases that ask with the same key."""
        if key not in self._made:
            self._made[key] = make()
        return cast(T, self._made[key])

    def start_of(self, name: str) -> Path:
        """The folder that a path in the suite is relative to."""
        return self.root

    def where_paths_start(self, name: str) -> str:
        """For the message about a path that does not exist."""
        return f"the Skill root, {self.root}"

    def locate(self, name: str) -> Path:
        """The resolved path of a name in the suite. It must exist."""
        # Thousands of case files share a folder or two, so each folder is resolved once.
        start, (head, tail) = self.start_of(name), os.path.split(name)
        path = self.once(("folder", start, head), lambda: Path(os.path.realpath(start / head))) / tail
        if not (is_plain := tail != ".." and _is_regular(path)):
            path = Path(os.path.realpath(path))
        # A folder's SKILL.md is read too, and may be a link.
        if self.within and not all(
            Path(os.path.realpath(each)).is_relative_to(self.within) for each in (path, path / "SKILL.md")
        ):
            raise ValueError(f"'{name}' is outside {self.within}")
        if not (is_plain or os.path.exists(path)):
            if "\\" in name:
                raise ValueError(f"'{name}' does not exist. Separate folders with '/'")
            raise ValueError(f"'{name}' does not exist. Paths are relative to {self.where_paths_start(name)}")
        return path

    def is_run_file(self, place: Path) -> bool:
        """Whether an entry of a resolved folder is one of `run_files`, or a link to or into one."""
        if not place.is_symlink():
            return place in self.run_files
        return any(map(Path(os.path.realpath(place)).is_relative_to, self.run_files))

    def file(self, name: str, limit: int = MAX_TREE_BYTES) -> bytes:
        """The content of a file."""
        self.owned.add(path := self.locate(name))
        with naming_path(name):
            return b"" if self.skim else self.once(("file", path), lambda: read_file(path, limit))

    def folder(self, name: str) -> Tree:
        """The files in a folder."""
        self.owned.add(path := self.locate(name))
        if not path.is_dir():
            raise ValueError(f"'{name}' is not a folder")
        return self.copy(name)

    def copy(self, name: str) -> Tree:
        """A folder, or a file as the one entry '.'. It stays part of the Skill if it is in it."""
        path = self.locate(name)

        def read() -> Tree:
            if path.is_dir():
                return read_tree(path, lambda name: self.is_run_file(path / name))
            if path in self.run_files:
                raise ValueError("is this run's env file or one of its outputs, which no agent may be given")
            kind: Literal["file", "executable"] = "executable" if os.access(path, os.X_OK) else "file"
            return Tree({".": File(read_file(path, MAX_TREE_BYTES), kind)})

        with naming_path(name):
            return Tree() if self.skim else self.once(("tree", path), read)


def _is_regular(path: Path) -> bool:
    """Whether it is a file, and no link to one."""
    try:
        return stat.S_ISREG(os.lstat(path).st_mode)
    except (OSError, ValueError):
        return False


@contextmanager
def naming_path(name: str) -> Iterator[None]:
    """Put a path's name in front of the reason why it could not be read."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"'{name}' {error}") from None


def sources(info: ValidationInfo) -> Sources:
    """The `Sources` of the suite that is being validated. Outside one, paths are relative to the current folder."""
    return info.context if isinstance(info.context, Sources) else Sources(Path.cwd())


@dataclass(frozen=True)
class Content:
    """A file that the suite names, read when the suite was. It is serialised as its hash."""

    path: str
    data: bytes = field(repr=False)


def _content(name: object, info: ValidationInfo) -> Content:
    if isinstance(name, Content):
        return name
    if not isinstance(name, str):
        raise ValueError("should be the path of a file")
    return Content(str(name), sources(info).file(name))


SuiteFile = Annotated[
    Content,
    PlainValidator(_content, json_schema_input_type=str),
    PlainSerializer(lambda content: File(content.data).sha256),
]
