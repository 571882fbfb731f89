"""The options of the commands that take a stored trial."""

import click

from skilled_plugins.commands.common import PATH

in_option = click.option(
    "--in",
    "where",
    type=PATH,
    help="The Skill, output folder or iteration's folder to look in.  [default: the Skill here]",
)
suite_option = click.option("--suite", type=PATH, help="The suite's file, if it has moved since the run.")
