from pathlib import Path

import click

from skilled.cli import verbose_option
from skilled.errors import SkilledError
from skilled_plugins.commands.choice_options import choice_options
from skilled_plugins.commands.common import PATH, say, warn

FOLDER = click.Path(path_type=Path, file_okay=False)


@click.command("import")
@click.argument("file", type=PATH)
@click.option("--output", type=FOLDER, metavar="DIR", help="Where eval.yaml and cases/ go.  [default: beside FILE]")
@click.option("--add", is_flag=True, help="Add the cases to the suite that is already there.")
@choice_options
@verbose_option
def import_(
    file: Path,
    output: Path | None,
    add: bool,
    engine: str | None,
    sandbox: str | None,
    image: str | None,
    verbose: bool,
) -> None:
    """Convert another tool's tests into a suite.

    FILE is an evals.json, a trigger set, or a folder of `claude plugin eval` cases. Nothing is overwritten, and
    whatever cannot be carried over is listed.
    """
    from skilled_plugins.authoring.importing.conversion import Conversion
    from skilled_plugins.machine.choice import choose

    if add and (engine or sandbox or image):
        raise SkilledError("--add leaves eval.yaml as it is, so it takes no --engine, --sandbox or --image")
    conversion = Conversion.of(file, output, add)
    if add:
        conversion.add_to_suite()
    else:
        conversion.require_room()
        conversion.write_suite(choice := choose(conversion.root, engine, sandbox, image))
        warn(choice.advice)
    warn(conversion.warnings(add))
    say("\n".join(conversion.summary()))
