"""Telling a grader's files from the Skill's. Taking one of the Skill's would change what is being measured."""

import os
import re
from pathlib import Path

from pydantic import ValidationInfo

from skilled.errors import SkilledError
from skilled.plugin.files import MAX_TREE_BYTES
from skilled.plugin.skill_md import SkillMd
from skilled.plugin.sources import Content, Sources, naming_path, read_file, sources

_USUAL_FOLDERS = ("scripts", "references", "assets")


def _skill_around(path: Path, sources: Sources) -> Path:
    """The folder of the Skill that a path lies in, or else the suite's root."""
    signs = (sign for folder in (path, *path.parents) if (sign := folder / "SKILL.md").is_file())
    allowed = (sign for sign in signs if not sources.within or sign.resolve().is_relative_to(sources.within))
    return next((sign.parent for sign in allowed), sources.root)


def _mentions(path: Path, ending: str, sources: Sources) -> list[str]:
    """What matches `ending` after each mention of a path in SKILL.md."""
    skill = _skill_around(path, sources)
    if not path.is_relative_to(skill) or path.is_relative_to(skill / "evals"):
        return []
    text = sources.once(("SKILL.md", skill), lambda: _instructions(skill))
    return re.findall(rf"(?<![\w.-]){re.escape(path.relative_to(skill).as_posix())}({ending})", text)


def skill_names(file: Path, sources: Sources) -> bool:
    """Whether the agent is sent to this file."""
    return file == sources.root / "SKILL.md" or bool(_mentions(file, r"(?![\w-]|\.\w)", sources))


def read_answer(name: object, info: ValidationInfo) -> Content:
    """A file that a grader goes by. It is kept from the agent, unless the Skill tells the agent to use it."""
    if not isinstance(name, str):
        raise ValueError("should be the path of a file")
    suite = sources(info)
    if not skill_names(path := suite.locate(name), suite):
        return Content(str(name), suite.file(name))
    with naming_path(name):
        return Content(str(name), suite.once(("answer", path), lambda: read_file(path, MAX_TREE_BYTES)))


def is_skill_folder(folder: Path, sources: Sources) -> bool:
    """Whether a folder holds files that the agent is meant to have. Raises ValueError if one cannot tell."""
    skill = _skill_around(folder, sources)
    if skill.is_relative_to(folder) or (folder.parent == skill and folder.name in _USUAL_FOLDERS):
        return True
    named = _mentions(folder, r"/[\w./-]*", sources)
    if any(os.path.isfile(f"{folder}{name.rstrip('.')}") for name in named):
        return True
    if any(os.path.isdir(f"{folder}{name.rstrip('.')}") for name in named):
        raise ValueError(
            f"is in {folder.name}/, which SKILL.md mentions, so it is not clear whether the agent should have "
            "that folder. Move the script and its helpers under evals/"
        )
    return False


def _instructions(skill: Path) -> str:
    try:
        return SkillMd.read(skill).text
    except SkilledError:  # A plain folder is a Skill too, and a broken SKILL.md is reported elsewhere.
        return ""
