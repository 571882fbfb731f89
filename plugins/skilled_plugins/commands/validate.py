"""`skilled validate`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled.errors import SkilledError
from skilled_plugins.commands.common import PATH, paths_argument, say, tell_errors, warn


@click.command()
@paths_argument
@click.option("--skill", "skills", type=PATH, multiple=True, metavar="DIR", help="Check this Skill instead of a suite.")
@click.option("--strict", is_flag=True, help="Treat warnings as errors.")
@verbose_option
def validate(paths: tuple[Path, ...], skills: tuple[Path, ...], strict: bool, verbose: bool) -> int:
    """Check suites or Skills, and list every problem.

    PATH is a suite's file, a Skill's folder, a repository or any folder of Skills; by default, the current folder.
    A SKILL.md is checked as a Skill.
    """
    skills += tuple(path for path in paths if path.name == "SKILL.md")
    suites = [path for path in paths if path.name != "SKILL.md"]
    codes = [_attempt(partial(_skill, path, strict)) for path in skills]
    return max([*codes, _suites(suites, strict) if suites or not skills else 0])


def _suites(paths: list[Path], strict: bool) -> int:
    from skilled import api

    if not (repository := api.find_repository(paths)):
        return _attempt(partial(_suite, next(iter(paths), None), strict))
    from skilled_plugins.commands.listings import print_each

    print_each(
        api.validate_repository(repository, strict),
        lambda file, listing: _valid(file, len(listing.cases), listing.network),
        total=True,
    )
    return 0


def _attempt(check: Callable[[], str]) -> int:
    try:
        say(check())
    except SkilledError as error:
        tell_errors([error])
        return 1
    return 0


def _skill(folder: Path, strict: bool) -> str:
    from skilled.api import validate_skill

    warn(validate_skill(folder, strict))
    return f"{folder}: the Skill is valid"


def _suite(path: Path | None, strict: bool) -> str:
    from skilled.api import network_notice, validate_suite

    warn((suite := validate_suite(path, strict)).warnings)
    return _valid(suite.path, len(suite.cases), network_notice(suite))


def _valid(file: Path, cases: int, network: str | None) -> str:
    from skilled.plugin.documents import display_path

    valid = f"{display_path(file)}: the suite is valid ({cases} case{'s' * (cases != 1)})"
    return f"{valid}\n  {network}" if network else valid
