"""A run on disk. A trial's files are written first, then the line of the journal that makes them count."""

import errno
import itertools
import json
import os
import shutil
from functools import cached_property
from pathlib import Path

from pydantic import Field, JsonValue

from skilled.contract.evidence import Evidence, Fault, Message, transcript_json, transcript_type
from skilled.contract.report import FORMAT_VERSION, Report, Row
from skilled.contract.tree import File, Tree
from skilled.contract.usage import Record
from skilled.errors import SkilledError
from skilled.plugin.documents import Document
from skilled.plugin.files import MAX_TREE_BYTES, read_folder, write_atomically, write_folder, write_tar
from skilled.plugin.spool import whole_file
from skilled.run.journal import Journal, Slot, Stored
from skilled.run.skill_creator import grading_json
from skilled.run.stored_workspace import PreparedFiles, load_workspace, read_stored_tar, save_workspace
from skilled.suite.never import ITERATION, STORE
from skilled.suite.overrides import Overrides

TRANSCRIPT = "outputs/transcript.json"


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
    max_trials: int | None = None
    max_cost: float | None = None
    """The run's caps, which a resume keeps or replaces."""
    reported: list[Slot]
    """The trials that are rows of the report, in order."""
    header: Report


def _read_transcript(path: Path) -> list[Message]:
    # pydantic's own parser stops at a lesser depth than it will write.
    with open(path, encoding="utf-8") as file:
        return transcript_type().validate_python(json.load(file))


class Iteration:
    """One iteration-N folder. Anyone may read it; only the run that has claimed it writes."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._store = folder, folder / STORE
        self.journal = Journal(self._store / "trials.jsonl")
        self._prepared = PreparedFiles(f"{self._store}/prepared.bin")
        self._damage: dict[Slot, str | None] = {}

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
        iteration.journal.claim()
        iteration.save_manifest(manifest)
        return iteration

    def save_manifest(self, manifest: Manifest) -> None:
        self.manifest = manifest
        write_atomically(self._store / "run.json", manifest.model_dump_json().encode())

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
        return self.journal.read()

    def save_evidence(self, slot: Slot, evidence: Evidence) -> None:
        folder = self._path(slot)
        _fresh_folders(os.fspath(self.folder), [slot[0], *slot[1].split("/")])
        os.mkdir(f"{folder}/outputs")
        write_atomically(f"{folder}/outputs/response.md", evidence.final_message.encode())
        write_atomically(f"{folder}/{TRANSCRIPT}", transcript := transcript_json(evidence.transcript))
        try:
            write_folder(f"{folder}/outputs", evidence.artifacts.without_attributes())
        except OSError as error:  # The agent chose the names, and these are only copies.
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            evidence.warnings.append(f"not every artifact could be saved: {error.strerror}")
        saved = save_workspace(folder, evidence, self._prepared)
        evidence.checksums = {TRANSCRIPT: File(transcript).sha256} | {
            name: _sha256(f"{folder}/{name}") for name in saved
        }
        self.journal.add_evidence(slot, evidence)

    def save_row(self, slot: Slot, row: Row) -> None:
        write_atomically(f"{self._path(slot)}/grading.json", grading_json(row))
        self.journal.add_row(slot, row)

    def evidence(self, slot: Slot) -> Evidence:
        """A trial's evidence with its transcript and files. Raises `SkilledError` unless all of it is there."""
        folder, evidence = self._path(slot), self.stored[slot].evidence
        try:
            if changed := [
                name for name, sha256 in evidence.checksums.items() if _sha256(f"{folder}/{name}") != sha256
            ]:
                raise ValueError(f"{changed[0]} has changed")
            fields = load_workspace(folder, evidence, self._prepared)
            fields["transcript"] = _read_transcript(Path(folder, TRANSCRIPT))
            artifacts = Tree(read_folder(f"{folder}/outputs", ("response.md", "transcript.json").__contains__))
        except FileNotFoundError as error:
            gone = os.path.relpath(error.filename, self.folder) if os.path.isdir(folder) else "/".join(slot)
            raise SkilledError(f"the stored work is not whole: {gone} is gone from {self.folder.name}") from None
        except (OSError, ValueError) as error:
            place = "/".join([self.folder.name, *slot])
            raise SkilledError(f"the stored work in {place} is damaged: {error!s:.200}") from None
        return evidence.model_copy(update=fields | {"artifacts": artifacts.without_implied_folders()})

    def damage(self, slot: Slot) -> str | None:
        """Why a stored trial's work cannot be graded again, if it cannot."""
        if slot not in self._damage:
            try:
                self.evidence(slot)
                self._damage[slot] = None
            except SkilledError as error:
                self._damage[slot] = str(error)
        return self._damage[slot]

    def give_up_damaged_work(self) -> None:
        """For a resume: a trial that has no grade yet, and whose work is damaged, has to be run again."""
        for slot, stored in self.stored.items():
            if (not stored.row or stored.row.is_missing) and (damage := self.damage(slot)):
                stored.evidence.fault = Fault(cause="infrastructure", message=damage)

    def can_lend(self, slot: Slot) -> bool:
        return slot in self.stored and not self.damage(slot)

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
            write_atomically(path.with_suffix(".sha256"), _sha256(str(draft)).encode())
            os.replace(draft, path)

    def skills(self) -> Tree:
        path, checksum = str(self._store / "skills.tar"), self._store / "skills.sha256"
        try:
            if checksum.exists() and checksum.read_text() != _sha256(path):
                raise ValueError("it has changed")
            return Tree(
                {name: File(file.data, file.kind) for name, file in read_stored_tar(path)}
            ).without_implied_folders()
        except (OSError, ValueError) as error:
            raise SkilledError(f"the Skill that was stored in {path} is missing or damaged: {error}") from None

    def _path(self, slot: Slot) -> str:
        return f"{self.folder}/{slot[0]}/{slot[1]}"


def _sha256(path: str) -> str:
    return File(whole_file(path)).sha256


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
