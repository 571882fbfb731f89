"""A run on disk. A trial's files are written first, then the line of the journal that makes them count."""

import errno
import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from skilled.contract.evidence import Evidence, Fault, Message, transcript_json, transcript_type
from skilled.contract.folders import ITERATION, JOURNAL, MANIFEST, STORE
from skilled.contract.report import Row
from skilled.contract.slots import TrialPlace
from skilled.contract.tree import File, Tree
from skilled.errors import SkilledError
from skilled.plugin.documents import Document
from skilled.plugin.files import (
    MAX_TREE_BYTES,
    read_folder,
    write_all,
    write_atomically,
    write_folder,
    write_new,
    write_tar,
)
from skilled.plugin.plan import Manifest, StoredTrial
from skilled.plugin.skill_layout import SkillLayout
from skilled.plugin.spool import IN_MEMORY_BYTES, whole_file
from skilled.run.journal import Journal
from skilled.run.migration import FORMAT_1_SKILLS, read_manifest
from skilled.run.stored_workspace import PreparedFiles, load_workspace, read_stored_tar, save_workspace

TRANSCRIPT = "outputs/transcript.json"
ARTIFACT_FOLDERS = ("artifacts", "workspace")
PROBE_BYTES = 8 * 1024


class Iteration:
    """One iteration-N folder. Anyone may read it; only the run that has claimed it writes."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._store = folder, folder / STORE
        self.journal = Journal(self.folder / JOURNAL)
        self._prepared = PreparedFiles(f"{self._store}/prepared.bin")
        self.trial_files: Callable[[Row], Mapping[str, bytes]] = lambda row: {}
        """Gives the files that renderers keep in a trial's folder."""
        self._damage: dict[TrialPlace, str | None] = {}

    @classmethod
    def create(cls, output_dir: Path, manifest: Manifest) -> "Iteration":
        """Make and claim the next iteration-N. mkdir is atomic, so two runs at once never get the same number."""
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
        write_atomically(self.folder / MANIFEST, manifest.model_dump_json().encode())

    @property
    def is_stored(self) -> bool:
        return (self.folder / MANIFEST).exists()

    @property
    def number(self) -> int | None:
        return int(match[1]) if (match := ITERATION.fullmatch(self.folder.name)) else None

    @cached_property
    def manifest(self) -> Manifest:
        return read_manifest(Document.from_json(self.folder / MANIFEST, MAX_TREE_BYTES))

    @property
    def suite_file(self) -> Path:
        return Path(os.path.normpath(self.folder.resolve() / self.manifest.suite))

    @cached_property
    def stored(self) -> dict[TrialPlace, StoredTrial]:
        """The latest state of each trial, as of the first time that this is read."""
        return self.journal.read()

    def save_evidence(self, place: TrialPlace, evidence: Evidence) -> None:
        """Store the agent's work, in place of that of an earlier attempt."""
        folder = self._path(place)
        _fresh_folders(os.fspath(self.folder), [place[0], *place[1].split("/")])
        os.mkdir(f"{folder}/outputs")
        write_new(f"{folder}/outputs/response.md", evidence.final_message.encode())
        write_new(f"{folder}/{TRANSCRIPT}", transcript := transcript_json(evidence.transcript))
        try:
            if evidence.artifacts:
                write_folder(f"{folder}/outputs", evidence.artifacts.without_attributes())
            if evidence.written:
                from skilled.run.outputs import copies_for_people

                ours = ("response.md", "transcript.json", *ARTIFACT_FOLDERS)
                write_folder(f"{folder}/outputs", copies_for_people(evidence.written, ours))
        except OSError as error:  # The agent chose the names, and these are only copies.
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            evidence.warnings.append(f"not every artifact could be saved: {error.strerror}")
        saved = save_workspace(folder, evidence, self._prepared)
        evidence.checksums = {TRANSCRIPT: File(transcript).sha256} | {
            name: _sha256(f"{folder}/{name}") for name in saved
        }
        self.journal.add_evidence(place, evidence)

    def save_row(self, place: TrialPlace, row: Row) -> None:
        """Store a trial's row, and the files that renderers make of it."""
        for name, data in self.trial_files(row).items():
            write_atomically(f"{self._path(place)}/{name}", data)
        self.journal.add_row(place, row)

    def evidence(self, place: TrialPlace) -> Evidence:
        """A trial's evidence with its transcript and files. Raises `SkilledError` unless all of it is there."""
        folder = self._path(place)
        with self._reading(place):
            fields = {"transcript": self._transcript(place), **self._workspace(place)}
            artifacts = Tree(read_folder(f"{folder}/outputs", lambda path: path.split("/")[0] not in ARTIFACT_FOLDERS))
        fields["artifacts"] = artifacts.without_implied_folders()
        return self.stored[place].evidence.model_copy(update=fields)

    def damage(self, place: TrialPlace) -> str | None:
        """Why a stored trial's work cannot be graded again, if it cannot."""
        if place not in self._damage:
            try:
                if TRANSCRIPT in self.stored[place].evidence.checksums:
                    with self._reading(place):
                        self._checked_file(place, TRANSCRIPT)
                        self._workspace(place)
                else:  # Only reading it can show that it is whole.
                    self.evidence(place)
                self._damage[place] = None
            except SkilledError as error:
                self._damage[place] = str(error)
        return self._damage[place]

    def _transcript(self, place: TrialPlace) -> list[Message]:
        # pydantic's own parser stops at a lesser depth than it will write.
        return transcript_type().validate_python(json.loads(self._checked_file(place, TRANSCRIPT).data.decode()))

    def _workspace(self, place: TrialPlace) -> dict[str, Any]:
        evidence = self.stored[place].evidence
        for name in evidence.checksums:
            if name != TRANSCRIPT:
                self._checked_file(place, name)
        return load_workspace(self._path(place), evidence, self._prepared)

    def _checked_file(self, place: TrialPlace, name: str) -> File:
        """One of a trial's files. Raises ValueError if it is not as it was stored."""
        content = whole_file(f"{self._path(place)}/{name}")
        file = File(content if content.size > IN_MEMORY_BYTES else content.read(0, content.size))
        if (sha256 := self.stored[place].evidence.checksums.get(name)) and file.sha256 != sha256:
            raise ValueError(f"{name} has changed")
        return file

    @contextmanager
    def _reading(self, place: TrialPlace) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            gone = os.path.relpath(error.filename, self.folder) if os.path.isdir(self._path(place)) else "/".join(place)
            raise SkilledError(f"the stored work is not whole: {gone} is gone from {self.folder.name}") from None
        except (OSError, ValueError) as error:
            where = "/".join([self.folder.name, *place])
            raise SkilledError(f"the stored work in {where} is damaged: {error!s:.200}") from None

    def mark_damaged_work(self) -> None:
        """For a resume: a trial that has no grade yet, and whose work is damaged, has to be run again."""
        for place, stored in self.stored.items():
            if (not stored.row or stored.row.is_missing) and (damage := self.damage(place)):
                stored.evidence.fault = Fault(cause="infrastructure", message=damage)

    def export_trial(self, place: TrialPlace) -> StoredTrial:
        """A trial for another run to grade: marked with its origin, and with nothing charged to that run."""
        evidence, row = self.evidence(place), self.stored[place].row
        evidence.reused_from = evidence.reused_from or self.folder.name
        return StoredTrial(evidence, row and row.model_copy(update={"judge_usage": None}))

    def save_skills(self, arm_id: str, files: Tree) -> None:
        """Store the Skills of an arm, unless they are there already."""
        if not (path := self._store / f"skills-{arm_id}.tar").exists():
            if withheld := {name: file.data.decode() for name, file in files.items() if file.kind == "listed"}:
                write_atomically(path.with_suffix(".withheld"), json.dumps(withheld).encode())
            with open(draft := path.with_suffix(".tmp"), "wb") as archive:
                write_tar(archive, files)
            write_atomically(path.with_suffix(".sha256"), _sha256(str(draft)).encode())
            os.replace(draft, path)

    def skills(self, arm_id: str) -> SkillLayout:
        """The Skills of an arm, as they were installed."""
        arm = next((arm for arm in self.manifest.header.arms if arm.id == arm_id), None)
        path, older = self._store / f"skills-{arm_id}.tar", self._store / FORMAT_1_SKILLS
        path = older if arm and arm.role == "candidate" and older.exists() else path
        try:
            if (checksum := path.with_suffix(".sha256")).exists() and checksum.read_text() != _sha256(str(path)):
                raise ValueError("it has changed")
            files = Tree({name: File(file.data, file.kind) for name, file in read_stored_tar(str(path))})
            if (withheld := path.with_suffix(".withheld")).exists():
                files.update(
                    {name: File(why.encode(), "listed") for name, why in json.loads(withheld.read_text()).items()}
                )
        except (OSError, ValueError) as error:
            raise SkilledError(f"the Skill that was stored in {path} is missing or damaged: {error}") from None
        return SkillLayout(files.without_implied_folders(), arm.skill_folders if arm else {})

    def _path(self, place: TrialPlace) -> str:
        return f"{self.folder}/{place[0]}/{place[1]}"


def require_room(output_dir: Path) -> None:
    """Refuse a folder that cannot be written to, or a round of trials would be paid for and lost."""
    try:
        output_dir.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=output_dir, buffering=0) as probe:
            write_all(probe.fileno(), bytes(PROBE_BYTES))
    except OSError as error:
        raise SkilledError(
            f"cannot write to {output_dir}: {error.strerror}. Put that right, or use --output-dir"
        ) from None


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
    """The iteration-N folders by number, newest first."""
    names = os.listdir(output_dir) if output_dir.is_dir() else []
    found = ((int(match[1]), output_dir / name) for name in names if (match := ITERATION.fullmatch(name)))
    return dict(sorted(found, reverse=True))


def iterations_in(output_dir: Path) -> list[Iteration]:
    """The iterations that skilled stored there, newest first."""
    found = map(Iteration, numbered_folders(output_dir).values())
    return [iteration for iteration in found if iteration.is_stored]
