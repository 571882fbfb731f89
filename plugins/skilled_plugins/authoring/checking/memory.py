"""The answers that judges gave to earlier checks, so that no question is paid for twice."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from skilled.contract.report import Grading
from skilled.contract.usage import Record, Usage
from skilled.errors import SkilledError
from skilled.plugin import Say
from skilled.plugin.documents import display_path
from skilled.plugin.files import MIB
from skilled.plugin.sources import read_file
from skilled_plugins.authoring.checking.probe import JudgeAnswer
from skilled_plugins.labels.file import append_line

KEPT_DAYS = 30
"""A model's name may come to mean another model."""
MAX_FILE_BYTES = 256 * MIB


class _Entry(Record):
    """A line of the file."""

    grading: Grading
    usage: Usage | None = None
    question: str
    asking: int
    judge: str
    applied: str
    """A digest of how the judge's engine really ran: its version, model and address."""
    time: float


class Memory:
    """Answers by their question and the number of the asking. Each repeat is an answer of its own."""

    def __init__(self, say: Say, fresh: bool) -> None:
        self._say, self._fresh = say, fresh
        self._entries: dict[tuple[str, int], dict[str, _Entry]] = {}
        self._prices: dict[str, list[float]] = {}
        self._read: set[Path] = set()
        self._unwritable: set[Path] = set()

    def read(self, files: Sequence[Path]) -> None:
        oldest = time.time() - KEPT_DAYS * 24 * 3600
        for entry in (entry for file in files if file not in self._read for entry in _entries(file)):
            if entry.usage and entry.usage.cost_usd is not None:
                self._prices.setdefault(entry.judge, []).append(entry.usage.cost_usd)
            if entry.time >= oldest and entry.grading.status in ("PASS", "FAIL") and not self._fresh:
                self._entries.setdefault((entry.question, entry.asking), {})[entry.applied] = entry
        self._read.update(files)

    def find(self, question: str, asking: int, applied: str | None) -> JudgeAnswer | None:
        """A dry run does not know how the engine would run, and takes any."""
        entries = self._entries.get((question, asking), {})
        entry = entries.get(applied) if applied else next(iter(entries.values()), None)
        return JudgeAnswer(entry.grading, entry.usage) if entry else None

    def add(self, file: Path | None, question: str, asking: int, judge: str, applied: str, answer: JudgeAnswer) -> None:
        entry = _Entry(
            question=question, asking=asking, judge=judge, applied=applied, time=time.time(), **answer._asdict()
        )
        self._entries.setdefault((question, asking), {})[applied] = entry
        if not file or file in self._unwritable:
            return
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            append_line(file, entry.model_dump_json(exclude_none=True))
        except (OSError, SkilledError) as error:
            self._unwritable.add(file)
            self._say(
                f"the judges' answers cannot be kept in {display_path(file)}, so they will be asked again: {error}"
            )

    def usd_per_call(self, judge: str) -> float | None:
        prices = self._prices.get(judge)
        return sum(prices) / len(prices) if prices else None


def _entries(file: Path) -> Iterator[_Entry]:
    """What cannot be read is only asked again."""
    with suppress(ValueError):
        for line in read_file(file, MAX_FILE_BYTES).splitlines():
            with suppress(ValidationError):
                yield _Entry.model_validate_json(line)
