"""A run on disk.

A trial's files are written first, then one line of the journal, which is what makes them count. A line cut
short by a crash or a full disk is ignored, so whatever was finished stays whole.
"""

import errno
import fcntl
import itertools
import json
import os
import shutil
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from pydantic import Field, JsonValue, TypeAdapter, ValidationError

from skilled.contract.evidence import Evidence, Message
from skilled.contract.report import FORMAT_VERSION, Report, Row
from skilled.contract.tree import Tree
from skilled.contract.usage import Record
from skilled.errors import SkilledError
from skilled.plugin.documents import Document, dotted, explain, refuse
from skilled.plugin.files import (
    MAX_TREE_BYTES,
    read_folder,
    read_tar,
    write_all,
    write_atomically,
    write_folder,
    write_tar,
)
from skilled.run.skill_creator import grading_json
from skilled.suite.never import ITERATION, STORE
from skilled.suite.overrides import Overrides

Slot = tuple[str, str]
"""A case id, and a trial's folder below the case's."""
SYNC_AFTER_MS = 1000  # Work that took this long is worth a flush to the disk itself.


class Manifest(Record):
    """What is known of an iteration before its first trial."""

    format_version: int = Field(FORMAT_VERSION, le=FORMAT_VERSION)
    run_id: str
    index: int
    iterations: int
    suite: str
    """The suite file, relative to the iteration's folder."""
    overrides: Overrides
    choices: dict[str, JsonValue] = Field(default_factory=dict)
    """The plan's own settings, which a resume must repeat."""
    formats: list[str] = Field(default_factory=list)
    reported: list[Slot]
    """The trials that are rows of the report, in order."""
    header: Report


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


@cache
def _transcript() -> TypeAdapter[list[Message]]:
    return TypeAdapter(list[Message])


def _read_transcript(path: Path) -> list[Message]:
    # pydantic's own parser stops at a lesser depth than it will write.
    with open(path, encoding="utf-8") as file:
        return _transcript().validate_python(json.load(file))


class Iteration:
    """One iteration-N folder. Anyone may read it; only the run that has claimed it writes."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._store = folder, folder / STORE
        self._journal: int | None = None
        self._appending = threading.Lock()

    @classmethod
    def create(cls, output_dir: Path, manifest: Manifest) -> "Iteration":
        """mkdir is atomic, so two runs at once never get the same number."""
        output_dir.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(max(numbered_folders(output_dir), default=0) + 1):
            try:
                (folder := output_dir / f"iteration-{number}").mkdir()
                break
            except FileExistsError:
                continue
        iteration = cls(folder)
        iteration._store.mkdir()
        iteration.claim()
        iteration.manifest = manifest
        write_atomically(iteration._store / "run.json", manifest.model_dump_json().encode())
        return iteration

    @property
    def is_stored(self) -> bool:
        return (self._store / "run.json").exists()

    @property
    def number(self) -> int | None:
        return int(match[1]) if (match := ITERATION.fullmatch(self.folder.name)) else None

    @cached_property
    def manifest(self) -> Manifest:
        return Document.from_json(self._store / "run.json", MAX_TREE_BYTES).read(Manifest)

    @cached_property
    def stored(self) -> dict[Slot, Stored]:
        """The latest state of each trial, as of the first time that this is read."""
        trials: dict[Slot, Stored] = {}
        for entry in self._entries():
            if entry.evidence:
                trials[entry.case_id, entry.slot] = Stored(entry.evidence)
            elif entry.row and (trial := trials.get((entry.case_id, entry.slot))):
                trial.row = entry.row
        return trials

    def _entries(self) -> Iterator[Entry]:
        with open(path := self._store / "trials.jsonl", "rb") as journal:
            for number, line in enumerate(journal, 1):
                try:
                    if line.endswith(b"\n"):
                        yield Entry.model_validate_json(line)
                except ValidationError as invalid:
                    error = invalid.errors()[0]
                    raise refuse(path, f"is damaged: {dotted(error['loc'])} {explain(error)}", number) from None

    def claim(self) -> None:
        journal = os.open(self._store / "trials.jsonl", os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o666)
        try:
            fcntl.flock(journal, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(journal)
            raise SkilledError(f"another run is still writing to {self.folder}") from None
        with open(journal, "rb", closefd=False) as lines:
            os.ftruncate(journal, sum(len(line) for line in lines if line.endswith(b"\n")))
        self._journal = journal

    def release(self) -> None:
        if self._journal is not None:
            os.close(self._journal)
            self._journal = None

    def save_evidence(self, slot: Slot, evidence: Evidence) -> None:
        folder = self._path(slot)
        _fresh_folders(os.fspath(self.folder), [slot[0], *slot[1].split("/")])
        os.mkdir(f"{folder}/outputs")
        write_atomically(f"{folder}/outputs/response.md", evidence.final_message.encode())
        write_atomically(
            f"{folder}/outputs/transcript.json", _transcript().dump_json(evidence.transcript, exclude_none=True)
        )
        try:
            write_folder(f"{folder}/outputs", evidence.artifacts)
        except OSError as error:  # The agent chose the names, and these are only copies.
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            evidence.warnings.append(f"not every artifact could be saved: {error.strerror}")
        if evidence.written or evidence.prepared:
            with open(f"{folder}/changes.tar", "wb") as archive:
                write_tar(archive, Tree({**evidence.written.under("written"), **evidence.prepared.under("prepared")}))
        line = Entry(case_id=slot[0], slot=slot[1], evidence=evidence)
        self._append(
            line.model_dump_json(exclude={"evidence": {"transcript"}}, exclude_defaults=True), evidence.duration_ms
        )

    def note_call(self, slot: Slot) -> None:
        """A line with nothing else in it. If no evidence follows, a call was paid for and lost."""
        self._append(Entry(case_id=slot[0], slot=slot[1]).model_dump_json(exclude_defaults=True), 0)

    def lost_calls(self) -> int:
        calls: Counter[Slot] = Counter()
        for entry in self._entries():
            slot = (entry.case_id, entry.slot)
            calls[slot] = max(calls[slot] - 1, 0) if entry.evidence else calls[slot] + (not entry.row)
        return calls.total()

    def save_row(self, slot: Slot, row: Row) -> None:
        write_atomically(f"{self._path(slot)}/grading.json", grading_json(row))
        self._append(Entry(case_id=slot[0], slot=slot[1], row=row).model_dump_json(), row.judge_duration_ms)

    def _append(self, line: str, worth_ms: int) -> None:
        assert self._journal is not None, "claim() comes first"
        with self._appending:
            size = os.lseek(self._journal, 0, os.SEEK_END)
            try:
                write_all(self._journal, f"{line}\n".encode())
            except OSError:
                os.ftruncate(self._journal, size)
                raise
        if worth_ms >= SYNC_AFTER_MS:
            os.fsync(self._journal)

    def evidence(self, slot: Slot) -> Evidence:
        """A trial's evidence in full, with its transcript and files."""
        folder, trees = self._path(slot), {"written": Tree(), "prepared": Tree()}
        try:
            transcript = _read_transcript(Path(folder, "outputs/transcript.json"))
        except (OSError, ValueError) as error:
            raise SkilledError(f"the transcript in {folder}/outputs is missing or damaged") from error
        if os.path.exists(f"{folder}/changes.tar"):
            with open(f"{folder}/changes.tar", "rb") as archive:
                for name, file in read_tar(archive):
                    layer, _, path = name.partition("/")
                    trees[layer].update({path: file} if path else {})
        artifacts = Tree(read_folder(f"{folder}/outputs", ("response.md", "transcript.json").__contains__))
        trees = {name: tree.without_implied_folders() for name, tree in {**trees, "artifacts": artifacts}.items()}
        return self.stored[slot].evidence.model_copy(update={"transcript": transcript, **trees})

    def can_lend(self, slot: Slot) -> bool:
        """Not if its folder was tidied away."""
        return slot in self.stored and os.path.exists(f"{self._path(slot)}/outputs/transcript.json")

    def lend(self, slot: Slot) -> Stored:
        """A trial for another run to grade: marked with its origin, and with nothing charged to that run."""
        evidence, row = self.evidence(slot), self.stored[slot].row
        evidence.reused_from = evidence.reused_from or self.folder.name
        return Stored(evidence, row and row.model_copy(update={"judge_usage": None}))

    def save_skills(self, files: Tree) -> None:
        """A regrade needs the workspace as it was, and the Skill may have been edited by then."""
        if not (path := self._store / "skills.tar").exists():
            with open(draft := path.with_suffix(".tmp"), "wb") as archive:
                write_tar(archive, files)
            os.replace(draft, path)

    def skills(self) -> Tree:
        with open(self._store / "skills.tar", "rb") as archive:
            return Tree(read_tar(archive)).without_implied_folders()

    def _path(self, slot: Slot) -> str:
        return f"{self.folder}/{slot[0]}/{slot[1]}"


def _fresh_folders(root: str, names: list[str]) -> None:
    """Make nested folders, emptying the last of whatever an earlier attempt left."""
    for depth in range(1, len(names) + 1):
        path = "/".join([root, *names[:depth]])
        try:
            os.mkdir(path)
        except FileExistsError:
            if depth == len(names):
                shutil.rmtree(path)
                os.mkdir(path)


def numbered_folders(output_dir: Path) -> dict[int, Path]:
    """Newest first."""
    names = os.listdir(output_dir) if output_dir.is_dir() else []
    found = ((int(match[1]), output_dir / name) for name in names if (match := ITERATION.fullmatch(name)))
    return dict(sorted(found, reverse=True))


def iterations_in(output_dir: Path) -> list[Iteration]:
    """The iterations that skilled stored there, newest first."""
    found = map(Iteration, numbered_folders(output_dir).values())
    return [iteration for iteration in found if iteration.is_stored]


def newest_run(output_dir: Path) -> list[Iteration]:
    """The iterations of the run that was started last, in order."""
    run: list[Iteration] = []
    for iteration in iterations_in(output_dir):
        if not run or iteration.manifest.run_id == run[0].manifest.run_id:
            run.append(iteration)
            if iteration.manifest.index == 0:
                break
    return run[::-1]
