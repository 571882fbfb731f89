"""Whether a candidate made a case worse. It takes less than a proof, since a doubtful edit is better not made."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skilled_plugins.plans.optimize.racing.beliefs import BROKEN, Tally, odds, odds_of_slip
from skilled_plugins.plans.optimize.racing.ledger import Ledger

DOUBTFUL, LIKELY, WORSE, SLIP = 0.7, 20, 200, 50
"""The odds of harm at which a case gets more trials, is worse if it can have no more, is worse, and all are worse."""
STRICTNESS = 4
"""What the odds are multiplied by for a case that must not fire."""
MOST_TO_CLEAR, FEWEST_QUIET_TRIALS = 12, 3


@dataclass(frozen=True)
class Comparison:
    """Two versions on some cases."""

    ledger: Ledger
    cases: Sequence[str]
    old: int
    new: int
    must_not_fire: frozenset[str]

    def tallies(self, case: str) -> tuple[Tally, Tally]:
        return self.ledger.tally(case, self.old), self.ledger.tally(case, self.new)

    def is_open(self, case: str) -> bool:
        return self.ledger.is_open(case, self.old) and self.ledger.is_open(case, self.new)

    def worse(self, least: float = WORSE) -> tuple[str, ...]:
        """The cases that fell too far for chance, or if the whole suite did, all that fell."""
        return self._fallen(0 if odds_of_slip(map(self.tallies, self.cases)) >= SLIP else least)

    def doubtful(self) -> Iterator[str]:
        """The cases that more trials could clear: those that fell, and those that must not fire and have had few."""
        return filter(self.is_open, self._uncleared())

    def is_hidden_by_outage(self) -> bool:
        """Whether a case fell, and then its trials went missing."""
        return not all(map(self.is_open, self._uncleared()))

    def net_gain(self) -> float:
        """The sum of the cases' differences. Each must have a score on both versions."""
        return math.fsum(new.mean - old.mean for old, new in map(self.tallies, self.cases))

    def _uncleared(self) -> Iterator[str]:
        fallen = set(self._fallen(DOUBTFUL))
        for case in self.cases:
            wanted = MOST_TO_CLEAR if case in fallen else FEWEST_QUIET_TRIALS if case in self.must_not_fire else 0
            if self.ledger.tally(case, self.new).trials < wanted:
                yield case

    def _fallen(self, least: float) -> tuple[str, ...]:
        return tuple(
            case
            for case, (old, new) in zip(self.cases, map(self.tallies, self.cases), strict=True)
            if old.trials and new.trials and new.mean < old.mean
            if odds(BROKEN, old, new) * (STRICTNESS if case in self.must_not_fire else 1) >= least
        )


def trials_to_clear(cases: Sequence[str], must_not_fire: frozenset[str]) -> int:
    """The fewest trials of a candidate that has harmed none of the cases."""
    return sum(FEWEST_QUIET_TRIALS if case in must_not_fire else 1 for case in cases)
