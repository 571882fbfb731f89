"""Whether a candidate made a case worse. It takes less than a proof, since a doubtful edit is better not made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skilled_plugins.plans.optimize.racing.beliefs import BROKEN, Tally, odds, odds_of_slip
from skilled_plugins.plans.optimize.racing.ledger import Ledger

DOUBTFUL, WORSE, FIRES_MORE, SLIP = 1.5, 30, 10, 20
"""The odds at which a case gets more trials, a case is worse, a case that must not fire is, and all are."""
MOST_TO_CLEAR = 8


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

    def worse(self) -> tuple[str, ...]:
        """The cases that fell too far for chance, or if the whole suite did, all that fell."""
        if odds_of_slip(map(self.tallies, self.cases)) >= SLIP:
            return tuple(self._fallen(0))
        return tuple(
            case
            for case, fall in self._fallen(0).items()
            if fall >= (FIRES_MORE if case in self.must_not_fire else WORSE)
        )

    def doubtful(self) -> Iterator[str]:
        """The cases that have fallen, and that more trials could clear."""
        for case in self._fallen(DOUBTFUL):
            if self.ledger.tally(case, self.new).trials < MOST_TO_CLEAR and self.is_open(case):
                yield case

    def _fallen(self, least: float) -> dict[str, float]:
        return {
            case: fall
            for case, (old, new) in zip(self.cases, map(self.tallies, self.cases), strict=True)
            if new.total * old.trials < old.total * new.trials and (fall := odds(BROKEN, old, new)) >= least
        }
