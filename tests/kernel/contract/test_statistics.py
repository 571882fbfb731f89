import itertools
import math
import random
from fractions import Fraction

import numpy as np
import pytest
import scipy
from hypothesis import given, settings
from hypothesis import strategies as st

from skilled.contract.statistics import (
    CaseCounts,
    all_of_k,
    any_of_k,
    drop_p,
    mean_of_cases,
    sign_flip_p,
    stratified_p,
    wilson,
)

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def sides(most):
    return st.integers(0, most).flatmap(lambda trials: st.tuples(st.integers(0, trials), st.just(trials)))


def tables(most):
    return st.builds(lambda first, second: CaseCounts(*first, *second), sides(most), sides(most))


def chances(table):
    """The first side's share of the passes, by SciPy."""
    first, second, passes = table.margins
    if not first + second:
        return np.ones(1)
    return scipy.stats.hypergeom.pmf(range(first + 1), first + second, passes, first)


@seeded
@given(sides(200).filter(lambda side: side[1]))
def test_wilson_agrees_with_scipy(side):
    ours, theirs = wilson(*side), scipy.stats.binomtest(*side).proportion_ci(method="wilson")
    assert (ours.low, ours.high) == pytest.approx((theirs.low, theirs.high), abs=1e-9)


def test_three_of_three_means_at_least_44_percent():
    assert round(wilson(3, 3).low, 2) == 0.44


def test_nothing_measured_has_no_estimate():
    assert wilson(0, 0) is None
    assert mean_of_cases([]) is None


@seeded
@given(tables(40))
def test_one_case_is_fishers_test(table):
    a, n, b, m = table
    expected = scipy.stats.fisher_exact([[a, n - a], [b, m - b]], alternative="greater").pvalue
    overall, [own] = drop_p([table])
    assert (overall, own) == pytest.approx((expected, expected), abs=1e-9)


@seeded
@given(st.lists(tables(12), max_size=12))
def test_the_stratified_test_convolves_scipys_hypergeometrics(cases):
    total = np.ones(1)
    for table in cases:
        total = np.convolve(total, chances(table))
    seen = sum(table.first_passes for table in cases)
    expected = min(1, 2 * total[seen:].sum(), 2 * total[: seen + 1].sum())
    assert stratified_p(cases) == pytest.approx(expected, abs=1e-9)


def test_single_trials_of_many_cases_are_a_sign_test():
    cases = [CaseCounts(1, 1, 0, 1)] * 2100 + [CaseCounts(0, 1, 1, 1)] * 1950 + [CaseCounts(1, 1, 1, 1)] * 5950
    expected = scipy.stats.binomtest(2100, 4050).pvalue
    assert stratified_p(cases) == pytest.approx(expected)
    assert sign_flip_p(Fraction(a - b) for a, _, b, _ in cases) == pytest.approx(expected)


@seeded
@given(st.lists(st.integers(-10, 10), min_size=2, max_size=9))
def test_the_sign_flip_test_agrees_with_scipy(tenths):
    expected = scipy.stats.permutation_test((tenths,), np.sum, permutation_type="samples", n_resamples=np.inf)
    assert sign_flip_p(Fraction(value, 10) for value in tenths) == pytest.approx(expected.pvalue)


def test_six_cases_that_moved_are_the_fewest_that_can_be_significant():
    assert sign_flip_p([Fraction(1)] * 5 + [Fraction(0)] * 50) > 0.05
    assert sign_flip_p(Fraction(1, prime) for prime in (2, 3, 97, 101, 103, 107)) == 2 / 64


@settings(seeded, max_examples=25)
@given(st.lists(tables(4), min_size=1, max_size=3))
def test_the_p_of_a_drop_is_exact(cases):
    """Over every way to deal out the passes, results with a p this small have exactly that chance."""
    deals = []
    for shares in itertools.product(*(enumerate(chances(table)) for table in cases)):
        if chance := math.prod(p for _, p in shares):
            dealt = [CaseCounts(k, n, a + b - k, m) for (k, _), (a, n, b, m) in zip(shares, cases, strict=True)]
            deals.append((drop_p(dealt)[0], chance))
    for level, _ in deals:
        assert sum(chance for p, chance in deals if p <= level + 1e-9) == pytest.approx(level)


def test_cases_that_always_pass_cost_a_broken_one_nothing():
    overall, each = drop_p([CaseCounts(3, 3, 0, 3)] + [CaseCounts(3, 3, 3, 3)] * 99)
    assert (overall, each[0], each[1]) == pytest.approx((0.05, 0.05, 1))


def test_a_break_too_clear_for_floating_point_is_still_a_break():
    overall, each = drop_p([CaseCounts(900, 900, 0, 900), CaseCounts(400, 900, 420, 900)])
    assert overall < 1e-9 and each[0] < 1e-9 < each[1]


@pytest.mark.parametrize("k", [1, 2, 5])
def test_pass_at_k_counts_subsets(k):
    subsets = list(itertools.combinations([True] * 3 + [False] * 4, k))
    assert any_of_k(3, 7, k) == pytest.approx(sum(map(any, subsets)) / len(subsets))
    assert all_of_k(3, 7, k) == pytest.approx(sum(map(all, subsets)) / len(subsets))


@pytest.mark.parametrize(("value", "floor"), [(0, 0), (0.5, 0), (1, 0), (0, -1), (1, -1)])
def test_the_interval_stays_open_when_all_cases_agree(value, floor):
    estimate = mean_of_cases([value] * 20, floor)
    assert floor <= estimate.low <= value <= estimate.high <= 1
    assert estimate.high - estimate.low > 0.15


@pytest.mark.parametrize("cases", [3, 8, 20])
@pytest.mark.parametrize(
    ("population", "floor"),
    [([1] * 9 + [0], 0), ([0, 1], 0), ([1, 1, 1, 0.8, 0.6, 0], 0), ([0] * 8 + [1, 1], -1), ([0, 0.2, 1, -1], -1)],
)
def test_the_interval_covers_the_mean_of_tasks_like_these(cases, population, floor):
    rng, truth = random.Random(cases), sum(population) / len(population)
    estimates = [mean_of_cases(rng.choices(population, k=cases), floor) for _ in range(1000)]
    assert sum(estimate.low <= truth <= estimate.high for estimate in estimates) >= 930
