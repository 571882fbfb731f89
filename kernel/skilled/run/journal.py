"""trials.jsonl. A line cut short by a crash or a full disk is ignored, so whatever was finished stays whole."""

import fcntl
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from skilled.contract.evidence import Evidence
from skilled.contract.report import Row
from skilled.contract.usage import Record
from skilled.errors import SkilledError
from skilled.plugin.documents import dotted, explain, refuse
from skilled.plugin.files import write_all

Slot = tuple[str, str]
"""A case id, and a trial's folder below the case's."""
SYNC_AFTER_MS = 1000  # Work that took this long is worth a flush to the disk itself.


class Entry(Record):
    """A line of the journal: a trial's evidence, less its transcript and files, or its row."""

    case_id: str
    slot: str
    evidence: Evidence | None = None
    row: Row | None = None


@dataclass
class Stored:
    evidence: Evidence
    row: Row | None = None


class Journal:
    """Anyone may read it; only the run that has claimed it writes."""

    def __init__(self, path: Path) -> None:
        self._path, self._appending = path, threading.Lock()
        self._descriptor: int | None = None

    def read(self) -> dict[Slot, Stored]:
        trials: dict[Slot, Stored] = {}
        for entry in self._entries():
            if entry.evidence:
                trials[entry.case_id, entry.slot] = Stored(entry.evidence)
            elif entry.row and (trial := trials.get((entry.case_id, entry.slot))):
                trial.row = entry.row
        return trials

    def lost_calls(self) -> int:
        """The calls that no evidence or row followed."""
        lost, under_way = 0, set[Slot]()
        for entry in self._entries():
            if entry.evidence or entry.row:
                under_way.discard((entry.case_id, entry.slot))
            else:
                lost += (entry.case_id, entry.slot) in under_way
                under_way.add((entry.case_id, entry.slot))
        return lost + len(under_way)

    def _entries(self) -> Iterator[Entry]:
        with open(self._path, "rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    if line.endswith(b"\n"):
                        yield Entry.model_validate_json(line)
                except ValidationError as invalid:
                    error = invalid.errors()[0]
                    raise refuse(self._path, f"is damaged: {dotted(error['loc'])} {explain(error)}", number) from None

    def claim(self) -> None:
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            raise SkilledError(f"another run is still writing to {self._path.parents[1]}") from None
        with open(descriptor, "rb", closefd=False) as lines:
            os.ftruncate(descriptor, sum(len(line) for line in lines if line.endswith(b"\n")))
        self._descriptor = descriptor

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def add_call(self, slot: Slot) -> None:
        """A line with nothing else in it. If no evidence or row follows, a call was paid for and lost."""
        self._append(Entry(case_id=slot[0], slot=slot[1]).model_dump_json(exclude_defaults=True), 0)

    def add_evidence(self, slot: Slot, evidence: Evidence) -> None:
        entry = Entry(case_id=slot[0], slot=slot[1], evidence=evidence)
        line = entry.model_dump_json(exclude={"evidence": {"transcript"}}, exclude_defaults=True)
        self._append(line, evidence.duration_ms)

    def add_row(self, slot: Slot, row: Row) -> None:
        self._append(Entry(case_id=slot[0], slot=slot[1], row=row).model_dump_json(), row.judge_duration_ms)

    def _append(self, line: str, worth_ms: int) -> None:
        assert self._descriptor is not None, "claim() comes first"
        with self._appending:
            size = os.lseek(self._descriptor, 0, os.SEEK_END)
            try:
                write_all(self._descriptor, f"{line}\n".encode())
            except OSError:
                os.ftruncate(self._descriptor, size)
                raise
        if worth_ms >= SYNC_AFTER_MS:
            os.fsync(self._descriptor)
