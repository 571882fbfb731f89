"""The tests for worse and for better, on one set of trials."""

import copy
from collections.abc import Container, Mapping, Sequence
from typing import Literal

from skilled.contract.verdict import Answer
from skilled_plugins.plans.against.betting import Bet, BettingTest
from skilled_plugins.plans.against.priors import SidesTally, tally_of
from skilled_plugins.plans.against.score import Score

Side = Literal["old", "new"]


class BothTests:
    """Every trial shapes what the tests believe, the stored ones too. Only a pair that was bet on is evidence."""

    def __init__(
        self, cases: int, alpha: float, stored: Mapping[int, Sequence[float]], outdated: Container[int]
    ) -> None:
        self.worse, self.better = BettingTest(cases, alpha), BettingTest(cases, alpha, is_mirror=True)
        self.filling: Score = None
        """The score that a missing trial gets. None leaves it out."""
        self.scores: list[dict[Side, list[float]]] = [{"old": [], "new": []} for _ in range(cases)]
        self._stored, self._outdated = stored, outdated
        for case in stored:
            self._learn(case, left_out=False)

    def supposing(self, filling: float) -> "BothTests":
        """A copy in which every trial that is missing from now on has this score."""
        other = copy.deepcopy(self)
        other.filling = filling
        return other

    def bet(self, case: int) -> tuple[Bet, Bet]:
        return self.worse.bet(case), self.better.bet(case)

    def settle(self, case: int, scores: Mapping[Side, Score], bets: tuple[Bet, Bet] | None, *, left_out: bool) -> None:
        filled = ((side, self.filling if score is None else score) for side, score in scores.items())
        known = {side: score for side, score in filled if score is not None}
        if bets and len(known) == 2:
            self.worse.pay(bets[0], known["old"], known["new"])
            self.better.pay(bets[1], known["new"], known["old"])
        for side, score in known.items():
            self.scores[case][side].append(score)
        self._learn(case, left_out=left_out)

    def drop_stored(self, left_out: Container[int]) -> None:
        """Go on as if there had been no stored trials. The evidence stays, since they were never part of it."""
        dropped, self._stored = self._stored, {}
        for case in dropped:
            self._learn(case, left_out=case in left_out)

    @property
    def answer(self) -> Answer:
        return "regressed" if self.worse.proven else "improved" if self.better.proven else "no_change_found"

    def _learn(self, case: int, *, left_out: bool) -> None:
        scores, stored = self.scores[case], self._stored.get(case, ())
        tally = tally_of(scores["old"], scores["new"], stored)
        self.worse.beliefs.update(case, tally, left_out=left_out)
        fails_today = tally.failed_before >= max(tally.passed_before, 1)
        if case in self._outdated and fails_today and tally.passed_stored > tally.failed_stored:
            tally, stored = SidesTally(*tally[:4]), ()  # A model that got worse at this case must not hide its fix.
        mirrored = SidesTally(*tally[2:4], *tally[:2], *tally[4:6], stored_are_now=bool(stored))
        self.better.beliefs.update(case, mirrored, left_out=left_out)
