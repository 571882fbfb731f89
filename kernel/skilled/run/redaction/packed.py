"""Looking for credentials in archives, compressed files and git's objects, where they cannot be replaced."""

import re
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import IO, Any, cast

from skilled.contract.file import CHUNK_BYTES, File, search_chunks
from skilled.plugin.files import MIB
from skilled.run.redaction.git_pack import objects_in_pack
from skilled.run.redaction.streams import ChunkReader, decompressed

MAX_DEPTH = 8
SPARE_BYTES = 256 * MIB
"""What all of a trial's files may unpack to, beyond `EXPANSION` times their own size."""
EXPANSION = 20
MEMBER_BYTES = 1024
"""What a member counts for even if it is empty."""
HEAD_BYTES = 512
_FORMATS = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<bzip2>BZh\d1AY)|(?P<xz>\xfd7zXZ\0)"
    rb"|(?P<zlib>x[\x01\x9c\xda]|x\^.{0,99}?[\0-\x08])"
    rb"|(?P<zip>PK\x03\x04)|(?P<pack>PACK\0\0\0[\2\3])|(?P<bundle># v\d git bundle\n)|(?P<blob>blob \d+\0)"
    rb"|(?P<tar>.{257}ustar[ \0])|(?P<other>\x28\xb5\x2f\xfd|7z\xbc\xaf\x27\x1c|Rar!\x1a\x07|\x04\x22\x4d\x18)",
    re.DOTALL,
)


class _Withhold(Exception):
    """Raised, with the reason, for a file that must not be stored."""


def is_packed(file: File) -> bool:
    if isinstance(file.content, bytes):
        return bool(_FORMATS.match(file.content))
    with file.open() as stream:
        return bool(_FORMATS.match(stream.read(HEAD_BYTES)))


class PackedSearch:
    """A search of the packed files of one trial, which share a limit on unpacking."""

    def __init__(self, secrets: Collection[bytes]) -> None:
        self._secrets, self._room = secrets, SPARE_BYTES
        # A delta may copy the start or the end of a credential from a placeholder in another version of the file.
        self._in_deltas = [
            *secrets,
            *(each[len(each) // 2 :][: max(len(each) // 4, 8)] for each in secrets if len(each) >= 16),
        ]

    def reason_to_withhold(self, file: File) -> str | None:
        self._room = max(self._room, 0) + EXPANSION * file.size + 64 * MEMBER_BYTES
        try:
            self._search(file.chunks(), 0, self._secrets)
        except _Withhold as reason:
            return str(reason)
        except Exception:  # Each library has its own errors for a damaged or locked file.
            return "it could not be unpacked to look for credentials"
        return None

    def _search(self, chunks: Iterable[bytes], depth: int, wanted: Collection[bytes]) -> None:
        stream = ChunkReader(self._checked(chunks, wanted))
        if found := _FORMATS.match(stream.peek(HEAD_BYTES)):
            if depth >= MAX_DEPTH:
                raise _Withhold("it is packed too many times over to look for credentials")
            for content, is_delta in _members(found.lastgroup, stream, self._spend):
                self._search(content, depth + 1, self._in_deltas if is_delta else self._secrets)
        for _ in stream:
            pass

    def _checked(self, chunks: Iterable[bytes], wanted: Collection[bytes]) -> Iterator[bytes]:
        self._spend(MEMBER_BYTES)
        for chunk, has_one in search_chunks(chunks, wanted):
            if has_one:
                raise _Withhold("it holds a credential in packed form")
            self._spend(len(chunk))
            yield chunk

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise _Withhold("it unpacks to too much to look for credentials")


def _members(
    kind: str | None, stream: ChunkReader, spend: Callable[[int], None]
) -> Iterator[tuple[Iterable[bytes], bool]]:
    if kind == "other":
        raise _Withhold("it is packed in a form in which skilled cannot look for credentials")
    if kind in ("bundle", "blob"):  # A header, then a pack or a file.
        end = b"\n\n" if kind == "bundle" else b"\0"
        stream.read(stream.peek(CHUNK_BYTES).index(end) + len(end))
        yield stream, False
    elif kind == "pack":
        yield from objects_in_pack(stream, spend)
    elif kind in ("tar", "zip"):
        for member in (_in_tar if kind == "tar" else _in_zip)(stream):
            yield iter(partial(member.read, CHUNK_BYTES), b""), False
    else:
        yield _all_decompressed(stream, kind), False


def _all_decompressed(stream: ChunkReader, kind: str | None) -> Iterator[bytes]:
    """Compressed files may be joined end to end."""
    import bz2
    import lzma

    makers: dict[str | None, Callable[[], Any]] = {
        "gzip": partial(zlib.decompressobj, 31),
        "zlib": zlib.decompressobj,
        "bzip2": bz2.BZ2Decompressor,
        "xz": partial(lzma.LZMADecompressor, memlimit=80 * MIB),
    }
    while (found := _FORMATS.match(stream.peek(HEAD_BYTES))) and found.lastgroup == kind:
        yield from decompressed(stream, makers[kind]())


def _in_tar(stream: ChunkReader) -> Iterator[IO[bytes]]:
    import tarfile

    with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r|", ignore_zeros=True) as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            if member.isfile() and (content := archive.extractfile(member)):
                yield content


def _in_zip(stream: ChunkReader) -> Iterator[IO[bytes]]:
    import tempfile
    import zipfile

    with tempfile.SpooledTemporaryFile(CHUNK_BYTES) as copy:
        for chunk in stream:
            copy.write(chunk)
        with zipfile.ZipFile(copy) as archive:
            for member in archive.infolist():
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError("zipfile unpacks other methods with no limit on memory")
                with archive.open(member) as content:
                    yield content
