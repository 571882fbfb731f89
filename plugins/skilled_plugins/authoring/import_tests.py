"""`import`: another tool's tests, or a session, as a new suite or as more cases for the one that is there."""

from contextlib import suppress
from pathlib import Path

from skilled.api import InvalidInput, SkilledError, validate_suite
from skilled_plugins.authoring.files import is_half_created
from skilled_plugins.authoring.importing.conversion import CASES, Conversion
from skilled_plugins.authoring.inherited import Inherited
from skilled_plugins.machine.choice import Choice

_Named = tuple[str | None, str | None, str | None]
"""The engine, the sandbox and the image that the user named."""


def import_tests(
    file: Path,
    output: Path | None,
    add: bool,
    engine: str | None,
    sandbox: str | None,
    image: str | None,
    turns: int | None = None,
) -> tuple[list[str], list[str]]:
    """Write the files. Returns the warnings, and the lines that say what was written."""
    named = engine, sandbox, image
    if add and any(named):
        raise SkilledError("--add leaves eval.yaml as it is, so it takes no --engine, --sandbox or --image")
    if file.suffix.lower() == ".jsonl":
        return _import_session(file, output, named, turns)
    if turns:
        raise SkilledError("--turns is for the .jsonl file of a session")
    conversion, choice = Conversion.of(file, output, add), None
    if add:
        conversion.add_to_suite()
    else:
        conversion.require_room()
        choice = _choice(conversion.suite, next(iter(conversion.skills), conversion.place.root), named)
        conversion.write_suite(choice)
    return [*(choice.advice if choice else ()), *conversion.warnings(add)], list(conversion.summary())


def _choice(suite: Path, skill: Path, named: _Named, usual_engine: str | None = None) -> Choice | None:
    """None if the shared settings settle it."""
    inherited, (engine, sandbox, image) = Inherited.by(suite), named
    if inherited.engine and inherited.sandbox and not any(named):
        return None
    return inherited.choice(skill, engine or (None if inherited.engine else usual_engine), sandbox, image)


def _import_session(file: Path, output: Path | None, named: _Named, turns: int | None) -> tuple[list[str], list[str]]:
    """A session is one more case, so it joins the suite if there is one."""
    from skilled_plugins.authoring.importing.sessions.case import read_session
    from skilled_plugins.authoring.importing.sessions.conversion import SessionConversion, suite_for_session

    session, place, choice = read_session(file, turns), suite_for_session(output), None
    has_cases = any(place.file.with_name("cases").glob(CASES)) and not is_half_created(place.file)
    adding = place.file.exists() or has_cases
    if adding and any(named):
        raise SkilledError("this Skill has a suite already, so --engine, --sandbox and --image would do nothing")
    if adding:
        skill, can_test_triggers = place.tested, True
        with suppress(InvalidInput):  # It may have no case yet. What else is wrong shows when it is read again.
            suite = validate_suite(place.file, run_git=False)
            skill = suite.skill.folder if suite.skill else None
            can_test_triggers = suite.engine.capabilities.reports_activation
        (conversion := SessionConversion.into(place, session, skill, can_test_triggers)).add_to_suite()
    else:
        choice = _choice(place.file, place.tested or place.root, named, session.engine)
        can_test_triggers = (
            choice.engine.capabilities.reports_activation
            if choice
            else Inherited.by(place.file).engine == session.engine
        )
        (conversion := SessionConversion.into(place, session, place.tested, can_test_triggers)).write_suite(choice)
    return [*(choice.advice if choice else ()), *conversion.warnings(adding)], list(conversion.summary())
