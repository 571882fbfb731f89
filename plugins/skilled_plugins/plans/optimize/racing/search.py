"""A whole search, as steps to carry out: the race on the working cases, then the final test."""

from collections import deque
from typing import Literal, NamedTuple

from skilled.contract.statistics import Estimate
from skilled_plugins.plans.optimize.racing.final import FinalTest, Finding, ample_for_final, fewest_for_final
from skilled_plugins.plans.optimize.racing.ledger import Ledger, SearchCaps, StepResult
from skilled_plugins.plans.optimize.racing.race import NoFinalist, Race
from skilled_plugins.plans.optimize.racing.split import Split
from skilled_plugins.plans.optimize.racing.steps import Fate, Proposal, Rounds, Score, Step, VersionTrial

Reason = Finding | NoFinalist | Literal["stopped_early"]


class SearchEnd(NamedTuple):
    """How a search ended. Its gain is that of the final test."""

    reason: Reason
    finalist: int | None = None
    """Set once the held-out cases have been used."""
    gain: Estimate | None = None
    """Only for a proven finalist."""
    better: tuple[str, ...] = ()
    worse: tuple[str, ...] = ()
    """Working cases too."""
    possible_loss: float | None = None
    """With a gain: the largest fall in one case's pass rate that the trials cannot rule out."""
    in_doubt: tuple[str, ...] = ()
    """With a gain: the cases that fell, where the trials ended before that was known to be harm or chance."""

    @property
    def verdict(self) -> Literal["improved", "no_change_found", "incomplete"]:
        if self.reason in ("stopped_early", "missing_trials", "too_few_trials"):
            return "incomplete"
        return "improved" if self.reason == "proven" else "no_change_found"


class GainSearch:
    """Hands out steps a round at a time. The same arguments and results give the same steps, in any order of finishing.

    The split must be one that `outlook` accepts. `window` is how many trials can run at once.
    `conclusion` and `fates` can be read at any time.
    """

    def __init__(self, split: Split, budget: SearchCaps, *, window: int = 1, seed: int | str = 0) -> None:
        self.conclusion = SearchEnd("stopped_early")
        self._split, self._ledger = split, Ledger(budget, window, seed)
        keep = fewest_for_final(split), ample_for_final(split)
        self._race = Race(self._ledger, split.working, split.must_not_fire, *keep)
        self._final: FinalTest | None = None
        self._rounds = filter(None, self._run())
        self._start_round()

    def next(self) -> Step | None:
        """None until another step finishes."""
        return self._ready.popleft() if self._ready else None

    def finished(self, trial: VersionTrial, score: Score, cost: float | None = None) -> None:
        self._hear(trial, StepResult(score, cost))

    def proposed(
        self, proposal: Proposal, *, dropped: str = "", missing: bool = False, cost: float | None = None
    ) -> None:
        """The candidate is ready, unless it was `dropped` for that reason or is `missing` because of an outage."""
        self._hear(proposal, StepResult(None if missing else 1, cost, dropped))

    @property
    def done(self) -> bool:
        return not self._round

    @property
    def fates(self) -> list[Fate]:
        return list(self._race.fates.values())

    @property
    def not_cleared(self) -> tuple[str, ...]:
        """The cases that a proven finalist still has to be cleared on."""
        return self._final.not_cleared if self._final and not self.done else ()

    def _hear(self, step: Step, result: StepResult) -> None:
        self._results[step] = result
        if len(self._results) == len(self._round):
            for launched in self._round:
                self._ledger.enter(launched, self._results[launched])
            self._start_round()

    def _start_round(self) -> None:
        self._round = next(self._rounds, ())
        self._ready = deque(self._round)
        self._results: dict[Step, StepResult] = {}

    def _run(self) -> Rounds[None]:
        if reason := (yield from self._race.run()):
            self.conclusion = SearchEnd(reason)
            return
        finalist = self._race.leader
        self.conclusion = SearchEnd("stopped_early", finalist)
        self._final = final = FinalTest(self._ledger, self._split, finalist)
        finding = yield from final.run()
        harm = final.worse, final.possible_loss, final.in_doubt
        self.conclusion = SearchEnd(finding, finalist, final.gain, final.better, *harm)
