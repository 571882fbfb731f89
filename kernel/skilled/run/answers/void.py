"""Voiding a trial whose transcript shows that it read the answers.

Neither half of a tool call proves that. A path that was named may have been refused or only listed, and honest work
prints the very text that the answers hold. So it takes both: a call that reaches a hidden file, and a result that shows
text of that file which the agent had from nowhere else.
"""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from skilled.contract.evidence import Evidence, FaultError, ToolCall, ToolResult
from skilled.plugin.documents import texts_in
from skilled.plugin.files import MIB
from skilled.plugin.sandbox import Sandbox
from skilled.plugin.sources import read_file
from skilled.plugin.trial import Trial
from skilled.run.answers.hidden import is_in_any
from skilled.run.answers.reach import CallFollower, PathsNamed
from skilled.run.answers.skill_text import has_read_the_skill
from skilled.run.answers.words import MIN_PART_CHARACTERS, words_of

MAX_FILE_BYTES = 4 * MIB
MAX_FILES = 2000
MAX_LINES = 2000
_LINE_NUMBER = re.compile(r"^\s*\d+(?:[:\t→-]|\| )")
_PATH_AND_TEXT = re.compile(r"([^:\0]{1,1000}):(.+)")
_REFUSAL = re.compile(r"no such file|permission denied|not permitted|does not exist|is denied", re.IGNORECASE)
_CHECK = re.compile(r"""\b(must_\w+|should_trigger|criteria|output_contains|expected_output|rubric_id)["']?:""")


def void_if_answers_were_read(evidence: Evidence, trial: Trial, sandbox: Sandbox, hidden: Sequence[str]) -> None:
    """Make a trial missing data if it read a hidden file, or the Skill that it was to lack.

    The workspace must still be there, for the links in it.
    """
    if evidence.fault and evidence.fault.kind == "infrastructure":
        return
    search = _TranscriptSearch(trial, sandbox, frozenset(hidden)) if hidden and sandbox.on_host else None
    if search and (path := search.first_answer(evidence)):
        reason = f"the agent read {path}, which is part of the suite or of its results. "
        reason += "Run it in a sandbox that isolates"
    elif trial.arm.role == "baseline" and has_read_the_skill(evidence, trial):
        reason = (
            "the agent was to go without the Skill, but a tool showed it the text of SKILL.md. Remove the copy that "
            "it found, or keep it from that host with network_policy: allow_declared"
        )
    else:
        return
    evidence.fault = FaultError("infrastructure", f"the trial is void: {reason}").fault
    evidence.skill_activation = "unknown"  # Or a trigger test would still be scored.


class _TranscriptSearch:
    """Goes through one transcript in order, for a tool result that shows a hidden file."""

    def __init__(self, trial: Trial, sandbox: Sandbox, hidden: frozenset[str]) -> None:
        self._trial, self._hidden, self._workspace = trial, hidden, sandbox.workspace
        self._follower = CallFollower(sandbox.workspace, sandbox.home, trial.arm.engine.conventions)
        self._said: list[str] = []
        self._opened: set[str] = set()

    def first_answer(self, evidence: Evidence) -> str | None:
        if not any(message.tool_result for message in evidence.transcript):
            return None
        reaches: dict[str, PathsNamed] = {}
        for message in evidence.transcript:
            if call := message.tool_call:
                reaches[call.id] = self._follow(call)
            elif result := message.tool_result:
                latest = next(reversed(reaches.values()), PathsNamed(folders=[self._workspace]))
                if path := next(self._answers_in(result, message.content, reaches.get(result.call_id, latest)), None):
                    return path
            else:
                self._said.append(words_of(message.content or ""))
        return None

    def _follow(self, call: ToolCall) -> PathsNamed:
        self._said += map(words_of, texts_in(call.arguments))
        return self._follower.follow(call)

    def _answers_in(self, result: ToolResult, content: str | None, reach: PathsNamed) -> Iterator[str]:
        texts = [*texts_in(result.content), content or ""]
        named = {path for path in reach.opened if self._is_answer(path)}
        # Most calls come near no hidden file. Only a path's label or a check could then show one, and each has a colon.
        if not (named or reach.searched):
            lines = list(islice(_lines(texts, holding=":"), MAX_LINES))
            if not _CHECK.search("\n".join(lines)):
                yield from self._labelled(lines, reach)
                return
        lines = list(islice(_lines(texts), MAX_LINES))
        refusals = [line for line in lines if _REFUSAL.search(line)]
        shown = [line for line in lines if not _REFUSAL.search(line)]
        opened = {path for path in named if not any(os.path.basename(path) in line for line in refusals)}
        failed = result.status == "error"
        self._said += map(words_of, named)
        yield from self._labelled(lines, reach)
        for path in sorted(opened):
            if self._shows(path, shown, in_part=not failed) or (not failed and self._was_copied(path, reach)):
                yield path
        yield from self._searched(shown, reach.searched)
        self._opened |= opened
        if any(map(_CHECK.search, shown)):
            yield from self._shown_whole(shown)

    def _is_answer(self, path: str) -> bool:
        return is_in_any(path, self._hidden) and os.path.isfile(path)

    def _labelled(self, lines: Sequence[str], reach: PathsNamed) -> Iterator[str]:
        """A search puts the file's path before each line, wherever it started."""
        by_label: dict[str, list[re.Match[str]]] = {}
        for match in filter(None, map(_PATH_AND_TEXT.fullmatch, lines)):
            by_label.setdefault(match[1], []).append(match)
        for label, matches in by_label.items():
            for path in filter(self._is_answer, reach.locate(label)):
                if self._shows(path, [match[2] for match in matches if not _REFUSAL.search(match[0])]):
                    yield path

    def _shows(self, path: str, lines: Sequence[str], in_part: bool = True) -> bool:
        text = _text(path)
        whole_lines, all_words = {*map(words_of, text.splitlines())}, words_of(text)
        found = {
            words
            for words in _spellings(lines)
            if words in whole_lines or (in_part and len(words.strip()) >= MIN_PART_CHARACTERS and words in all_words)
        }
        return bool(self._unexplained(found))

    def _was_copied(self, path: str, reach: PathsNamed) -> bool:
        """The call also names a file in the workspace, which now has the same text."""
        text, copies = _text(path), (each for each in reach.opened if is_in_any(each, [self._workspace]))
        places = (f"{each}/{os.path.basename(path)}" if os.path.isdir(each) else each for each in copies)
        is_copied = text.strip() and any(not os.path.islink(place) and _text(place) == text for place in places)
        return bool(is_copied and self._unexplained({words_of(text)}))

    def _searched(self, lines: Sequence[str], folders: Collection[str]) -> Iterator[str]:
        """For a search that prints no paths: it shows a check, or nothing that is not in a hidden file."""
        below = [path for path in self._hidden if is_in_any(path, folders)]
        roots = sorted({*below, *(folder for folder in folders if is_in_any(folder, self._hidden))})
        if not (roots and (left := self._unexplained({*map(words_of, lines)} - {words_of("")}))):
            return
        checks = {words_of(line) for line in lines if _CHECK.search(line)}
        if is_in_any(self._workspace, folders):
            left -= {words for path in _files([self._workspace]) for words in map(words_of, _text(path).splitlines())}
        own_case = str(self._trial.case.file)
        for path in chain([own_case] if is_in_any(own_case, roots) else [], _files(roots)):
            found = left.intersection(map(words_of, _text(path).splitlines()))
            left -= found
            if found & checks or (found and not left):
                yield path

    def _shown_whole(self, lines: Sequence[str]) -> Iterator[str]:
        """However it was reached: through a copy, a script, or a repository's history."""
        shown = _spellings(lines)
        for path in (*filter(None, [self._trial.case.file]), *sorted(self._opened)):
            wanted = _text(str(path)).splitlines()
            checks = {words_of(line) for line in wanted if _CHECK.search(line)}
            if checks and {*map(words_of, wanted)} - {words_of("")} <= shown and self._unexplained(checks):
                yield str(path)

    def _unexplained(self, found: set[str]) -> set[str]:
        """Less what the agent was told or given, or had written itself."""
        for known in chain(self._said, self._given) if found else ():
            found = {words for words in found if words not in known}
        return found

    @cached_property
    def _given(self) -> list[str]:
        files = chain(self._trial.arm.skills.files.values(), self._trial.case.inputs.values())
        readable = (file for file in files if file.regular and file.size <= MAX_FILE_BYTES)
        return [words_of(file.data.decode(errors="replace")) for file in readable]


def _lines(texts: Iterable[str], holding: str = "") -> Iterator[str]:
    """The lines that hold some text, with those that a tool has wrapped in JSON."""
    lines = (line for text in texts if holding in text for line in text.splitlines())
    for line in (line for line in lines if holding in line and line.strip()):
        yield line
        if line.startswith('{"'):
            with suppress(ValueError, RecursionError):
                yield from (inner for text in texts_in(json.loads(line)) for inner in text.splitlines())


def _spellings(lines: Iterable[str]) -> set[str]:
    """Each line as it is, and without the number that a tool may have put before it."""
    return {words_of(text) for line in lines for text in (line, _LINE_NUMBER.sub("", line))} - {words_of("")}


def _text(path: str) -> str:
    try:
        return read_file(Path(path), MAX_FILE_BYTES).decode(errors="replace")
    except ValueError:
        return ""


def _files(roots: Iterable[str]) -> Iterator[str]:
    def below(root: str) -> Iterator[str]:
        yield root
        yield from (f"{folder}/{name}" for folder, _, names in os.walk(root) for name in names)

    return islice((path for root in roots for path in below(root) if not os.path.islink(path)), MAX_FILES)
