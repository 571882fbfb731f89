"""trials.jsonl. A line cut short by a crash or a full disk is ignored, so whatever was finished stays whole."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import to_json

from skilled.contract.evidence import Evidence
from skilled.contract.report import Row
from skilled.contract.slots import TrialPlace, arm_and_repeat
from skilled.contract.usage import Record
from skilled.errors import SkilledError
from skilled.plugin.documents import dotted, explain, refuse
from skilled.plugin.files import write_all
from skilled.plugin.locks import is_locked, open_locked
from skilled.plugin.plan import StoredTrial

SYNC_AFTER_MS = 1000  # Work that took this long is worth a flush to the disk itself.


class JournalEntry(Record):
    """A line of the journal: a trial's evidence, less its transcript and files, or its row."""

    case_id: str
    slot: str
    evidence: Evidence | None = None
    row: Row | None = None


class Journal:
    """The log of an iteration's trials. Anyone may read it; only the run that has claimed it writes."""

    def __init__(self, path: Path) -> None:
        self._path, self._appending = path, threading.Lock()
        self._descriptor: int | None = None
        self._size = 0

    def read(self) -> dict[TrialPlace, StoredTrial]:
        """The latest state of each trial."""
        trials: dict[TrialPlace, StoredTrial] = {}
        for entry in self._entries():
            if entry.evidence:
                trials[entry.case_id, entry.slot] = StoredTrial(entry.evidence)
            elif entry.row and (trial := trials.get((entry.case_id, entry.slot))):
                trial.row = entry.row
                trial.row.arm = arm_and_repeat(entry.slot)[0]  # Rows of format 1 do not name theirs.
        return trials

    def lost_calls(self) -> int:
        """The calls that no evidence or row followed."""
        lost, under_way = 0, set[TrialPlace]()
        for entry in self._entries():
            if entry.evidence or entry.row:
                under_way.discard((entry.case_id, entry.slot))
            else:
                lost += (entry.case_id, entry.slot) in under_way
                under_way.add((entry.case_id, entry.slot))
        return lost + len(under_way)

    def _entries(self) -> Iterator[JournalEntry]:
        with open(self._path, "rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    if line.endswith(b"\n"):
                        yield JournalEntry.model_validate_json(line)
                except ValidationError as invalid:
                    error = invalid.errors()[0]
                    raise refuse(self._path, f"is damaged: {dotted(error['loc'])} {explain(error)}", number) from None

    def claim(self) -> None:
        """Become its only writer, and drop a last line that was cut short."""
        descriptor = self._open_as_only_writer()
        with open(descriptor, "rb", closefd=False) as lines:
            self._size = sum(len(line) for line in lines if line.endswith(b"\n"))
        os.ftruncate(descriptor, self._size)
        self._descriptor = descriptor

    def _open_as_only_writer(self) -> int:
        """Whoever asks if a run is under way, as the review app keeps doing, holds a shared lock for a moment."""
        while True:
            with suppress(BlockingIOError):
                return open_locked(self._path, os.O_RDWR | os.O_CREAT | os.O_APPEND, wait=False)
            if is_locked(self._path):
                raise SkilledError(f"another run is still writing to {self._path.parents[1]}")
            time.sleep(0.005)

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def add_call(self, place: TrialPlace) -> None:
        """Note that a model is about to be called. If no evidence or row follows, a call was paid for and lost."""
        self._append(place, "", 0)

    def add_evidence(self, place: TrialPlace, evidence: Evidence) -> None:
        stored = evidence.model_dump_json(exclude={"transcript"}, exclude_defaults=True)
        self._append(place, f',"evidence":{stored}', evidence.duration_ms)

    def add_row(self, place: TrialPlace, row: Row) -> None:
        self._append(place, f',"row":{row.model_dump_json()}', row.judge_duration_ms)

    def _append(self, place: TrialPlace, fields: str, worth_ms: int) -> None:
        """Write a `JournalEntry`. Building that model's schema would cost a short run more than its trial does."""
        assert self._descriptor is not None, "claim() comes first"
        line = b'{"case_id":%b,"slot":%b%b}\n' % (*map(to_json, place), fields.encode())
        with self._appending:
            try:
                write_all(self._descriptor, line)
            except OSError:
                os.ftruncate(self._descriptor, self._size)
                raise
            self._size += len(line)
        if worth_ms >= SYNC_AFTER_MS:
            os.fsync(self._descriptor)
