"""`--reuse-baseline`: a trial without the Skill does not depend on the Skill, so an edit need not repeat it."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import JsonValue

from skilled import api
from skilled.contract.report import ArmRecord, Report, Row
from skilled.contract.scoring import first_try_passed
from skilled.contract.slots import TrialKey, TrialPlace
from skilled.errors import SkilledError
from skilled.plugin import Manifest, Request, StoredIteration, Suite, Trial
from skilled_plugins.plans.baseline_checks import BothSides, Passed, to_run_again
from skilled_plugins.plans.earlier_trials import inputs_of, recent_trials
from skilled_plugins.plans.every_case import EveryCase
from skilled_plugins.wording import count

DEFAULT_DAYS = 7.0


class StoredBaseline(NamedTuple):
    """A stored baseline trial, and the model that was seen to do it."""

    source: StoredIteration
    place: TrialPlace
    model: str | None


class ReuseBaseline(EveryCase):
    """Every case with and without the Skill, taking the trials without it from earlier runs where nothing changed.

    The baselines that might be reused come last. The other trials show what model is being served now, and whether the
    stored ones would carry a claim that fresh ones must bear out.
    """

    def __init__(self, suite: Suite, request: Request) -> None:
        super().__init__(suite, request)
        self._samples: dict[TrialPlace, list[StoredBaseline]] = {}
        self._taken: dict[TrialKey, StoredBaseline] = {}
        self._reused_before: set[TrialKey] = set()
        """Before a resume. The stored trials of their arms have been accepted."""
        self._rows: dict[TrialKey, Row] = {}
        self._rounds, self._ready, self._unfinished = self._in_rounds(), deque[Trial](), set[TrialKey]()

    @classmethod
    def complete(cls, request: Request, stored: Manifest | None) -> Request:
        if request.baseline is False:
            raise SkilledError("--reuse-baseline and --no-baseline contradict each other")
        days = request.reuse_days or (stored and stored.choices.get("reuse_days")) or DEFAULT_DAYS
        return request.replace(baseline=True, reuse_baseline=True, reuse_days=days)

    def choices(self) -> dict[str, JsonValue]:
        return {"reuse_days": self.request.reuse_days}

    def begin(self, iterations: Sequence[StoredIteration]) -> None:
        self._manifest, seen = (manifest := iterations[0].manifest), set[str | None]()
        for index, iteration in enumerate(iterations):
            for place, stored in iteration.stored.items():
                seen.add(stored.evidence.sample_id)
                self._reused_before.update([(index, *place)] if stored.evidence.reused_from else ())
        folders = iterations[0].folder.parent, *self.request.reuse_from
        sources = [each for folder in folders for each in api.stored_iterations(folder)]
        for ours in (arm for arm in manifest.header.arms if arm.role == "baseline"):
            today = inputs_of(manifest.header, ours)
            found = [[*self._usable(each, ours, today)] for each in sources if each.manifest.run_id != manifest.run_id]
            # An iteration that reused some trials chose by their outcomes which to replace, so it is a poorer sample.
            for sample in (sample for samples in sorted(found, key=_has_reused) for sample in samples):
                if (sample_id := sample.source.stored[sample.place].evidence.sample_id) not in seen:
                    seen.add(sample_id)
                    self._samples.setdefault((sample.place[0], ours.id), []).append(sample)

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
        while not self._unfinished and (trials := next(self._rounds, None)) is not None:
            self._ready.extend(trials)
            self._unfinished.update(trial.key for trial in trials)
        return self._ready.popleft() if self._ready else None

    def finished(self, trial: Trial, row: Row) -> None:
        self._rows[trial.key] = row
        self._unfinished.discard(trial.key)

    def reused(self, trial: Trial) -> tuple[StoredIteration, TrialPlace] | None:
        return (sample.source, sample.place) if (sample := self._taken.get(trial.key)) else None

    def _in_rounds(self) -> Iterator[list[Trial]]:
        """Each round has finished before the next is chosen."""
        trials = list(self.trials())
        yield [trial for trial in trials if trial.place not in self._samples or trial.key in self._reused_before]
        waiting = [trial for trial in trials if trial.key not in self._rows]
        samples = {trial.key: sample for trial in waiting if (sample := self._take_sample(trial))}
        yield [trial for trial in waiting if trial.key not in samples]
        accepted = {slot for *_, slot in self._reused_before}
        for arm in (arm for arm in self.arms if arm.role == "baseline" and arm.id not in accepted):
            yield from self._checks([trial for trial in trials if trial.arm is arm], samples)
        self._taken = {key: sample for key, sample in samples.items() if key not in self._rows}
        if again := len(samples) - len(self._taken):
            self.say(
                f"{again:,} of {count(len(samples), 'stored baseline trial')} had to be run again, "
                "so that a change in the model cannot pass for an effect of the Skill."
            )
        yield [trial for trial in waiting if trial.key in self._taken]

    def _take_sample(self, trial: Trial) -> StoredBaseline | None:
        samples, model = self._samples[trial.place], self._partner(trial).observed_model
        place = next((place for place, sample in enumerate(samples) if sample.model == model), None)
        return None if place is None else samples.pop(place)

    def _partner(self, baseline: Trial) -> Row:
        arm = next(arm for arm in self.arms if arm.role == "candidate" and arm.agent == baseline.arm.agent)
        return self._rows[baseline.iteration, baseline.case.id, arm.id]

    def _checks(self, baselines: list[Trial], samples: dict[TrialKey, StoredBaseline]) -> Iterator[list[Trial]]:
        def fresh(place: int) -> Passed:
            return first_try_passed(self._rows[baselines[place].key])

        def both_sides(place: int, trial: Trial) -> BothSides:
            case, ours = trial.case.id, first_try_passed(self._partner(trial))
            if not (sample := samples.get(trial.key)):
                return BothSides(case, ours, fresh(place))
            row = sample.source.stored[sample.place].row
            changed = _checks_of(sample.source.manifest.header, case) != _checks_of(self._manifest.header, case)
            return BothSides(case, ours, first_try_passed(row) if row else None, True, changed)

        pairs = [both_sides(place, trial) for place, trial in enumerate(baselines)]
        for places in to_run_again(pairs, fresh, self._manifest.run_id):
            yield [baselines[place] for place in places]


def _has_reused(samples: list[StoredBaseline]) -> bool:
    return any(sample.source.stored[sample.place].evidence.reused_from for sample in samples)


def _checks_of(header: Report, case: str) -> str | None:
    return header.fingerprints.checks.get(case) if header.fingerprints else None
