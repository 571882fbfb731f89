"""`skilled init`."""

from pathlib import Path

import click

from skilled.cli import verbose_option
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

    from skilled.plugin.documents import display_path
    from skilled_plugins.authoring.first_suite import write_first_suite

    skill, choice, files, importable = write_first_suite(skill, engine, sandbox, image)
    say(f"Wrote a suite for {choice.engine.name} in the sandbox {choice.environment.type}:")
    say("\n".join(f"  {display_path(path)}" for path in files))
    warn(choice.advice)
    for tests in importable:
        say(f"To bring in the tests that you have: {shlex.join(['skilled', 'import', display_path(tests), '--add'])}")
    say(f"Next: {shlex.join(['skilled', 'run', *([] if skill == Path() else [display_path(skill)])])}")
