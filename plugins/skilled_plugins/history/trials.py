"""Finding one stored trial: by its folder, by its case, or by the work that a label is on."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from skilled import api
from skilled.contract.report import ArmRecord, Row
from skilled.contract.slots import TrialPlace, arm_and_repeat
from skilled.errors import SkilledError
from skilled.plugin import StoredIteration
from skilled.plugin.documents import display_path
from skilled_plugins.history.folders import find_runs, is_iteration, journal_of, no_such_case
from skilled_plugins.labels import Labels

MOST_NAMED = 20


@dataclass(frozen=True)
class FoundTrial:
    """A trial in a stored iteration."""

    iteration: StoredIteration
    place: TrialPlace

    @property
    def folder(self) -> Path:
        return self.iteration.folder.joinpath(*self.place)

    @property
    def row(self) -> Row | None:
        """None until it has been graded."""
        return self.iteration.stored[self.place].row

    @property
    def arm(self) -> ArmRecord | None:
        arm_id = arm_and_repeat(self.place[1])[0]
        return next((arm for arm in self.iteration.manifest.header.arms if arm.id == arm_id), None)


def find_trial(name: str, where: Path | None = None) -> FoundTrial:
    """The trial in the folder `name`, or that of the case `name` in the newest run that `where` has of it.

    Of a case's trials it takes the one with the Skill, and raises `SkilledError` if there are several.
    """
    path = Path(name).resolve()
    top = next(filter(is_iteration, path.parents), None) if name and "\0" not in name and path.exists() else None
    found = _in_folder(api.stored_iteration(top), path) if top else _of_case(name, where)
    chosen = [each for each in found if not each.arm or each.arm.role == "candidate"] or found
    if len(chosen) == 1:
        return chosen[0]
    lines = [f"{display_path(each.folder)}  {each.row.status if each.row else ''}".rstrip() for each in found]
    more = [f"and {len(lines) - MOST_NAMED:,} more"] if lines[MOST_NAMED:] else []
    raise SkilledError(
        "\n  ".join([f"'{name}' has several trials. Name the folder of one:", *lines[:MOST_NAMED], *more])
    )


def _in_folder(iteration: StoredIteration, path: Path) -> list[FoundTrial]:
    trials = (FoundTrial(iteration, place) for place in sorted(iteration.stored))
    if not (found := [each for each in trials if path.is_relative_to(each.folder) or each.folder.is_relative_to(path)]):
        raise SkilledError(f"{display_path(path)} is not the folder of a trial")
    return found


def _of_case(case_id: str, where: Path | None) -> list[FoundTrial]:
    if not (iterations := find_runs(where).iterations):
        raise SkilledError(
            f"'{case_id}' is not the folder of a trial, and {display_path(where or Path())} has no stored runs"
        )
    planned = [each for each in iterations if any(case == case_id for case, _ in each.manifest.reported)]
    if len(skills := sorted({each.manifest.header.skill_name for each in planned})) > 1:
        raise SkilledError(f"several Skills have a case '{case_id}': {', '.join(skills)}. Choose one with --in")
    for newest in planned:
        run = [each for each in reversed(planned) if each.manifest.run_id == newest.manifest.run_id]
        if found := [FoundTrial(each, place) for each in run for place in sorted(each.stored) if place[0] == case_id]:
            return found
    raise no_such_case(case_id, (case for each in iterations for case, _ in each.manifest.reported))


def trials_with_work(work: Collection[str], iterations: Iterable[StoredIteration]) -> Iterable[tuple[str, FoundTrial]]:
    """Each stored trial whose `sample_id` is one of these, with that id."""
    wanted = [each.encode() for each in work]
    for iteration in iterations if wanted else ():
        # Searching the journal is many times quicker than reading it.
        with open(journal_of(iteration.folder), "rb") as lines:
            named = {line.partition(b'"sample_id":"')[2].partition(b'"')[0] for line in lines}
        for place, stored in iteration.stored.items() if not named.isdisjoint(wanted) else ():
            if (sample_id := stored.evidence.sample_id) and sample_id in work:
                yield sample_id, FoundTrial(iteration, place)


def trials_of_labels(labels: Labels, labels_file: Path, iterations: Iterable[StoredIteration]) -> dict[str, FoundTrial]:
    """`newest_trials` in the given iterations, and in the output folders where the labels were made."""
    known = {each.folder.resolve(): each for each in iterations}
    for folder in folders_of_labels(labels, labels_file):
        with suppress(OSError):
            known = {each.folder: each for each in api.stored_iterations(folder)} | known
    return newest_trials(labels, known.values())


def folders_of_labels(labels: Labels, labels_file: Path) -> list[Path]:
    """The output folders in which labels were made. They may be gone, or have been another machine's."""
    places = {label.found_in for label in labels if label.found_in and "\0" not in label.found_in}
    return sorted({Path(os.path.realpath(labels_file.parent / place)).parent for place in places})


def newest_trials(labels: Labels, iterations: Iterable[StoredIteration]) -> dict[str, FoundTrial]:
    """The newest graded trial that each label is on, by its `work`. Work that is no longer stored has none."""
    work, found = {label.work for label in labels}, list[tuple[str, str, FoundTrial]]()
    for iteration in iterations:
        with suppress(SkilledError, OSError):  # A damaged run hides no other.
            start = iteration.manifest.header.start_time or ""
            found += [(start, name, trial) for name, trial in trials_with_work(work, [iteration]) if trial.row]
    return {name: trial for _, name, trial in sorted(found, key=lambda each: each[0])}
