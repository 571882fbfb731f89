"""The scheduler's choices as trials of the two Skills."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic import JsonValue

from skilled.contract.folders import STORE
from skilled.contract.report import Row
from skilled.contract.scoring import credit, first_try_passed
from skilled.contract.slots import TrialKey, TrialPlace
from skilled.contract.verdict import Verdict
from skilled.errors import SkilledError
from skilled.plugin import Arm, Manifest, Plan, Request, StoredIteration, Suite, Trial
from skilled.plugin.files import write_atomically
from skilled_plugins.plans.against import words
from skilled_plugins.plans.against.earlier import earlier_skills
from skilled_plugins.plans.against.scheduler import ScheduledTrial, Scheduler, Score
from skilled_plugins.verdict_wording import too_small

FEWEST_PAIRS = 6  # Evidence less than doubles with each pair, and has to reach 20.


class Against(Plan):
    """The Skill and an earlier version of it in interleaved pairs, until it is known whether it got worse."""

    def __init__(self, suite: Suite, request: Request) -> None:
        super().__init__(suite, request)
        self._earlier = earlier = earlier_skills(request.against or "", suite)
        agent = suite.agents[0]
        before = replace(agent, skill=earlier.skill, other_skills=earlier.other_skills)
        self._arms = {"new": Arm.of("new", "candidate", agent), "old": Arm.of("old", "reference", before)}
        self.arms = [*self._arms.values()]
        self._scheduled: dict[TrialKey, ScheduledTrial] = {}
        self._rows: dict[ScheduledTrial, Row] = {}

    @classmethod
    def complete(cls, request: Request, stored: Manifest | None) -> Request:
        others = {
            "--baseline": request.baseline,
            "--iteration": (request.iterations or 1) > 1,
            "more than one --engine or --model": len(request.each_agent()) > 1,
            "--plan-kwarg": request.plan_kwargs,
        }
        if other := next((name for name, is_given in others.items() if is_given), None):
            raise SkilledError(f"--against chooses its own trials, so it cannot be combined with {other}")
        # What it stood for when the run began: HEAD may have moved since.
        return request.replace(baseline=False, against=request.against or (stored and stored.choices.get("against")))

    def reported(self) -> list[TrialPlace]:
        """The first round's trials of the Skill as it is now."""
        return [Trial(case, self._arms["new"], repeat=1).place for case in self.suite.cases]

    def first_trials(self) -> list[str]:
        return [case.id for case in self.suite.cases] * len(self.arms)

    def choices(self) -> dict[str, JsonValue]:
        earlier = self._earlier
        chosen: dict[str, JsonValue] = {"against": earlier.name, "the earlier Skill": earlier.skill.files.digest}
        if earlier.other_edits:
            chosen["the other earlier Skills"] = {other.name: other.files.digest for other in earlier.other_skills}
        return chosen

    def warnings(self) -> Iterator[str]:
        cases, cap = len(self.suite.cases), self.request.max_trials
        if self._earlier.is_unchanged:
            yield "The two versions of the Skill have the same files, so any difference will be chance."
        if warning := too_small(cases):
            yield warning
        if cap is not None and cap < (least := 2 * max(2 * cases, FEWEST_PAIRS)):
            yield (
                f"--max-trials {cap} will probably leave the verdict incomplete: "
                f"finding no change in this suite seldom takes fewer than {least} trials."
            )

    def begin(self, iterations: Sequence[StoredIteration]) -> None:
        [iteration] = iterations
        window = _window(iteration, math.ceil(self.suite.parallelism / 2))
        self._scheduler = Scheduler(len(self.suite.cases), window=window, seed=iteration.manifest.run_id)

    def next(self) -> Trial | None:
        if (scheduled := self._scheduler.next()) is None:
            return None
        trial = Trial(self.suite.cases[scheduled.case], self._arms[scheduled.side], repeat=scheduled.n)
        self._scheduled[trial.key] = scheduled
        return trial

    def finished(self, trial: Trial, row: Row) -> None:
        if row.error_cause != "interrupted":
            self._rows[scheduled := self._scheduled.pop(trial.key)] = row
            self._scheduler.finished(scheduled, score(row))

    def verdict(self) -> Verdict:
        verdict = words.conclude(self._scheduler, [case.id for case in self.suite.cases], self._rows)
        return verdict.model_copy(update={"notes": [*verdict.notes, *self._earlier.notes()]})


def score(row: Row) -> Score:
    """Only the order counts: any pass is above any failure, and then more credit is above less."""
    passed, share = first_try_passed(row), credit(row)
    return None if passed is None else (passed + (passed if share is None else share)) / 2


def _window(iteration: StoredIteration, wanted: int) -> int:
    """A resume keeps the first run's window whatever its parallelism, so that it asks for the same trials."""
    path = iteration.folder / STORE / "pairs-at-once"
    with suppress(FileNotFoundError, ValueError):
        return max(int(path.read_bytes()), 1)
    write_atomically(path, b"%d\n" % wanted)
    return wanted
