"""Pickles that name their files by content hash, so that each file crosses to a worker once."""

import io
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from skilled.contract.tree import File, Tree
from skilled.plugin.files import MIB

SMALLEST_SHARED_BYTES = 4096
BATCH_BYTES = 8 * MIB
"""The scheduler holds a batch in memory while it passes it on."""
TreeListing = dict[str, tuple[str, Any]]


class Piece(NamedTuple):
    """A part of the content that has this hash."""

    sha256: str
    data: bytes
    is_last: bool


@dataclass
class ContentBatch:
    """Pieces of contents, and trees by their digest. A tree lists each path's hash and kind."""

    pieces: list[Piece] = field(default_factory=list)
    trees: dict[str, TreeListing] = field(default_factory=dict)

    @property
    def completes(self) -> list[str]:
        return [*(piece.sha256 for piece in self.pieces if piece.is_last), *self.trees]


@dataclass
class HashedPickle:
    """A pickle that names its trees and contents by hash, and in `needs` what those hashes stand for."""

    data: bytes
    needs: dict[str, Tree | bytes]

    def batches(self, held: set[str]) -> Iterator[ContentBatch]:
        """What a worker that has `held` still needs. A tree comes after its contents."""
        missing = {key: value for key, value in self.needs.items() if key not in held}
        wanted = [(key, content) for key, content in _contents(missing).items() if key not in held]
        batch, size = ContentBatch(), 0
        for piece in (piece for key, content in wanted for piece in _pieces(key, content)):
            if size >= BATCH_BYTES:
                yield batch
                batch, size = ContentBatch(), 0
            batch.pieces.append(piece)
            size += len(piece.data)
        batch.trees = {key: _listing(tree) for key, tree in missing.items() if isinstance(tree, Tree)}
        if missing:
            yield batch


def _pieces(sha256: str, content: bytes) -> Iterator[Piece]:
    for start in range(0, len(content) or 1, BATCH_BYTES):
        yield Piece(sha256, content[start : start + BATCH_BYTES], start + BATCH_BYTES >= len(content))


def _contents(values: dict[str, Tree | bytes]) -> dict[str, bytes]:
    trees = (value for value in values.values() if isinstance(value, Tree))
    loose = {key: value for key, value in values.items() if isinstance(value, bytes)}
    return loose | {tree.hashes[path]: file.data for tree in trees for path, file in tree.items()}


def _listing(tree: Tree) -> TreeListing:
    return {path: (tree.hashes[path], file.kind) for path, file in tree.items()}


class HashingPickler:
    """For the suite's values, which last the whole run: it remembers their hashes."""

    def __init__(self) -> None:
        self._sha256 = cache(lambda content: File(content).sha256)

    def pack(self, value: object) -> HashedPickle:
        stream = io.BytesIO()
        pickler = _Pickler(stream, self._sha256)
        pickler.dump(value)
        return HashedPickle(stream.getvalue(), pickler.needs)


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, sha256: Callable[[bytes], str]) -> None:
        super().__init__(stream)
        self._sha256, self.needs = sha256, dict[str, Tree | bytes]()

    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, Tree) and value:
            key = f"tree {value.digest}"
        elif type(value) is bytes and len(value) >= SMALLEST_SHARED_BYTES:
            key = self._sha256(value)
        else:
            return None
        self.needs[key] = value
        return key


class ContentCache(dict[str, Any]):
    """What a worker has been sent."""

    def stock(self, batch: ContentBatch) -> None:
        for piece in batch.pieces:
            self.setdefault(begun := f"begun {piece.sha256}", []).append(piece.data)
            if piece.is_last:
                self[piece.sha256] = b"".join(self.pop(begun))
        for key, listing in batch.trees.items():
            self[key] = Tree({path: File(self[sha256], kind) for path, (sha256, kind) in listing.items()})

    def unpack(self, data: bytes) -> Any:
        return _Unpickler(data, self).load()


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, cache: ContentCache) -> None:
        super().__init__(io.BytesIO(data))
        self._cache = cache

    def persistent_load(self, key: str) -> Any:
        return self._cache[key]
