"""Telling a grader's files from the Skill's. Taking one of the Skill's would change what is being measured."""

import re
from pathlib import Path

from skilled.errors import SkilledError
from skilled.plugin.sources import Sources
from skilled.suite.skill_md import SkillMd

_USUAL_FOLDERS = ("scripts", "references", "assets")


def _skill_around(path: Path, sources: Sources) -> Path:
    """The folder of the Skill that a path lies in, or else the suite's root."""
    signs = (sign for folder in (path, *path.parents) if (sign := folder / "SKILL.md").is_file())
    allowed = (sign for sign in signs if not sources.within or sign.resolve().is_relative_to(sources.within))
    return next((sign.parent for sign in allowed), sources.root)


def skill_names(path: Path, sources: Sources) -> bool:
    """Whether SKILL.md sends the agent to this file, or to something in this folder."""
    skill = _skill_around(path, sources)
    if not path.is_relative_to(skill) or path.is_relative_to(skill / "evals"):
        return False
    name = path.relative_to(skill).as_posix()
    end = "/" if path.is_dir() else r"(?![\w-]|\.\w)"
    text = sources.once(("SKILL.md", skill), lambda: _instructions(skill))
    return name == "SKILL.md" or bool(re.search(rf"(?<![\w.-]){re.escape(name)}{end}", text))


def is_skill_folder(folder: Path, sources: Sources) -> bool:
    """Whether a folder holds files that the agent is meant to have."""
    skill = _skill_around(folder, sources)
    usual = folder.parent == skill and folder.name in _USUAL_FOLDERS
    return usual or skill.is_relative_to(folder) or skill_names(folder, sources)


def _instructions(skill: Path) -> str:
    try:
        return SkillMd.read(skill).text
    except SkilledError:  # A plain folder is a Skill too, and a broken SKILL.md is reported elsewhere.
        return ""
