"""Removing old runs. A run goes whole or not at all, and whatever is in doubt stays."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from skilled import api
from skilled.contract.folders import SUMMARY
from skilled.contract.identity import digest
from skilled.contract.summary import RepositorySummary
from skilled.errors import InvalidInput, SkilledError
from skilled.plugin.documents import Document, display_path
from skilled.plugin.files import MAX_TREE_BYTES
from skilled.plugin.locks import locked
from skilled_plugins.history.folders import FoundRuns, find_runs, is_iteration, journal_of
from skilled_plugins.history.optimizations import refuse_optimization
from skilled_plugins.history.own_files import foreign_files
from skilled_plugins.history.runs import PastRun
from skilled_plugins.history.skills import by_skill
from skilled_plugins.history.trials import trials_with_work
from skilled_plugins.labels import labelled_work

MAX_REPORT_MIB = 1024
_REMOVING = ".removing-"


@dataclass
class Cleanup:
    """What a clean-up would do. Each Skill's runs come newest first."""

    path: Path | None
    keep: int
    to_remove: list[PastRun] = field(default_factory=list)
    newest: list[PastRun] = field(default_factory=list)
    spared: dict[PastRun, str] = field(default_factory=dict)
    """The other runs that stay, each with its reason."""
    warnings: list[str] = field(default_factory=list)
    leftovers: set[Path] = field(default_factory=set)
    """The remains of runs whose removal was cut short."""

    def remove_leftovers(self) -> None:
        for folder in self.leftovers:
            shutil.rmtree(folder, ignore_errors=True)

    def brought_up_to_date(self) -> "Cleanup":
        """After a wait: without the runs that have since been labelled, resumed or needed."""
        still = {(run.folder, run.manifest.run_id) for run in plan_cleanup(self.path, self.keep).to_remove}
        return replace(self, to_remove=[run for run in self.to_remove if (run.folder, run.manifest.run_id) in still])

    def carry_out(self) -> Iterator[PastRun]:
        """Remove the runs and give each as it goes. One that is being written to stays."""
        for run in self.to_remove:
            with suppress(BlockingIOError), ExitStack() as locks:
                for iteration in run.iterations:
                    locks.enter_context(locked(journal_of(iteration.folder), wait=False))
                _remove(run)
                yield run


def plan_cleanup(path: Path | None, keep: int) -> Cleanup:
    """Choose all but the newest `keep` finished runs of each Skill. The path is as for `find_runs`."""
    if keep < 0:
        raise SkilledError("the number of runs to keep cannot be below 0")
    if path and is_iteration(path):
        raise SkilledError(f"{display_path(path)} is one iteration. Name a Skill, a repository or an output folder")
    refuse_optimization(path, "Delete it by hand when you no longer need it")
    found = find_runs(path)
    cleanup = Cleanup(path, keep, warnings=[f"{each}. That iteration stays" for each in found.damaged])
    work = _labelled_work(found, cleanup)
    output_dirs = {each.folder.parent for each in found.iterations}
    cleanup.leftovers = {each for folder in output_dirs for each in folder.glob(f"{_REMOVING}*")}
    for skill in by_skill(found.iterations):
        cleanup.leftovers -= {*map(_removal_folder, skill.runs)}
        staying: list[PastRun] = []
        finished = 0
        for run in skill.runs:
            if not (reason := _unfinished(run)) and (finished := finished + 1) <= keep:
                cleanup.newest.append(run)
            elif reason := reason or _needed(run, staying, skill.runs) or _irreplaceable(run, work):
                cleanup.spared[run] = reason
            else:
                cleanup.to_remove.append(run)
                continue
            staying.append(run)
    return cleanup


def size_of(run: PastRun) -> int:
    """The bytes in a run's files."""
    size, pending = 0, [str(iteration.folder) for iteration in run.iterations]
    while pending:
        for entry in os.scandir(pending.pop()):
            if entry.is_dir(follow_symlinks=False):
                pending.append(entry.path)
            else:
                size += entry.stat(follow_symlinks=False).st_size
    return size


def _labelled_work(found: FoundRuns, cleanup: Cleanup) -> set[str]:
    labels = labelled_work(found.iterations, *filter(None, [found.suite_file]))
    if unread := [problem for problem in labels.problems if problem.line is None]:
        raise SkilledError(f"nothing is removed while the labels cannot be read: {InvalidInput(unread)}")
    cleanup.warnings += map(str, labels.problems)
    return {label.work for label in labels}


def _unfinished(run: PastRun) -> str | None:
    if run.state == "unfinished" and _removal_folder(run).exists():  # It lacks the iterations that have gone.
        return None
    if run.state != "finished":
        return "it is running" if run.state == "running" else "it is unfinished"
    if run.is_surely_over:
        return None
    try:
        can_resume = any(api.read_results(each.folder, MAX_REPORT_MIB).can_resume for each in run.iterations)
    except (SkilledError, OSError):
        return "its report cannot be read"
    return "it is unfinished: a resume would add to it" if can_resume else None


def _needed(run: PastRun, staying: Sequence[PastRun], every_run: Sequence[PastRun]) -> str | None:
    if user := next((each for each in staying if each.source is run), None):
        return f"{user.name} took over its trials"
    if run.manifest.part_of and run.folder in _in_summary(run.folder.parents[1]):
        return "it is part of the repository's newest report"
    # A finished run has its own copy of what it reused.
    reusing = (each for each in every_run if each.manifest.plan == "reuse_baseline" and each.state != "finished")
    if any(arm.role == "baseline" for arm in run.arms) and (user := next(reusing, None)):
        return f"{user.name} may still reuse its baseline"
    return None


def _in_summary(output_dir: Path) -> set[Path]:
    """The iterations that the report of a repository's newest run is made of."""
    with suppress(SkilledError):
        summary = Document.from_json(output_dir / SUMMARY, MAX_TREE_BYTES).read(RepositorySummary)
        return {output_dir / skill.results for skill in summary.skills if skill.results}
    return set()


def _irreplaceable(run: PastRun, labelled: set[str]) -> str | None:
    try:
        for folder in (each.folder for each in run.iterations):
            iteration = api.stored_iteration(folder)  # Opened anew, so that its trials do not stay in memory.
            for _, trial in trials_with_work(labelled, [iteration]):
                return f"its trial of {trial.place[0]} is labelled"
            if folder.is_symlink():
                return f"{folder.name} is a link"
            for path in foreign_files(iteration):
                return f"skilled did not write {folder.name}/{path}"
    except (SkilledError, OSError) as error:
        return f"it cannot be read: {error}"
    return None


def _removal_folder(run: PastRun) -> Path:
    return run.folder.with_name(_REMOVING + digest(run.manifest.run_id))


def _remove(run: PastRun) -> None:
    """It is moved aside first, so that a kill leaves no part of an iteration that could pass for a whole one."""
    (aside := _removal_folder(run)).mkdir(exist_ok=True)
    for iteration in reversed(run.iterations):
        iteration.folder.rename(aside / iteration.folder.name)
    shutil.rmtree(aside)
