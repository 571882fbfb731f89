"""What counts as the agent's own work: whether there is any, and which of its edits are none."""

import posixpath

from skilled.contract.evidence import Evidence, ToolCall
from skilled.contract.tree import Tree, parents
from skilled.contract.workspace import Workspace
from skilled.plugin.case import Case

_USUAL_MODES = (None, 0o644, 0o755)


def did_nothing(workspace: Workspace) -> bool:
    """Whether the agent said nothing in any turn, changed no file, and called no tool except to load a Skill."""
    evidence = workspace.evidence
    if evidence.final_message.strip() or evidence.exit_code or evidence.workspace_not_kept:
        return False
    has_spoken = any(each.role == "assistant" and (each.content or "").strip() for each in evidence.transcript)
    has_called = any(each.tool_call and not _loads_a_skill(each.tool_call) for each in evidence.transcript)
    has_handed_back = any(path.startswith("artifacts/") for path in evidence.artifacts)
    return not (has_spoken or has_called or has_handed_back or _has_changed_files(workspace))


def _loads_a_skill(call: ToolCall) -> bool:
    return call.name == "Skill" or "SKILL.md" in str(call.arguments)


def _has_changed_files(workspace: Workspace) -> bool:
    evidence, before = workspace.evidence, workspace.before
    modes = ((before[path], now.mode) for path, now in evidence.attributes.items() if path in before)
    has_new_modes = any(file.regular and mode not in (file.mode, *_USUAL_MODES) for file, mode in modes)
    return bool(evidence.written) or has_new_modes or any(path in before for path in evidence.deleted)


def without_edited_skill_files(evidence: Evidence, case: Case, installed: Tree) -> Evidence:
    """The evidence, less the Skills' files that the agent edited and that the case does not ask about.

    Most of such a file is the Skill's own text, which would otherwise meet a check that searches the workspace.
    """
    edited = (path for path in evidence.written if path in installed and path not in case.inputs)
    if not (hidden := {path for path in edited if not _is_asked_about(path, case)}):
        return evidence
    kept = Tree({path: file for path, file in evidence.written.items() if path not in hidden})
    return evidence.model_copy(update={"written": kept})


def _is_asked_about(path: str, case: Case) -> bool:
    """By its name or that of a folder above it. A prompt names SKILL.md only to have it read."""
    name, checks = posixpath.basename(path), case.checks
    names = [name, *(f"{posixpath.basename(folder)}/" for folder in parents(path))]
    said = f"{checks.expect!r}\n{'' if name == 'SKILL.md' else case.prompt}"
    return any(each in said or any(judge.mentions(each) for judge in checks.judges) for each in names)
