"""Searching all the trials of a report, whether or not they have been opened."""

import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from skilled.contract.dependencies import without_dependencies
from skilled.contract.evidence import Evidence
from skilled.contract.report import Row
from skilled.contract.tree import File
from skilled.errors import SkilledError, printable
from skilled.plugin import Results
from skilled_plugins.pages.files import LONGEST_READ_BYTES
from skilled_plugins.pages.trials import MOST_FILES, conversation, notices_of
from skilled_plugins.previews import is_document, text_of
from skilled_plugins.previews.documents import MOST_BYTES
from skilled_plugins.view_model.checks import check_groups

MOST_CHARACTERS = 128_000_000
"""Of conversations and files, for one report."""
STEP_SECONDS = 0.02


@dataclass(slots=True)
class IndexedTrial:
    """A trial, with its place in the page and as much of its text as has been read."""

    case: str
    side: int
    number: int
    row: Row
    results: Results
    text: str = ""
    lower: str = ""

    def add(self, *texts: str) -> None:
        self.text = "\n".join([self.text, *texts])
        self.lower = self.text.lower()


class SearchIndex:
    """It has prompts and answers at once. The rest is read in steps, between a page's requests."""

    def __init__(self, trials: Iterable[IndexedTrial]) -> None:
        self._trials, self._lock = list(trials), threading.Lock()
        self._read, self._left_out, self._room = 0, 0, MOST_CHARACTERS
        for trial in self._trials:
            trial.add(trial.row.response, trial.row.prompt)

    @property
    def progress(self) -> dict[str, int]:
        """`leftOut` counts the trials whose work is damaged, or for which there was no room."""
        return {"read": self._read, "total": len(self._trials), "leftOut": self._left_out}

    def read_more(self) -> None:
        with self._lock:
            deadline = time.monotonic() + STEP_SECONDS
            while self._read < len(self._trials) and time.monotonic() < deadline:
                trial = self._trials[self._read]
                trial.add(*_of_checks(trial.row))
                self._left_out += not self._add_work(trial)
                self._read += 1

    def search(self, words: Sequence[str], most_excerpts: int) -> Iterator[tuple[str, int, int, list[str], str | None]]:
        """The trials that hold any of some lower-case words: each one's place, which words, and the text around one.

        The page shows that text once for each case, and asks `excerpts` for those of later cases.
        """
        shown = None
        for trial in self._trials:
            if found := [word for word in words if word in trial.lower]:
                has_excerpt = most_excerpts > 0 and trial.case != shown
                yield trial.case, trial.side, trial.number, found, _around(trial, found[0]) if has_excerpt else None
                shown, most_excerpts = trial.case, most_excerpts - has_excerpt

    def excerpts(self, words: Sequence[str], cases: Sequence[str]) -> list[str]:
        """The text around the first hit in each of some cases."""
        found = dict.fromkeys(cases, "")
        for trial in self._trials:
            if found.get(trial.case) == "":
                found[trial.case] = next((_around(trial, word) for word in words if word in trial.lower), "")
        return [found[case] for case in cases]

    def _add_work(self, trial: IndexedTrial) -> bool:
        if self._room <= 0:
            return False
        try:
            evidence, texts = trial.results.evidence(trial.row), []
            for text in _of_work(trial.row, evidence):
                texts.append(text)
                self._room -= len(text)
                if self._room <= 0:
                    break
        except (SkilledError, OSError):
            return False
        trial.add(*texts)
        return self._room > 0


def _around(trial: IndexedTrial, word: str) -> str:
    at = trial.lower.find(word)
    start = max(at - 40, 0)
    line = trial.text[max(start, trial.text.rfind("\n", start, at) + 1) : at + 120].partition("\n")[0]
    return line if line.isprintable() else printable(line)


def _of_checks(row: Row) -> Iterator[str]:
    yield from (notice.text for notice in notices_of(row))
    for group in check_groups(row):
        yield from group.notes
        yield from (text for check in group.checks for text in (check.expected, check.found))


def _of_work(row: Row, evidence: Evidence | None) -> Iterator[str]:
    for step in conversation(row, evidence):
        yield f"{step.label} {step.text}" if step.kind == "tool" else step.text
    if evidence and (evidence.written or evidence.deleted):
        yield from evidence.deleted[:MOST_FILES]
        for path, file in without_dependencies(evidence.written).items():
            yield path
            yield (text := _text(path, file))
            if original := evidence.originals.get(path):  # A diff shows the lines that were removed.
                kept = set(text.splitlines())
                yield from (line for line in _text(path, original).splitlines() if line not in kept)


def _text(path: str, file: File) -> str:
    if file.regular and not (is_document(path) and file.size > MOST_BYTES):
        with suppress(SkilledError), file.open() as stream:
            return text_of(path, stream.read(MOST_BYTES if is_document(path) else LONGEST_READ_BYTES)) or ""
    return ""
