"""Exact tests and intervals. docs/verdict-method.md explains the choices."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cache, lru_cache, reduce
from itertools import accumulate
from typing import NamedTuple

from skilled.contract.usage import Record

ALPHA = 0.05
Z = 1.959963984540054  # The normal quantile of a 95% interval.
FEWEST_MOVED_CASES = 6  # With five, the smallest two-sided p of a sign-flip test is 2/32.
NEGLIGIBLE = 1e-16  # Dropping such chances keeps the distribution of a long sum narrow.
ROUNDING = 1 + 1e-9  # Chances that are equal on paper must compare as equal.
FINEST_GRID, COARSE_GRID = 100, 24

Distribution = dict[int, float]
Margins = tuple[int, int, int]


class Estimate(Record):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float

    def covering(self, *values: float) -> "Estimate":
        """The same value, with the interval widened to hold these too."""
        return Estimate(value=self.value, low=min(self.low, *values), high=max(self.high, *values))

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval is on that side of zero, and otherwise 0."""
        return (self.low > 0) - (self.high < 0)


class CaseCounts(NamedTuple):
    """One case's counts on two sides."""

    first_passes: int
    first_trials: int
    second_passes: int
    second_trials: int

    def swapped(self) -> "CaseCounts":
        return CaseCounts(*self[2:], *self[:2])

    @property
    def margins(self) -> Margins:
        return self.first_trials, self.second_trials, self.first_passes + self.second_passes


@cache
def wilson(passes: int, trials: int) -> Estimate | None:
    """A pass rate with Wilson's interval."""
    if not trials:
        return None
    centre = (passes + Z**2 / 2) / (trials + Z**2)
    margin = Z * math.sqrt(passes * (trials - passes) / trials + Z**2 / 4) / (trials + Z**2)
    return _around(passes / trials, centre, margin, floor=0)


def mean_of_cases(values: Sequence[float], floor: float = 0, z: float = Z) -> Estimate | None:
    """The mean of one value per case, each between `floor` and 1.

    As in Agresti and Coull's interval, about two imagined cases at each end stand for the kinds of task
    that the suite happened to miss. So the interval stays open when all cases agree.
    """
    if not values:
        return None
    weighted = [*((value, 1.0) for value in values), (floor, z**2 / 2), (1.0, z**2 / 2)]
    size = len(values) + z**2
    centre = math.fsum(value * weight for value, weight in weighted) / size
    variance = math.fsum((value - centre) ** 2 * weight for value, weight in weighted) / (size - 1)
    return _around(math.fsum(values) / len(values), centre, z * math.sqrt(variance / size), floor)


def _around(value: float, centre: float, margin: float, floor: float) -> Estimate:
    low, high = max(centre - margin, floor), min(centre + margin, 1)
    return Estimate(value=value, low=min(low, value), high=max(high, value))


@cache
def highest_failure_rate(passes: int, trials: int) -> float:
    """The failure rate at which a result as good as this has a chance of `ALPHA` (Clopper and Pearson's bound)."""

    def is_too_high(per_mille: int) -> bool:
        fail, succeed = math.log(per_mille / 1000), math.log(1 - per_mille / 1000)
        terms = (math.log(math.comb(trials, k)) + k * succeed + (trials - k) * fail for k in range(passes, trials + 1))
        return significant(math.fsum(map(math.exp, terms)))

    return (1 + bisect_left(range(1, 1000), True, key=is_too_high)) / 1000


def all_of_k(passes: int, trials: int, k: int) -> float:
    """pass^k: the chance that k trials all pass."""
    return math.comb(passes, k) / math.comb(trials, k)


def any_of_k(passes: int, trials: int, k: int) -> float:
    """pass@k: the chance that at least one of k trials passes."""
    return 1 - all_of_k(trials - passes, trials, k)


def significant(p: float) -> bool:
    return p <= ALPHA * ROUNDING


def holm(chances: Sequence[float]) -> list[float]:
    """Each p adjusted for the whole family by Holm's method, which holds however the tests depend on each other."""
    rising = sorted(chances)
    adjusted = accumulate((min(1.0, p * (len(rising) - rank)) for rank, p in enumerate(rising)), max)
    by_value = dict(zip(rising, adjusted, strict=True))
    return [by_value[p] for p in chances]


def stratified_p(tables: Sequence[CaseCounts]) -> float:
    """Two-sided: do the sides differ on these cases? Each case's passes are dealt out at random."""
    return _two_sided(_total(_kinds(tables)), sum(table.first_passes for table in tables))


def sign_flip_p(differences: Iterable[Fraction]) -> float:
    """Two-sided: would the sides differ on other cases like these? Each case's sign is tossed."""
    steps = _whole_steps([difference for difference in differences if difference])
    sizes = Counter(map(abs, steps))
    total = _sum_of(_repeated({-size: 0.5, size: 0.5}, count) for size, count in sizes.items())
    return _two_sided(total, sum(steps))


def _whole_steps(differences: Sequence[Fraction]) -> list[int]:
    """Uneven numbers of trials can need a very fine grid. Rounded sizes give a test that is as exact."""
    largest = max(map(abs, differences), default=Fraction(1))
    scale = Fraction(math.lcm(*(difference.denominator for difference in differences)))
    if largest * scale > FINEST_GRID:
        scale = COARSE_GRID / largest
    return [math.ceil(abs(value) * scale) * (1 if value > 0 else -1) for value in differences]


def drop_p(tables: Sequence[CaseCounts]) -> tuple[float, list[float]]:
    """One-sided: did the second side get worse? Returns p, and each case's p adjusted for all the cases.

    The worst case (Fisher's test) shows one broken case and the total shows a broad slip. p is the exact
    chance that either looks as bad as the worse of the two does, so looking twice costs nothing extra.
    """
    kinds = _kinds(tables)
    own = [_upper_tail(_dealt(*table.margins), table.first_passes) for table in tables]
    adjusted = {p: _any_case_reaches(kinds, p) for p in set(own)}
    total = _total(kinds)
    worst = min([_upper_tail(total, sum(table.first_passes for table in tables)), *adjusted.values()])
    return _either_reaches(kinds, _tails_of(total), worst * ROUNDING), [adjusted[p] for p in own]


def _either_reaches(kinds: Counter[Margins], total: Distribution, level: float) -> float:
    levels = sorted({p for margins in kinds for p in _tails(*margins).values()})
    reached = bisect_right(levels, level, key=lambda p: _any_case_reaches(kinds, p))
    bar = levels[reached - 1] * ROUNDING if reached else 0.0
    quiet = _sum_of(
        _repeated({k: p for k, p in _dealt(*margins).items() if _tails(*margins)[k] > bar}, count)
        for margins, count in kinds.items()
    )
    return max(0.0, 1 - math.fsum(p for passes, p in quiet.items() if total.get(passes, 0) > level))


def _any_case_reaches(kinds: Counter[Margins], level: float) -> float:
    """A case that cannot reach the level, such as one that always passes, costs the others nothing."""
    return 1 - math.prod(
        (1 - max((p for p in _tails(*margins).values() if p <= level * ROUNDING), default=0)) ** count
        for margins, count in kinds.items()
    )


def _kinds(tables: Iterable[CaseCounts]) -> Counter[Margins]:
    return Counter(table.margins for table in tables)


def _total(kinds: Counter[Margins]) -> Distribution:
    return _sum_of(_repeated(_dealt(*margins), count) for margins, count in kinds.items())


@lru_cache(maxsize=4096)
def _dealt(first: int, second: int, passes: int) -> Distribution:
    """How many of a case's passes the first side gets when the sides do not differ."""
    ways = math.comb(first + second, passes)
    shares = range(max(0, passes - second), min(first, passes) + 1)
    return _trimmed({k: math.comb(first, k) * math.comb(second, passes - k) / ways for k in shares})


@lru_cache(maxsize=4096)
def _tails(first: int, second: int, passes: int) -> Distribution:
    return _tails_of(_dealt(first, second, passes))


def _tails_of(chances: Distribution) -> Distribution:
    values = sorted(chances, reverse=True)
    return dict(zip(values, accumulate(chances[value] for value in values), strict=True))


def _upper_tail(chances: Distribution, observed: int) -> float:
    return math.fsum(p for value, p in chances.items() if value >= observed)


def _two_sided(chances: Distribution, observed: int) -> float:
    below = math.fsum(p for value, p in chances.items() if value <= observed)
    return min(1.0, 2 * _upper_tail(chances, observed), 2 * below)


def _repeated(chances: Distribution, count: int) -> Distribution:
    if count == 1:
        return chances
    half = _repeated(chances, count // 2)
    return _sum_of([half, half, chances] if count % 2 else [half, half])


def _sum_of(parts: Iterable[Distribution]) -> Distribution:
    return reduce(_add, parts, {0: 1.0})


def _add(left: Distribution, right: Distribution) -> Distribution:
    total: Distribution = defaultdict(float)
    for x, p in right.items():
        for y, q in left.items():
            total[x + y] += p * q
    return _trimmed(total)


def _trimmed(chances: Distribution) -> Distribution:
    return {value: p for value, p in chances.items() if p > NEGLIGIBLE}
