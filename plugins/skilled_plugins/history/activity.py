"""Following a run from another process, by the file in which its observer notes what happens."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import ValidationError

from skilled.contract.folders import ACTIVITY, STORE
from skilled.contract.report import Status
from skilled.contract.slots import TrialPlace
from skilled.contract.usage import Record
from skilled.plugin.files import MIB

MOST_BYTES_AT_ONCE = 4 * MIB


class ActivityEvent(Record):
    """One thing that happened in an iteration. A resume begins with another `run_started`."""

    event: Literal["run_started", "trial_started", "tool_called", "trial_finished"]
    time: float
    """In seconds since 1970."""
    case_id: str = ""
    slot: str = ""
    tool: str = ""
    summary: str = ""
    """A tool call's arguments in one line, less credentials. The trial's transcript will have them whole."""
    status: Status | None = None

    @property
    def place(self) -> TrialPlace:
        return self.case_id, self.slot


class Activity(NamedTuple):
    """Some events, and the `after` that gives those that follow them."""

    events: list[ActivityEvent]
    cursor: int


def read_activity(folder: Path, after: int = 0) -> Activity:
    """The events in an iteration's folder since an earlier cursor, a few MiB at a time. It never waits.

    A run that was killed writes no last event, so ask `is_running` whether more can come.
    """
    events, cursor = [], max(after, 0)
    with suppress(FileNotFoundError), open(folder / STORE / ACTIVITY, "rb") as file:
        file.seek(cursor)
        whole_lines = (data := file.read(MOST_BYTES_AT_ONCE))[: data.rfind(b"\n") + 1]
        cursor += len(whole_lines)
        for line in whole_lines.splitlines():
            with suppress(ValidationError):  # Cut short by a full disk, or of a later version.
                events.append(ActivityEvent.model_validate_json(line))
    return Activity(events, cursor)


def under_way(events: Iterable[ActivityEvent]) -> dict[TrialPlace, list[ActivityEvent]]:
    """The trials that have started and not finished, each with its start and then its tool calls."""
    trials: dict[TrialPlace, list[ActivityEvent]] = {}
    for event in events:
        if event.event == "run_started":
            trials.clear()
        elif event.event == "trial_finished":
            trials.pop(event.place, None)
        else:
            trials.setdefault(event.place, []).append(event)
    return trials
