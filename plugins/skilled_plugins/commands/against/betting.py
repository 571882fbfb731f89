"""A one-sided test that stays valid whichever case is run next and whenever the run stops.

Evidence starts at 1. A bet q of at least a half, made from earlier pairs only, multiplies it by 2q if
the pair falls and by 2(1 - q) if it rises. If no case got worse it cannot grow on average, so it ever
reaches 1/alpha with a chance of at most alpha (Ville's inequality).
"""

import math
from functools import cache
from typing import NamedTuple

from skilled.contract.statistics import ALPHA
from skilled_plugins.commands.against.guesses import STORIES, UNCHANGED, Pairs, if_harmed, if_unchanged

ANY_HARM = (0.03, 0.03, 0.5, 0.8)
SUSPICION = 0.4


class View(NamedTuple):
    """A case as one story sees it: the log of its fit, and the chance that it is among the harmed."""

    fit: float
    harmed: float
    fall: float
    rise: float
    gain: float


class BettingTest:
    """Cases are numbered. Evidence is kept as its logarithm."""

    def __init__(self, cases: int) -> None:
        self.pairs = [Pairs()] * cases
        self.proven = False
        self.confirmed: set[int] = set()
        self.evidence = 0.0
        self._own_evidence = [0.0] * cases
        self._fits = [0.0] * len(STORIES)
        # Cases with the same pairs are equally in doubt, so the work per pair does not grow with the suite.
        self.alike: dict[Pairs, dict[int, None]] = {Pairs(): dict.fromkeys(range(cases))}
        self._weigh()

    def settle(self, case: int, before: float, now: float) -> None:
        pairs = self.pairs[case]
        if before != now:
            own = if_harmed(pairs, ANY_HARM)
            self.evidence += _winnings(self._bet(pairs), fell=before > now)
            self._own_evidence[case] += _winnings(_odds_on(own.fall, own.rise), fell=before > now)
        self.proven |= self.evidence >= math.log(1 / ALPHA)
        if self._own_evidence[case] >= math.log(len(self.pairs) / ALPHA):
            self.confirmed.add(case)
        self._move(case, pairs, pairs.after(before, now))

    def chance_harmed(self, pairs: Pairs) -> float:
        return sum(chance * view.harmed for chance, view in zip(self._chances, self._views(pairs), strict=True))

    def suspects(self, case: int) -> bool:
        pairs = self.pairs[case]
        return case in self.confirmed or (pairs.falls > pairs.rises and self.chance_harmed(pairs) >= SUSPICION)

    def promise(self, pairs: Pairs) -> float:
        """The evidence to expect from one more pair of such a case."""
        return sum(chance * view.gain for chance, view in zip(self._chances, self._views(pairs), strict=True))

    def _bet(self, pairs: Pairs) -> float:
        """The share of splits that would be falls, supposing that some case did get worse."""
        harmed = list(zip(self._chances, self._views(pairs), strict=True))
        splits = if_unchanged(pairs).fall * max(self._any_harm - self.chance_harmed(pairs), 0)
        falls = splits + sum(chance * view.harmed * view.fall for chance, view in harmed)
        rises = splits + sum(chance * view.harmed * view.rise for chance, view in harmed)
        return _odds_on(falls, rises)

    def _move(self, case: int, was: Pairs, now: Pairs) -> None:
        self.pairs[case] = now
        del self.alike[was][case]
        if not self.alike[was]:
            del self.alike[was]
        self.alike.setdefault(now, {})[case] = None
        changes = zip(self._fits, self._views(was), self._views(now), strict=True)
        self._fits = [fit - old.fit + new.fit for fit, old, new in changes]
        self._weigh()

    def _weigh(self) -> None:
        """Bayes' rule over the stories. A story may happen to harm no case, which is no harm either."""
        top, cases = max(0.0, *self._fits), len(self.pairs)
        weights = [story.weight * math.exp(fit - top) for story, fit in zip(STORIES, self._fits, strict=True)]
        total = sum(weights) + UNCHANGED * math.exp(-top)
        self._chances = [weight / total for weight in weights]
        self._any_harm = (sum(weights) - _harmless(cases) * math.exp(-top)) / total

    def _views(self, pairs: Pairs) -> tuple[View, ...]:
        return _views(pairs, len(self.pairs))


@cache
def _views(pairs: Pairs, cases: int) -> tuple[View, ...]:
    views = []
    for story, share in zip(STORIES, _shares(cases), strict=True):
        fit, fall, rise = if_harmed(pairs, story.kept)
        odds = share * fit / if_unchanged(pairs).fit
        harmed, bet = odds / (odds + 1 - share), _odds_on(fall, rise)
        gain = fall * _winnings(bet, fell=True) + rise * _winnings(bet, fell=False)
        views.append(View(math.log(odds + 1 - share), harmed, fall, rise, harmed * gain))
    return tuple(views)


def _shares(cases: int) -> list[float]:
    return [story.share or 1 / (cases + 1) for story in STORIES]


@cache
def _harmless(cases: int) -> float:
    return sum(story.weight * (1 - share) ** cases for story, share in zip(STORIES, _shares(cases), strict=True))


def _odds_on(falls: float, rises: float) -> float:
    """Never below a half, which keeps the test valid, and never all in."""
    return min(falls / (falls + rises), 0.97) if falls > rises else 0.5


def _winnings(bet: float, *, fell: bool) -> float:
    return math.log(2 * (bet if fell else 1 - bet))
