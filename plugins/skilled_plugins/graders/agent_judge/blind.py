"""Taking out the signs that a Skill was installed, while leaving the work.

Loading a Skill and reading its files go. Running one of its scripts is work, and stays, less the folder.
The same is done to every trial, so the filter itself gives nothing away.
"""

import json
import re
from collections.abc import Iterator, Sequence

from skilled.contract.evidence import Message, ToolCall, ToolResult
from skilled.contract.tree import Tree
from skilled.contract.workspace import Workspace, is_cache_of
from skilled.plugin.conventions import ToolKind, installed_conventions
from skilled_plugins.graders.agent_judge.skill_mentions import SkillMentions
from skilled_plugins.graders.agent_judge.texts import map_texts
from skilled_plugins.graders.agent_judge.variant_mentions import without_variant

_LISTING_COMMAND = re.compile(r"\b(?:ls|find|tree|du|grep|rg|git status)\b")
_READING_COMMANDS = ("cat", "sed", "head", "tail", "nl", "wc", "sort", "ls", "find", "tree", "stat", "grep", "rg")
_SIDE_EFFECT = re.compile(r"[>`&]|[$<]\(|\s-(?:delete|exec)|^\s*sed\b.*\s-i")
_HARMLESS_REDIRECT = re.compile(r"\d?>\s*(?:/dev/null|&\d)")
_NEXT_COMMAND = re.compile(r"((?:&&|\|\||;|\n)\s*)")
_TALK_OF_SKILLS = re.compile(r"(?i)\bskills?\b|技能")


def blind(workspace: Workspace, installed: Tree) -> Workspace:
    """The workspace and its evidence as a judge may see them."""
    evidence, skill = workspace.evidence, SkillMentions(installed, workspace.after)
    seen = evidence.model_copy(
        update={
            "final_message": skill.without_folder(evidence.final_message),
            "transcript": list(_transcript(evidence.transcript, skill)),
            "written": Tree(
                {path: file for path, file in evidence.written.items() if not is_cache_of(path, installed)}
            ),
            "deleted": [path for path in evidence.deleted if path in workspace.before],
        }
    )
    return Workspace(without_variant(seen), workspace.inputs, Tree())


def _transcript(messages: Sequence[Message], skill: SkillMentions) -> Iterator[Message]:
    last_words = {message.turn: message for message in messages if message.role == "assistant"}
    calls: dict[str, tuple[ToolCall, ToolCall | None]] = {}
    for message in messages:
        if call := message.tool_call:
            calls[call.id] = call, (kept := _without_reading(call, skill))
            if kept:
                seen = {
                    "name": skill.without_folder(kept.name),
                    "arguments": map_texts(kept.arguments, skill.without_folder),
                }
                yield message.model_copy(update={"tool_call": kept.model_copy(update=seen)})
        elif result := message.tool_result:
            made, kept = calls.get(result.call_id) or (ToolCall(name=""),) * 2
            if kept:
                yield message.model_copy(update={"tool_result": _result(result, made, kept, skill)})
        elif message.role == "user":
            yield message
        elif message is last_words.get(message.turn) or not _TALK_OF_SKILLS.search(message.content or ""):
            yield message.model_copy(update={"content": skill.without_folder(message.content or "")})


def _is_tool(call: ToolCall, *kinds: ToolKind) -> bool:
    """By the names of every engine, so that all the trials of a matrix get the same filter."""
    return installed_conventions().is_tool(call.name, *kinds)


def _lists_files(call: ToolCall) -> bool:
    # An engine that declares no tools may have one that is simply called that.
    return _is_tool(call, "list", "search") or call.name.lower() == "list"


def _command(call: ToolCall) -> str:
    command = call.arguments.get("command") if isinstance(call.arguments, dict) else None
    return command if isinstance(command, str) else ""


def _without_reading(call: ToolCall, skill: SkillMentions) -> ToolCall | None:
    """The call itself, what is left of it once it no longer reads a Skill, or None if nothing is."""
    command = _command(call)
    if _is_tool(call, "skill"):
        return None
    if _is_tool(call, "read") or _lists_files(call):
        return None if skill.named_in(json.dumps(call.arguments, ensure_ascii=False)) else call
    if "<<" in command or not skill.named_in(command):  # The lines of a here-document are not commands.
        return call
    pieces = _NEXT_COMMAND.split(command)
    steps = list(zip(["", *pieces[1::2]], pieces[::2], strict=True))
    kept = [(joint, step) for joint, step in steps if not (skill.named_in(step) and _only_reads(step))]
    if len(kept) == len(steps):
        return call
    rest = "".join(joint * bool(index) + step for index, (joint, step) in enumerate(kept)).strip()
    return call.model_copy(update={"arguments": {"command": rest}}) if rest else None


def _only_reads(command: str) -> bool:
    stages = _HARMLESS_REDIRECT.sub("", command).split("|")
    return all(each.strip().partition(" ")[0] in _READING_COMMANDS and not _SIDE_EFFECT.search(each) for each in stages)


def _result(result: ToolResult, made: ToolCall, kept: ToolCall, skill: SkillMentions) -> ToolResult:
    content = result.content
    if isinstance(content, str) and kept is not made:
        content = skill.without_text(content)
    if isinstance(content, str) and (_lists_files(made) or _LISTING_COMMAND.search(_command(made))):
        content = skill.without_entries(content)
    return result.model_copy(update={"content": map_texts(content, skill.without_folder)})
