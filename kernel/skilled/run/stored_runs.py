"""The runs in an output folder, and which of them a resume continues."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from skilled.errors import SkilledError
from skilled.plugin.documents import shown
from skilled.plugin.renderer import Results
from skilled.run.results import RESULT, read_results
from skilled.run.store import Iteration, iterations_in
from skilled.suite.layout import skill_root

MAX_OWN_REPORT_MIB = 1024
StoredRun = list[Iteration]
"""The iterations of one run, in order."""


def stored_suite_file(iteration: Iteration) -> Path:
    return Path(os.path.normpath(iteration.folder.resolve() / iteration.manifest.suite))


def run_of(iteration: Iteration) -> StoredRun:
    if iteration.manifest.iterations == 1:
        return [iteration]
    return _with_id(iteration.manifest.run_id, iterations_in(iteration.folder.parent))


def _with_id(run_id: str, iterations: Iterable[Iteration]) -> StoredRun:
    run = sorted((each for each in iterations if each.manifest.run_id == run_id), key=lambda each: each.manifest.index)
    if [each.manifest.index for each in run] != list(range(len(run))):
        raise SkilledError(f"the run of {shown(run[-1].folder)} has lost or gained an iteration's folder")
    return run


def regraded_from(iteration: Iteration) -> list[Iteration]:
    """The iterations of the run that this one regrades, of the run that that one regrades, and so on."""
    name = iteration.manifest.choices.get("regrade_of")
    source = Iteration(iteration.folder.parent / str(name))
    # A folder that was deleted may have left its number to a later run.
    if not (name and source.is_stored and (source.number or 0) < (iteration.number or 0)):
        return []
    return [*run_of(source), *regraded_from(source)]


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
        raise SkilledError(f"there is no run to resume in {shown(folder)}{advice}")
    # A regrade takes the place of its source.
    regraded = {each.manifest.choices.get("regrade_of") for each in firsts}
    current = (each for each in firsts if each.manifest.iterations > 1 or each.folder.name not in regraded)
    runs = (_with_id(each.manifest.run_id, iterations) for each in current)
    return next(filter(_is_unfinished, runs), None) or _with_id(firsts[0].manifest.run_id, iterations)


def _of_suite(iterations: Sequence[Iteration], suite_file: Path, is_named: bool) -> list[Iteration]:
    files = [(each, stored_suite_file(each)) for each in iterations]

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
        return any(has_more_to_do(read_results(each.folder, MAX_OWN_REPORT_MIB)) for each in run)
    except SkilledError:
        return True  # A resume writes a damaged report anew.


def has_more_to_do(results: Results) -> bool:
    """Whether a resume could add to them."""
    missing = [row for row in (*results.rows, *results.old_rows, *results.new_rows) if row.is_missing]
    can_be_mended = any(row.error_cause != "not_offered" for row in missing)
    if verdict := results.verdict:
        return verdict.can_resume and (can_be_mended or not missing or verdict.incomplete_reason != "missing_trials")
    return can_be_mended or not all(report.complete for report in results.reports)
