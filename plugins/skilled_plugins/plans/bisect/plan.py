"""The search's choices as trials, after those of `--against`. Each mixture is an arm."""

from collections.abc import Container, Sequence
from dataclasses import replace

from skilled.contract.identity import digest
from skilled.contract.report import Row
from skilled.contract.slots import TrialKey, TrialPlace
from skilled.contract.verdict import BisectionState, Verdict
from skilled.errors import SkilledError
from skilled.plugin import Arm, Case, Manifest, Request, StoredIteration, Suite, Trial
from skilled_plugins.plans.against.old_name import with_name
from skilled_plugins.plans.against.plan import Against
from skilled_plugins.plans.against.score import score
from skilled_plugins.plans.bisect.belief import Undone
from skilled_plugins.plans.bisect.culprits import bisection_of, culprits_of, only_culprit
from skilled_plugins.plans.bisect.fallen import FallenCase, fallen_cases
from skilled_plugins.plans.bisect.mixtures import Mixtures
from skilled_plugins.plans.bisect.search import CauseSearch, MixtureTrial


class Bisect(Against):
    """The Skill against an earlier version and, if it got worse, mixtures of the two until the cause is known."""

    extends = "against"

    def __init__(self, suite: Suite, request: Request) -> None:
        super().__init__(suite, request)
        self._is_compared = False
        self._tracing: _Tracing | None = None

    @classmethod
    def complete(cls, request: Request, stored: Manifest | None) -> Request:
        if not (request := super().complete(request, stored)).against:
            raise SkilledError("--bisect needs --against, and the run to resume was started without it")
        return request.replace(bisect=True)

    def begin(self, iterations: Sequence[StoredIteration]) -> None:
        super().begin(iterations)
        self._seed = iterations[0].manifest.run_id

    def next(self) -> Trial | None:
        if (trial := super().next()) or not self._scheduler.done:
            return trial
        if not self._is_compared:
            self._is_compared = True
            self._tracing = self._trace() if super().verdict().verdict == "regressed" else None
        return self._tracing.next(self._missing_before) if self._tracing else None

    def finished(self, trial: Trial, row: Row) -> None:
        if self._tracing:
            self._tracing.finished(trial, row)
        else:
            super().finished(trial, row)

    def verdict(self) -> Verdict:
        if (verdict := super().verdict()).verdict != "regressed":
            return verdict
        return (self._tracing or self._trace()).added_to(verdict)

    def _trace(self) -> "_Tracing":
        earlier, agent, cases = self._earlier, self.suite.agents[0], self.suite.cases
        before = replace(agent, skill=earlier.skill, other_skills=earlier.other_skills, siblings=earlier.siblings)
        mixtures = Mixtures(before, agent)
        fallen = fallen_cases(self._scheduler, lambda n: mixtures.reaching(cases[n].checks.should_trigger is not None))
        return _Tracing(mixtures, [(cases[n], each) for n, each in fallen.items()], self.arms, self.window, self._seed)


class _Tracing:
    """The search for the cause of one regression, on real Skills and cases."""

    def __init__(
        self,
        mixtures: Mixtures,
        fallen: Sequence[tuple[Case, FallenCase]],
        sides: Sequence[Arm],
        window: int,
        seed: str,
    ) -> None:
        self._mixtures, (self._new, old) = mixtures, sides
        self._suspects = [case.id for case, each in fallen if each.is_suspect]
        self._arms: dict[Undone, Arm] = {}
        self._given: dict[TrialKey, MixtureTrial] = {}
        self._parts = len({part for _, each in fallen for part in each.parts})
        self._is_one_edit = len(mixtures.parts) == 1 and self._arm(Undone([0])).skills.files == old.skills.files
        searched = [(case, each) for case, each in fallen if each.parts and not self._is_one_edit]
        self._cases = [case for case, _ in searched]
        self._search = CauseSearch([each for _, each in searched], window=window, seed=seed)

    def next(self, missing_before: Container[TrialPlace]) -> Trial | None:
        """A trial that went missing before a resume stays so. With a result it would change the search's course."""
        while wanted := self._search.next():
            arm = self._arm(wanted.undone)
            case = with_name(self._cases[wanted.case], self._new.skill_name, arm.skill_name)
            trial = Trial(case, arm, repeat=wanted.n, follows_verdict=True)
            if trial.place not in missing_before:
                self._given[trial.key] = wanted
                return trial
            self._search.lost_earlier(wanted)
        return None

    def finished(self, trial: Trial, row: Row) -> None:
        if row.error_cause != "interrupted":
            self._search.finished(self._given.pop(trial.key), score(row))

    def added_to(self, verdict: Verdict) -> Verdict:
        search, ids = self._search, [case.id for case in self._cases]
        culprits = [each for finding in search.findings() for each in culprits_of(self._mixtures, finding, ids)]
        fallen = [*dict.fromkeys([*self._suspects, *(ids[case] for case in search.traced)])]
        if self._is_one_edit and (self._parts or not fallen):
            culprits = [only_culprit(self._mixtures, fallen, verdict.models_differ)]
        state: BisectionState = (
            "finished" if search.done else "missing_trials" if search.lost_trials else "stopped_early"
        )
        bisection = bisection_of(state, culprits, fallen, self._parts, search.trials)
        summary = f"{verdict.summary} {bisection.summary}"
        return verdict.model_copy(update={"summary": summary, "culprits": culprits, "bisection": bisection})

    def _arm(self, undone: Undone) -> Arm:
        """It is named after what it undoes, so that a resume finds its trials."""
        if undone not in self._arms:
            name = f"mixture-{digest(sorted(undone))[:8]}"
            self._arms[undone] = Arm.of(name, "mixture", self._mixtures.agent(undone))
        return self._arms[undone]
