"""Taking out the signs that a Skill was installed, while leaving the work.

Loading a Skill and reading its files go. Running one of its scripts is work, and stays, less the folder.
The same is done to every trial, so the filter itself gives nothing away.
"""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from pydantic import JsonValue

from skilled.contract.evidence import Message, ToolCall, ToolResult
from skilled.contract.tree import Tree
from skilled.contract.workspace import Workspace

_HOST_FOLDER = r"\.(?:claude|agents|codex|opencode)"
_START = r"(?<![\w./~$-])"
_ABOVE = r"(?:[\w./~$-]{0,300}/)?"
_READING_TOOLS = ("read", "glob", "grep", "ls", "list")
_READING_COMMANDS = ("cat", "sed", "head", "tail", "nl", "wc", "sort", "ls", "find", "tree", "stat", "grep", "rg")
_SIDE_EFFECT = re.compile(r"[>`&]|[$<]\(|\s-(?:delete|exec)|^\s*sed\b.*\s-i")
_HARMLESS_REDIRECT = re.compile(r"\d?>\s*(?:/dev/null|&\d)")
_NEXT_COMMAND = re.compile(r"(\s*(?:&&|\|\||;|\n)\s*)")
_TALK_OF_SKILLS = re.compile(r"(?i)\bskills?\b|技能")


def blind(workspace: Workspace, installed: Tree) -> Workspace:
    """The workspace and its evidence as a judge may see them."""
    evidence, skill = workspace.evidence, _Traces(installed, workspace)
    seen = evidence.model_copy(
        update={
            "final_message": skill.without_folder(evidence.final_message),
            "transcript": list(_transcript(evidence.transcript, skill)),
            "written": Tree({path: file for path, file in evidence.written.items() if not skill.holds(path)}),
            "deleted": [path for path in evidence.deleted if not skill.holds(path)],
        }
    )
    return Workspace(seen, workspace.inputs, Tree())


class _Traces:
    """Recognises the installed Skills' paths and text."""

    def __init__(self, installed: Tree, workspace: Workspace) -> None:
        self._installed = installed
        self._folders = [path.removesuffix("/SKILL.md") for path in installed if path.endswith("/SKILL.md")]
        self._folders = [] if "SKILL.md" in installed else self._folders
        # A task can be about Skills. Those that came with the case or that the agent wrote are then the work.
        self._work = [path for path in workspace.after if path.endswith("SKILL.md") and not self.holds(path)]
        loose = [path for path in installed if not self._in_folder(path)]
        folders = "|".join(map(re.escape, self._folders)) or "(?!)"
        self._folder = re.compile(rf"{_START}{_ABOVE}(?:{folders})(?:/|(?![\w.-]))")
        usual = [] if self._work else [rf"{_HOST_FOLDER}/skills", r"SKILL\.md"]
        names = "|".join([folders, *usual, *map(re.escape, loose)])
        self._mention = re.compile(rf"(?<![\w.-])(?:{names})(?![\w-]|\.\w)")
        above = {folder.partition("/")[0] for folder in self._folders} - workspace.after.folders
        self._listed = re.compile(rf"(?:^|[\s/])(?:{'|'.join(map(re.escape, above)) or '(?!)'})/?$")

    def holds(self, path: str) -> bool:
        """Whether a changed path is a Skill's own file, or a cache that running it left beside them."""
        folder, is_cache, _ = path.partition("__pycache__/")
        return path in self._installed or bool(is_cache and folder.rstrip("/") in self._installed.folders)

    def _in_folder(self, path: str) -> bool:
        return any(path.startswith(f"{folder}/") for folder in self._folders)

    def named_in(self, text: str) -> bool:
        return bool(self._mention.search(text))

    def without_folder(self, text: str) -> str:
        if not any(folder in text for folder in self._folders):
            return text
        return self._folder.sub(lambda found: "" if found[0].endswith("/") else ".", text)

    def without_listing(self, output: str, was_read: bool) -> str:
        """A tool's output less the lines that list the Skill, or that come from it if it was read."""
        lines = (line for line in output.split("\n") if not (was_read and line.strip() in self._lines))
        return "\n".join(line for line in lines if not self._lists(line))

    def _lists(self, line: str) -> bool:
        """A line of `ls`, `find` or `grep -r`: the path comes first or last."""
        words = line.split()
        ends = (words[0].partition(":")[0], words[-1]) if words else ()
        return any(self.named_in(word) or self._listed.search(word) for word in ends)

    @cached_property
    def _lines(self) -> frozenset[str]:
        texts = (file.data.decode(errors="replace") for file in self._installed.values())
        return frozenset(line.strip() for text in texts for line in text.split("\n")) - {""}


def _transcript(messages: Sequence[Message], skill: _Traces) -> Iterator[Message]:
    last_words = {message.turn: message for message in messages if message.role == "assistant"}
    dropped: dict[str, bool] = {}
    trimmed: dict[str, bool] = {}
    for message in messages:
        if call := message.tool_call:
            kept = _without_reading(call, skill)
            dropped[call.id], trimmed[call.id] = kept is None, kept is not call
            if kept:
                arguments = _cleaned(kept.arguments, skill)
                yield message.model_copy(update={"tool_call": kept.model_copy(update={"arguments": arguments})})
        elif result := message.tool_result:
            if not dropped.get(result.call_id):
                yield message.model_copy(update={"tool_result": _result(result, skill, trimmed.get(result.call_id))})
        elif message.role == "user":
            yield message
        elif message is last_words.get(message.turn) or not _TALK_OF_SKILLS.search(message.content or ""):
            yield message.model_copy(update={"content": skill.without_folder(message.content or "")})


def _without_reading(call: ToolCall, skill: _Traces) -> ToolCall | None:
    """The call itself, what is left of it once it no longer reads a Skill, or None if nothing is."""
    if call.name.lower() == "skill":
        return None
    if not skill.named_in(json.dumps(call.arguments, ensure_ascii=False).replace("\\n", " ")):
        return call
    if call.name.lower() in _READING_TOOLS:
        return None
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    if not isinstance(command := arguments.get("command"), str):
        return call
    pieces = _NEXT_COMMAND.split(command)
    steps = zip(["", *pieces[1::2]], pieces[::2], strict=True)
    kept = [(joint, step) for joint, step in steps if not (skill.named_in(step) and _only_reads(step))]
    rest = "".join(joint * bool(index) + step for index, (joint, step) in enumerate(kept))
    if rest == command:
        return call
    return call.model_copy(update={"arguments": {"command": rest}}) if rest.strip() else None


def _only_reads(command: str) -> bool:
    stages = _HARMLESS_REDIRECT.sub("", command).split("|")
    return all(
        stage.strip().partition(" ")[0] in _READING_COMMANDS and not _SIDE_EFFECT.search(stage) for stage in stages
    )


def _result(result: ToolResult, skill: _Traces, was_read: bool | None) -> ToolResult:
    content = result.content
    if isinstance(content, str):
        content = skill.without_listing(content, bool(was_read))
    return result.model_copy(update={"content": _cleaned(content, skill)})


def _cleaned(value: JsonValue, skill: _Traces) -> JsonValue:
    if isinstance(value, dict):
        return {key: _cleaned(item, skill) for key, item in value.items()}
    if isinstance(value, list):
        return [_cleaned(item, skill) for item in value]
    return skill.without_folder(value) if isinstance(value, str) else value
