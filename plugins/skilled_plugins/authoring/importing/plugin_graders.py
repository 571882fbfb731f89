"""The graders of a `claude plugin eval` case."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict

from skilled.plugin.block import regex
from skilled_plugins.loaders.evals_json.checks import brief, is_plain_path
from skilled_plugins.loaders.evals_json.draft import CaseDraft


class PluginGrader(BaseModel):
    """One grader of a `claude plugin eval` case, as it is written."""

    model_config = ConfigDict(extra="allow")

    type: str
    name: str = ""
    body: str = ""
    weight: float = 1
    arm: str = "both"
    pattern: str = ""
    flags: str = ""
    match: str = "contains"
    target: Any = "last_message"
    criteria: str = ""
    focus: Any = None
    tool: str = ""
    input_match: str = ""
    before: Any = None
    after: Any = None
    min: int = 1
    max: int | None = None
    path: str = ""
    exists: bool = True


def add_grader(draft: CaseDraft, grader: PluginGrader, skills: Sequence[str], tested: Sequence[str]) -> None:
    is_trigger = (grader.type, grader.tool) == ("tool_used", "Skill")
    try:
        if grader.type not in _CONVERTERS:
            raise ValueError("this type has no counterpart")
        if grader.model_extra:
            raise ValueError(f"the key {brief(next(iter(grader.model_extra)))} is not understood")
        if is_trigger:
            draft.should_trigger = _trigger(draft, grader, skills, tested)
        else:
            _CONVERTERS[grader.type](draft, grader)
    except ValueError as error:
        return draft.lose_check(f"the {grader.type} grader {brief(grader.name)} is left out: {error}")
    if grader.weight != 1:
        draft.losses.append("weights are dropped: every check must hold")
    if grader.arm != "both" and not is_trigger:
        draft.losses.append(f"the grader {brief(grader.name)} now counts in a baseline too")
    return None


def _regex(draft: CaseDraft, grader: PluginGrader) -> None:
    wanted = {"contains": True, "not_contains": False, "count:0": False}.get(grader.match)
    if wanted is None:
        raise ValueError("rules do not count matches. A script judge can")
    if not (pattern := grader.pattern or grader.body) or set(grader.flags) - set("imsgu"):
        raise ValueError("it has no pattern, or a flag that RE2 lacks")
    flags = "".join(flag for flag in "ims" if flag in grader.flags)
    regex(pattern := f"(?{flags}){pattern}" if flags else pattern)
    match grader.target:
        case "last_message":
            draft.match(pattern, wanted)
        case {"source": "file", "path": str(path)} if is_plain_path(path):
            draft.success.append({"file_matches": {"path": path, "all" if wanted else "not": [pattern]}})
        case _:
            raise ValueError("only a search of the final message or of one file is converted")


def _is_wanted(grader: PluginGrader) -> bool:
    if (grader.min, grader.max) not in ((1, None), (0, 0)):
        raise ValueError("a trigger test asks whether the Skill was chosen, not how often")
    return bool(grader.min)


def _tool_used(draft: CaseDraft, grader: PluginGrader) -> None:
    if grader.input_match:
        raise ValueError("a rule's pattern is for one argument, not for all at once. Write it under args_match")
    if not grader.tool or not 0 <= grader.min <= (grader.min if grader.max is None else grader.max):
        raise ValueError("it names no tool, or a count that cannot be")
    call: dict[str, Any] = {"name": grader.tool}
    if (grader.min, grader.max) == (0, None):
        raise ValueError("it holds for any number of calls")
    if (grader.min, grader.max) not in ((1, None), (0, 0)):
        call["count"] = grader.model_dump(include={"min", "max"}, exclude_none=True)
    (draft.failure if grader.max == 0 else draft.success).append({"tool_called": call})


def _tool_order(draft: CaseDraft, grader: PluginGrader) -> None:
    """There, the first call of one tool must come before the first of the other."""
    tools = [grader.before, grader.after]
    if not all(tool and isinstance(tool, str) for tool in tools) or grader.before == grader.after or "Skill" in tools:
        raise ValueError("only two tools by name are converted, and not Skill. See args_match in the tool_order rule")
    draft.success.append({"tool_order": {"calls": tools, "strict": True}})


def _trigger(draft: CaseDraft, grader: PluginGrader, skills: Sequence[str], tested: Sequence[str]) -> bool:
    pattern = regex(grader.input_match)
    calls = {skill: (skill, f'{{"skill":"{skill}"}}', f'{{"skill":"plugin:{skill}"}}') for skill in skills}
    meant = [skill for skill in skills if any(map(pattern.search, calls[skill])) or f":{skill}" in grader.input_match]
    is_wanted = _is_wanted(grader)
    if is_wanted and meant and {*meant} < {*tested}:
        draft.losses.append(f"any Skill of the plugin now counts as chosen, not only {', '.join(meant)}")
    elif meant != list(tested):
        raise ValueError("a trigger test is about the Skill under test alone, or about a whole plugin")
    return is_wanted


def _file_exists(draft: CaseDraft, grader: PluginGrader) -> None:
    if not is_plain_path(grader.path):
        raise ValueError("only a plain path is converted. A files_exist rule takes a glob")
    draft.success.append({"files_exist" if grader.exists else "files_not_exist": [grader.path]})


def _llm(draft: CaseDraft, grader: PluginGrader) -> None:
    if not (criterion := (grader.criteria or grader.body).strip()):
        raise ValueError("it has no criteria")
    file = grader.focus.get("path") if isinstance(grader.focus, dict) else None
    draft.criteria.append(f"In the file {file}: {criterion}" if file else criterion)


_CONVERTERS = {
    "regex": _regex,
    "tool_used": _tool_used,
    "tool_order": _tool_order,
    "file_exists": _file_exists,
    "llm": _llm,
}
