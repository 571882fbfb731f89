"""`--reuse-baseline`: a trial without the Skill does not depend on the Skill, so an edit need not repeat it."""

import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import JsonValue

from skilled.contract.report import WITH_SKILL, WITHOUT_SKILL, Fingerprints, Row
from skilled.run.journal import Stored
from skilled.run.plan import EveryCase
from skilled.run.store import Iteration, iterations_in
from skilled.run.trial import Key, Trial
from skilled.suite.suite import Suite

DAY_SECONDS = 24 * 3600


class Sample(NamedTuple):
    source: Iteration
    model: str | None


class ReuseBaseline(EveryCase):
    """A baseline that might be reused waits for its partner, which shows what model is being served now."""

    def __init__(self, suite: Suite, iterations: int, output_dir: Path, days: float) -> None:
        super().__init__(suite, iterations)
        self._output_dir, self._days = output_dir, days
        self._samples: dict[str, deque[Sample]] = {}
        self._taken: dict[Key, Iteration] = {}
        self._begun: set[tuple[int, str]] = set()
        self._held: dict[tuple[int, str], Trial] = {}
        self._partners: dict[tuple[int, str], Row] = {}
        self._ready: deque[Trial] = deque()

    def choices(self) -> dict[str, JsonValue]:
        return {"reuse_days": self._days}

    def begin(self, iterations: Sequence[Iteration]) -> None:
        manifest, seen = iterations[0].manifest, set[str | None]()
        for index, iteration in enumerate(iterations):
            self._begun.update((index, case) for case, slot in iteration.stored if slot == WITHOUT_SKILL)
            seen.update(stored.evidence.sample_id for stored in iteration.stored.values())
        for source in iterations_in(self._output_dir):
            if source.manifest.run_id != manifest.run_id and manifest.header.fingerprints:
                self._gather(source, manifest.header.fingerprints, seen)

    def _gather(self, source: Iteration, ours: Fingerprints, seen: set[str | None]) -> None:
        theirs = source.manifest.header.fingerprints or Fingerprints()
        if (theirs.environment, theirs.engine, theirs.other_skills) != (
            ours.environment,
            ours.engine,
            ours.other_skills,
        ):
            return
        models = {stored.evidence.observed_model for stored in source.stored.values()} - {None}
        # A trial that timed out may not name its model. Passing over it would re-roll only the failures.
        usual = models.pop() if len(models) == 1 else None
        for (case, slot), stored in source.stored.items():
            evidence = stored.evidence
            recent = time.time() - evidence.started_at <= self._days * DAY_SECONDS
            measured = not (evidence.fault and evidence.fault.kind == "infrastructure")
            same = slot == WITHOUT_SKILL and theirs.cases.get(case) == ours.cases.get(case)
            if same and recent and measured and evidence.sample_id not in seen and source.can_lend((case, slot)):
                seen.add(evidence.sample_id)
                self._samples.setdefault(case, deque()).append(Sample(source, evidence.observed_model or usual))

    def next(self) -> Trial | None:
        while not self._ready and (trial := super().next()):
            pair = (trial.iteration, trial.case.id)
            if trial.slot == WITH_SKILL or pair in self._begun or not self._samples.get(trial.case.id):
                return trial
            self._held[pair] = trial
            self._release(pair)
        return self._ready.popleft() if self._ready else None

    def finished(self, trial: Trial, row: Row) -> None:
        if trial.slot == WITH_SKILL:
            self._partners[trial.iteration, trial.case.id] = row
            self._release((trial.iteration, trial.case.id))

    def _release(self, pair: tuple[int, str]) -> None:
        if pair not in self._held or pair not in self._partners:
            return
        trial, samples = self._held.pop(pair), self._samples[pair[1]]
        model = self._partners[pair].observed_model
        if sample := next((sample for sample in samples if sample.model == model), None):
            samples.remove(sample)
            self._taken[trial.key] = sample.source
        self._ready.append(trial)

    def is_free(self, trial: Trial) -> bool:
        return trial.key in self._taken

    def inherited(self, trial: Trial) -> Stored:
        return self._taken[trial.key].lend(trial.place)
