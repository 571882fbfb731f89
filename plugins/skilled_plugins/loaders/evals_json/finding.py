"""The evals.json files of a repository, and what each tests. Nothing here raises: loading reports their faults."""

import glob
import os
from pathlib import Path

from skilled.errors import SkilledError
from skilled.plugin.repository import FoundSkill
from skilled.plugin.skill_finder import SkillFinder
from skilled.plugin.skill_md import skill_around
from skilled_plugins.loaders.eval_yaml.finding import suite_in
from skilled_plugins.loaders.eval_yaml.place import SuitePlace


def suites_in(folder: Path, skills: SkillFinder, is_chosen: bool) -> list[Path]:
    """An eval.yaml takes the place of the evals.json that it may have been imported from."""
    if os.path.lexists(file := folder / "evals.json"):
        is_replaced = not is_chosen and (suite_in(folder, skills) or suite_in(folder / "evals", skills))
        return [] if is_replaced else [file]
    if "eval" not in folder.name or skills.test_folder(folder) != folder or skill_around(folder) == folder.parent:
        return []
    files = (folder / name for name in sorted(glob.glob("*.json", root_dir=folder)))
    named = (file for file in files if skills.name_by_place(file) and skills.named(file.stem, folder))
    return [file for file in named if is_chosen or not suite_in(file.with_suffix(""), skills)]


def tested_by(file: Path, skills: SkillFinder) -> FoundSkill:
    from skilled_plugins.loaders.evals_json.reader import EvalsFile

    try:
        place = EvalsFile.read(file).place(skills) if skills.may_read(file) else SuitePlace.of(file, skills)
    except SkilledError:
        place = SuitePlace.of(file, skills).or_only_skill(skills)
    return place.found(skills)
