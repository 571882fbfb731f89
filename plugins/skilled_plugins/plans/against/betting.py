"""A one-sided test that stays valid whichever case is run next and whenever the run stops.

Evidence starts at 1. A bet q of at least a half, made before either trial of a pair has run, multiplies it by 2q if
the pair falls and by 2(1 - q) if it rises. If no case got worse it cannot grow on average, so it ever reaches 1/alpha
with a chance of at most alpha (Ville's inequality). Whatever else is known may shape the bets, but is no evidence.

Each case has evidence of its own too. All the cases together are given at most 1 to start from, so the chance that
any case that did not get worse reaches 1/alpha is again at most alpha.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from skilled.contract.statistics import ALPHA
from skilled_plugins.plans.against.beliefs import BOLDEST, Beliefs, bet_on, winnings
from skilled_plugins.plans.against.priors import ANY_HARM, if_harmed, tally_of

SUSPICION = 0.6
SHARED_EVENLY, TO_NEXT_SUSPECT = 0.1, 0.8
"""Of the evidence that cases start from: the part that all share, and how much of what is left each suspect gets."""
BOLD_BET, SOME_SUSPICION = 0.8, 0.1
"""The first bet as bold as this, on a case with this chance of being harmed, makes it the next suspect."""


class Bet(NamedTuple):
    """The q of one pair: for the evidence that some case got worse, and for that of its own case."""

    case: int
    overall: float
    own: float


class BettingTest:
    """A one-sided sequential test on pairs of trials. Cases are numbered, and evidence is kept as its logarithm."""

    def __init__(self, cases: int, alpha: float = ALPHA, *, is_mirror: bool = False) -> None:
        self.alpha = alpha
        self.beliefs = Beliefs(cases, is_mirror=is_mirror)
        self.pairs = [0] * cases
        """How many pairs of each case have been settled."""
        self.proven = False
        self.proven_alone = False
        """The evidence would have been enough, had no other Skill shared the chance of a false alarm."""
        self.confirmed: set[int] = set()
        self.evidence = 0.0
        self.enough = math.log(1 / alpha)
        self._own_evidence = [SHARED_EVENLY / max(cases, 1)] * cases
        self._unspent, self._backed = 1 - SHARED_EVENLY, set[int]()
        self._scores: dict[int, tuple[list[float], list[float]]] = {}

    def bet(self, case: int) -> Bet:
        """Fix the bets on a pair, neither of whose trials has begun."""
        overall, own = self.beliefs.bet(case), if_harmed(self.beliefs.tallies[case], ANY_HARM)
        if overall >= BOLD_BET and case not in self._backed and self.beliefs.harmed(case) >= SOME_SUSPICION:
            self._backed.add(case)
            self._own_evidence[case] += TO_NEXT_SUSPECT * self._unspent
            self._unspent *= 1 - TO_NEXT_SUSPECT
        # To stake more than the proof needs would only add to the loss from a rise.
        needed = 0.5001 * math.exp(min(self.enough - self.evidence, 1))
        return Bet(case, max(min(overall, needed), 0.5), bet_on(own.fall, own.rise))

    def pay(self, bet: Bet, before: float, now: float) -> None:
        """Count a pair as evidence. Bets are paid in the order that they were made."""
        self.pairs[bet.case] += 1
        if before != now:
            self.evidence += winnings(bet.overall, fell=before > now)
            self._own_evidence[bet.case] *= math.exp(winnings(bet.own, fell=before > now))
        self.proven |= self.evidence >= self.enough
        self.proven_alone |= self.evidence >= math.log(1 / ALPHA)
        if self._own_evidence[bet.case] >= 1 / self.alpha:
            self.confirmed.add(bet.case)

    def settle(self, case: int, before: float, now: float) -> None:
        """Bet on a pair, pay, and learn from it: for a caller that runs only pairs, and settles them in order."""
        self.pay(self.bet(case), before, now)
        earlier, later = self._scores.setdefault(case, ([], []))
        earlier.append(before)
        later.append(now)
        self.beliefs.update(case, tally_of(earlier, later))

    def lower_to(self, other: "BettingTest") -> None:
        """Keep no more evidence, and no other proof, than another test of the same pairs has."""
        self.evidence = min(self.evidence, other.evidence)
        self._own_evidence = list(map(min, self._own_evidence, other._own_evidence))
        self.proven &= other.proven
        self.proven_alone &= other.proven_alone
        self.confirmed &= other.confirmed

    def suspects(self, case: int) -> bool:
        """Whether a case seems harmed, and its own fresh trials point that way."""
        tally = self.beliefs.tallies[case]
        fell = tally.passed_before * tally.failed_now > tally.passed_now * tally.failed_before
        return case in self.confirmed or (fell and self.beliefs.harmed(case) >= SUSPICION)

    def promise(self, case: int) -> float:
        """The evidence to expect from one more pair of a case."""
        return self.beliefs.expect(self.beliefs.views(self.beliefs.tallies[case]).gain)

    def could_prove(self, bets: Sequence[Bet]) -> bool:
        """Whether these pairs would complete the proof, if they all fell."""
        return self.evidence + sum(winnings(bet.overall, fell=True) for bet in bets) >= self.enough


def fewest_pairs(alpha: float) -> int:
    """How many falls in a row a proof takes. The first bet is cautious, and none quite doubles the evidence."""
    return 1 + math.ceil(math.log(1 / alpha, 2 * BOLDEST))
