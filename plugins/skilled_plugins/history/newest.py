"""The newest run of a Skill or a repository, whichever output folder it went to."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skilled import api
from skilled.contract.fingerprints import first_few
from skilled.contract.folders import ITERATION, REPOSITORY_OUTPUT, SUMMARY
from skilled.contract.summary import RepositorySummary
from skilled.errors import SkilledError
from skilled.plugin.documents import display_path
from skilled_plugins.history.folders import FoundRuns, find_runs, is_iteration, no_runs_advice
from skilled_plugins.history.optimizations import refuse_optimization
from skilled_plugins.history.runs import runs_of


def newest_results(path: Path | None) -> Path:
    """The output folder that holds the newest run of a Skill or a repository; by default, of the one here.

    Any other path, such as that of a report or an output folder, is given back as it is.
    """
    if path and (not path.exists() or (path.is_file() and path.suffix == ".json")):
        return path
    if not (found := find_runs(path)).skills and (path or found.iterations):
        return path or Path()
    summaries = {} if found.suite_file else dict(_summaries(path or Path(), found))
    whole = {summary.run_id for summary in summaries.values()}
    alone = [each for each in found.iterations if each.manifest.part_of not in whole]
    starts = {each.folder.parent: each.manifest.header.start_time or "" for each in alone[:1]}
    starts |= {folder: summary.start_time for folder, summary in summaries.items()}
    if starts:
        return max(starts, key=starts.__getitem__)
    # It may hold an optimization, or another tool's runs.
    if (usual := api.usual_output_dir(path)).is_dir():
        return usual
    raise _no_runs(path)


def newest_iteration(path: Path | None) -> Path:
    """The iteration's folder that a path is, or else the one that holds the whole of the newest run there."""
    if path and (ITERATION.fullmatch(path.resolve().name) or is_iteration(path)):
        return path
    refuse_optimization(path, "Read it with `skilled report` or `skilled view`")
    if ((folder := newest_results(path)) / SUMMARY).is_file():
        choices = [folder / skill.results for skill in api.read_summary(folder).skills if skill.results]
        what = "is of a repository"
    elif runs := runs_of(find_runs(folder).iterations):
        choices, what = [each.folder for each in runs[0].iterations], "has several iterations"
    else:
        raise _no_runs(path)
    if len(choices) == 1:
        return choices[0]
    names = first_few([display_path(each) for each in choices]) or "it ran no trial, so take one from `skilled history`"
    raise SkilledError(f"the newest run in {display_path(folder)} {what}. Name one iteration's folder: {names}")


def _no_runs(path: Path | None) -> SkilledError:
    place = f"for {display_path(path)}" if path else "here"
    return SkilledError(f"there are no stored runs {place}. {no_runs_advice(path)}")


def _summaries(top: Path, found: FoundRuns) -> Iterator[tuple[Path, RepositorySummary]]:
    """The run of some of a repository's Skills goes to the folder that holds them, which may lie below the top."""
    top = top.resolve()
    between = {above for skill in found.skills for above in (skill, *skill.parents) if above.is_relative_to(top)}
    for folder in sorted({top, *between}):
        with suppress(SkilledError):
            yield folder / REPOSITORY_OUTPUT, api.read_summary(folder / REPOSITORY_OUTPUT)
