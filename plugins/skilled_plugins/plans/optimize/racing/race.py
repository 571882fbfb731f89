"""The search on the working cases: ask for candidates, give up the poor ones early, and build on the best."""

import math
from collections import Counter
from collections.abc import Sequence
from heapq import nlargest
from typing import Literal

from skilled_plugins.plans.optimize.racing.beliefs import REPAIRED, VersionTally, odds, odds_of_gain, worth_of_trial
from skilled_plugins.plans.optimize.racing.harm import VersionPair
from skilled_plugins.plans.optimize.racing.ledger import TRIES_TO_MEASURE, Ledger
from skilled_plugins.plans.optimize.racing.steps import ORIGINAL, Fate, Outcome, Proposal, Rounds, VersionTrial

GIVE_UP, LEAD, LEAD_AT_LAST = 0.45, 300, 10
"""The odds of a gain at which a candidate is given up, takes the lead, and takes it when trials have run out."""
TRIALS_TO_DOUBLE = 7
MOST_AT_ONCE = 3
"""Most candidates are given up within a few trials, so more at once would be wasted."""
PATIENCE, PATIENCE_WITH_LEADER = 40, 8
"""How many candidates in a row may come to nothing."""
FAILURES_SHOWN, MOST_CONFIRMED = 4, 12
TRIALS_AT_CEILING = 40
SEEMS_BETTER = 4
WORTH_A_TRIAL = 0.1
"""In the race, only a case that fell is followed up."""

NoFinalist = Literal["at_ceiling", "no_candidate", "too_few_trials", "missing_trials"]


class Race:
    """`keep` trials are left for the final test, and `keep_with_leader` once there is a candidate for it."""

    def __init__(
        self, ledger: Ledger, cases: Sequence[str], must_not_fire: frozenset[str], keep: int, keep_with_leader: int
    ) -> None:
        self.leader = ORIGINAL
        self.fates: dict[int, Fate] = {}
        self._ledger, self._cases, self._must_not_fire = ledger, cases, must_not_fire
        self._keep, self._keep_with_leader = keep, keep_with_leader
        self._shown: Counter[str] = Counter()

    def run(self) -> Rounds[NoFinalist | None]:
        ledger = self._ledger
        # Under a cap on cost, the first trials say how many there can be.
        if ledger.budget.cost is not None:
            yield from ledger.measure(self._cases[: ledger.window], ORIGINAL, 0)
        yield from ledger.measure(self._cases, ORIGINAL, self._keep)
        if not all(ledger.tally(case, ORIGINAL).trials for case in self._cases):
            return "too_few_trials" if all(ledger.is_open(case, ORIGINAL) for case in self._cases) else "missing_trials"
        yield from self._survey()
        if not self._failing():
            return "at_ceiling"
        while self._failing() and self._goes_on():
            yield from self._try(len(self.fates) + 1)
        if self.leader:
            return None
        if not self.fates:
            return "too_few_trials"
        unmeasured = sum(fate.outcome == "unmeasured" for fate in self.fates.values())
        return "missing_trials" if self._is_down() or 2 * unmeasured >= len(self.fates) else "no_candidate"

    def _survey(self) -> Rounds[None]:
        """Look again for failures if there were none, and see which cases the original fails twice."""
        for _ in range((TRIALS_AT_CEILING - 1) // len(self._cases) or 1):
            if not self._failing():
                yield from self._again(self._cases)
        yield from self._again(self._failing()[:MOST_CONFIRMED])

    def _again(self, cases: Sequence[str]) -> Rounds[None]:
        cases = [case for case in cases if self._ledger.is_open(case, ORIGINAL)]
        if self._spare >= len(cases):
            yield from self._ledger.run((case, ORIGINAL) for case in cases)

    @property
    def _spare(self) -> float:
        return self._ledger.left - self._keep

    def _failing(self) -> list[str]:
        tallies = ((case, self._ledger.tally(case, self.leader)) for case in self._cases)
        return [case for case, tally in tallies if tally.total < tally.trials]

    def _goes_on(self) -> bool:
        """A new candidate needs enough trials to show a gain and to be tried on every case."""
        keep, patience = (self._keep_with_leader, PATIENCE_WITH_LEADER) if self.leader else (self._keep, PATIENCE)
        fits = self._ledger.left - keep >= self._ledger.trials_per_proposal + trials_to_lead(self._cases)
        return fits and len(self.fates) - self.leader < patience and not self._is_down()

    def _is_down(self) -> bool:
        latest = list(self.fates.values())[-TRIES_TO_MEASURE:]
        return sum(fate.outcome == "unmeasured" for fate in latest) == TRIES_TO_MEASURE

    def _failures(self) -> tuple[VersionTrial, ...]:
        """The cases take turns, and those that fail most have the most turns."""

        def claim(case: str) -> float:
            total, trials = self._ledger.tally(case, self.leader)
            return (trials - total) / (trials + 1) / (1 + self._shown[case])

        def latest_failure(case: str) -> VersionTrial:
            scores = enumerate(self._ledger.scores(case, self.leader), 1)
            return VersionTrial(case, self.leader, max(n for n, score in scores if score is not None and score < 1))

        self._shown.update(cases := nlargest(FAILURES_SHOWN, self._failing(), key=claim))
        return tuple(map(latest_failure, cases))

    def _try(self, candidate: int) -> Rounds[None]:
        parent, failures = self.leader, self._failures()
        yield [Proposal(candidate, parent, failures, tuple(self.fates.values()))]
        if (result := self._ledger.proposals[candidate]).dropped or result.score is None:
            outcome: Outcome = "unmeasured" if result.score is None else "dropped"
            self.fates[candidate] = Fate(candidate, parent, outcome, reason=result.dropped)
            return
        self.fates[candidate] = Fate(candidate, parent, "undecided")
        against = [
            VersionPair(self._ledger, self._cases, old, candidate, self._must_not_fire) for old in (parent, ORIGINAL)
        ]
        outcome = (
            (yield from self._seek_gain(against[0], [failure.case for failure in failures]))
            or (yield from self._seek_harm(against))
            or "finalist"
        )
        trials = sum(len(self._ledger.scores(case, candidate)) for case in self._cases)
        better = tuple(case for case in self._cases if odds(REPAIRED, *against[0].tallies(case)) >= SEEMS_BETTER)
        worse = against[0].worse() or against[1].worse() if outcome == "worse" else ()
        self.fates[candidate] = Fate(candidate, parent, outcome, trials, better, worse)
        if outcome == "finalist":
            self.leader = candidate
            if parent:
                self.fates[parent] = self.fates[parent]._replace(outcome="superseded")

    def _seek_gain(self, versions: VersionPair, shown: Sequence[str]) -> Rounds[Outcome | None]:
        """Try the candidate on the cases that it was written for, then where a gain would show best.

        A flaky case is not among the first if others fail steadily, since its pass says little. Returns the
        candidate's outcome if it is out.
        """
        worth = {case: worth_of_trial(REPAIRED, 0.5, *versions.tallies(case)) for case in shown}
        shown = [case for case in shown if worth[case] >= max(worth.values()) / 2]
        ledger, start, tried = self._ledger, self._ledger.measured, dict.fromkeys(shown)
        yield from ledger.measure(shown, versions.new, self._keep)
        while _bar(ledger.measured - start) < (gain := odds_of_gain(map(versions.tallies, tried))) < LEAD:
            untried = sum(not ledger.tally(case, versions.new).trials for case in self._cases)
            room = min(self._spare - untried, ledger.window, MOST_AT_ONCE)
            offers = self._offers(versions)
            if not offers or not all(map(versions.is_open, shown)):
                return "unmeasured"
            if room < 1:
                return None if gain >= LEAD_AT_LAST else "undecided"
            chosen = nlargest(int(room), offers, key=offers.__getitem__)
            tried |= dict.fromkeys(case for case, _ in chosen)
            yield from ledger.run(chosen)
        if gain >= LEAD:
            return None
        return "no_better" if all(map(versions.is_open, shown)) else "unmeasured"

    def _offers(self, versions: VersionPair) -> dict[tuple[str, int], float]:
        """A trial of the parent also serves the candidates to come, so it is worth more."""
        offers = {}
        for case in filter(versions.is_open, self._cases):
            old, new = versions.tallies(case)
            offers[case, versions.new] = worth_of_trial(REPAIRED, 0.5, old, new)
            if new != VersionTally():
                offers[case, versions.old] = 2 * worth_of_trial(REPAIRED, 0.5, old, new, on_old=True)
        return offers

    def _seek_harm(self, against: Sequence[VersionPair]) -> Rounds[Outcome | None]:
        """Try the candidate on every case, and again where it fell. Returns its outcome if it is out."""
        ledger, candidate = self._ledger, against[0].new
        yield from ledger.measure(self._cases, candidate, self._keep)
        if unmeasured := [case for case in self._cases if not ledger.tally(case, candidate).trials]:
            return "undecided" if ledger.is_open(unmeasured[0], candidate) else "unmeasured"
        for versions in against:
            yield from versions.seek_harm(WORTH_A_TRIAL, self._keep)
            if versions.worse():
                return "worse"
        if any(versions.is_hidden_by_outage() for versions in against):
            return "unmeasured"
        return None if against[0].net_gain() > 0 else "no_better"


def trials_to_lead(cases: Sequence[str]) -> int:
    """A trial of each working case, and a few more of those that changed."""
    return len(cases) + 4


def _bar(trials: int) -> float:
    """Flaky cases always leave some doubt, so the longer a candidate takes, the more it has to promise."""
    return GIVE_UP * math.pow(2, trials / TRIALS_TO_DOUBLE)
