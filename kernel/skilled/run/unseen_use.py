"""The ways in which a Skill can reach an agent that does not load it. Its activation is then not known."""

import posixpath
import re
from collections.abc import Iterator

from skilled.contract.evidence import Activation, Evidence
from skilled.contract.file import has_any
from skilled.contract.tree import File, Tree
from skilled.plugin.conventions import Conventions
from skilled.plugin.engine import Engine
from skilled.plugin.trial import Trial

_EVERY_SKILL = (b"*/SKILL.md", b"*SKILL.md")


def known_activation(trial: Trial, evidence: Evidence, engine: Engine) -> Activation:
    """A task's `not_used` stands unless there is a sign of another route. A custom agent's own word always stands."""
    is_inferred = engine.skill_listing and evidence.skill_activation == "not_used"
    return "unknown" if is_inferred and _has_route(trial, evidence, engine.conventions) else evidence.skill_activation


def _has_route(trial: Trial, evidence: Evidence, agent: Conventions) -> bool:
    skills, name = trial.arm.skills, trial.arm.skill_name or ""
    if trial.case.checks.should_trigger is not None or (folder := skills.folders.get(name)) is None:
        return False
    own, start = skills.files_of(name), "" if folder == "." else f"{posixpath.basename(folder)}/"
    is_read_at_start = folder == "." and any(path in agent.settings for path in own)
    is_attached = any(start + path in mention for mention in re.findall(r"@\S+", trial.case.prompt) for path in own)
    if "SKILL.md" not in own or is_read_at_start or is_attached or _used_its_other_files(evidence, own, start):
        return True
    paths = [*(f"{start}{path}".encode(errors="replace") for path in own), *_EVERY_SKILL]
    return any(
        # A subagent's definition can have a Skill loaded for it by name.
        has_any(file.chunks(), [*paths, name.encode()] if "/agents/" in path else paths)
        for path, file in _settings(trial, agent)
        if has_any(file.chunks(), [start.encode(), name.encode(), *_EVERY_SKILL])  # A Skill may have many paths.
    )


def _used_its_other_files(evidence: Evidence, own: Tree, start: str) -> bool:
    calls = (str(each.tool_call.arguments) for each in evidence.transcript if each.tool_call)
    naming_it = (call for call in calls if start.removesuffix("/") in call)
    return any(path in call for call in naming_it for path in own if path != "SKILL.md")


def _settings(trial: Trial, agent: Conventions) -> Iterator[tuple[str, File]]:
    """What the agent runs or reads unasked: a case's settings for it, and a plugin's hooks, commands and subagents."""
    skills = trial.arm.skills
    for path, file in trial.case.inputs.items():
        if file.regular and any(part in agent.settings for part in path.split("/")):
            yield path, file
    inside = tuple(f"{folder}/" for folder in skills.folders.values())
    for root in skills.plugins.values():
        for path, file in skills.files.items():
            is_for_people = path.endswith(".md") and not path.startswith((f"{root}/commands/", f"{root}/agents/"))
            if file.regular and path.startswith(f"{root}/") and not (is_for_people or path.startswith(inside)):
                yield path, file
