"""Which stored baseline trials to run again, so that a model that has changed since cannot pass for the Skill's effect.

It runs nothing itself, and contrib/benchmarks/reuse.py measures it.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from skilled.contract.repeats import EXTREMES, Counts, paired_tests, tables
from skilled.contract.statistics import CaseCounts, significant, stratified_p

FIRST_CHECKS = 3
Passed = bool | None


class BothSides(NamedTuple):
    """Whether one trial of a case passed with the Skill, and one without. None is missing data."""

    case: str
    with_skill: Passed
    without: Passed
    is_stored: bool = False
    """The trial without the Skill is from an earlier run."""
    checks_changed: bool = False
    """Today's checks may grade that trial otherwise."""


def to_run_again(pairs: Sequence[BothSides], fresh: Callable[[int], Passed], seed: str) -> Iterator[list[int]]:
    """Yields rounds of places in `pairs`, whose new outcomes `fresh` then gives. The other stored trials can be used.

    A claim that the Skill helps rests on the stored failures, and one that it hurts on the stored passes. Some of those
    are run again, until the fresh trials alone prove the claim. If they do not, or contradict the stored ones, all are.
    """
    if not _could_claim(pairs):
        return
    helps = _surplus(pairs) >= 0
    stored = [place for place, pair in enumerate(pairs) if pair.is_stored]
    carrying = [place for place in stored if pairs[place].without is not helps]
    random.Random(seed).shuffle(carrying)
    carrying.sort(key=lambda place: pairs[place].with_skill is not helps)
    ours, earlier = [pairs[place].with_skill for place in carrying], [pairs[place].without for place in stored]
    checked: list[int] = []
    while more := carrying[len(checked) : max(2 * len(checked), FIRST_CHECKS)]:
        yield more
        checked += more
        now = [*map(fresh, checked)]
        if _has_more(helps, now, earlier):
            break
        if _has_more(helps, ours, now):
            return
    yield sorted({*stored} - {*checked})


def _could_claim(pairs: Sequence[BothSides]) -> bool:
    """Whether the report could say that the Skill helps or hurts, however the unknown outcomes turn out."""
    cases = defaultdict(list)
    for pair in pairs:
        cases[pair.case].append((pair.with_skill, None if pair.checks_changed else pair.without))
    counts = [
        (Counts.of(case, [ours for ours, _ in both]), Counts.of(case, [theirs for _, theirs in both]))
        for case, both in cases.items()
    ]
    return any(significant(p) and lead for way in EXTREMES for p, lead in paired_tests(tables(counts, way)))


def _surplus(pairs: Iterable[BothSides]) -> int:
    return sum(bool(pair.with_skill) - bool(pair.without) for pair in pairs)


def _has_more(outcome: bool, first: Sequence[Passed], second: Sequence[Passed]) -> bool:
    """Whether an outcome is more common in the first trials than in the second, by more than chance."""
    a, n, b, m = counts = CaseCounts(
        first.count(outcome), len(first) - first.count(None), second.count(outcome), len(second) - second.count(None)
    )
    return a * m > b * n and significant(stratified_p([counts]))
