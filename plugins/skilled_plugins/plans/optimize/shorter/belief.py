"""Which part a case seems to need, and the trial that would tell most about it.

The parts in question stand in an order, and a trial cuts all of them from some position on. A case does worse as soon
as that takes away something that it needs, so there is one part at which it changes. That is so even if it needs
several parts, or either of two: once that part is put back, the next can be looked for in the same way.

The priors only choose trials and the cut to be checked. The bound on the loss does not rest on them.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

Cut = frozenset[int]
"""The numbers of the parts that a version of the Skill lacks."""

PASS_RATES = {0.98: 0.55, 0.85: 0.15, 0.6: 0.15, 0.3: 0.05, 0.02: 0.1}
"""How common each pass rate is among cases."""
RATE_LEFT = {0.03: 0.8, 0.5: 0.2}
"""How much of its pass rate a case keeps without a part that it needs, and how commonly."""
ODDS_OF_NEED = 0.15
"""That a case needs some part of a cut."""
SUSPECT, LIKELY, SURE = 0.3, 0.7, 0.93
"""Chances of a need. A suspect is chased first, and a likely need is met if it cannot be settled."""
CANNOT_FALL = 0.1
OTHER_CAUSE = 0.6
"""The chance that a trial fails for lack of a part that is not in question."""


class CutResult(NamedTuple):
    """A trial of a case. Its score is 1 for a pass, and otherwise its share of the checks."""

    cut: Cut
    score: float


class CutCounts(NamedTuple):
    """Some trials of a case. An unclear failure may have another cause than the parts in question."""

    passes: int = 0
    failures: int = 0
    unclear_failures: int = 0


class Explanation(NamedTuple):
    """How well it fits a case's trials that it needs some part, and the chance of a pass with and without that part."""

    fit: float
    rate_with: float
    rate_without: float


def explanations(results: Sequence[CutResult], order: Sequence[int], always_cut: Cut) -> list[Explanation]:
    """One for each part in the order, and last the one that it needs none of them. The fits are relative."""
    # A case that the original never passes can still lose checks.
    enough = max((score for cut, score in results if not cut), default=0) or 1
    kinds: list[tuple[Cut, int]] = []
    for cut, score in results:
        own = cut - always_cut
        is_clear = own == frozenset(order[len(order) - len(own) :])
        kinds.append((cut, 0 if score >= enough else 1 if is_clear else 2))
    total, found = Counter(kind for _, kind in kinds), []
    for part in (*order, None):
        without = [0, 0, 0]
        for cut, kind in kinds:
            without[kind] += part in cut
        present = CutCounts(*(total[kind] - without[kind] for kind in range(3)))
        found.append(_explain(present, CutCounts(*without), is_needed=part is not None))
    best = max(each.fit for each in found)
    return [Explanation(math.exp(fit - best), with_it, without_it) for fit, with_it, without_it in found]


class NeedBelief:
    """The chance that a case needs each of the parts in question."""

    def __init__(self, explained: Sequence[Explanation], odds: Mapping[int, float]) -> None:
        """`odds` has the parts in order, each with its odds beforehand against the case needing none."""
        self._explained = explained
        weights = [each.fit * prior for each, prior in zip(explained, (*odds.values(), 1), strict=True)]
        total = sum(weights)
        self._chances = [weight / total for weight in weights]
        self.chances = dict(zip(odds, self._chances, strict=False))
        self.doubt = 1 - self._chances[-1]
        """The chance that it needs any."""

    def best_trial(self) -> tuple[float, int]:
        """The most bits that a trial can be expected to tell, and the position from which it cuts the parts."""
        weighted = list(zip(self._chances, self._explained, strict=True))
        rate = sum(chance * each.rate_with for chance, each in weighted)
        noise = sum(chance * _entropy(each.rate_with) for chance, each in weighted)
        best = _entropy(rate) - noise, len(self.chances)
        for position in reversed(range(len(self.chances))):
            chance, each = weighted[position]
            rate += chance * (each.rate_without - each.rate_with)
            noise += chance * (_entropy(each.rate_without) - _entropy(each.rate_with))
            best = max(best, (_entropy(rate) - noise, position))
        return best

    def likely_parts(self, doubt_left: float) -> list[int]:
        """The fewest parts whose return leaves no more doubt than this."""
        parts, doubt = [], self.doubt
        for part in sorted(self.chances, key=self.chances.__getitem__, reverse=True):
            if doubt > doubt_left:
                parts.append(part)
                doubt -= self.chances[part]
        return parts


@lru_cache(maxsize=1 << 15)
def _explain(present: CutCounts, absent: CutCounts, *, is_needed: bool) -> Explanation:
    """With the fit as a logarithm."""
    options = [
        (math.log(weight * share) + _log_chance(present, rate) + _log_chance(absent, rate * left), rate, rate * left)
        for rate, weight in PASS_RATES.items()
        for left, share in (RATE_LEFT if is_needed else {1: 1}).items()
        if rate > CANNOT_FALL or not is_needed
    ]
    best = max(log for log, _, _ in options)
    weighted = [(math.exp(log - best), with_it, without_it) for log, with_it, without_it in options]
    total = sum(weight for weight, _, _ in weighted)
    return Explanation(
        best + math.log(total),
        sum(weight * rate for weight, rate, _ in weighted) / total,
        sum(weight * rate for weight, _, rate in weighted) / total,
    )


def _log_chance(counts: CutCounts, rate: float) -> float:
    chances = rate, 1 - rate, 1 - rate * (1 - OTHER_CAUSE)
    return sum(times * math.log(chance) for times, chance in zip(counts, chances, strict=True))


@lru_cache(maxsize=1 << 15)
def _entropy(rate: float) -> float:
    return -rate * math.log2(rate) - (1 - rate) * math.log2(1 - rate)
