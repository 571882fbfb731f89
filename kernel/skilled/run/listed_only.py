"""Telling a SKILL.md that an agent opened only to list it from one whose instructions may have reached the model.

The file system shows both alike, so this goes by the agent's own account, and by all that could contradict it.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence, Set

from skilled.contract.evidence import Evidence, Message
from skilled.contract.file import File
from skilled.contract.json_text import value_as_text
from skilled.contract.workspace import matching
from skilled.plugin.expect import NO_GATES
from skilled.plugin.frontmatter import split_frontmatter
from skilled.plugin.skill_layout import SkillLayout
from skilled.plugin.trial import Trial
from skilled.run.setup import Setup

MAX_SEARCHED_CHARACTERS = 200_000
TELLING_LINE = 8
"""The length from which a line of the instructions in a tool's result is taken to have come from them."""
_ANY_SKILL = r"SKILL\b|\bskills\b(?!/[\w-]+/)"
_SEARCH = re.compile(r"\b(?:[ef]?grep|rg|ag|ack)\b", re.IGNORECASE)


def listed_only(setup: Setup, trial: Trial, own: SkillLayout, evidence: Evidence, opened: Set[str]) -> set[str]:
    """The paths of the SKILL.md files of which nothing but the listing can have had a part in the result."""
    if not setup.engine.skill_listing or evidence.lacks_transcript or _has_own_settings(setup, trial, evidence):
        return set()
    # Any program or subagent may have read it unseen. A trigger test, though, asks only what the agent loaded.
    if not _asks_only_about_loading(trial) and any(each.tool_call for each in evidence.transcript):
        return set()
    tested, layout = trial.arm.skill_name or "", trial.arm.skills
    unused = set(_unused(trial, own, evidence))
    messages: Sequence[Message] = evidence.transcript
    if _asks_only_about_loading(trial) and evidence.skill_activation == "loaded" and tested in own.folders:
        unused, messages = unused | {tested}, _before_loading(messages, tested, own.folders[tested])
    calls, results = (
        "\n".join(_said_in(each) for each in messages if each.role == role) for role in ("tool_call", "tool_result")
    )
    # A search that finds nothing in one version may find something in another.
    if _SEARCH.search(calls) or len(results) > MAX_SEARCHED_CHARACTERS:
        return set()
    for name in layout.folders.keys() - unused:
        calls = calls.replace(f"/{posixpath.basename(layout.folders[name])}/SKILL.md", "/other/")
    prompts = "\n".join(each.content or "" for each in messages if each.role == "user")
    # A hook, a subagent or another Skill can bring one in with no call, but not without being opened itself.
    paths = {name: f"{own.folders[name]}/SKILL.md" for name in unused}
    others = {path: _text(own.files[path]) for path in opened - {*paths.values()}}
    conventions = setup.engine.conventions
    declarations = [f"**/{each}" for each in (*conventions.plugin_manifests, *conventions.skill_settings)]
    named_in = "\n".join([calls, *(others[path] for path in others.keys() - matching([*others], declarations))])
    if re.search(_ANY_SKILL, named_in) or any("SKILL" in text for text in (prompts, *others.values())):
        return set()
    return {
        path
        for name, path in paths.items()
        if path in opened
        and not _names(named_in, name, own.folders[name])
        and own.folders[name] not in prompts
        and not _shows(results, own.files[path])
    }


def _said_in(message: Message) -> str:
    """A tool call with its arguments, or its result, as text."""
    if call := message.tool_call:
        return f"{call.name} {_plain(call.arguments)}"
    return _plain(message.tool_result.content) if message.tool_result else ""


def _plain(value: object) -> str:
    text = value_as_text(value)
    return re.sub(r"\\+[nt]", " ", text).replace("\\", "")


def _has_own_settings(setup: Setup, trial: Trial, evidence: Evidence) -> bool:
    """Such a file can import a SKILL.md, or add a hook that does. A set-up step can write one in the home folder."""
    names = set(setup.engine.conventions.settings)
    steps = "\n".join(step.run for step in setup.environment.setup_steps)
    paths = (*trial.case.inputs, *evidence.prepared)
    return any(name in steps for name in names) or not all(names.isdisjoint(path.split("/")) for path in paths)


def _unused(trial: Trial, own: SkillLayout, evidence: Evidence) -> Iterator[str]:
    """Only in a trigger test are the Skills beside the one under test followed."""
    tested = {trial.arm.skill_name, *own.members.get(trial.arm.skill_name or "", ())}
    for name in own.folders:
        if name in tested:
            yield from [name] * (evidence.skill_activation == "not_used")
        elif evidence.skills_chosen is not None and name not in evidence.skills_chosen:
            yield name


def _asks_only_about_loading(trial: Trial) -> bool:
    checks = trial.case.checks
    asks_no_more = checks.expect == NO_GATES and not (checks.also_any or trial.case.is_multi_turn)
    return checks.should_trigger is not None and asks_no_more


def _before_loading(messages: Sequence[Message], name: str, folder: str) -> Sequence[Message]:
    """The agent is stopped once the Skill has loaded, so the last call that names it is not before that."""
    places = (place for place, each in enumerate(messages) if each.tool_call and _names(_said_in(each), name, folder))
    return messages[: max(places, default=len(messages))]


def _names(text: str, name: str, folder: str) -> bool:
    return any(re.search(rf"(?<![\w-]){re.escape(each)}(?![\w-])", text) for each in {name, posixpath.basename(folder)})


def _shows(results: str, file: File) -> bool:
    lines = split_frontmatter(_text(file))[1].splitlines() if results else ()
    return any(len(line := _plain(each).strip()[:80]) >= TELLING_LINE and line in results for each in lines)


def _text(file: File) -> str:
    return file.data.decode("utf-8-sig", errors="replace")
