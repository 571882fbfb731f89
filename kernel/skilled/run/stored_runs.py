"""The runs in an output folder, and which of them a resume continues."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from skilled.contract.folders import RESULT
from skilled.errors import SkilledError
from skilled.plugin.documents import display_path
from skilled.plugin.skill_finder import skill_root
from skilled.run.results import in_same_run, read_results
from skilled.run.store import Iteration, iterations_in

MAX_OWN_REPORT_MIB = 1024
StoredRun = list[Iteration]
"""The iterations of one run, in order."""


def run_of(iteration: Iteration) -> StoredRun:
    """The run that an iteration is part of."""
    if iteration.manifest.iterations == 1:
        return [iteration]
    return _whole_run(iteration, iterations_in(iteration.folder.parent))


def _whole_run(iteration: Iteration, among: Sequence[Iteration]) -> StoredRun:
    run = sorted(in_same_run(iteration, among), key=lambda each: each.manifest.index)
    if [each.manifest.index for each in run] != list(range(len(run))):
        raise SkilledError(f"the run of {display_path(run[-1].folder)} has lost or gained an iteration's folder")
    return run


def sources_of(iteration: Iteration) -> list[Iteration]:
    """The iterations of the run whose trials this one took over, and those of its sources in turn."""
    name = iteration.manifest.source
    source = Iteration(iteration.folder.parent / str(name))
    # A folder that was deleted may have left its number to a later run.
    if not (name and source.is_stored and (source.number or 0) < (iteration.number or 0)):
        return []
    return [*run_of(source), *sources_of(source)]


def run_to_resume(folder: Path, suite_file: Path, is_named: bool = True) -> StoredRun:
    """The run of an iteration's folder. In an output folder, the suite's newest unfinished run, or else its newest.

    Unless `is_named`, `suite_file` is only where a suite would be by default, and need not exist.
    """
    if (given := Iteration(folder.resolve())).is_stored:
        return run_of(given)
    iterations = iterations_in(folder)
    firsts = _of_suite([each for each in iterations if each.manifest.index == 0], suite_file.resolve(), is_named)
    if not firsts:
        advice = ". Those there are of other suites: give one's iteration folder as --output-dir" if iterations else ""
        raise SkilledError(f"there is no run to resume in {display_path(folder)}{advice}")
    # A run takes the place of its source.
    taken_over = {each.manifest.source for each in firsts}
    current = (each for each in firsts if each.manifest.iterations > 1 or each.folder.name not in taken_over)
    runs = (_whole_run(each, iterations) for each in current if firsts[1:])  # One alone is taken either way.
    return next(filter(_is_unfinished, runs), None) or _whole_run(firsts[0], iterations)


def _of_suite(iterations: Sequence[Iteration], suite_file: Path, is_named: bool) -> list[Iteration]:
    files = [(each, each.suite_file) for each in iterations]

    def matches() -> Iterator[list[Iteration]]:
        if is_named:
            yield [each for each, file in files if file == suite_file]
        else:
            root = skill_root(suite_file)
            yield [each for each, file in files if skill_root(file) == root]
            yield [] if suite_file.exists() or (root / "SKILL.md").exists() else list(iterations)
        # The suite may have moved. If it is another one after all, the fingerprints will say so.
        yield [each for each, file in files if not file.exists()]

    return next(filter(None, matches()), [])


def _is_unfinished(run: StoredRun) -> bool:
    if len(run) < run[0].manifest.iterations or not all((each.folder / RESULT).exists() for each in run):
        return True
    try:
        return any(read_results(each.folder, MAX_OWN_REPORT_MIB).can_resume for each in run)
    except SkilledError:
        return True  # A resume writes a damaged report anew.
