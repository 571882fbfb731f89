"""Checking a Skill: its frontmatter, the files that it refers to, and whether agents would list it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from skilled.contract.tree import File, Tree
from skilled.errors import InvalidInput, Problem
from skilled.plugin.conventions import installed_conventions
from skilled.plugin.documents import display_path
from skilled.plugin.files import StrPath
from skilled.plugin.obstacles import installed_listings, obstacles
from skilled.plugin.skill_md import LONGEST, MAX_BYTES, SkillMd, as_folder, as_link, at_and_above, repository_top
from skilled.plugin.sources import read_file


def validate_skill(path: StrPath, strict: bool = False) -> list[Problem]:
    """Raise `InvalidInput` with every error in a Skill, or return its warnings.

    `strict` makes the warnings errors, but for those about a setting that the author chose.
    """
    folder = as_folder(Path(path))
    document = SkillMd.read(folder)
    errors = list(_broken_references(document, folder.resolve()))
    try:
        fields = document.frontmatter()
    except InvalidInput as invalid:
        raise InvalidInput([*invalid.problems, *errors]) from None
    for key in ("description", "name"):
        if not isinstance(fields.get(key), str) or fields[key].strip() in ("", "~", "null"):
            errors.insert(0, document.problem(key, f"the frontmatter needs a '{key}' that is non-empty text"))
    warnings = list(_unconventional(document, fields, folder.resolve().name))
    chosen: list[Problem] = []
    for obstacle in () if errors else obstacles(_read_by_agents(folder), installed_listings()):
        is_chosen = obstacle.intended or obstacle.suits_other_agents
        (chosen if is_chosen else warnings).append(document.problem(obstacle.key, obstacle.message))
    if errors or (strict and warnings):
        raise InvalidInput([*errors, *(warnings if strict else ())])
    return [*warnings, *chosen]


def _read_by_agents(folder: Path) -> Tree:
    """SKILL.md, and the settings for particular agents that lie beside it."""
    files = Tree()
    settings = (path for pattern in installed_conventions().skill_settings for path in folder.glob(pattern))
    for path in (folder / "SKILL.md", *settings):
        with suppress(ValueError):
            files[path.relative_to(folder).as_posix()] = File(read_file(path, MAX_BYTES))
    return as_link(files) if (folder / "SKILL.md").is_symlink() else files


def _broken_references(document: SkillMd, root: Path) -> Iterator[Problem]:
    """A link may lead anywhere in the Skill's repository, since such files are installed with it."""
    in_git = (Path(above) for above in at_and_above(root) if os.path.lexists(f"{above}/.git"))
    top = next(in_git, None) or repository_top(root) or root
    for target, line in document.references():
        path = Path(os.path.realpath(root / target))
        place = "the Skill" if top == root or path.is_relative_to(root) else "the Skill's repository"
        if not path.is_relative_to(top):
            yield Problem(display_path(document.path), line, f"'{target}' is outside {place}")
        elif not os.path.exists(path):
            yield Problem(display_path(document.path), line, f"'{target}' does not exist in {place}")


def _unconventional(document: SkillMd, fields: dict[str, Any], folder_name: str) -> Iterator[Problem]:
    for key, longest in LONGEST.items():
        if isinstance(value := fields.get(key), str) and len(value) > longest:
            yield document.problem(key, f"'{key}' has {len(value)} characters; the limit is {longest}")
    if not isinstance(name := fields.get("name"), str) or not name:
        return
    if name != name.lower() or not all(word.isalnum() for word in name.split("-")):
        yield document.problem(
            "name", f"the name '{name}' should be lower-case letters and digits, with single hyphens"
        )
    if name != folder_name:
        yield document.problem("name", f"the name '{name}' should match its folder's, '{folder_name}'")
