"""What several commands share."""

from collections.abc import Iterable
from pathlib import Path

import click

from skilled.errors import loggable

PATH = click.Path(path_type=Path)
format_option = click.option(
    "--format", "formats", multiple=True, metavar="NAME", help="Write this report format; repeat for more."
)


def warn(messages: Iterable[object]) -> None:
    for message in messages:
        click.echo(f"warning: {loggable(str(message))}", err=True)


def say(text: str) -> None:
    click.echo(loggable(text))
