"""Moving trees to and from folders and tar archives. Links are never followed."""

import contextlib
import errno
import fcntl
import os
import posixpath
import stat
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import IO, TYPE_CHECKING

from skilled.contract.evidence import FaultError
from skilled.contract.file import CHUNK_BYTES, OnDisk
from skilled.contract.tree import FOLDER, LISTED, File, Tree, display_name, is_inside
from skilled.plugin.locks import open_locked
from skilled.plugin.spool import IN_MEMORY_BYTES, Descriptor, Span, Spool
from skilled.plugin.spool import write_all as write_all

if TYPE_CHECKING:
    from tarfile import TarInfo

MIB = 1024 * 1024
MAX_TREE_BYTES = 512 * MIB
"""Of what is held in memory: a Skill, a fixture, or one file that is read whole."""
MAX_TREE_FILES = 200_000
MAX_WORKSPACE_BYTES = 8 * 1024 * MIB
MAX_WORKSPACE_FILES = 1_000_000
NANOSECONDS = 10**9
Entries = Iterator[tuple[str, File]]
StrPath = str | os.PathLike[str]


def check_size(name: str, size: int, limit: int = MAX_WORKSPACE_BYTES) -> None:
    """Raise `FaultError`, as the agent's fault, for a size over the limit."""
    if size > limit:
        raise FaultError("agent", f"{display_name(name)} goes over the limit of {limit // MIB:,} MiB")


def _regular(content: bytes | OnDisk, mode: int, mtime_ns: int, hard_link: str | None = None) -> File:
    return File(content, "executable" if mode & stat.S_IXUSR else "file", mode, mtime_ns, hard_link)


def read_entry(path: str, *, unlock: bool = False) -> File | None:
    """What is at a path. None for nothing, and for sockets, pipes and devices.

    With `unlock`, what was closed even to its owner is opened. The entry has the mode that it was found with.
    """
    return _read(path, status, unlock) if (status := _status(path)) else None


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:
            raise FaultError("agent", f"folders are nested too deeply, below {path[:200]}") from None
        raise


def _read(path: str, status: os.stat_result, unlock: bool, hard_link: str | None = None) -> File | None:
    mode = stat.S_IMODE(status.st_mode)
    if stat.S_ISREG(status.st_mode):
        return _regular(_content(path, status, unlock), mode, status.st_mtime_ns, hard_link)
    if stat.S_ISDIR(status.st_mode):
        if unlock and mode & 0o500 != 0o500:
            os.chmod(path, mode | 0o500)
        return File(b"", "folder", mode, status.st_mtime_ns)
    if stat.S_ISLNK(status.st_mode):
        return File(os.fsencode(os.readlink(path)), "link", mtime_ns=status.st_mtime_ns)
    return None


def _content(path: str, status: os.stat_result, unlock: bool) -> bytes | OnDisk:
    mode, size = stat.S_IMODE(status.st_mode), status.st_size
    check_size(path.rpartition("/")[2], size)
    if locked := unlock and not mode & stat.S_IRUSR:
        os.chmod(path, mode | stat.S_IRUSR)
    # Half the system calls of open().read(), and this runs for every file of every trial.
    descriptor = Descriptor(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK))
    if locked:
        os.fchmod(descriptor.number, mode)
    return Span(descriptor, 0, size) if size > IN_MEMORY_BYTES else os.read(descriptor.number, size)


def read_folder(root: StrPath, skip: Callable[[str], bool] | None = None, *, unlock: bool = False) -> Entries:
    """Everything below `root`, a file at a time, less the relative paths that `skip` turns down."""
    pending, first_names = [(os.fspath(root), "")], dict[tuple[int, int], str]()
    while pending:
        folder, prefix = pending.pop()
        for name in os.listdir(folder):
            path, place = prefix + name, f"{folder}/{name}"
            if (skip and skip(path)) or not (status := _status(place)):
                continue
            has_names = status.st_nlink > 1 and stat.S_ISREG(status.st_mode)
            first = first_names.setdefault((status.st_dev, status.st_ino), path) if has_names else path
            if file := _read(place, status, unlock, None if first == path else first):
                yield path, file
                if file.kind == "folder":
                    pending.append((place, f"{path}/"))


def _in_order(tree: Tree) -> Iterator[tuple[str, File, str | None]]:
    """Each entry, with the earlier path of which it is a hard link.

    A folder is followed by all that it holds, since `tar` sets a folder's time as soon as it has moved on.
    """
    linked, first_names = {file.hard_link for file in tree.values()}, dict[str, str]()
    for path in sorted(tree.folders.union(tree), key=lambda path: path.replace("/", "\0")):
        file = tree.get(path, FOLDER)
        if path in tree.folders and file.kind != "folder":
            yield path, FOLDER, None
        elif file.kind != "listed":
            name = file.hard_link or path
            first = first_names.setdefault(name, path) if file.regular and name in linked else path
            yield path, file, None if first == path else first


def write_folder(root: StrPath, tree: Tree) -> None:
    """Add a tree to a folder, replacing the files and links that are in its way."""
    root, folders = os.fspath(root), []
    for path, file, first in _in_order(tree):
        _replace(f"{root}/{path}", file, first and f"{root}/{first}")
        folders += [(f"{root}/{path}", file)] if file.kind == "folder" else []
    # Last, since filling a folder changes its time, and its mode may close it.
    for path, folder in reversed(folders):
        _set_attributes(path, folder)


def _replace(path: str, file: File, first: str | None = None) -> None:
    try:
        _create(path, file, first)
    except FileExistsError:
        if file.kind != "folder" or not stat.S_ISDIR(os.lstat(path).st_mode):
            os.unlink(path)
            _create(path, file, first)


def _create(path: str, file: File, first: str | None) -> None:
    if first:
        os.link(first, path, follow_symlinks=False)
    elif file.kind == "folder":
        os.mkdir(path)
    elif file.kind == "link":
        os.symlink(file.data, path)
        if (mtime := file.mtime_ns) is not None:
            os.utime(path, ns=(mtime, mtime), follow_symlinks=False)
    else:
        mode = 0o777 if file.kind == "executable" else 0o666
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            for chunk in [file.content] if isinstance(file.content, bytes) else file.chunks():
                write_all(descriptor, chunk)
            _set_attributes(descriptor, file)
            if file.kind == "executable":
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        finally:
            os.close(descriptor)
        if file.kind == "executable":
            _wait_until_runnable(path)


def _wait_until_runnable(path: str) -> None:
    """Wait for the lock that was taken on a new program, which lasts while anyone has it open for writing.

    A process that another thread is starting has a copy of every descriptor for a moment, and Linux refuses to run
    the program meanwhile. A fork that keeps its copy is not waited for beyond five seconds.
    """
    for _ in range(1000):
        with contextlib.suppress(BlockingIOError):
            with contextlib.suppress(PermissionError):
                os.close(open_locked(path, shared=True, wait=False))
            return
        time.sleep(0.005)


def _set_attributes(place: str | int, file: File) -> None:
    if file.mtime_ns is not None:
        os.utime(place, ns=(file.mtime_ns, file.mtime_ns))
    if file.mode is not None:
        os.chmod(place, file.mode)


def write_new(path: str, content: bytes) -> None:
    """Make a file that nobody reads yet. Raises FileExistsError if it is there."""
    _create(path, File(content), None)


def write_atomically(path: StrPath, content: bytes | Iterable[str]) -> None:
    """Replace a file, so that a reader sees the old content or the new, also after a crash or on a full disk."""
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
    """Write a tree as a tar archive.

    `mtime` is for the files that have none. Every folder gets an entry, or unpacking would give it to root.
    """
    import tarfile

    for path, file, first in _in_order(tree):
        member = _member(path, file, first, mtime)
        member.uid, member.gid = owner
        stream.write(member.tobuf(tarfile.PAX_FORMAT, "utf-8"))
        if member.size:
            for chunk in file.chunks():  # A spooled file would hold all of a `writelines` in memory.
                stream.write(chunk)
            stream.write(bytes(-member.size % tarfile.BLOCKSIZE))
    stream.write(bytes(2 * tarfile.BLOCKSIZE))


def _member(path: str, file: File, first: str | None, usual_mtime: float) -> "TarInfo":
    import tarfile

    member, (mode, mtime_ns, _) = tarfile.TarInfo(path), file.attributes
    member.mode = (0o644 if file.kind == "file" else 0o755) if mode is None else mode
    member.mtime = int(usual_mtime) if mtime_ns is None else mtime_ns // NANOSECONDS
    if mtime_ns and mtime_ns % NANOSECONDS:  # tarfile would write a float, which is too coarse.
        seconds, rest = divmod(abs(mtime_ns), NANOSECONDS)
        member.pax_headers = {"mtime": f"{'-' * (mtime_ns < 0)}{seconds}.{rest:09}"}
    if first:
        member.type, member.linkname = tarfile.LNKTYPE, first
    elif file.kind == "link":
        member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(file.data)
    else:
        member.type, member.size = (tarfile.REGTYPE, file.size) if file.regular else (tarfile.DIRTYPE, 0)
    return member


def read_tar(stream: IO[bytes]) -> Entries:
    """An archive's entries as they stream by. A pipe is `listed`, and a hard link is a link with `hard_link` set."""
    import tarfile

    with tarfile.open(fileobj=stream, mode="r|", bufsize=64 * 1024, encoding="utf-8") as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # It would remember them all.
            content: bytes | OnDisk = b""
            if member.isfile() and (source := archive.extractfile(member)):
                check_size(member.name, member.size)
                large = member.size > IN_MEMORY_BYTES
                content = Spool().add(iter(lambda: source.read(CHUNK_BYTES), b"")) if large else source.read()
            if entry := tar_entry(member, content):
                yield entry
            elif member.isfifo():
                yield posixpath.normpath(member.name), LISTED
        # tarfile takes a cut between two members for the end, and the files after it would seem to have been deleted.
        if archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE:
            raise FaultError("infrastructure", "the archive of the sandbox's files was cut short")


def tar_entry(member: "TarInfo", content: bytes | OnDisk) -> tuple[str, File] | None:
    """A member's path and file. None for a pipe or a device."""
    from decimal import Decimal

    if not is_inside(path := posixpath.normpath(member.name)):
        raise FaultError("infrastructure", f"the archive holds a path that leaves its folder: {path}")
    mtime_ns = int(Decimal(member.pax_headers.get("mtime", member.mtime)) * NANOSECONDS)
    mode = stat.S_IMODE(member.mode)
    if member.islnk():
        first = posixpath.normpath(member.linkname)
        return path, File(os.fsencode("../" * path.count("/") + first), "link", mode, mtime_ns, first)
    if member.issym():
        return path, File(os.fsencode(member.linkname), "link", mtime_ns=mtime_ns)
    if member.isdir():
        return path, File(b"", "folder", mode, mtime_ns)
    return (path, _regular(content, mode, mtime_ns)) if member.isfile() else None
