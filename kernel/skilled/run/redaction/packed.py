"""Looking for credentials in archives, compressed files, documents and git's objects, where no marker can go."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any, cast

from skilled.contract.file import CHUNK_BYTES, File, windows
from skilled.plugin.files import MIB
from skilled.plugin.secret_files import LONGEST
from skilled.run.redaction.formats import FORMATS, HEAD_BYTES
from skilled.run.redaction.git_pack import objects_in_pack
from skilled.run.redaction.streams import ChunkReader, decompressed

MAX_DEPTH = 8
SPARE_BYTES = 256 * MIB
"""What all of a trial's files may unpack to, beyond `EXPANSION` times their own size."""
EXPANSION = 20
MEMBER_BYTES = 1024
"""What a member counts for even if it is empty."""
_COMPRESSED_TEXT = {
    "png": rb"Xt(?:(?<=zTXt)[^\0]{1,79}\0\0|(?<=iTXt)[^\0]{1,79}\0\x01\0[^\0]{0,99}\0[^\0]{0,99}\0)",
    "pdf": rb"stream\r?\n(?=[xhHX8(])",
}
"""What comes just before it."""
_PDF_PICTURE = rb"/Subtype ?/Image(?!.*endobj)"
_OFFICE_TEXT = (b"</w:t>", b"</a:t>", b"</t>", b"</text:")


class _Withhold(Exception):
    """Raised, with the reason, for a file that must not be stored."""


class PackedSearch:
    """A search of the packed files of one trial, which share a limit on unpacking.

    `finds` is given each window of what is unpacked, and whether that is a git delta. True ends a file's search.
    """

    def __init__(self, finds: Callable[[bytes, bool], bool | None]) -> None:
        self._finds, self._room = finds, SPARE_BYTES

    def reason_to_withhold(self, file: File) -> str | None:
        self._room = max(self._room, 0) + EXPANSION * file.size + 64 * MEMBER_BYTES
        try:
            self._search(file.chunks(), 0, False)
        except _Withhold as reason:
            return str(reason)
        except Exception:  # Each library has its own errors for a damaged or locked file.
            return "it could not be unpacked to look for credentials"
        return None

    def _search(self, chunks: Iterable[bytes], depth: int, is_delta: bool) -> None:
        stream = ChunkReader(self._checked(chunks, is_delta))
        if found := FORMATS.match(stream.peek(HEAD_BYTES)):
            if depth >= MAX_DEPTH:
                raise _Withhold("it is packed too many times over to look for credentials")
            for content, is_added in _members(found.lastgroup, stream, self._spend):
                self._search(content, depth + 1, is_added)
        for _ in stream:
            pass

    def _checked(self, chunks: Iterable[bytes], is_delta: bool) -> Iterator[bytes]:
        self._spend(MEMBER_BYTES)
        for chunk, window in windows(chunks, LONGEST):
            if any(self._finds(reading, is_delta) for reading in _readings(window)):
                raise _Withhold("it holds a credential in packed form")
            self._spend(len(chunk))
            yield chunk

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise _Withhold("it unpacks to too much to look for credentials")


def _readings(window: bytes) -> Iterator[bytes]:
    """An office program breaks a word into runs wherever it likes, and has a name and its value in two cells."""
    yield window
    if b"</" in window and any(map(window.__contains__, _OFFICE_TEXT)):
        yield re.sub(rb"<[^<>]*+>", b"", re.sub(rb"</(?:\w+:p|si|is)>", b"\t", window))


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
    elif kind in _COMPRESSED_TEXT:
        yield from ((text, False) for text in _compressed_texts(stream, re.compile(_COMPRESSED_TEXT[kind])))
    elif kind in ("tar", "zip"):
        for member in (_in_tar if kind == "tar" else _in_zip)(stream):
            yield iter(partial(member.read, CHUNK_BYTES), b""), False
    else:
        yield _all_decompressed(stream, kind), False


def _compressed_texts(stream: ChunkReader, start: re.Pattern[bytes]) -> Iterator[Iterator[bytes]]:
    """A picture's notes, and all but the pictures of a PDF. A damaged one is read as far as it goes."""

    def text() -> Iterator[bytes]:
        with suppress(zlib.error):
            yield from decompressed(stream, zlib.decompressobj())

    while ahead := stream.peek(16 * HEAD_BYTES):
        found = start.search(ahead)
        passed = stream.read(found.end() if found else 15 * HEAD_BYTES)
        if found and not re.search(_PDF_PICTURE, passed[-HEAD_BYTES:], re.DOTALL):
            yield text()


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
    while (found := FORMATS.match(stream.peek(HEAD_BYTES))) and found.lastgroup == kind:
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
