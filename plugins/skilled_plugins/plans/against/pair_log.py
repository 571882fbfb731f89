"""Which trials of a run were launched as a pair."""

from collections.abc import Sequence

from skilled.contract.folders import STORE
from skilled.contract.slots import arm_and_repeat
from skilled.plugin import StoredIteration
from skilled_plugins.plans.against.scheduler import ScheduledTrial


class PairLog:
    """A run of another version of skilled resumes on another course. Trials that ran apart are no pair."""

    def __init__(self, iteration: StoredIteration, case_ids: Sequence[str]) -> None:
        self._path, self._case_ids = iteration.folder / STORE / "pairs.txt", case_ids
        self._begun = {(case, *arm_and_repeat(slot)) for case, slot in iteration.stored}
        self._known = set(self._path.read_bytes().splitlines()) if self._path.exists() else set()

    def admit(self, old: ScheduledTrial, new: ScheduledTrial) -> bool:
        """Whether two trials can be evidence: they were a pair before, or neither has run. It notes the pair."""
        case = self._case_ids[old.case]
        line = f"{case}: old/{old.n} new/{new.n}.".encode()
        if line in self._known:
            return True
        if any((case, trial.side, trial.n) in self._begun for trial in (old, new)):
            return False
        with self._path.open("ab") as log:
            log.write(line + b"\n")
        return True
