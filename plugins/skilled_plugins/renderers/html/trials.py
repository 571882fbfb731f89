"""Each trial's details as JSON for the page's script, cut so that the page stays a size that browsers open."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic import JsonValue

from skilled.contract.evidence import Evidence, Message
from skilled.contract.report import Assertion, Gates, Grading, JudgeResult, Row
from skilled.contract.scoring import GATE_FAILED
from skilled.contract.tree import File
from skilled.errors import SkilledError, printable
from skilled_plugins.renderers.view_model import ReportView
from skilled_plugins.wording import count, excerpt, telling_evidence, trial_facts

PAGE_CHARACTERS = 16_000_000
LONGEST_TEXT, SHORTEST_TEXT = 30_000, 200
FEWEST_ENTRIES = 12
MOST_FILES, LONGEST_FILE_BYTES = 500, 128 * 1024
FAILURE_WEIGHT = 4

Reader = Callable[[Row], Evidence | None]
TranscriptLine = tuple[str, str, str]
"""A line of a list: its kind or state, its label and its text."""
Section = tuple[str, list[TranscriptLine]]


def outcome(row: Row | None) -> str:
    if row is None:
        return "not-run"
    return "missing" if row.is_missing else {"PASS": "passed", "FAIL": "failed", "ERROR": "error"}[row.status]


def details(view: ReportView, readers: Sequence[Reader]) -> Iterator[dict[str, Any]]:
    """Each case's trials as data. Every trial gets a share of the page, and one that did not pass gets more."""
    weights = sum(_weight(row) for case in view.cases for side in case.sides for row in side if row)
    return (
        {
            "id": case.id,
            "sides": [
                [row and _trial(row, read, PAGE_CHARACTERS * _weight(row) // weights) for row in side]
                for side, read in zip(case.sides, readers, strict=True)
            ],
        }
        for case in view.cases
    )


def _weight(row: Row) -> int:
    return 1 if row.status == "PASS" else FAILURE_WEIGHT


def _trial(row: Row, read: Reader, share: int) -> dict[str, Any]:
    notices = list(_notices(row))
    try:
        evidence = read(row)
    except (SkilledError, OSError) as error:
        evidence, notices = None, [*notices, ("warn", "Stored evidence could not be read", str(error))]
    sections = [
        ("", notices),
        ("Gates", list(_gates(row.gates))),
        _assertions("Assertions", row.grading),
        *map(_judge, row.judge_results),
        ("Conversation", _conversation(row, evidence)),
    ]
    sections = [section for section in sections if section[1]]
    has_files = bool(evidence and (evidence.written or evidence.deleted))
    most = max(share // SHORTEST_TEXT // max(len(sections) + has_files, 1), FEWEST_ENTRIES)
    sections = [(title, _thinned(entries, most)) for title, entries in sections]
    sections += [("Changed files", _files(evidence, min(most, MOST_FILES)))] if evidence and has_files else []
    facts = {name: printable(value) for name, value in trial_facts(row).items()}
    return {"outcome": outcome(row), "facts": facts, "sections": _fitted(sections, share)}


def _notices(row: Row) -> Iterator[TranscriptLine]:
    if row.error:
        blame = "missing data, not the Skill's failure" if row.is_missing else "counted as a failure"
        yield "bad", f"{(row.error_kind or 'an').capitalize()} error ({blame})", row.error
    if row.denied_tools:
        yield "warn", "Denied tool calls", ", ".join(row.denied_tools)
    for number, attempt in enumerate(row.attempts, 1):
        yield "warn", f"Attempt {number} ended in an {attempt.error_kind} error", attempt.error
    for turn in row.turn_results:
        if turn.status != "completed":
            yield "warn", f"Turn {turn.turn_number}: {turn.status}", turn.reason or ""
    yield from (("warn", "Warning", warning) for warning in row.warnings)


def _gates(gates: Gates | None) -> Iterator[TranscriptLine]:
    if not gates:
        return
    yield from (("failed", failure.rule, failure.detail) for failure in gates.failures)
    broken = {failure.rule for failure in gates.failures}
    # A broken post-condition ends the trial before the other gates are looked at.
    state = "skipped" if "post_condition" in broken else "passed"
    yield from ((state, rule, "") for rule in gates.configured_rules if rule not in broken)


def _assertions(title: str, grading: Grading | None) -> Section:
    if not grading:
        return title, []
    entries = [(_state(item), item.text, telling_evidence(item)) for item in grading.assertion_results]
    if entries:
        title += f": {sum(item.passed for item in grading.assertion_results)} of {len(entries)} passed"
    if reason := grading.skip_reason:
        entries.append(("skipped", "The judge did not run", "A gate failed." if reason == GATE_FAILED else reason))
    entries += [("bad", "", reason) for reason in (grading.fail_reason, grading.error_reason) if reason]
    return title, entries


def _state(assertion: Assertion) -> str:
    return "skipped" if assertion.skipped else "passed" if assertion.passed else "failed"


def _judge(member: JudgeResult) -> Section:
    grading = member.result or Grading(skip_reason=member.skip_reason, error_reason=member.error)
    return _assertions(f"Judge {member.id} ({member.type})", grading)


def _conversation(row: Row, evidence: Evidence | None) -> list[TranscriptLine]:
    """A transcript may lack the prompt or the answer, and a report may come without its transcripts."""
    entries = [_message(message) for message in evidence.transcript] if evidence else []
    for turn in () if entries else row.turn_results:
        entries += [("user", "User", turn.content), ("assistant", "Agent", turn.response)]
    if all(kind != "user" for kind, _, _ in entries):
        entries.insert(0, ("user", "User", row.prompt))
    if row.response.strip() != next((text.strip() for kind, _, text in entries[::-1] if kind == "assistant"), ""):
        entries.append(("assistant", "Agent's final message", row.response))
    return [entry for entry in entries if entry[2] or entry[0] not in ("user", "assistant")]


def _message(message: Message) -> TranscriptLine:
    if call := message.tool_call:
        return "tool", call.name, _as_text(call.arguments)
    if result := message.tool_result:
        return "result", f"Result ({result.status})" if result.status else "Result", _as_text(result.content)
    labels = {"user": "User", "assistant": "Agent"}
    return message.role if message.role in labels else "result", labels.get(message.role, "Tool"), message.content or ""


def _as_text(value: JsonValue) -> str:
    if isinstance(value, dict):
        return "\n".join(
            f"{key}: {item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)}"
            for key, item in value.items()
        )
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _files(evidence: Evidence, most: int) -> list[TranscriptLine]:
    """Only the files that are shown are read."""
    names = [
        *(("file", path, "") for path in sorted(evidence.written)),
        *(("deleted", path, "") for path in evidence.deleted),
    ]
    return [
        (kind, path, _content(evidence.written[path]) if kind == "file" else "")
        for kind, path, _ in _thinned(names, most)
    ]


def _content(file: File) -> str:
    if file.kind in ("folder", "listed"):
        return "[a folder]" if file.kind == "folder" else f"[not kept: {file.data.decode(errors='replace')}]"
    with file.open() as stream:
        data = stream.read(LONGEST_FILE_BYTES)
    if b"\0" in data[:8000]:
        return f"[binary, {count(file.size, 'byte')}]"
    text = data.decode(errors="replace")
    if file.size > len(data):
        return f"[the start of {count(file.size, 'byte')}]\n{text[: LONGEST_TEXT - 100]}"
    return f"[a link to {text}]" if file.kind == "link" else text


def _fitted(sections: list[Section], share: int) -> list[Section]:
    limit = _longest_that_fits([len(text) for _, entries in sections for _, _, text in entries], share)
    return [
        (
            printable(title),
            [(kind, printable(excerpt(label, 2000)), printable(excerpt(text, limit))) for kind, label, text in entries],
        )
        for title, entries in sections
    ]


def _thinned(entries: list[TranscriptLine], most: int) -> list[TranscriptLine]:
    """Checks are never left out. A long conversation or list of files loses its middle."""
    if len(entries) <= most or entries[0][0] in ("passed", "failed", "skipped"):
        return entries
    half = most // 2
    return [
        *entries[:half],
        ("gap", f"{len(entries) - 2 * half:,} more are in the trial's folder", ""),
        *entries[-half:],
    ]


def _longest_that_fits(lengths: list[int], share: int) -> int:
    """Short texts stay whole, and the long ones split what is left."""
    for done, length in enumerate(sorted(lengths)):
        if length > (each := share // (len(lengths) - done)):
            return min(max(each, SHORTEST_TEXT), LONGEST_TEXT)
        share -= length
    return LONGEST_TEXT
