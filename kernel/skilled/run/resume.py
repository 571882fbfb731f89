"""Taking up a stored run, provided that it would still be the same experiment."""

from collections.abc import Iterator
from pathlib import Path

from skilled.contract.fingerprints import differences, some
from skilled.contract.report import Fingerprints
from skilled.errors import SkilledError
from skilled.plugin.documents import shown
from skilled.run.store import Iteration, Manifest, newest_run


def run_to_resume(output_dir: Path) -> list[Iteration]:
    if run := newest_run(output_dir):
        return run
    raise SkilledError(f"there is no run to resume in {shown(output_dir)}")


def require_same(stored: Iteration, wanted: Manifest) -> None:
    if not (changes := list(_changes(stored.manifest, wanted))):
        return
    folder = shown(stored.folder)
    is_plain = wanted.iterations == 1 and "against" not in wanted.choices  # A regrade is of one iteration.
    only_checks = is_plain and len(changes) == 1 and changes[0].startswith("The gates or judges")
    advice = f"Run `skilled regrade {folder}`, then resume." if only_checks else "Undo that, or start a new run."
    raise SkilledError("\n  ".join([f"cannot resume {folder} without mixing results:", *changes, advice]))


def _changes(old: Manifest, new: Manifest) -> Iterator[str]:
    before, after = (manifest.header.fingerprints or Fingerprints() for manifest in (old, new))
    yield from differences(before, after)
    if added := [case for case in after.cases if case not in before.cases]:
        yield f"Cases were added: {some(added)}"
    if removed := [case for case in before.cases if case not in after.cases]:
        yield f"Cases were removed: {some(removed)}"
    if not (added or removed) and set(old.reported) != set(new.reported):
        yield "The baseline or --against was switched on or off"
    if old.iterations != new.iterations:
        yield f"The number of iterations changed from {old.iterations} to {new.iterations}"
    for name in sorted(old.choices.keys() | new.choices.keys()):
        if old.choices.get(name) != new.choices.get(name):
            yield f"'{name}' changed"
