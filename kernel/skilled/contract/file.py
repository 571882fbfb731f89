"""One entry of a folder, as a value. Its content is in memory, or on disk if it may be large."""

import hashlib
import io
from collections.abc import Collection, Iterable, Iterator
from typing import IO, Any, Literal, NamedTuple, Protocol

Kind = Literal["file", "executable", "link", "folder", "listed"]


class OnDisk(Protocol):
    """Content that is read when it is needed."""

    def __len__(self) -> int: ...

    def open(self) -> IO[bytes]: ...

    def read(self, start: int, most: int) -> bytes: ...


class SentPicture(NamedTuple):
    """A picture for a model to look at."""

    name: str
    media_type: Literal["image/png", "image/jpeg", "image/gif", "image/webp"]
    data: bytes


class Attributes(NamedTuple):
    """What a file system knows of an entry besides its content. None means the usual mode, or the present time."""

    mode: int | None = None
    mtime_ns: int | None = None
    hard_link: str | None = None
    """If it is a further name of a file: the path at which that file was first found."""


USUAL = Attributes()
CHUNK_BYTES = 256 * 1024


class File:
    """A file, link or folder, without its path.

    A link's `data` is its target. A `listed` file's content was not kept, and its `data` says why.

    Two files are equal if their kind and content are, whatever their attributes. A file is never changed.
    """

    __slots__ = ("_sha256", "content", "hard_link", "kind", "mode", "mtime_ns")

    def __init__(
        self,
        data: bytes | OnDisk = b"",
        kind: Kind = "file",
        mode: int | None = None,
        mtime_ns: int | None = None,
        hard_link: str | None = None,
    ) -> None:
        self.content, self.kind = data, kind
        self.mode, self.mtime_ns, self.hard_link = mode, mtime_ns, hard_link
        self._sha256: str | None = None

    @property
    def regular(self) -> bool:
        return self.kind in ("file", "executable")

    @property
    def attributes(self) -> Attributes:
        return Attributes(self.mode, self.mtime_ns, self.hard_link)

    @property
    def size(self) -> int:
        return len(self.content)

    @property
    def data(self) -> bytes:
        """The whole content at once. An agent's file may be too large for that: see `open` and `chunks`."""
        return self.content if isinstance(self.content, bytes) else self.content.read(0, self.size)

    def open(self) -> IO[bytes]:
        """The content as a stream that can seek."""
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open()

    def chunks(self) -> Iterator[bytes]:
        with self.open() as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk

    @property
    def sha256(self) -> str:
        if self._sha256 is None:
            hasher = hashlib.sha256()
            for chunk in [self.content] if isinstance(self.content, bytes) else self.chunks():
                hasher.update(chunk)
            self._sha256 = hasher.hexdigest()
        return self._sha256

    def with_attributes(self, attributes: Attributes) -> "File":
        return self if attributes == self.attributes else self._copy(self.content, attributes)

    def moved_to(self, content: bytes | OnDisk) -> "File":
        """The same file, with the same content in another place."""
        return self._copy(content, self.attributes)

    def _copy(self, content: bytes | OnDisk, attributes: Attributes) -> "File":
        copy = File(content, self.kind, *attributes)
        copy._sha256 = self._sha256
        return copy

    def same_content(self, other: "File") -> bool:
        if isinstance(self.content, bytes) and isinstance(other.content, bytes):
            return self.content == other.content
        return self.size == other.size and self.sha256 == other.sha256

    def __eq__(self, other: object) -> bool:
        return isinstance(other, File) and self.kind == other.kind and self.same_content(other)

    def __hash__(self) -> int:
        return hash((self.kind, self.sha256))

    def __reduce__(self) -> tuple[Any, ...]:
        return File, (self.content, self.kind, *self.attributes)

    def __repr__(self) -> str:
        return f"File({self.content!r}, {self.kind!r})"


FOLDER, LISTED = File(kind="folder"), File(kind="listed")


def windows(chunks: Iterable[bytes], overlap: int) -> Iterator[tuple[bytes, bytes]]:
    """Each chunk, alone and with the bytes that came just before it."""
    window = b""
    for chunk in chunks:
        yield chunk, (window := window[-overlap:] + chunk)


def has_any(chunks: Iterable[bytes], wanted: Collection[bytes]) -> bool:
    """Whether content holds anything that is wanted, even across the border of two chunks."""
    overlap = max(map(len, wanted), default=1)
    return any(any(map(window.__contains__, wanted)) for _, window in windows(chunks, overlap))
