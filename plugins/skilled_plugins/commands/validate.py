"""`skilled validate`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled.errors import SkilledError, loggable
from skilled_plugins.commands.common import PATH, say, warn


@click.command()
@click.argument("paths", metavar="[PATH]...", type=PATH, nargs=-1)
@click.option("--skill", "skills", type=PATH, multiple=True, metavar="DIR", help="Check this Skill instead of a suite.")
@click.option("--strict", is_flag=True, help="Treat warnings as errors.")
@verbose_option
def validate(paths: tuple[Path, ...], skills: tuple[Path, ...], strict: bool, verbose: bool) -> int:
    """Check suites or Skills, and list every problem.

    PATH is an eval.yaml or a Skill's folder; by default, evals/eval.yaml. A SKILL.md is checked as a Skill.
    """
    skills += tuple(path for path in paths if path.name == "SKILL.md")
    suites = [path for path in paths if path.name != "SKILL.md"] or ([] if skills else [Path()])
    checks = [*(partial(_skill, path, strict) for path in skills), *(partial(_suite, path, strict) for path in suites)]
    return max(map(_attempt, checks))


def _attempt(check: Callable[[], str]) -> int:
    try:
        say(check())
    except SkilledError as error:
        click.echo(f"error: {loggable(str(error))}", err=True)
        return 1
    return 0


def _skill(folder: Path, strict: bool) -> str:
    from skilled.api import validate_skill

    warn(validate_skill(folder, strict))
    return f"{folder}: the Skill is valid"


def _suite(path: Path, strict: bool) -> str:
    from skilled.api import validate_suite
    from skilled.plugin.documents import display_path

    warn((suite := validate_suite(path, strict)).warnings)
    return f"{display_path(suite.path)}: the suite is valid ({len(suite.cases)} case{'s' * (len(suite.cases) != 1)})"
