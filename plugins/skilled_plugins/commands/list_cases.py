from collections.abc import Iterator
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

    PATH is as for `run`. It needs none of the plugins, fixtures or variables that the suite names.
    """
    from skilled_plugins.commands.suites import suite_file

    rows = [(name, _words(case.get("tag")), _words(case.get("title"))) for name, case in _cases(suite_file(path))]
    id_width, tag_width = (min(max(len(row[column]) for row in rows), 60) for column in (0, 1))
    say(
        "\n".join(
            f"{case:{id_width}}  {tag:{tag_width + 2 * bool(tag_width)}}{title}".rstrip() for case, tag, title in rows
        )
    )


def _cases(file: Path) -> Iterator[tuple[str, dict[str, object]]]:
    from skilled.plugin.sources import Sources
    from skilled.suite.layout import CaseFinder, read_mapping, skill_root
    from skilled_plugins.commands.suites import is_evals_json, require_suite

    if is_evals_json(file):
        from skilled_plugins.commands.importing.in_place import converted_cases

        yield from ((case.id, case.data) for case in converted_cases(file)[0])
        return
    finder = CaseFinder(read_mapping(require_suite(file)), Sources(skill_root(file)))
    yield from ((case_id, case.data) for case_id, case in finder)
    if finder.problems:
        raise InvalidInput(finder.problems)


def _words(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else " ".join(str(value or "").split())
