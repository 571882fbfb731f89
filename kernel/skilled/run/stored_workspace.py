"""A trial's workspace on disk.

changes.tar holds what the agent wrote. workspace.json holds each entry's mode, time and hard link, the deleted
paths, and where in the iteration's one file of starting files there lies each file that set-up made, and the
original of each that the agent edited.
"""

import json
import os
from collections.abc import Iterator
from typing import Any

from skilled.contract.evidence import Evidence
from skilled.contract.file import Attributes, File
from skilled.contract.tree import Tree
from skilled.plugin.files import NANOSECONDS, tar_entry, write_atomically, write_tar
from skilled.plugin.spool import Span, Spool, whole_file

CHANGES, LISTING = "changes.tar", "workspace.json"
_NOT_IN_FORMAT_1 = b"skilled 0.1.0 stored neither links out of the workspace nor all that set-up made. Run it again"


class PreparedFiles:
    """What set-up made and the originals of edited files, for a whole iteration. Each content is in it once."""

    def __init__(self, path: str) -> None:
        self._path, self._spool, self._verified = path, Spool(path), set[tuple[int, str]]()

    def save(self, file: File) -> list[Any]:
        if file.regular and isinstance(span := self._spool.keep_once(file).content, Span):
            return [file.kind, file.sha256, span.offset, span.size]
        return [file.kind, os.fsdecode(file.data)]

    def load(self, entries: dict[str, list[Any]]) -> Iterator[tuple[str, File]]:
        """Raises ValueError for a file that is not as it was saved."""
        whole = None
        for path, (kind, text, *place) in entries.items():
            if not place:
                yield path, File(os.fsencode(text), kind)
                continue
            whole = whole or whole_file(self._path)
            file = File(Span(whole.descriptor, *place), kind)
            if (place[0], text) not in self._verified and file.sha256 != text:
                raise ValueError(f"{os.path.basename(self._path)} has changed")
            self._verified.add((place[0], text))
            yield path, file


def save_workspace(folder: str, evidence: Evidence, prepared: PreparedFiles) -> list[str]:
    """Returns the names of the files that it took."""
    written = evidence.written
    if not (written or evidence.prepared or evidence.deleted or evidence.attributes):
        return []
    listing = {
        "attributes": {path: file.attributes for path, file in written.items()} | evidence.attributes,
        "deleted": evidence.deleted,
        "not_kept": {path: os.fsdecode(file.data) for path, file in written.items() if file.kind == "listed"},
        "prepared": {path: prepared.save(file) for path, file in evidence.prepared.items()},
        "originals": {path: prepared.save(file) for path, file in evidence.originals.items()},
    }
    write_atomically(f"{folder}/{LISTING}", json.dumps(listing, separators=(",", ":")).encode())
    if not written:
        return [LISTING]
    with open(f"{folder}/{CHANGES}", "wb") as archive:
        write_tar(archive, Tree({f"written/{path}": _for_people(file) for path, file in written.items()}))
    return [LISTING, CHANGES]


def _for_people(file: File) -> File:
    """Whoever unpacks the archive gets files that they can open, and none that runs as its owner."""
    return file.with_attributes(Attributes(mtime_ns=file.mtime_ns and file.mtime_ns // NANOSECONDS * NANOSECONDS))


def load_workspace(folder: str, evidence: Evidence, prepared: PreparedFiles) -> dict[str, Any]:
    """The fields of the evidence that its line in the journal lacks. Raises OSError or ValueError."""
    if not evidence.checksums:  # Format 1 has it all in the archive.
        return _layers(f"{folder}/{CHANGES}") if os.path.exists(f"{folder}/{CHANGES}") else {}
    if LISTING not in evidence.checksums:
        return {}
    with open(f"{folder}/{LISTING}", "rb") as stream:
        listing = json.load(stream)
    attributes = listing["attributes"]
    files = _layers(f"{folder}/{CHANGES}")["written"] if CHANGES in evidence.checksums else Tree()
    files |= {path: File(os.fsencode(reason), "listed") for path, reason in listing["not_kept"].items()}
    written = Tree({path: File(file.content, file.kind, *attributes.pop(path, ())) for path, file in files.items()})
    return {
        "written": written,
        "deleted": listing["deleted"],
        "attributes": {path: Attributes(*values) for path, values in attributes.items()},
        "prepared": Tree(prepared.load(listing["prepared"])),
        "originals": Tree(prepared.load(listing.get("originals", {}))),
    }


def _layers(path: str) -> dict[str, Tree]:
    layers = {"written": Tree(), "prepared": Tree()}
    for name, file in read_stored_tar(path):
        layer, _, rest = name.partition("/")
        layers[layer].update({rest: file} if rest else {})
    return {name: tree.without_implied_folders() for name, tree in layers.items()}


def read_stored_tar(path: str) -> Iterator[tuple[str, File]]:
    """The entries of an archive of ours, less their attributes. Contents stay on disk. Raises OSError or ValueError."""
    import tarfile

    whole = whole_file(path)
    try:
        with whole.open() as stream, tarfile.open(fileobj=stream, mode="r:", encoding="utf-8") as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]
                if entry := tar_entry(member, Span(whole.descriptor, member.offset_data, member.size)):
                    yield entry[0], File(entry[1].content, entry[1].kind)
                else:
                    yield member.name, File(_NOT_IN_FORMAT_1, "listed")
            if whole.read(archive.offset, tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise ValueError(f"{os.path.basename(path)} is cut short")
    except tarfile.TarError as error:
        raise ValueError(f"{os.path.basename(path)}: {error}") from None
