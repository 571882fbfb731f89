"""The files in `evidence/`. All that goes in must come from working cases."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from skilled.contract.evidence import Evidence, Message
from skilled.contract.report import Row
from skilled.contract.tree import File, Tree, display_name
from skilled.plugin import Case
from skilled_plugins.labels import Label
from skilled_plugins.wording import ACTIVATIONS, excerpt, listed, one_line, reasons

MESSAGE_CHARACTERS, TRANSCRIPT_CHARACTERS = 2_000, 16_000
MOST_FILES, MOST_NOTES, MOST_REJECTED, MOST_SIBLINGS = 4, 40, 20, 100


class Failure(NamedTuple):
    """A failed trial of a working case."""

    case: Case
    row: Row
    evidence: Evidence


class Rejected(NamedTuple):
    """An edit that came to nothing."""

    reason: str
    patch: str = ""


def evidence_files(
    failures: Sequence[Failure], labels: Sequence[Label], rejected: Sequence[Rejected], siblings: Mapping[str, str]
) -> Tree:
    sections: dict[str, Iterable[str]] = {
        f"failure-{number}.md": _failure(each) for number, each in enumerate(failures, 1)
    }
    sections["notes.md"] = _titled("What people noted about trials", map(_note, labels[-MOST_NOTES:]))
    sections["rejected.md"] = _titled("Edits that were rejected", map(_rejected, rejected[-MOST_REJECTED:]))
    others = (f"- {name}: {one_line(text, 1024)}" for name, text in list(siblings.items())[:MOST_SIBLINGS])
    sections["other-skills.md"] = _titled("The Skills that are installed beside this one", others)
    texts = {name: "\n\n".join(parts) for name, parts in sections.items()}
    return Tree({name: File(f"{text}\n".encode(errors="replace")) for name, text in texts.items() if text})


def _titled(title: str, parts: Iterable[str]) -> Iterable[str]:
    return [f"# {title}", *found] if (found := list(parts)) else []


def _failure(failure: Failure) -> Iterator[str]:
    case, row, evidence = failure
    yield f"# The case {case.id}\n\n## The request\n\n{excerpt(case.prompt, 2 * MESSAGE_CHARACTERS)}"
    if (wanted := case.checks.should_trigger) is not None:
        yield f"## What went wrong\n\nThe Skill should {'' if wanted else 'not '}have been loaded."
        if row.skills_chosen is not None:
            yield f"The agent chose: {listed(row.skills_chosen) or 'no Skill'}."
        return
    why = [*map(str, reasons(row))] or [attempt.error for attempt in row.attempts]
    yield "## What went wrong\n\n" + "\n".join(f"- {excerpt(each, MESSAGE_CHARACTERS)}" for each in why)
    yield f"The Skill: {ACTIVATIONS[evidence.skill_activation]}."
    yield "## What the agent did\n\n" + excerpt("\n\n".join(map(_message, evidence.transcript)), TRANSCRIPT_CHARACTERS)
    yield f"## Its last reply\n\n{excerpt(evidence.final_message, 2 * MESSAGE_CHARACTERS)}"
    for path, file in [each for each in evidence.written.items() if each[1].regular][:MOST_FILES]:
        with file.open() as stream:
            start = stream.read(MESSAGE_CHARACTERS)
        text = "(not text)" if b"\0" in start else start.decode(errors="replace")
        yield f"## The start of {display_name(path)}, which it wrote\n\n{text}"


def _message(message: Message) -> str:
    text = message.content or ""
    if call := message.tool_call:
        text = f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}"
    elif (result := message.tool_result) and result.content is not None:
        text = result.content if isinstance(result.content, str) else json.dumps(result.content, ensure_ascii=False)
    return f"[{message.role}] {excerpt(text, MESSAGE_CHARACTERS)}"


def _note(label: Label) -> str:
    check = f"On the case {label.case_id}, a person marked '{one_line(label.text, 300)}' as {label.verdict}"
    return f"- {check}: {one_line(label.note, MESSAGE_CHARACTERS)}"


def _rejected(rejected: Rejected) -> str:
    return f"## {rejected.reason}\n\n{excerpt(rejected.patch, MESSAGE_CHARACTERS)}".rstrip()
