"""Whether a candidate made a case worse. It takes less than a proof, since a doubtful edit is better not made."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest

from skilled.contract.statistics import highest_failure_rate
from skilled_plugins.plans.optimize.racing.beliefs import BROKEN, VersionTally, odds, odds_of_slip, worth_of_trial
from skilled_plugins.plans.optimize.racing.clearing import (
    CLEARED,
    KEPT_FOR_A_FALL,
    MOST_TO_CLEAR,
    STRICTNESS,
    WELL_CLEARED,
    next_trials,
    not_cleared,
)
from skilled_plugins.plans.optimize.racing.ledger import Ledger
from skilled_plugins.plans.optimize.racing.steps import Rounds

DOUBTFUL, SUSPECT, WORSE = 0.7, 3, 200
"""The odds of harm at which a case that fell is in doubt, is not cleared, and is worse."""
SLIP = 25
"""The odds at which all cases are worse."""
MOST_AT_ONCE = 4


def largest_loss_of_a_case(cases: Iterable[tuple[VersionTally, VersionTally]]) -> float:
    """The most that one case may have lost: the highest old rate that fits its trials, less the lowest new one."""

    def loss(old: VersionTally, new: VersionTally) -> float:
        highest_old = highest_failure_rate(old.trials - math.ceil(old.total), old.trials)
        return highest_old - (1 - highest_failure_rate(math.floor(new.total), new.trials))

    return max(0, *(loss(old, new) for old, new in cases))


@dataclass(frozen=True)
class VersionPair:
    """Two versions on some cases."""

    ledger: Ledger
    cases: Sequence[str]
    old: int
    new: int
    must_not_fire: frozenset[str]
    missing_failed: bool = False
    """Suppose that the new version would have failed its missing trials. That can only withhold an answer."""

    def tallies(self, case: str) -> tuple[VersionTally, VersionTally]:
        old, new = self.ledger.tally(case, self.old), self.ledger.tally(case, self.new)
        return old, VersionTally(new.total, len(self.ledger.scores(case, self.new))) if self.missing_failed else new

    def is_open(self, case: str) -> bool:
        return self.ledger.is_open(case, self.old) and self.ledger.is_open(case, self.new)

    def worse(self) -> tuple[str, ...]:
        """The cases that fell too far for chance, or if the whole suite did, all that fell."""
        return self._fallen(0 if odds_of_slip(map(self.tallies, self.cases)) >= SLIP else WORSE)

    def is_hidden_by_outage(self) -> bool:
        """Whether a case fell and then its trials went missing, or those that went missing could hide harm."""
        return not all(map(self.is_open, self.in_doubt())) or bool(self.at_worst().worse())

    def at_worst(self) -> "VersionPair":
        return replace(self, missing_failed=True)

    def net_gain(self) -> float:
        """The sum of the cases' differences. Each must have a score on both versions."""
        return math.fsum(new.mean - old.mean for old, new in map(self.tallies, self.cases))

    def possible_loss(self) -> float:
        return largest_loss_of_a_case(map(self.at_worst().tallies, self.cases))

    def in_doubt(self) -> tuple[str, ...]:
        """The cases that fell, and whose trials harm explains about as well as chance does, or better."""
        return self._fallen(DOUBTFUL)

    def not_cleared(self) -> tuple[str, ...]:
        """A flaky case meets the standard easily, so it must also not have fallen far."""
        short = not_cleared({case: self.tallies(case) for case in self.cases}, CLEARED, self.must_not_fire)
        return tuple(dict.fromkeys([*short, *self._fallen(SUSPECT)]))

    def clear(self) -> Rounds[None]:
        """Run trials until every case is cleared or can have no more, or one is worse.

        It does not keep to the search's budget. The run's own cap stops it, so a resume with a higher one goes on.
        """
        at_worst, most = self.at_worst(), self.ledger.window
        while not self.worse() and (wanted := at_worst._to_clear(CLEARED, most) or at_worst._of_suspects()[:most]):
            yield from self.ledger.run(wanted)

    def clear_well(self) -> Rounds[None]:
        """The same to a higher standard, while the budget lasts."""
        while not self.worse() and (wanted := self.at_worst()._to_clear(WELL_CLEARED, self._room(KEPT_FOR_A_FALL))):
            yield from self.ledger.run(wanted)

    def _to_clear(self, least: float, most: float) -> list[tuple[str, int]]:
        tallies = {case: self.tallies(case) for case in filter(self.is_open, self.cases)}
        wanted = next_trials(tallies, least, most, self.must_not_fire)
        return [(case, self.old if is_old else self.new) for case, is_old in wanted]

    def _of_suspects(self) -> list[tuple[str, int]]:
        return [
            (case, version)
            for case in filter(self.is_open, self._fallen(SUSPECT))
            for version, tally in zip((self.old, self.new), self.tallies(case), strict=True)
            if tally.trials < MOST_TO_CLEAR
        ]

    def seek_harm(self, least_worth: float, keep: float) -> Rounds[None]:
        """Run single trials wherever harm would show best, while one is worth it and `keep` trials remain."""
        while not self.worse() and (room := self._room(keep)) >= 1:
            if not (offers := dict(self.at_worst()._offers(least_worth))):
                return
            yield from self.ledger.run(nlargest(int(room), offers, key=offers.__getitem__))

    def _room(self, keep: float) -> float:
        return min(self.ledger.left - keep, self.ledger.surely_left, self.ledger.window, MOST_AT_ONCE)

    def _offers(self, least_worth: float) -> Iterator[tuple[tuple[str, int], float]]:
        for case in self.cases:
            old, new = self.tallies(case)
            for version, tally in ((self.new, new), (self.old, old)):
                worth = self._odds(case, old, new) * worth_of_trial(BROKEN, 1, old, new, on_old=version == self.old)
                if worth >= least_worth and tally.trials < MOST_TO_CLEAR and self.is_open(case):
                    yield (case, version), worth

    def _odds(self, case: str, old: VersionTally, new: VersionTally) -> float:
        return odds(BROKEN, old, new) * (STRICTNESS if case in self.must_not_fire else 1)

    def _fallen(self, least: float) -> tuple[str, ...]:
        return tuple(
            case
            for case, (old, new) in zip(self.cases, map(self.tallies, self.cases), strict=True)
            if old.trials and new.trials and new.mean < old.mean and self._odds(case, old, new) >= least
        )
