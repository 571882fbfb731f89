"""What several commands share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click

from skilled import entry_points
from skilled.errors import loggable

F = TypeVar("F", bound=Callable[..., Any])


def installed(kind: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """A shell completer for the names of one kind of plugin."""
    return lambda context, parameter, start: [name for name in entry_points.names(kind) if name.startswith(start)]


PATH = click.Path(path_type=Path)
FOLDER = click.Path(path_type=Path, file_okay=False)
paths_argument = click.argument("paths", metavar="[PATH]...", type=PATH, nargs=-1)
loader_option = click.option(
    "--loader", metavar="NAME", shell_complete=installed("loaders"), help="The suite's format.  [default: by PATH]"
)
exclude_option = click.option(
    "--exclude-case-name", "exclude", multiple=True, metavar="GLOB", help="Leave these cases out."
)
provider_option = click.option("--provider", metavar="NAME", help="The model's provider.")
effort_option = click.option(
    "--effort", metavar="LEVEL", help="How hard the model reasons.  [default: as in your own CLI]"
)
image_option = click.option("--image", metavar="NAME", help="The sandbox's container image.")
format_option = click.option(
    "--format",
    "formats",
    multiple=True,
    metavar="NAME",
    shell_complete=installed("renderers"),
    help="Write this report format; repeat for more.",
)

judge_engine_option = click.option(
    "--judge-engine",
    metavar="NAME",
    shell_complete=installed("engines"),
    help="The engine of every agent judge.  [default: as in the suite]",
)
judge_model_option = click.option(
    "--judge-model", metavar="NAME", help="The model of every agent judge.  [default: as in the suite]"
)


def _load_env_file(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    if path and not context.resilient_parsing:
        from skilled.api import env_file

        for notice in context.with_resource(env_file(path)):
            tell(notice)
    return path


def env_file_option(is_passed: bool = False) -> Callable[[F], F]:
    """`--env-file`, whose variables hold until the command ends. If it `is_passed`, the command gets the path too."""
    return click.option(
        "--env-file",
        type=click.Path(path_type=Path, dir_okay=False),
        callback=_load_env_file,
        expose_value=is_passed,
        help="Load variables, such as keys, from this file.",
    )


def _parallelism(context: click.Context, parameter: click.Parameter, word: str | None) -> int | str | None:
    if word is None or word == "auto":
        return word
    if not (word.isdecimal() and len(word) < 9 and 1 <= int(word) <= 256):
        raise click.BadParameter("should be auto or a whole number from 1 to 256")
    return int(word)


def parallelism_option(description: str) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """`--parallelism`, with a command's own help."""
    return click.option("--parallelism", callback=_parallelism, metavar="N|auto", help=description)


def say(text: str) -> None:
    """Print on standard output, with nothing in the text that could steer a terminal or a CI runner."""
    click.echo(loggable(text))


def tell(text: str) -> None:
    """Print on standard error, as safely as `say`."""
    click.echo(loggable(text), err=True)


def warn(messages: Iterable[object]) -> None:
    for message in messages:
        tell(f"warning: {message}")


def tell_errors(messages: Iterable[object]) -> None:
    """Print errors that do not end the command."""
    for message in messages:
        tell(f"error: {message}")


def above_zero(context: click.Context, parameter: click.Parameter, number: float | None) -> float | None:
    """A callback for a number. click's own range lets `nan` and `inf` through."""
    if number is not None and not 0 < number < float("inf"):
        raise click.BadParameter("should be a number above 0")
    return number


max_cost_option = click.option(
    "--max-cost", type=float, callback=above_zero, metavar="USD", help="Stop before spending more than this."
)
