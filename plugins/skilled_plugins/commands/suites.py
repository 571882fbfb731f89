"""Opening the suite that a command was pointed at: an eval.yaml, or an evals.json as it is."""

from collections.abc import Iterable
from pathlib import Path

from skilled.api import Overrides, SkilledError, load_suite
from skilled.plugin.documents import refuse, shown
from skilled.suite.layout import find_suite
from skilled.suite.suite import Suite

EVALS_JSON = ("evals/evals.json", "evals.json")


def suite_file(path: Path | None, auto: bool = False) -> Path:
    """`auto` asks for a folder's evals.json in place of its eval.yaml."""
    path = path or Path()
    if not (auto and path.is_dir()):
        return find_suite(path)
    found = evals_json_in(path)
    if len(found) > 1:
        raise SkilledError(f"--auto found both {' and '.join(map(shown, found))}. Name the one to run.")
    if not found:
        raise SkilledError(f"--auto found neither {' nor '.join(EVALS_JSON)} in {path.absolute()}")
    return found[0]


def evals_json_in(folder: Path) -> list[Path]:
    return [folder / name for name in EVALS_JSON if (folder / name).is_file()]


def is_evals_json(file: Path) -> bool:
    """A suite may be written in JSON too, under its own name."""
    return file.suffix.lower() == ".json" and file.name != "eval.json"


def require_suite(file: Path) -> Path:
    """Where the usual suite is missing, say how to get one."""
    if file.parts[-2:] != ("evals", "eval.yaml") or file.exists():
        return file
    if found := evals_json_in(file.parent.parent):
        raise refuse(file, f"does not exist. Name {shown(found[0])} instead, or convert it with `skilled import`")
    raise refuse(file, "does not exist. `skilled init`, in a Skill's folder, writes one")


def open_suite(file: Path, overrides: Overrides | None = None, outputs: Iterable[Path] = ()) -> Suite:
    """With no `overrides` the suite is only being read, so nothing need work on this machine."""
    if not is_evals_json(file):
        return load_suite(require_suite(file), overrides, outputs=outputs)
    from skilled_plugins.commands.importing.in_place import EvalsJson
    from skilled_plugins.commands.starting.choice import completed, stand_ins

    tests = EvalsJson(file, overrides or Overrides())
    # As overrides, the choices are stored with the run, and a resume or a regrade repeats them.
    return tests.suite(completed(overrides, tests.root) if overrides else stand_ins(), outputs)
