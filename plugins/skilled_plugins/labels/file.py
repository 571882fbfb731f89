"""labels.jsonl: a line for each label. Lines are only added, and their order does not matter."""

import codecs
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import AwareDatetime, ValidationError

from skilled.contract.folders import labels_file
from skilled.contract.scoring import SCORING_VERSION
from skilled.contract.usage import Record
from skilled.errors import Problem
from skilled.plugin.documents import display_path, dotted, explain, refuse
from skilled.plugin.files import MIB, write_all
from skilled.plugin.locks import locked
from skilled.plugin.skill_md import skill_around
from skilled.plugin.sources import read_file
from skilled_plugins.labels.checks import CheckKind, TrialCheck, Truth

MAX_FILE_BYTES = 64 * MIB
_CONFLICT_MARKS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")
_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
LabelKey = tuple[str, str, str | None]


class Label(Record):
    """What a person holds to be true of one criterion and one piece of an agent's work."""

    scoring_version: str = SCORING_VERSION
    """That of the check's id. It comes first, as the mark that keeps a file from being installed with a Skill."""
    time: AwareDatetime
    case_id: str
    work: str
    """The trial's `sample_id`, which stays the same through regrades and reuse."""
    check: str
    settings: str | None = None
    kind: CheckKind = "rule"
    text: str = ""
    """These four are the `TrialCheck`'s."""
    verdict: Truth | None
    """The person's. None withdraws an earlier label."""
    machine_verdict: Truth | None = None
    """As it stood when the label was made."""
    note: str = ""
    arm: str = ""
    found_in: str = ""
    """The iteration's folder in which it was made, relative to the labels file. It is only where to look first."""

    @property
    def key(self) -> LabelKey:
        return self.work, self.check, self.settings


@dataclass(frozen=True)
class Labels:
    """The latest word on each check, from one file or more. Iterating gives the labels that stand, oldest first."""

    latest: Mapping[LabelKey, Label] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    """What could not be read, and was left out."""

    def __iter__(self) -> Iterator[Label]:
        return (label for label in self.latest.values() if label.verdict)

    def of(self, work: str | None, check: TrialCheck) -> Label | None:
        """The label that stands on a check of the trial with this `sample_id`."""
        label = self.last_word(work or "", check)
        return label if label and label.verdict else None

    def last_word(self, work: str, check: TrialCheck) -> Label | None:
        """The same, or its withdrawal. A label from a run that stored no gate's settings holds for any."""
        found = (self.latest.get((work, check.id, settings)) for settings in (check.settings, None))
        return max(filter(None, found), key=lambda label: label.time, default=None)


def labels_path(suite_file: Path) -> Path:
    """The labels file of a suite. It need not exist."""
    suite_file = suite_file.resolve()
    return labels_file(suite_file, skill_around(suite_file.parent))


def read_labels(*paths: Path) -> Labels:
    """The labels in some files. One that is missing has none, and what cannot be read is among the `problems`."""
    found = [each for path in paths if os.path.lexists(path) for each in _entries(path)]
    labels = sorted((each for each in found if isinstance(each, Label)), key=lambda label: label.time)
    newest = {label.key: label for label in labels}
    latest = {label.key: label for label in labels if newest[label.key] is label}
    return Labels(latest, [each for each in found if isinstance(each, Problem)])


def _entries(path: Path) -> Iterator[Label | Problem]:
    name = display_path(path)
    try:
        source = read_file(path, MAX_FILE_BYTES)
        if source.startswith(_UTF16):
            raise ValueError("is UTF-16; save it as UTF-8")
    except ValueError as error:
        yield Problem(name, None, str(error))
        return
    # Each line is decoded by itself, since one may have been cut in the middle of a letter.
    for number, line in enumerate(source.splitlines(), 1):
        if (line := line.removeprefix(codecs.BOM_UTF8).strip()) and not line.startswith(_CONFLICT_MARKS):
            try:
                yield Label.model_validate_json(line)
            except ValidationError as invalid:
                first = invalid.errors()[0]
                why = f"{dotted(first['loc'])} {explain(first)}" if first["loc"] else "it is not a whole JSON object"
                yield Problem(name, number, f"is left out: {why}")


def append_line(path: Path, line: str) -> None:
    """Add a line to a file that others may be adding to, after a last line that may be cut short."""
    if path.is_symlink():
        raise refuse(path, "is a link, and skilled does not write through one")
    with locked(path, os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW) as descriptor:
        if os.pread(descriptor, 2, 0) in _UTF16:
            raise refuse(path, "is UTF-16; save it as UTF-8")
        size = os.fstat(descriptor).st_size
        gap = b"" if os.pread(descriptor, 1, max(size - 1, 0)) in (b"", b"\n") else b"\n"
        write_all(descriptor, gap + line.encode() + b"\n")
        os.fsync(descriptor)
