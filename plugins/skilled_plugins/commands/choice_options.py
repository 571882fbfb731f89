"""The options of the commands that write an eval.yaml."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from skilled_plugins.commands.common import image_option, installed

F = TypeVar("F", bound=Callable[..., Any])


def choice_options(command: F) -> F:
    options = [
        click.option(
            "--engine",
            metavar="NAME",
            shell_complete=installed("engines"),
            help="The agent to test with.  [default: one that works]",
        ),
        click.option(
            "--sandbox",
            metavar="NAME",
            shell_complete=installed("sandboxes"),
            help="Where trials run.  [default: the safest]",
        ),
        image_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command
