from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled.errors import SkilledError
from skilled_plugins.commands.choice_options import choice_options
from skilled_plugins.commands.common import PATH, say, warn


@click.command()
@click.argument("skill", type=PATH, default=".")
@choice_options
@verbose_option
def init(skill: Path, engine: str | None, sandbox: str | None, image: str | None, verbose: bool) -> None:
    """Write a first suite for a Skill.

    SKILL is the folder with the SKILL.md; by default, this one. Nothing is overwritten.
    """
    import shlex

    from skilled.api import load_suite
    from skilled.plugin.documents import display_path
    from skilled_plugins.authoring.files import creating, require_absent
    from skilled_plugins.authoring.starter import starter
    from skilled_plugins.loaders.eval_yaml.layout import find_suite
    from skilled_plugins.loaders.evals_json import evals_json_in
    from skilled_plugins.machine.choice import choose

    skill = skill.parent if skill.name == "SKILL.md" else skill
    frontmatter = _frontmatter(skill)
    require_absent([find_suite(skill)], "The Skill has a suite: `skilled run` runs it.")
    choice = choose(skill.resolve(), engine, sandbox, image)
    with creating(files := starter(skill / "evals", frontmatter, choice)):
        load_suite(skill)
    say(f"Wrote a suite for {choice.engine.name} in the sandbox {choice.environment.type}:")
    say("\n".join(f"  {display_path(path)}" for path in files))
    warn(choice.advice)
    for tests in evals_json_in(skill):
        say(f"To bring in the tests that you have: {shlex.join(['skilled', 'import', display_path(tests), '--add'])}")
    say(f"Next: {shlex.join(['skilled', 'run', *([] if skill == Path() else [display_path(skill)])])}")


def _frontmatter(skill: Path) -> dict[str, object]:
    from skilled.plugin.skill_md import SkillMd

    if not (skill / "SKILL.md").exists():
        raise SkilledError(f"{skill.absolute()} has no SKILL.md. Run `skilled init` in a Skill's folder, or name one.")
    fields = (document := SkillMd.read(skill)).frontmatter()
    if not isinstance(description := fields.get("description"), str) or not description.strip():
        raise SkilledError(document.problem("description", "the frontmatter needs a 'description' that is text"))
    return fields
