"""Claude Code's session files: `~/.claude/projects/PROJECT/SESSION.jsonl`."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from skilled.plugin.documents import refuse
from skilled_plugins.authoring.importing.sessions.recording import (
    Recording,
    SessionRecord,
    SessionStep,
    blocks_of,
    damage,
    records_in,
    text_of,
)
from skilled_plugins.authoring.importing.sessions.shell import after_failure, shell_steps

_NOT_TYPED = (
    "system-reminder|ide_opened_file|ide_selection|ide_diagnostics|task-notification|user-prompt-submit-hook"
    "|local-command-(?:caveat|stdout|stderr)|bash-(?:stdout|stderr)|teammate-message|user-memory-input"
)
# Claude Code starts a line with each of these. In the middle of one, the person is talking about the tag.
_ADDED = re.compile(rf"^(?: *<({_NOT_TYPED})(?: [^<>\n]*)?>.*?</\1>)+", re.DOTALL | re.MULTILINE)
_INTERRUPTED = re.compile(r"\[Request interrupted by user[ \w]*\]")
_CHANGE_NOTHING = ("Read", "Glob", "Grep", "LS", "Skill", "Agent", "Task", "TodoWrite", "ToolSearch")
_FROM_THE_WEB = ("WebFetch", "WebSearch")
_ASK_THE_PERSON = ("AskUserQuestion", "ExitPlanMode")


def read_claude_code(file: Path, records: Iterable[SessionRecord]) -> Recording | None:
    """None if the records are not Claude Code's."""
    rows = _rows(records)
    if not any(row.get("type") == "user" and "message" in row for row in rows):
        return None
    if all(row.get("isSidechain") for row in rows if row.get("type") == "user"):
        raise refuse(file, "is a subagent's part of a session. Name the session's own file, two folders up")
    steps = [*_Reader(_conversation(rows)).steps(rows)]
    for part in sorted(file.with_suffix("").glob("subagents/**/agent-*.jsonl")):
        steps += _Reader(set()).steps(_rows(records_in(part)))
    folder = next((text_of(row["cwd"]) for row in rows if row.get("cwd")), "/")
    return Recording("claude_code", folder, sorted(steps, key=lambda step: step.time))


def _rows(records: Iterable[SessionRecord]) -> list[SessionRecord]:
    """A row may be written again after the conversation is compacted."""
    rows: dict[str, SessionRecord] = {}
    for record in records:
        if isinstance(record.get("uuid"), str) or record.get("type") == "damaged":
            rows.setdefault(str(record.get("uuid") or record.get("line")), record)
    return list(rows.values())


def _conversation(rows: Sequence[SessionRecord]) -> set[str]:
    """The ids of the rows that lead to the last. Going back to an earlier message leaves the others in the file."""
    main = [row for row in rows if "uuid" in row and not row.get("isSidechain")]
    places = {row["uuid"]: index for index, row in enumerate(main)}
    kept, index = set(), len(main) - 1
    while index >= 0:
        kept.add((row := main[index])["uuid"])
        if not (parent := row.get("parentUuid") or row.get("logicalParentUuid")):
            break
        index = min(places.get(str(parent), index), index - 1)
    return kept


class _Reader:
    """Turns the rows of one file into steps."""

    def __init__(self, conversation: set[str]) -> None:
        self._conversation, self._is_undone = conversation, False
        self._calls: dict[str, SessionRecord] = {}
        self._command: tuple[str, str] | None = None
        """A slash command and its arguments. It is a turn only if the agent gets it."""

    def steps(self, rows: Iterable[SessionRecord]) -> Iterator[SessionStep]:
        time = ""
        for row in rows:
            time = max(time, text_of(row.get("timestamp")))
            for step in self._of_row(row):
                if not self._is_undone or step.kind == "lost":
                    yield step._replace(time=time)
                elif step.kind in ("edited", "created", "ran"):
                    yield SessionStep("ran", time=time)

    def _of_row(self, row: SessionRecord) -> Iterator[SessionStep]:
        match row:
            case {"type": "damaged"}:
                yield damage(row)
            case {"type": "assistant", "message": {"content": content}} if not row.get("isApiErrorMessage"):
                yield from self._send_command()
                yield from self._of_reply(row, blocks_of(content))
            case {"type": "user", "message": {"content": content}}:
                blocks = blocks_of(content)
                results = [block for block in blocks if block.get("type") == "tool_result"]
                for result in results:
                    yield from _of_call(self._calls.pop(str(result.get("tool_use_id")), {}), result, row)
                if not results and _is_the_persons(row):
                    yield from self._of_message(row, blocks)
            case {"attachment": dict(attachment)}:
                yield from self._of_attachment(row, attachment)
            case {"subtype": "compact_boundary"} if not row.get("isSidechain"):
                yield SessionStep("lost", "the compacting of the conversation")

    def _of_reply(self, row: SessionRecord, blocks: Sequence[SessionRecord]) -> Iterator[SessionStep]:
        for block in blocks:
            if block.get("type") == "tool_use":
                self._calls[str(block.get("id"))] = block
            elif block.get("type") == "text" and not row.get("isSidechain"):
                yield SessionStep("replied", text_of(block.get("text")))

    def _send_command(self) -> Iterator[SessionStep]:
        if self._command:
            (name, arguments), self._command = self._command, None
            yield from (
                SessionStep("said", f"{name} {arguments}".strip()),
                SessionStep("called", name.removeprefix("/")),
            )

    def _of_attachment(self, row: SessionRecord, attachment: SessionRecord) -> Iterator[SessionStep]:
        match attachment:
            case {"type": "file", "filename": str(path)}:
                yield from self._send_command()
                yield SessionStep("read", text_of(path), _whole_file(attachment.get("content")))
            case {"type": "instructions", "files": list(files)} if not row.get("isSidechain"):
                names = (posixpath.basename(text_of(each.get("path"))) for each in blocks_of(files))
                yield from (SessionStep("lost", f"the instructions in {name}") for name in names)
            case {"type": "queued_command", "commandMode": "prompt"} if _is_the_persons(row | attachment):
                if said := [*self._of_message(row, blocks_of(attachment.get("prompt")))]:
                    yield from (*said, SessionStep("lost", "that a message came while the agent was still at work"))

    def _of_message(self, row: SessionRecord, blocks: Sequence[SessionRecord]) -> Iterator[SessionStep]:
        whole = [text_of(block.get("text")) for block in blocks if block.get("type") == "text"]
        text = "\n\n".join(filter(None, (_ADDED.sub("", each).strip() for each in whole)))
        if self._command and (text or any(each.startswith("<local-command-std") for each in whole)):
            yield SessionStep("lost", f"the command {self._command[0]}, which Claude Code carried out itself")
            self._command = None
        if _INTERRUPTED.fullmatch(text):
            yield SessionStep("lost", "that you interrupted the agent")
        elif text.startswith("<bash-input>"):
            yield from (SessionStep("lost", "a shell command that you ran yourself"), SessionStep("ran"))
        elif text or any(block.get("type") != "text" for block in blocks):
            self._is_undone = row["uuid"] not in self._conversation
            if self._is_undone:
                yield SessionStep("lost", "the messages that you went back on")
            elif text.startswith("<command-") and (name := _tagged("command-name", text)):
                self._command = name, _tagged("command-args", text)
            else:
                yield from [SessionStep("said", text)] if text else []
                yield from _beside_the_text(blocks, whole)


def _is_the_persons(row: SessionRecord) -> bool:
    origin = row.get("origin")
    is_human = not isinstance(origin, dict) or origin.get("kind") in (None, "human")
    return is_human and not (row.get("isSidechain") or row.get("isMeta") or row.get("isCompactSummary"))


def _tagged(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()


def _beside_the_text(blocks: Sequence[SessionRecord], texts: Sequence[str]) -> Iterator[SessionStep]:
    if any(block.get("type") != "text" for block in blocks):
        yield SessionStep("needed", "a picture or a document that you pasted")
    if any(text.lstrip().startswith("<ide_") for text in texts):
        yield SessionStep("lost", "what was open or selected in your editor")


def _of_call(call: SessionRecord, result: SessionRecord, row: SessionRecord) -> Iterator[SessionStep]:
    name, folder = text_of(call.get("name")), text_of(row.get("cwd"))
    given: SessionRecord = call["input"] if isinstance(call.get("input"), dict) else {}
    details: SessionRecord = row["toolUseResult"] if isinstance(row.get("toolUseResult"), dict) else {}
    path = posixpath.join(folder, text_of(given.get("file_path") or given.get("notebook_path")))
    if name == "Bash":
        # Claude Code drops the line end, and puts long output in a file.
        output = text_of(details.get("stdout"))
        is_whole = output and not result.get("is_error") and output == result.get("content") and len(output) < 20_000
        steps = shell_steps(text_of(given.get("command")), folder, f"{output}\n" if is_whole else None)
        yield from after_failure(steps) if result.get("is_error") else steps
    elif name in _ASK_THE_PERSON:
        yield SessionStep("lost", "your answers to the agent's questions and plans")
    elif result.get("is_error"):
        return
    elif name == "Read":
        yield SessionStep("read", path, _whole_file(details))
    elif name == "Skill":
        yield SessionStep("chose", text_of(given.get("skill")))
    elif name in ("Write", "Edit", "MultiEdit", "NotebookEdit"):
        before = details.get("originalFile")
        is_new = name == "Write" and details.get("type") != "update"
        yield SessionStep("created", path) if is_new else SessionStep("edited", path, text_of(before) or None)
    elif name.startswith("mcp__"):
        yield from (SessionStep("needed", f"the MCP server {name.split('__')[1]}"), SessionStep("ran"))
    elif name in _FROM_THE_WEB:
        yield SessionStep("lost", "what the agent found on the web")
    elif name not in _CHANGE_NOTHING:
        yield SessionStep("ran")


def _whole_file(details: Any) -> str | None:
    match details:
        case {"file": {"content": str(text), "startLine": 1, "numLines": shown, "totalLines": lines}} if shown == lines:
            return text_of(text)
    return None
