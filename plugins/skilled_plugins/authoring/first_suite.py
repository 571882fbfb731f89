"""`init`: a first suite for a Skill, on an agent and a sandbox that work here."""

from pathlib import Path
from typing import NamedTuple

from skilled.api import SkilledError, find_suite, load_suite
from skilled.plugin.skill_md import SkillMd, as_folder
from skilled_plugins.authoring.files import creating, require_absent
from skilled_plugins.authoring.inherited import Inherited
from skilled_plugins.authoring.starter import starter
from skilled_plugins.loaders.evals_json import evals_json_in
from skilled_plugins.machine.choice import Choice


class FirstSuite(NamedTuple):
    """What `init` wrote."""

    skill: Path
    choice: Choice
    files: list[Path]
    importable: list[Path]
    """Tests that the Skill already has in another format."""


def write_first_suite(path: Path, engine: str | None, sandbox: str | None, image: str | None) -> FirstSuite:
    """Write the suite and check that it loads, or else leave nothing behind."""
    skill = as_folder(path)
    frontmatter = read_frontmatter(skill)
    require_absent(
        [find_suite(skill, "eval_yaml")], "The Skill has a suite: `skilled run` runs it, --draft adds to it."
    )
    choice = Inherited.by(skill / "evals/eval.yaml").choice(skill.resolve(), engine, sandbox, image)
    with creating(files := starter(skill / "evals", frontmatter, choice)):
        load_suite(skill)
    return FirstSuite(skill, choice, list(files), evals_json_in(skill))


def read_frontmatter(skill: Path) -> dict[str, object]:
    """Raises `SkilledError` if the folder has no Skill that a suite could be written for."""
    if not (skill / "SKILL.md").exists():
        raise SkilledError(f"{skill.absolute()} has no SKILL.md. Run `skilled init` in a Skill's folder, or name one.")
    fields = (document := SkillMd.read(skill)).frontmatter()
    if not isinstance(description := fields.get("description"), str) or not description.strip():
        raise SkilledError(document.problem("description", "the frontmatter needs a 'description' that is text"))
    return fields
