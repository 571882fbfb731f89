"""`import`: another tool's tests as a new suite, or as more cases for the one that is there."""

from pathlib import Path

from skilled.api import SkilledError
from skilled_plugins.authoring.importing.conversion import Conversion
from skilled_plugins.machine.choice import choose


def import_tests(
    file: Path, output: Path | None, add: bool, engine: str | None, sandbox: str | None, image: str | None
) -> tuple[list[str], list[str]]:
    """Write the files. Returns the warnings, and the lines that say what was written."""
    if add and (engine or sandbox or image):
        raise SkilledError("--add leaves eval.yaml as it is, so it takes no --engine, --sandbox or --image")
    conversion, advice = Conversion.of(file, output, add), []
    if add:
        conversion.add_to_suite()
    else:
        conversion.require_room()
        conversion.write_suite(choice := choose(conversion.root, engine, sandbox, image))
        advice = choice.advice
    return [*advice, *conversion.warnings(add)], list(conversion.summary())
