"""One trial as a part of a page: its prompt, checks, answer, files and conversation."""

import posixpath
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup
from pydantic import JsonValue

from skilled.contract.dependencies import without_dependencies
from skilled.contract.evidence import Evidence, Message
from skilled.contract.fingerprints import first_few
from skilled.contract.json_text import value_as_text
from skilled.contract.report import Row
from skilled.contract.tree import FOLDER, File, Tree
from skilled.errors import SkilledError
from skilled.plugin import Results
from skilled_plugins.label_review import label_review
from skilled_plugins.pages.room import Room
from skilled_plugins.pages.templating import part
from skilled_plugins.view_model.checks import check_groups
from skilled_plugins.wording import count, excerpt, trial_facts

if TYPE_CHECKING:
    from skilled_plugins.labels import LabelledCheck

FEWEST_STEPS, CHARACTERS_PER_STEP = 2, 1200
FEWEST_FILES, MOST_FILES, CHARACTERS_PER_FILE = 4, 200, 2000
_MARKDOWN_MARK = re.compile(r"`|\*\*|\]\(|^ {0,3}(?:#{1,6} |[-*>] |\d+\. |\|)", re.MULTILINE)


class Entry(NamedTuple):
    """A notice, or a step of a conversation."""

    kind: str
    label: str
    text: str


class Trials:
    """Writes the trials of one run."""

    def __init__(self, results: Results) -> None:
        self._evidence = results.evidence
        self._labels: dict[tuple[str | None, str, str], LabelledCheck] = {}
        for each in review.checks if (review := label_review(results)) else ():
            judge = each.check.judge
            self._labels[each.row.sample_id, judge, each.check.id.removesuffix(f"@{judge}")] = each

    def as_html(self, row: Row, room: Room) -> Markup:
        notices, groups = list(notices_of(row)), check_groups(row)
        evidence = self._read(row, room, notices)
        steps = _thinned(conversation(row, evidence), max(room.characters // CHARACTERS_PER_STEP, FEWEST_STEPS))
        files, remarks = _changed_files(evidence, room) if evidence else ({}, [])
        texts = [row.prompt, row.response, *(entry.text for entry in (*notices, *steps))]
        texts += (check.found for group in groups for check in group.checks)
        limit = room.longest_text([*map(len, texts), *(file.size for file in files.values() if file)])
        return part(
            "trial.html",
            row=row,
            cut=lambda text: excerpt(text, limit),
            facts=trial_facts(row) | _files_opened(row),
            notices=notices,
            groups=groups,
            labels=self._labels,
            answer=_formatted_answer(row.response, room, evidence),
            files=_file_list(files, evidence, room, limit) if evidence and files else None,
            remarks=remarks,
            steps=steps,
        )

    def _read(self, row: Row, room: Room, notices: list[Entry]) -> Evidence | None:
        if not room.characters:
            notices.append(Entry("warn", "The page is full", "The conversation and files are in the trial's folder."))
            return None
        try:
            return self._evidence(row)
        except (SkilledError, OSError) as error:
            notices.append(Entry("warn", "Stored evidence could not be read", str(error)))
            return None


def notices_of(row: Row) -> Iterator[Entry]:
    if row.error:
        blame = "missing data, not the Skill's failure" if row.is_missing else "counted as a failure"
        yield Entry("bad", f"{(row.error_kind or 'an').capitalize()} error ({blame})", row.error)
    if row.denied_tools:
        yield Entry("warn", "Denied tool calls", ", ".join(row.denied_tools))
    if row.refused_hosts:
        yield Entry("warn", "Hosts that the network policy refused", ", ".join(row.refused_hosts))
    for number, attempt in enumerate(row.attempts, 1):
        yield Entry("warn", f"Attempt {number} ended in an {attempt.error_kind} error", attempt.error)
    for turn in row.turn_results:
        if turn.status != "completed":
            yield Entry("warn", f"Turn {turn.turn_number}: {turn.status}", turn.reason or "")
    yield from (Entry("warn", "Warning", warning) for warning in row.warnings)


def _files_opened(row: Row) -> dict[str, str]:
    """A trigger test's list lacks the SKILL.md that ended it, which would puzzle a reader."""
    if (paths := row.skill_files_read) is None or row.should_trigger is not None:
        return {}
    folders = [path.removesuffix("SKILL.md") for path in paths if posixpath.basename(path) == "SKILL.md"]
    folder = folders[0] if len(folders) == 1 else ""
    return {"Skill's files opened": first_few([path.removeprefix(folder) for path in paths]) or "none"}


def _formatted_answer(answer: str, room: Room, evidence: Evidence | None) -> Markup | None:
    if not _MARKDOWN_MARK.search(answer):
        return None
    from skilled_plugins.pages.formatting import markdown
    from skilled_plugins.pages.neighbours import Neighbours

    neighbours = Neighbours(evidence.written if evidence else Tree(), "")
    return room.formatted(answer, lambda text: markdown(text, neighbours, room.publish, keep_breaks=True))


def _changed_files(evidence: Evidence, room: Room) -> tuple[dict[str, File | None], list[str]]:
    """The files to show, with None for one that was deleted, and what to say of the others."""
    if not (evidence.written or evidence.deleted):
        return {}, []
    changed = Tree(dict.fromkeys(evidence.deleted, FOLDER) | evidence.written)
    own = without_dependencies(changed)
    most = min(max(room.characters // CHARACTERS_PER_FILE, FEWEST_FILES), MOST_FILES)
    paths = sorted(
        own, key=lambda path: (path not in evidence.written, path not in evidence.originals, path.count("/"), path)
    )
    others = {"more": len(own) - most, "in folders of packages, caches or version control": len(changed) - len(own)}
    remarks = [f"Not listed: {count(number, 'file')} {where}." for where, number in others.items() if number > 0]
    return {path: evidence.written.get(path) for path in paths[:most]}, remarks


def _file_list(files: dict[str, File | None], evidence: Evidence, room: Room, limit: int) -> Markup:
    from skilled_plugins.pages.files import FileViews

    views = FileViews(room, limit, evidence.written)
    shown = [views.of_work(path, evidence.originals.get(path), file) for path, file in files.items()]
    return part("files.html", files=shown)


def conversation(row: Row, evidence: Evidence | None) -> list[Entry]:
    """In a single turn, the prompt and the answer have places of their own. A report may come without transcripts."""
    entries = [_message(message) for message in evidence.transcript] if evidence else []
    for turn in () if entries else row.turn_results:
        entries += [Entry("user", "User", turn.content), Entry("assistant", "Agent", turn.response)]
    entries = [entry for entry in entries if entry.text or entry.kind not in ("user", "assistant")]
    if sum(entry.kind == "user" for entry in entries) > 1:
        return entries
    shown = {("user", row.prompt.strip()), ("assistant", row.response.strip())}
    return [entry for entry in entries if (entry.kind, entry.text.strip()) not in shown]


def _message(message: Message) -> Entry:
    if call := message.tool_call:
        return Entry("tool", call.name, _as_text(call.arguments))
    if result := message.tool_result:
        return Entry("result", f"Result ({result.status})" if result.status else "Result", _as_text(result.content))
    label = {"user": "User", "assistant": "Agent"}.get(message.role)
    return Entry(message.role if label else "result", label or "Tool", message.content or "")


def _as_text(value: JsonValue) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{key}: {value_as_text(item)}" for key, item in value.items())
    return "" if value is None else value_as_text(value)


def _thinned(entries: list[Entry], most: int) -> list[Entry]:
    """A long conversation loses its middle."""
    if len(entries) <= most:
        return entries
    half = most // 2
    gap = Entry("gap", f"{len(entries) - 2 * half:,} more are in the trial's folder", "")
    return [*entries[:half], gap, *entries[-half:]]
