"""Writes docs/commands.md from the commands' own help. A test fails when the page is out of date."""

from collections.abc import Iterator
from pathlib import Path

import click

from skilled.cli import COMMAND_GROUPS, cli

PAGE = Path(__file__).parents[1] / "docs/commands.md"
ORDER = [name for names in COMMAND_GROUPS.values() for name in names]


def sections(command: click.Command, name: str, parent: click.Context | None = None) -> Iterator[str]:
    context = click.Context(command, parent, name, terminal_width=110, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in sorted(command.list_commands(context), key=ORDER.index if command is cli else None):
            yield from sections(command.get_command(context, child), child, context)


def page() -> str:
    title = (
        "# Commands\n\nThis is what `skilled --help` and each command's `--help` print, in the same order.\n"
        "`contrib/command_reference.py` writes it. [Runs](runs.md#output) has the exit codes.\n"
    )
    return "\n".join([title, *sections(cli, "skilled")])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
