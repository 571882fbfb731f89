"""A one-sided test that stays valid whichever case is run next and whenever the run stops.

Evidence starts at 1. A bet q of at least a half, made from earlier pairs only, multiplies it by 2q if the pair
falls and by 2(1 - q) if it rises. If no case got worse it cannot grow on average, so it ever reaches 1/alpha with
a chance of at most alpha (Ville's inequality).
"""

import math
from functools import cache
from operator import mul
from typing import NamedTuple

from skilled.contract.statistics import ALPHA
from skilled_plugins.plans.against.priors import HARMS, MIXES, NO_HARM, EditEffect, Mix, Pairs, if_harmed, if_unchanged

ANY_HARM = (0.03, 0.03, 0.5, 0.8)
SUSPICION = 0.6
BOLDEST = 0.97
STAKES = (0.25, 0.7)
WORLDS = [(mix, effect) for mix in MIXES for effect in (NO_HARM, *HARMS)]

Column = tuple[float, ...]


class Views(NamedTuple):
    """A case's pairs as each of the worlds sees them."""

    fit: Column
    """The log of their likelihood."""
    harmed: Column
    fall: Column
    rise: Column
    gain: Column
    """What the next pair is expected to add to the evidence."""


class BettingTest:
    """A one-sided sequential test on pairs of trials. Cases are numbered, and evidence is kept as its logarithm."""

    def __init__(self, cases: int, alpha: float = ALPHA) -> None:
        self.alpha = alpha
        self.pairs = [Pairs()] * cases
        self.proven = False
        self.proven_alone = False
        """The evidence would have been enough, had no other Skill shared the chance of a false alarm."""
        self.confirmed: set[int] = set()
        self.evidence = 0.0
        self._own_evidence = [0.0] * cases
        # Cases with the same pairs are equally in doubt, so the work for a pair does not grow with the suite.
        self.alike: dict[Pairs, dict[int, None]] = {Pairs(): dict.fromkeys(range(cases))}
        self._believe([math.log(MIXES[mix] * effect.weight) for mix, effect in WORLDS])

    def settle(self, case: int, before: float, now: float) -> None:
        pairs = self.pairs[case]
        if before != now:
            own = if_harmed(pairs, ANY_HARM)
            self.evidence += _winnings(self._bet(pairs), fell=before > now)
            self._own_evidence[case] += _winnings(_bet_on(own.fall, own.rise), fell=before > now)
        self.proven |= self.evidence >= math.log(1 / self.alpha)
        self.proven_alone |= self.evidence >= math.log(1 / ALPHA)
        if self._own_evidence[case] >= math.log(len(self.pairs) / self.alpha):
            self.confirmed.add(case)
        self._move(case, pairs, pairs.after(before, now))

    def suspects(self, case: int) -> bool:
        pairs = self.pairs[case]
        likely = self._expect(self._views(pairs).harmed) >= SUSPICION
        return case in self.confirmed or (likely and pairs.falls > pairs.rises)

    def promise(self, pairs: Pairs) -> float:
        """The evidence to expect from one more pair of such a case."""
        return self._expect(self._views(pairs).gain)

    def _bet(self, pairs: Pairs) -> float:
        """The share of splits that would be falls, supposing that some case did get worse."""
        views, signs = self._views(pairs), _given_harm(len(self.pairs))
        return _bet_on(*(self._expect(tuple(map(mul, signs, column))) for column in (views.fall, views.rise)))

    def _move(self, case: int, was: Pairs, now: Pairs) -> None:
        self.pairs[case] = now
        del self.alike[was][case]
        if not self.alike[was]:
            del self.alike[was]
        self.alike.setdefault(now, {})[case] = None
        changes = zip(self._beliefs, self._views(was).fit, self._views(now).fit, strict=True)
        self._believe([belief - old + new for belief, old, new in changes])

    def _believe(self, beliefs: list[float]) -> None:
        top = max(beliefs)
        weights = [math.exp(belief - top) for belief in beliefs]
        total = sum(weights)
        self._beliefs, self._chances = beliefs, [weight / total for weight in weights]

    def _expect(self, column: Column) -> float:
        return math.fsum(map(mul, self._chances, column))

    def _views(self, pairs: Pairs) -> Views:
        return _views(pairs, len(self.pairs))


def fewest_pairs(alpha: float) -> int:
    """How many falls in a row a proof takes. The first bet is cautious, and none quite doubles the evidence."""
    return 1 + math.ceil(math.log(1 / alpha, 2 * BOLDEST))


def slip_ruled_out(pairs: Pairs) -> float | None:
    """The least share of their passes that the cases cannot all have lost, given all their pairs together.

    Had they lost it, `now - (1 - share) * before` would average at most 0 in every pair, however it was chosen.
    So a bet on that is as valid as the main test. Splitting the stake spares us from picking its size.
    """

    def evidence(share: float, stake: float) -> float:
        outcomes = ((pairs.falls, share - 1), (pairs.rises, 1), (pairs.passed, share))
        return sum(times * math.log1p(stake * gain) for times, gain in outcomes)

    enough, shares = math.log(len(STAKES) / ALPHA), (percent / 100 for percent in range(1, 100))
    return next((share for share in shares if any(evidence(share, stake) >= enough for stake in STAKES)), None)


@cache
def _views(pairs: Pairs, cases: int) -> Views:
    return Views(*zip(*(_view(pairs, mix, effect, _share(effect, cases)) for mix, effect in WORLDS), strict=True))


def _view(pairs: Pairs, mix: Mix, effect: EditEffect, share: float) -> tuple[float, float, float, float, float]:
    same, (harmed_fit, fall, rise) = if_unchanged(pairs, mix), if_harmed(pairs, effect.kept, mix)
    fit = share * harmed_fit + (1 - share) * same.fit
    harmed, bet = share * harmed_fit / fit, _bet_on(fall, rise)
    gain = fall * _winnings(bet, fell=True) + rise * _winnings(bet, fell=False)
    by_chance = (1 - harmed) * same.fall
    return math.log(fit), harmed, harmed * fall + by_chance, harmed * rise + by_chance, harmed * gain


def _share(effect: EditEffect, cases: int) -> float:
    return 1 / (cases + 1) if effect.share is None else effect.share


@cache
def _given_harm(cases: int) -> Column:
    """A harmful effect may happen to spare every case. That part of it looks like no harm, and is taken off."""
    spared = sum(effect.weight * (1 - _share(effect, cases)) ** cases for effect in HARMS)
    return tuple(-spared / NO_HARM.weight if effect is NO_HARM else 1 for _, effect in WORLDS)


def _bet_on(falls: float, rises: float) -> float:
    """Never below a half, which keeps the test valid, and never all in."""
    return min(falls / (falls + rises), BOLDEST) if falls > rises > 0 else 0.5


def _winnings(bet: float, *, fell: bool) -> float:
    return math.log(2 * (bet if fell else 1 - bet))
