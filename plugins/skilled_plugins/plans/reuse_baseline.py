"""`--reuse-baseline`: a trial without the Skill does not depend on the Skill, so an edit need not repeat it."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import JsonValue

from skilled import api
from skilled.contract.report import ArmRecord, Row
from skilled.contract.slots import TrialKey, TrialPlace
from skilled.errors import SkilledError
from skilled.plugin import Manifest, Request, StoredIteration, Suite, Trial
from skilled_plugins.plans.earlier_trials import inputs_of, recent_trials
from skilled_plugins.plans.every_case import EveryCase

DEFAULT_DAYS = 7.0
_Pair = tuple[int, str, str]
"""An iteration, a case's id and an agent: a trial with the Skill and one without."""


class StoredBaseline(NamedTuple):
    """A stored baseline trial, and the model that was seen to do it."""

    source: StoredIteration
    place: TrialPlace
    model: str | None


class ReuseBaseline(EveryCase):
    """Every case with and without the Skill, taking the trials without it from earlier runs where nothing changed.

    A baseline that might be reused waits for its partner, which shows what model is being served now.
    """

    def __init__(self, suite: Suite, request: Request) -> None:
        super().__init__(suite, request)
        self._samples: dict[TrialPlace, deque[StoredBaseline]] = {}
        self._taken: dict[TrialKey, StoredBaseline] = {}
        self._begun: set[TrialKey] = set()
        self._held: dict[_Pair, Trial] = {}
        self._partners: dict[_Pair, Row] = {}
        self._ready: deque[Trial] = deque()

    @classmethod
    def complete(cls, request: Request, stored: Manifest | None) -> Request:
        if request.baseline is False:
            raise SkilledError("--reuse-baseline and --no-baseline contradict each other")
        days = request.reuse_days or (stored and stored.choices.get("reuse_days")) or DEFAULT_DAYS
        return request.replace(baseline=True, reuse_baseline=True, reuse_days=days)

    def choices(self) -> dict[str, JsonValue]:
        return {"reuse_days": self.request.reuse_days}

    def begin(self, iterations: Sequence[StoredIteration]) -> None:
        manifest, seen = iterations[0].manifest, set[str | None]()
        for index, iteration in enumerate(iterations):
            self._begun.update((index, *place) for place in iteration.stored)
            seen.update(stored.evidence.sample_id for stored in iteration.stored.values())
        baselines = [(arm, inputs_of(manifest.header, arm)) for arm in manifest.header.arms if arm.role == "baseline"]
        folders = iterations[0].folder.parent, *self.request.reuse_from
        for source in (each for folder in folders for each in api.stored_iterations(folder)):
            for ours, today in baselines if source.manifest.run_id != manifest.run_id else ():
                for sample in self._usable(source, ours, today):
                    if (sample_id := source.stored[sample.place].evidence.sample_id) not in seen:
                        seen.add(sample_id)
                        self._samples.setdefault((sample.place[0], ours.id), deque()).append(sample)

    def _usable(self, source: StoredIteration, ours: ArmRecord, today: dict[str, str]) -> Iterator[StoredBaseline]:
        header = source.manifest.header
        same = (arm for arm in header.arms if arm.role == "baseline" and arm.fingerprints == ours.fingerprints)
        if not (theirs := next(same, None)):
            return
        beside = {arm.id for arm in header.arms if arm.agent == theirs.agent}
        trials = (stored for (_, slot), stored in source.stored.items() if slot in beside)
        models = {model for stored in trials if (model := stored.evidence.observed_model)}
        # A trial that timed out may not name its model. Passing over it would re-roll only the failures.
        usual = models.pop() if len(models) == 1 else None
        for given, place in recent_trials(source, [theirs], self.request.reuse_days or DEFAULT_DAYS):
            if given == today.get(place[0]) and not source.damage(place):
                yield StoredBaseline(source, place, source.stored[place].evidence.observed_model or usual)

    def next(self) -> Trial | None:
        while not self._ready and (trial := super().next()):
            if trial.key in self._begun or not self._samples.get(trial.place):
                return trial
            self._held[_pair(trial)] = trial
            self._release(_pair(trial))
        return self._ready.popleft() if self._ready else None

    def finished(self, trial: Trial, row: Row) -> None:
        if trial.arm.role == "candidate":
            self._partners[_pair(trial)] = row
            self._release(_pair(trial))

    def _release(self, pair: _Pair) -> None:
        if pair not in self._held or pair not in self._partners:
            return
        samples, model = self._samples[(trial := self._held.pop(pair)).place], self._partners[pair].observed_model
        if sample := next((sample for sample in samples if sample.model == model), None):
            samples.remove(sample)
            self._taken[trial.key] = sample
        self._ready.append(trial)

    def reused(self, trial: Trial) -> tuple[StoredIteration, TrialPlace] | None:
        return (sample.source, sample.place) if (sample := self._taken.get(trial.key)) else None


def _pair(trial: Trial) -> _Pair:
    return trial.iteration, trial.case.id, trial.arm.agent
