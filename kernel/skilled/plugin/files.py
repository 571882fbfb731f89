"""Moving trees to and from folders and tar archives. Links are never followed."""

import contextlib
import errno
import io
import os
import posixpath
import stat
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import IO

from skilled.contract.evidence import FaultError
from skilled.contract.tree import FOLDER, LISTED, File, Tree, is_inside, parents

MIB = 1024 * 1024
MAX_TREE_BYTES = 512 * MIB
MAX_TREE_FILES = 200_000
Entries = Iterator[tuple[str, File]]
StrPath = str | os.PathLike[str]


def _check_size(name: str, size: int, room: int = MAX_TREE_BYTES) -> None:
    if size > room:
        raise FaultError("agent", f"{name} goes over the limit of {MAX_TREE_BYTES // MIB} MiB")


def _as_text(name: str) -> str:
    return name if name.isascii() else os.fsencode(name).decode(errors="replace")


def _found(data: bytes | None, mode: int) -> File:
    return File(
        data or b"", "folder" if data is None else "executable" if mode & stat.S_IXUSR else "file", mode & 0o777
    )


def read_entry(path: str, room: int = MAX_TREE_BYTES) -> File | None:
    """What is at a path. None for nothing, and for sockets, pipes and devices."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:
            raise FaultError("agent", f"folders are nested too deeply, below {path[:200]}") from None
        raise
    if stat.S_ISDIR(status.st_mode):
        return _found(None, status.st_mode)
    if stat.S_ISLNK(status.st_mode):
        return File(os.fsencode(os.readlink(path)), "link")
    if not stat.S_ISREG(status.st_mode):
        return None
    _check_size(_as_text(os.path.basename(path)), status.st_size, room)
    # Half the system calls of open().read(), and this runs for every file of every trial.
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        return _found(os.read(descriptor, status.st_size), status.st_mode)
    finally:
        os.close(descriptor)


def read_folder(root: StrPath, skip: Callable[[str], bool] | None = None, limit: int = 2**62) -> Entries:
    """Everything below `root`, a file at a time, less the relative paths that `skip` turns down."""
    pending, room = [(os.fspath(root), "")], limit
    while pending:
        folder, prefix = pending.pop()
        for name in os.listdir(folder):
            path = prefix + _as_text(name)
            if not (skip and skip(path)) and (file := read_entry(f"{folder}/{name}", min(room, MAX_TREE_BYTES))):
                room -= len(file.data)
                yield path, file
                if file.kind == "folder":
                    pending.append((f"{folder}/{name}", f"{path}/"))


def write_folder(root: StrPath, tree: Tree) -> None:
    """Add a tree to a folder, replacing the files and links that are in its way."""
    root = os.fspath(root)
    for folder in sorted(tree.folders.union(path for path, file in tree.items() if file == FOLDER)):
        _replace(f"{root}/{folder}", FOLDER)
    for path, file in tree.items():
        if file.regular or file.kind == "link":
            _replace(f"{root}/{path}", file)


def _replace(path: str, file: File) -> None:
    try:
        _create(path, file)
    except FileExistsError:
        if file != FOLDER or not stat.S_ISDIR(os.lstat(path).st_mode):
            os.unlink(path)
            _create(path, file)


def _create(path: str, file: File) -> None:
    if file == FOLDER:
        os.mkdir(path)
    elif file.kind == "link":
        os.symlink(file.data, path)
    else:
        mode = 0o777 if file.kind == "executable" else 0o666
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            write_all(descriptor, file.data)
        finally:
            os.close(descriptor)


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def write_atomically(path: StrPath, content: bytes | Iterable[str]) -> None:
    """A reader sees the old content or the new, also after a crash or on a full disk."""
    draft = f"{os.fspath(path)}.{os.getpid()}-{threading.get_ident()}.tmp"
    try:
        if isinstance(content, bytes):
            _replace(draft, File(content))
        else:
            with open(draft, "w", encoding="utf-8", newline="", buffering=MIB) as file:
                file.writelines(content)
        os.replace(draft, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise


def write_tar(stream: IO[bytes], tree: Tree, owner: tuple[int, int] = (0, 0), mtime: float = 0) -> None:
    """Every folder gets an entry, or whoever unpacks the archive would give it to root."""
    import tarfile

    types = {"folder": tarfile.DIRTYPE, "link": tarfile.SYMTYPE, "listed": tarfile.FIFOTYPE}
    with tarfile.open(fileobj=stream, mode="w|", bufsize=MIB, copybufsize=MIB) as archive:  # type: ignore[call-overload]
        for path, file in (dict.fromkeys(sorted(tree.folders), FOLDER) | tree).items():
            member = tarfile.TarInfo(path)
            member.type, member.mtime = types.get(file.kind, tarfile.REGTYPE), int(mtime)
            member.mode, (member.uid, member.gid) = 0o644 if file.kind == "file" else 0o755, owner
            member.size = len(file.data) if file.regular else 0
            member.linkname = os.fsdecode(file.data) if file.kind == "link" else ""
            archive.addfile(member, io.BytesIO(file.data))


def read_tar(stream: IO[bytes]) -> Entries:
    """An archive's entries as they stream by. A hard link comes out as a symbolic one, a pipe as `listed`."""
    import tarfile

    with tarfile.open(fileobj=stream, mode="r|", bufsize=64 * 1024) as archive:
        for member in archive:
            path = posixpath.normpath(_as_text(member.name))
            if not is_inside(path):
                raise FaultError("infrastructure", f"the archive holds a path that leaves its folder: {path}")
            if member.isfile() and (content := archive.extractfile(member)):
                _check_size(path, member.size)
                yield path, _found(content.read(), member.mode)
            elif member.issym() or member.islnk():
                climb = "../" * len(list(parents(path))) if member.islnk() else ""
                yield path, File(os.fsencode(climb + member.linkname), "link")
            elif member.isdir() or member.isfifo():
                yield path, _found(None, member.mode) if member.isdir() else LISTED
