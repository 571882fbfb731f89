"""`skilled list-cases`."""

from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import PATH, say


@click.command("list-cases")
@click.argument("path", type=PATH, required=False)
@verbose_option
def list_cases(path: Path | None, verbose: bool) -> None:
    """List a suite's cases.

    PATH is as for `run`. It needs none of the plugins, fixtures or variables that the suite names.
    """
    from skilled import api

    rows = [
        (case.id, " ".join(",".join(case.tags).split()), " ".join(case.title.split())) for case in api.list_cases(path)
    ]
    id_width, tag_width = (min(max(len(row[column]) for row in rows), 60) for column in (0, 1))
    say(
        "\n".join(
            f"{case:{id_width}}  {tag:{tag_width + 2 * bool(tag_width)}}{title}".rstrip() for case, tag, title in rows
        )
    )
