"""`import`: another tool's tests as a new suite, or as more cases for the one that is there."""

from pathlib import Path

from skilled.api import SkilledError
from skilled_plugins.authoring.importing.conversion import Conversion
from skilled_plugins.authoring.inherited import Inherited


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
        inherited = Inherited.by(conversion.suite)
        is_settled = inherited.engine and inherited.sandbox and not (engine or sandbox or image)
        skill = next(iter(conversion.skills), conversion.place.root)
        conversion.write_suite(choice := None if is_settled else inherited.choice(skill, engine, sandbox, image))
        advice = choice.advice if choice else []
    return [*advice, *conversion.warnings(add)], list(conversion.summary())
