"""The scheduler's choices as trials of the two Skills."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic import JsonValue

from skilled.contract.report import Report, Row
from skilled.contract.scoring import credit, first_try_passed
from skilled.contract.verdict import Verdict
from skilled.errors import SkilledError
from skilled.plugin.files import write_atomically
from skilled.run.executor import Runner
from skilled.run.plan import Plan
from skilled.run.store import Iteration
from skilled.run.trial import Key, Trial
from skilled.suite.never import STORE
from skilled.suite.suite import Suite
from skilled_plugins.commands.against import words
from skilled_plugins.commands.against.earlier import earlier_skills
from skilled_plugins.commands.against.scheduler import Scheduler, Score, Slot
from skilled_plugins.verdict_wording import too_small

FEWEST_PAIRS = 6  # Evidence less than doubles with each pair, and has to reach 20.


class Against(Plan):
    """`max_trials` is only for saying beforehand that the cap is too low. The loop enforces it."""

    def __init__(self, suite: Suite, old: str, max_trials: int | None = None) -> None:
        self._earlier = earlier = earlier_skills(old, suite)
        self.suite, self.skills, self._max_trials = suite, suite.staged(suite.skill), max_trials
        self.reported = [(case.id, "new/1") for case in suite.cases]
        try:
            before = replace(suite, other_skills=earlier.other_skills).staged(earlier.skill)
            self._stagings = {"old": before, "new": self.skills}
        except ValueError as error:
            raise SkilledError(f"--against: {error}") from None
        self._slots: dict[Key, Slot] = {}
        self._rows: dict[Slot, Row] = {}

    def choices(self) -> dict[str, JsonValue]:
        earlier = self._earlier
        chosen: dict[str, JsonValue] = {"against": earlier.name, "the earlier Skill": earlier.skill.files.digest}
        if earlier.other_edits:
            chosen["the other earlier Skills"] = {other.name: other.files.digest for other in earlier.other_skills}
        return chosen

    def header(self, runner: Runner, hidden: Sequence[str] | None) -> Report:
        header = super().header(runner, hidden)
        return header.model_copy(update={"warnings": [*header.warnings, *self.warnings()]})

    def warnings(self) -> Iterator[str]:
        """What is worth knowing before anything is spent."""
        cases = len(self.suite.cases)
        if self._earlier.is_unchanged:
            yield "The two versions of the Skill have the same files, so any difference will be chance."
        if warning := too_small(cases):
            yield warning
        if self._max_trials is not None and self._max_trials < (least := 2 * max(2 * cases, FEWEST_PAIRS)):
            yield (
                f"--max-trials {self._max_trials} will probably leave the verdict incomplete: "
                f"finding no change in this suite seldom takes fewer than {least} trials."
            )

    def begin(self, iterations: Sequence[Iteration]) -> None:
        [iteration] = iterations
        window = _window(iteration, math.ceil(self.suite.settings.cases.parallelism / 2))
        self._scheduler = Scheduler(len(self.suite.cases), window=window, seed=iteration.manifest.run_id)

    def next(self) -> Trial | None:
        if (slot := self._scheduler.next()) is None:
            return None
        trial = Trial(self.suite.cases[slot.case], self._stagings[slot.side], f"{slot.side}/{slot.n}")
        self._slots[trial.key] = slot
        return trial

    def finished(self, trial: Trial, row: Row) -> None:
        if row.error_cause != "interrupted":
            self._rows[slot := self._slots.pop(trial.key)] = row
            self._scheduler.finished(slot, score(row))

    def verdict(self) -> Verdict:
        verdict = words.conclude(self._scheduler, [case.id for case in self.suite.cases], self._rows)
        return verdict.model_copy(update={"notes": [*verdict.notes, *self._earlier.notes()]})


def score(row: Row) -> Score:
    """Only the order counts: any pass is above any failure, and then more credit is above less."""
    passed, share = first_try_passed(row), credit(row)
    return None if passed is None else (passed + (passed if share is None else share)) / 2


def _window(iteration: Iteration, wanted: int) -> int:
    """A resume keeps the first run's window whatever its parallelism, so that it asks for the same trials."""
    path = iteration.folder / STORE / "pairs-at-once"
    with suppress(FileNotFoundError, ValueError):
        return max(int(path.read_bytes()), 1)
    write_atomically(path, b"%d\n" % wanted)
    return wanted
