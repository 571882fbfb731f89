from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled.errors import InvalidInput
from skilled_plugins.commands.common import PATH, say


@click.command("list-cases")
@click.argument("path", type=PATH, required=False)
@verbose_option
def list_cases(path: Path | None, verbose: bool) -> None:
    """List a suite's cases.

    It needs none of the plugins, fixtures or variables that the suite names.
    """
    from skilled.plugin.sources import Sources
    from skilled.suite.layout import CaseFinder, find_suite, read_mapping, skill_root

    suite = read_mapping(find_suite(path or Path()))
    finder = CaseFinder(suite, Sources(skill_root(suite.path)))
    rows = [(case_id, _words(case.data.get("tag")), _words(case.data.get("title"))) for case_id, case in finder]
    if finder.problems:
        raise InvalidInput(finder.problems)
    id_width, tag_width = (min(max(len(row[column]) for row in rows), 60) for column in (0, 1))
    say(
        "\n".join(
            f"{case:{id_width}}  {tag:{tag_width + 2 * bool(tag_width)}}{title}".rstrip() for case, tag, title in rows
        )
    )


def _words(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else " ".join(str(value or "").split())
