"""The missing trials that a run went on without, so that a resume can take the same course."""

from collections import Counter
from pathlib import Path

from pydantic import Field, PositiveInt

from skilled.contract.folders import STORE
from skilled.contract.usage import Record
from skilled.plugin.documents import Document
from skilled.plugin.files import MAX_TREE_BYTES, write_atomically
from skilled_plugins.plans.against.scheduler import ScheduledTrial, Scheduler


class _Log(Record):
    lost: list[ScheduledTrial] = Field(default_factory=list)
    """Once for each time that it was lost."""
    stops: list[PositiveInt] = Field(default_factory=list)


class LostTrials:
    """A result in the place of a lost trial would change all later bets, and so be a second chance of a false alarm.

    A resume therefore loses the same trials again, and retries them at the point where the run had stopped.
    """

    def __init__(self, iteration: Path) -> None:
        self._path = iteration / STORE / "lost-trials.json"
        log = Document.from_json(self._path, MAX_TREE_BYTES).read(_Log) if self._path.exists() else _Log()
        self.stops, self._to_lose = log.stops, Counter(log.lost)

    def was_lost(self, trial: ScheduledTrial) -> bool:
        """Whether this launch of a trial went missing before the resume. Ask once for each launch."""
        self._to_lose[trial] -= 1
        return self._to_lose[trial] >= 0

    def save(self, scheduler: Scheduler) -> None:
        """Note how far the run has come, once that is further than before the resume."""
        if scheduler.lost and scheduler.settled > max(self.stops, default=0):
            log = _Log(lost=scheduler.lost, stops=[*self.stops, scheduler.settled])
            write_atomically(self._path, log.model_dump_json().encode())
