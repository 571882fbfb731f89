"""Making a label."""

import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from skilled.contract.folders import LABELS, STORE
from skilled.contract.report import Row
from skilled.errors import SkilledError
from skilled.plugin import StoredIteration
from skilled.plugin.documents import display_path
from skilled_plugins.labels.checks import TrialCheck, Truth
from skilled_plugins.labels.file import Label, Labels, append_line, labels_path, read_labels
from skilled_plugins.labels.notes import storable_note

Opinion = Literal["agree", "disagree", "pass", "fail", "withdraw"]
_MERGE_BOTH_SIDES = f"{LABELS} merge=union"


def add_label(
    iteration: StoredIteration,
    row: Row,
    check: TrialCheck,
    opinion: Opinion,
    note: str = "",
    suite_file: Path | None = None,
) -> Label:
    """Label one of `checks_of(row)`, in place of any earlier label on it. `suite_file` is for a suite that moved."""
    if not (suite_file := suite_file or iteration.suite_file).is_file():
        raise SkilledError(f"labels are kept beside the suite, and {display_path(suite_file)} is gone. Use --suite")
    if not row.sample_id:
        raise SkilledError("the agent was not called in this trial, so there is no work to label")
    path, now = labels_path(suite_file), datetime.now(UTC).replace(microsecond=0)
    earlier = read_labels(path, _copy_in(iteration)).last_word(row.sample_id, check)
    if opinion == "withdraw" and not (earlier and earlier.verdict):
        raise SkilledError("that check has no label to withdraw")
    label = Label(
        # The later label wins, also within a second or after one from a machine whose clock is ahead.
        time=max(now, earlier.time + timedelta(milliseconds=1)) if earlier else now,
        case_id=row.case_id,
        work=row.sample_id,
        check=check.id,
        settings=earlier.settings if earlier and opinion == "withdraw" else check.settings,
        kind=check.kind,
        text=check.text,
        verdict=_truth(opinion, check),
        machine_verdict=check.verdict,
        note=storable_note(note),
        arm=row.arm or "",
        found_in=os.path.relpath(iteration.folder, path.parent),
    )
    line = label.model_dump_json(exclude=None if label.settings else {"settings"})
    if not os.path.lexists(path):
        _prepare_folder(path.parent)
    append_line(path, line)
    with suppress(OSError):  # The results may be read-only, and then nothing can remove them either.
        append_line(_copy_in(iteration), line)
    return label


def labelled_work(iterations: list[StoredIteration], *suite_files: Path) -> Labels:
    """Every label that may be on the work in these iterations, even if its suite has moved or is on another branch."""
    suites = {*suite_files, *(each.suite_file for each in iterations)}
    return read_labels(*sorted(map(labels_path, suites)), *map(_copy_in, iterations))


def _copy_in(iteration: StoredIteration) -> Path:
    """The iteration's own copy of the labels that were made in it."""
    return iteration.folder / STORE / LABELS


def _truth(opinion: Opinion, check: TrialCheck) -> Truth | None:
    if opinion == "withdraw":
        return None
    if opinion == "pass" or opinion == "fail":
        return opinion
    if not check.verdict:
        raise SkilledError("that check was skipped, so there is no verdict to agree with. Label it pass or fail")
    return "pass" if (check.verdict == "pass") == (opinion == "agree") else "fail"


def _prepare_folder(folder: Path) -> None:
    """Have git keep both sides when two branches have added labels."""
    folder.mkdir(exist_ok=True)
    if folder.name != "evals":  # Anywhere else, the file might be installed with the Skill.
        return
    attributes = folder / ".gitattributes"
    with suppress(SkilledError, OSError):  # Without it a merge conflicts, and even then the labels are read.
        if not (attributes.is_file() and LABELS.encode() in attributes.read_bytes()):
            append_line(attributes, _MERGE_BOTH_SIDES)
