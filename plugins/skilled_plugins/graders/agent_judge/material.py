"""The work, written out as the texts that a judge reads."""

import difflib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from skilled.contract.evidence import Evidence, Message
from skilled.contract.file import SentPicture
from skilled.contract.tree import File, parents
from skilled.contract.workspace import Workspace
from skilled_plugins.graders.agent_judge.context import JudgeContext

MAX_SHOWN_FILE_BYTES = 1024 * 1024
MAX_SHOWN_BYTES = 8 * MAX_SHOWN_FILE_BYTES  # Of all files together. The judge can still open the rest.
MAX_COMPARED_LINES = 5000  # difflib takes quadratic time on files that differ throughout.
MAX_LISTED = 100
_BULK_FOLDERS = (".git", "node_modules", ".venv", "venv", "__pycache__")


@dataclass(frozen=True)
class WorkText:
    """One part of what a judge is shown. `delivery` says whether it goes in the prompt or in a file."""

    title: str
    filename: str
    data: bytes
    delivery: str


@dataclass(frozen=True)
class Sent:
    """All that a judge gets. Unless it `is_whole`, the judge may say that it cannot decide."""

    parts: list[WorkText]
    pictures: list[SentPicture] = field(default_factory=list)
    is_whole: bool = True
    stand_ins: Mapping[str, File] = field(default_factory=dict)
    """What takes the place of some files in the judge's workspace."""
    warnings: Sequence[str] = ()


def gather(workspace: Workspace, context: JudgeContext) -> list[WorkText]:
    evidence, modes = workspace.evidence, context.modes
    whole_files = modes["generated_files"] == "include"
    texts: list[tuple[str, str, Callable[[], str]]] = [
        ("transcript", modes["transcript"], lambda: "\n".join(_transcript(evidence, modes["final_message"]))),
        ("changed files", modes["generated_files"], lambda: "\n".join(_changed_files(workspace, whole_files))),
        ("workspace diff", modes["workspace_diff"], lambda: "\n".join(_diff(workspace))),
        ("final message", modes["final_message"], lambda: evidence.final_message),
    ]
    parts = [_part("task", "include", _task(evidence))]
    parts += [
        WorkText(f"reference: {each.title}", f"reference-{number}-{each.filename}", each.path.data, each.delivery)
        for number, each in enumerate(context.attachments, 1)
    ]
    parts += [_part(title, mode, write()) for title, mode, write in texts if mode != "omit"]
    return parts + ([_part("exit code", "include", str(evidence.exit_code))] if evidence.exit_code else [])


def _part(title: str, mode: str, text: str) -> WorkText:
    return WorkText(title, f"{title.replace(' ', '-')}.txt", text.encode(), "include" if mode == "index" else mode)


def _task(evidence: Evidence) -> str:
    asked = [message for message in evidence.transcript if message.role == "user"]
    if len(asked) == 1:
        return asked[0].content or ""
    return "\n\n".join(f"[turn {message.turn}] {message.content or ''}" for message in asked)


def _transcript(evidence: Evidence, final_message: str) -> Iterator[str]:
    """One JSON value for each entry, so that nothing an agent says can pass for an entry of its own."""
    for message in evidence.transcript:
        label, content = _entry(message)
        is_final = message is evidence.transcript[-1] and (label, content) == ("assistant", evidence.final_message)
        if is_final and final_message != "omit":
            label, content = "assistant (see the final message)", "..."
        yield f"[turn {message.turn}] {label}: {json.dumps(content, ensure_ascii=False)}"


def _entry(message: Message) -> tuple[str, object]:
    if call := message.tool_call:
        return "tool call", {"name": call.name, "arguments": call.arguments}
    if result := message.tool_result:
        return f"tool result ({result.status})" if result.status.isalpha() else "tool result", result.content
    return message.role, message.content or ""


def bulk_folder(path: str) -> str | None:
    folders = [folder for folder in parents(path) if folder.rpartition("/")[2] in _BULK_FOLDERS]
    return folders[-1] if folders else None


def _changes(workspace: Workspace) -> Iterator[tuple[str, File | None, File | None, bool]]:
    """Each changed path, what was there before and after, and whether there is room to show them."""
    evidence, room = workspace.evidence, MAX_SHOWN_BYTES
    for path in sorted({*evidence.written, *evidence.deleted}):
        if not bulk_folder(path):
            old, new = workspace.before.get(path), evidence.written.get(path)
            size = sum(file.size for file in (old, new) if file and is_text(file))
            room -= size * (fits := size <= room)
            yield path, old, new, fits


def _changed_files(workspace: Workspace, with_content: bool) -> Iterator[str]:
    for path, old, new, fits in _changes(workspace):
        verb = "deleted" if new is None else "added" if old is None else "modified"
        yield f"{verb}: {_name(path)}" + (f" ({_kind(new)})" if new else "")
        if with_content and new and fits and (text := _text(new)):
            yield from (f"| {line}" for line in text.splitlines())
    bulk = Counter(filter(None, map(bulk_folder, workspace.evidence.written)))
    yield from (f"changed: {_name(folder)} ({count:,} files, not listed)" for folder, count in sorted(bulk.items()))


def _diff(workspace: Workspace) -> Iterator[str]:
    for path, old, new, fits in _changes(workspace):
        before, after = (_text(old), _text(new)) if fits else (None, None)
        yield f"--- {_name(path) if old else '/dev/null'}\n+++ {_name(path) if new else '/dev/null'}"
        if before is None or after is None:
            yield f"(not shown: {_kind(new or old or File())})"
        else:
            yield from _hunks(before.splitlines(), after.splitlines())


def _hunks(before: list[str], after: list[str]) -> list[str]:
    if min(len(before), len(after)) > MAX_COMPARED_LINES:
        return [f"(not shown: too long to compare; {len(before):,} lines before and {len(after):,} after)"]
    return list(difflib.unified_diff(before, after, lineterm=""))[2:]


def _text(file: File | None) -> str | None:
    """None for what cannot be shown as text."""
    if file is None:
        return ""
    return file.data.decode(errors="replace") if is_text(file) else None


def is_text(file: File) -> bool:
    return file.regular and file.size <= MAX_SHOWN_FILE_BYTES and not _is_binary(file)


def _is_binary(file: File) -> bool:
    return b"\0" in next(file.chunks(), b"")


def _kind(file: File) -> str:
    if file.kind == "listed":
        return f"not kept: {file.data.decode(errors='replace')}"
    return f"{'binary, ' * _is_binary(file)}{file.size:,} bytes" if file.regular else f"a {file.kind}"


def _name(path: str) -> str:
    return path if path.isprintable() else json.dumps(path)
