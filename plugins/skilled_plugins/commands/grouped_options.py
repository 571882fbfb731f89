"""Help that lists a command's options by job."""

from typing import Any

import click

from skilled.cli import write_groups


class GroupedOptions(click.Command):
    """A command whose help has a heading for each of `groups`, and then one for the options that are in none."""

    def __init__(self, *arguments: Any, groups: dict[str, str], **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.groups = {heading: options.split() for heading, options in groups.items()}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = (each for each in self.get_params(ctx) if isinstance(each, click.Option))
        rows = {option.opts[0]: row for option in options if (row := option.get_help_record(ctx))}
        write_groups(formatter, rows, self.groups, "Other options")
