"""How the old Skill did in earlier runs. It only steers, so whatever cannot be read is passed over."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Annotated

from pydantic import Field

from skilled import api
from skilled.contract.folders import JOURNAL, SUMMARY
from skilled.contract.identity import digest
from skilled.contract.report import ArmRecord, Report
from skilled.contract.scoring import first_try_passed
from skilled.contract.usage import Record
from skilled.errors import SkilledError
from skilled.plugin import StoredIteration
from skilled.plugin.documents import Document
from skilled.plugin.files import MIB, write_atomically
from skilled_plugins.plans.against.score import score
from skilled_plugins.plans.earlier_trials import inputs_of, oldest_start, recent_trials

KEPT_FILE = "stored-trials.json"
"""In an output folder: the scores of runs that are no longer there."""
MOST_OF_A_CASE, MOST_DAYS, MOST_ITERATIONS = 10, 30, 50
MOST_JOURNAL_BYTES, MOST_KEPT_BYTES = 64 * MIB, 4 * MIB


class PastTrial(Record):
    """All that is used of a trial of an earlier run. It holds nothing that an agent wrote."""

    key: str
    """A fingerprint of its inputs and its checks."""
    sample_id: str | None
    started_at: float
    passed: bool
    score: Annotated[float, Field(ge=0, le=1)]
    skill_files_read: list[str] | None = None


class _Kept(Record):
    trials: list[PastTrial]


def stored_trials(iteration: StoredIteration, arm: ArmRecord) -> dict[str, list[PastTrial]]:
    """By case, the latest trials of other runs that had the inputs of this arm, and the same checks."""
    manifest, folder = iteration.manifest, iteration.folder.parent
    keys = {case: _key(manifest.header, case, given) for case, given in inputs_of(manifest.header, arm).items()}
    found = _Latest()
    # In a repository's output, the runs of a Skill that has been renamed lie under its old name.
    folders = dict.fromkeys([folder, *(folder.parent / name for name in arm.skill_folders if manifest.part_of)])
    for trials in (trials for each in folders for trials in _of_runs(each, arm, manifest.run_id)):
        found.add(trials)
        if all(len(found.by_key.get(key, ())) == MOST_OF_A_CASE for key in keys.values()):
            break
    found.add(_kept((folder.parent if manifest.part_of else folder) / KEPT_FILE))
    return {case: list(found.by_key[key].values()) for case, key in keys.items() if key in found.by_key}


def keep_trials(output_dir: Path) -> None:
    """Add the scores of an output folder's runs to its `KEPT_FILE`, which can then stand in for them."""
    found, path = _Latest(), output_dir / KEPT_FILE
    for folder in sorted(output_dir.iterdir()) if (output_dir / SUMMARY).exists() else [output_dir]:
        for trials in _of_runs(folder):
            found.add(trials)
    found.add(_kept(path))
    room, kept = MOST_KEPT_BYTES - len('{"trials":[]}'), []
    for trial in _newest_first(trial for trials in found.by_key.values() for trial in trials.values()):
        if (room := room - len(trial.model_dump_json().encode()) - 1) >= 0:
            kept.append(trial)
    write_atomically(path, _Kept(trials=kept).model_dump_json().encode())


class _Latest:
    """The first few trials that are offered for each key. One that was reused or regraded counts once."""

    def __init__(self) -> None:
        self.by_key: dict[str, dict[object, PastTrial]] = {}

    def add(self, trials: Iterable[PastTrial]) -> None:
        for trial in _newest_first(trials):
            if len(same := self.by_key.setdefault(trial.key, {})) < MOST_OF_A_CASE:
                same.setdefault(trial.sample_id or trial.started_at, trial)


def _newest_first(trials: Iterable[PastTrial]) -> list[PastTrial]:
    return sorted(trials, key=lambda trial: -trial.started_at)


def _kept(path: Path) -> list[PastTrial]:
    with suppress(SkilledError):
        oldest = oldest_start(MOST_DAYS)
        return [
            each for each in Document.from_json(path, MOST_KEPT_BYTES).read(_Kept).trials if each.started_at >= oldest
        ]
    return []


def _of_runs(folder: Path, like: ArmRecord | None = None, skipped_run: str = "") -> Iterator[list[PastTrial]]:
    """The trials of each iteration, newest first. Only a journal that may hold some is read."""
    room = MOST_JOURNAL_BYTES
    for source in islice(api.stored_iterations(folder), MOST_ITERATIONS):
        with suppress(SkilledError, OSError):
            arms = [arm for arm in source.manifest.header.arms if arm.role in ("candidate", "reference")]
            arms = [arm for arm in arms if not like or arm.fingerprints == like.fingerprints]
            size = (source.folder / JOURNAL).stat().st_size
            if arms and source.manifest.run_id != skipped_run and size <= room:
                room -= size
                yield list(_graded(source, arms))


def _graded(source: StoredIteration, arms: list[ArmRecord]) -> Iterator[PastTrial]:
    for given, place in recent_trials(source, arms, MOST_DAYS):
        stored = source.stored[place]
        if (row := stored.row) and (earned := score(row)) is not None:
            yield PastTrial(
                key=_key(source.manifest.header, row.case_id, given),
                sample_id=row.sample_id,
                started_at=stored.evidence.started_at,
                passed=bool(first_try_passed(row)),
                score=earned,
                skill_files_read=row.skill_files_read,
            )


def _key(header: Report, case: str, inputs: str) -> str:
    checks: Mapping[str, str] = header.fingerprints.checks if header.fingerprints else {}
    return digest([inputs, checks.get(case)])
