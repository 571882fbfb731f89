"""Codex's session files: `~/.codex/sessions/YEAR/MONTH/DAY/rollout-*.jsonl`.

What the person typed is taken from the events. The messages to the model also hold what Codex adds in their name.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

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

_EDITORS_PART = re.compile(r"\A\s*# (Context from my IDE|Files mentioned).*?^## My request( for Codex)?:", re.S | re.M)
_PATCHED = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
_SKILL = re.compile(r"<skill>\s*<name>([^<>]+)</name>")
_SHELLS = ("shell", "shell_command", "exec_command")
_CUT = re.compile(r"(tokens|chars|characters) truncated|truncated output|omitted \d+")


def read_codex(file: Path, meta: SessionRecord, records: Iterable[SessionRecord]) -> Recording:
    """`meta` is the payload of the first record, and `records` are the rest."""
    if isinstance(source := meta.get("source"), dict) and "subagent" in source:
        raise refuse(file, "is a subagent's part of a session. Name the session's own file")
    main = _Reader(meta, records)
    steps, waiting, seen = main.steps, [*main.subagents], set(main.subagents)
    for thread in waiting:
        name = f"rollout-*-{thread}.jsonl"
        # A subagent that started after midnight is in another day's folder.
        if not (part := next(file.parent.glob(name), None) or next(file.parent.glob(f"../*/{name}"), None)):
            steps.append(SessionStep("lost", "which files a subagent read, since its file is not beside the session's"))
            continue
        own = _Reader(meta, records_in(part))
        steps += (step for step in own.steps if step.kind not in ("said", "replied", "called"))
        waiting += own.subagents - seen
        seen |= own.subagents
    return Recording("codex", text_of(meta.get("cwd")) or "/", sorted(steps, key=lambda step: step.time))


class _Reader:
    """The steps in one file, and the threads of the subagents that it started."""

    def __init__(self, meta: SessionRecord, records: Iterable[SessionRecord]) -> None:
        self.steps: list[SessionStep] = []
        self.subagents: set[str] = set()
        self._folder, time = text_of(meta.get("cwd")), ""
        self._has_items = meta.get("history_mode") == "paginated"
        for record in records:
            time = max(time, text_of(record.get("timestamp")))
            found = [step._replace(time=time) for step in self._of_record(record)]
            self.steps += found

    def _of_record(self, record: SessionRecord) -> Iterator[SessionStep]:
        match record.get("type"), record.get("payload"):
            case "damaged", _:
                yield damage(record)
            case "turn_context", {"cwd": str(folder)}:
                self._folder = text_of(folder)
            case "compacted", _:
                yield SessionStep("lost", "the compacting of the conversation")
            case "event_msg", dict(event):
                yield from self._of_event(event)
            case "response_item", {"type": "message", "role": "user", "content": content}:
                yield from _added_by_codex(text_of(block.get("text")) for block in blocks_of(content))
            case "response_item", {"type": "function_call" | "custom_tool_call"} if not self._has_items:
                yield from self._of_call(record["payload"])

    def _of_event(self, event: SessionRecord) -> Iterator[SessionStep]:
        match event:
            case {"type": "item_completed", "item": dict(item)} if self._has_items:
                yield from self._of_item(item)
            case {"type": "user_message"} if not self._has_items:
                yield from _said(text_of(event.get("message")), bool(event.get("images") or event.get("local_images")))
            case {"type": "agent_message"}:
                yield SessionStep("replied", text_of(event.get("message")))
            case {"type": "turn_aborted"}:
                yield SessionStep("lost", "that you interrupted the agent")
            case {"type": "thread_rolled_back", "num_turns": int(turns)} if turns > 0:
                starts = [index for index, step in enumerate(self.steps) if step.kind == "said"]
                del self.steps[next(iter(starts[-turns:]), len(self.steps)) :]
                yield from (SessionStep("lost", "the messages that you went back on"), SessionStep("ran"))

    def _of_item(self, item: SessionRecord) -> Iterator[SessionStep]:
        blocks = blocks_of(item.get("content"))
        text = "".join(text_of(block.get("text")) for block in blocks)
        match item:
            case {"type": "UserMessage"}:
                yield from _said(text, any("image" in str(block.get("type")) for block in blocks))
            case {"type": "AgentMessage"}:
                yield SessionStep("replied", text)
            case {"type": "CommandExecution"}:
                yield from self._of_execution(item)
            case {"type": "FileChange", "status": "completed", "changes": dict(changes)}:
                for path, change in changes.items():
                    is_new = isinstance(change, dict) and change.get("type") == "add"
                    yield SessionStep("created" if is_new else "edited", posixpath.join(self._folder, text_of(path)))
            case {"type": "ImageView", "path": str(path)}:
                yield SessionStep("read", posixpath.join(self._folder, _path(path)))
            case {"type": "McpToolCall"}:
                yield from (SessionStep("needed", f"the MCP server {text_of(item.get('server'))}"), SessionStep("ran"))
            case {"type": "WebSearch"}:
                yield SessionStep("lost", "what the agent found on the web")
            case {"type": "SubAgentActivity", "agent_thread_id": str(thread)} if re.fullmatch(r"[\w-]+", thread):
                self.subagents.add(thread)

    def _of_execution(self, item: SessionRecord) -> Iterator[SessionStep]:
        output = text_of(item.get("aggregated_output"))
        is_whole = item.get("exit_code") == 0 and not _CUT.search(output)
        steps = self._of_command(item.get("command"), item.get("cwd"), output if is_whole else None)
        yield from after_failure(steps) if item.get("exit_code") else steps
        if item.get("source") == "user_shell":
            yield SessionStep("lost", "a shell command that you ran yourself")

    def _of_call(self, call: SessionRecord) -> Iterator[SessionStep]:
        """Earlier versions record only what the model asked for."""
        name, given = text_of(call.get("name")), {}
        with suppress(ValueError, RecursionError):
            given = found if isinstance(found := json.loads(text_of(call.get("arguments"))), dict) else {}
        if name in _SHELLS:
            yield from self._of_command(given.get("cmd") or given.get("command"), given.get("workdir"), None)
        elif name == "apply_patch":
            for kind, path in _PATCHED.findall(text_of(call.get("input") or given.get("input"))):
                yield SessionStep("created" if kind == "Add" else "edited", posixpath.join(self._folder, path))
        elif name.startswith("mcp__"):
            yield from (SessionStep("needed", f"the MCP server {name.split('__')[1]}"), SessionStep("ran"))
        elif name != "update_plan":
            yield SessionStep("ran")

    def _of_command(self, command: Any, folder: Any, output: str | None) -> Iterator[SessionStep]:
        match command:
            case [_, "-lc" | "-c", script]:
                command = script
            case list():
                command = shlex.join(map(text_of, command))
        for step in shell_steps(text_of(command), posixpath.join(self._folder, _path(folder)), output):
            # Codex has no tool for loading a Skill: it reads the file.
            if step.kind == "read" and step.subject.endswith("/SKILL.md"):
                yield SessionStep("chose", step.subject.split("/")[-2])
            yield step


def _path(written: Any) -> str:
    text = text_of(written)
    return unquote(text.removeprefix("file://")) if text.startswith("file://") else text


def _said(text: str, has_pictures: bool) -> Iterator[SessionStep]:
    typed, from_editor = _EDITORS_PART.subn("", text)
    yield from [SessionStep("said", typed.strip())] if typed.strip() else []
    if from_editor:
        yield SessionStep("lost", "what was open or selected in your editor")
    if has_pictures:
        yield SessionStep("needed", "a picture that you pasted")


def _added_by_codex(texts: Iterable[str]) -> Iterator[SessionStep]:
    for text in texts:
        if skill := _SKILL.match(text):
            yield SessionStep("called", skill[1])
        elif text.startswith(("# AGENTS.md instructions", "<user_instructions>")):
            yield SessionStep("lost", "the instructions in AGENTS.md")
