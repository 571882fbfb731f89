"""`skilled list-cases`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from skilled.cli import verbose_option
from skilled_plugins.commands.common import paths_argument, say

if TYPE_CHECKING:
    from skilled.plugin import CaseSummary


@click.command("list-cases")
@paths_argument
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only the cases with this tag; repeat for more.")
@verbose_option
def list_cases(paths: tuple[Path, ...], tags: tuple[str, ...], verbose: bool) -> None:
    """List the cases of a suite, or of every suite in a repository.

    PATH is as for `run`. It needs none of the plugins, fixtures or variables that a suite names.
    """
    from skilled import api

    if not (repository := api.find_repository(paths)):
        say("\n".join(_rows(api.list_cases(next(iter(paths), None), tags=tags))))
        return
    from skilled.plugin.documents import display_path
    from skilled_plugins.commands.listings import print_each

    def text(file: Path, listing: api.SuiteListing) -> str:
        return "\n  ".join([f"{listing.found.name} ({display_path(file)})", *_rows(listing.cases)])

    print_each(api.list_repository_cases(repository, tags=tags), text)


def _rows(cases: "Iterable[CaseSummary]") -> list[str]:
    rows = [(case.id, " ".join(",".join(case.tags).split()), " ".join(case.title.split())) for case in cases]
    id_width, tag_width = (min(max((len(row[column]) for row in rows), default=0), 60) for column in (0, 1))
    return [f"{case:{id_width}}  {tag:{tag_width + 2 * bool(tag_width)}}{title}".rstrip() for case, tag, title in rows]
