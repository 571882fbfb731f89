"""The eval.yaml files of a repository, and what each tests. Nothing here raises: loading a suite reports its faults."""

import glob
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from skilled.errors import SkilledError
from skilled.plugin.repository import FoundSkill
from skilled.plugin.skill_finder import SkillFinder
from skilled.plugin.skill_md import repository_top, shared_settings_in
from skilled_plugins.loaders.eval_yaml.layout import NAMES, lists_cases, read_mapping, suite_sources
from skilled_plugins.loaders.eval_yaml.place import SuitePlace, plugin_name

_KEYS_OF_OTHER_TOOLS = {"scenarios", "stimuli", "tasks"}


def suite_in(folder: Path, skills: SkillFinder) -> Path | None:
    """With shared settings, a folder of cases needs no eval.yaml. Without them, cases like ours have lost theirs."""
    has_cases = os.path.isdir(folder / "cases")
    if file := next((folder / name for name in NAMES if os.path.lexists(folder / name)), None):
        return file if has_cases or not _is_another_tools(_data(file, skills)) else None
    if not has_cases or os.path.lexists(folder / "evals.json") or os.path.lexists(folder / "SKILL.md"):
        return None
    top, case = repository_top(folder.resolve()), min(glob.iglob("cases/*.y*ml", root_dir=folder), default=None)
    if not (case and ((top and shared_settings_in(top)) or _is_our_case(_data(folder / case, skills)))):
        return None
    # Other tests have cases too, so only those in `evals`, or named after a Skill, are taken.
    is_ours = (
        folder.name == "evals" or "eval" in folder.parent.name or SuitePlace.of(folder / NAMES[0], skills).is_named
    )
    return folder / NAMES[0] if is_ours else None


def tested_by(file: Path, skills: SkillFinder) -> FoundSkill:
    place = SuitePlace.of(file, skills)
    if place.tested and os.path.isfile(place.tested / "SKILL.md"):
        return place.found(skills)
    if isinstance(listed := _data(file, skills).get("skills"), list):
        paths = [entry.get("path") for entry in listed if isinstance(entry, dict)]
        if None not in paths:
            return place.testing(_first_listed(paths, place, skills)).found(skills)
    return place.or_only_skill(skills).found(skills)


def _first_listed(paths: list[Any], place: SuitePlace, skills: SkillFinder) -> Path | None:
    """The one that will be under test: the suite's own if it is listed."""
    sources, folders = suite_sources(place, skills.within), []
    for path in paths:
        with suppress(ValueError):
            folders.append(sources.locate(str(path)))
    if place.tested in folders:
        return place.tested
    return next((each for each in folders[:1] if os.path.isfile(each / "SKILL.md") or plugin_name(each, skills)), None)


def _is_our_case(data: dict[str, Any]) -> bool:
    blocks = [data, data.get("defaults"), *(data["cases"] if lists_cases(data) else ())]
    inputs = (block.get("input") for block in blocks if isinstance(block, dict))
    return any(isinstance(said, dict) and said.keys() & {"prompt", "turns"} for said in inputs)


def _is_another_tools(data: dict[str, Any]) -> bool:
    return bool(data.keys() & _KEYS_OF_OTHER_TOOLS) and not data.keys() & {"engine", "cases"}


def _data(file: Path, skills: SkillFinder) -> dict[str, Any]:
    with suppress(SkilledError):
        return dict(read_mapping(file).data) if skills.may_read(file) else {}
    return {}
