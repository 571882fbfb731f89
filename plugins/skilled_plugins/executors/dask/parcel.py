"""Pickles that name their files by content hash, so that each file crosses to a worker once."""

import io
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from skilled.contract.tree import File, Tree
from skilled.plugin.files import MIB

SMALLEST_SHARED_BYTES = 4096
SHIPMENT_BYTES = 16 * MIB
"""The scheduler holds a shipment in memory while it passes it on."""
Listing = dict[str, tuple[str, Any]]


@dataclass
class Shipment:
    """Contents by their SHA-256, and trees by their digest. A tree lists each path's hash and kind."""

    contents: dict[str, bytes] = field(default_factory=dict)
    trees: dict[str, Listing] = field(default_factory=dict)


@dataclass
class Parcel:
    data: bytes
    needs: dict[str, Tree | bytes]

    def shipments(self, held: set[str]) -> Iterator[Shipment]:
        """What a worker that has `held` still needs. A tree comes after its contents."""
        missing = {key: value for key, value in self.needs.items() if key not in held}
        shipment, size = Shipment(), 0
        for key, content in _contents(missing).items():
            if size > SHIPMENT_BYTES:
                yield shipment
                shipment, size = Shipment(), 0
            if key not in held:
                shipment.contents[key], size = content, size + len(content)
        shipment.trees = {key: _listing(tree) for key, tree in missing.items() if isinstance(tree, Tree)}
        if shipment.contents or shipment.trees:
            yield shipment


def _contents(values: dict[str, Tree | bytes]) -> dict[str, bytes]:
    trees = (value for value in values.values() if isinstance(value, Tree))
    loose = {key: value for key, value in values.items() if isinstance(value, bytes)}
    return loose | {tree.hashes[path]: file.data for tree in trees for path, file in tree.items()}


def _listing(tree: Tree) -> Listing:
    return {path: (tree.hashes[path], file.kind) for path, file in tree.items()}


class Packer:
    """For the suite's values, which last the whole run: it remembers their hashes."""

    def __init__(self) -> None:
        self._sha256 = cache(lambda content: File(content).sha256)

    def pack(self, value: object) -> Parcel:
        stream = io.BytesIO()
        pickler = _Pickler(stream, self._sha256)
        pickler.dump(value)
        return Parcel(stream.getvalue(), pickler.needs)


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


class Shelf(dict[str, Any]):
    """What a worker has been sent."""

    def stock(self, shipment: Shipment) -> None:
        self.update(shipment.contents)
        for key, listing in shipment.trees.items():
            self[key] = Tree({path: File(self[sha256], kind) for path, (sha256, kind) in listing.items()})

    def unpack(self, data: bytes) -> Any:
        return _Unpickler(data, self).load()


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, shelf: Shelf) -> None:
        super().__init__(io.BytesIO(data))
        self._shelf = shelf

    def persistent_load(self, key: str) -> Any:
        return self._shelf[key]
