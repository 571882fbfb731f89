import itertools
import math
import random
from contextlib import suppress

import pytest

from skilled_plugins.plans.optimize.shorter.belief import CutResult
from skilled_plugins.plans.optimize.shorter.bound import Pairs, largest_loss, proves_loss
from skilled_plugins.plans.optimize.shorter.search import CutSearch, best_bound, fewest_trials, usual_trials
from skilled_plugins.plans.optimize.shorter.tracing import Tracing
from skilled_plugins.plans.optimize.shorter.trials import CutTrials

WORKING, HELD_OUT = ["a", "b", "c", "d"], ["y", "z"]
SIZES = [10, 20, 30, 40, 50, 60]


def searched(score, budget=200, cap=0, **options):
    """`score` is given the parts that are there, and a case. `cap` is that of a resume."""
    search = CutSearch(SIZES, WORKING, HELD_OUT, budget, "seed", **options)
    steps, scores, search.asked = search.steps(), None, []
    with suppress(StopIteration):
        while len(search.asked + (wanted := steps.send(scores))) <= (cap or budget):
            search.asked += wanted
            scores = [float(score(set(range(len(SIZES))) - cut, case)) for cut, case in wanted]
        assert search.checks[-1].is_clearing, "nothing else may pass the budget"
    assert search.trials.spent == len(search.asked)
    return search


def needing(**needs):
    return lambda there, case: there.issuperset(needs.get(case, ()))


def test_it_cuts_what_no_case_needs_and_says_which_case_needs_what():
    search = searched(needing(a=[1], b=[1, 4], y=[4]))
    assert (search.ending, search.cut) == ("cut", {0, 2, 3, 5})
    assert {case: sorted(parts) for case, parts in search.tracing.needs.items() if parts} == {
        "a": [1],
        "b": [1, 4],
        "y": [4],
    }
    assert search.tracing.traced == {*WORKING, *HELD_OUT}


def test_of_two_parts_that_stand_in_for_each_other_the_smaller_stays():
    assert searched(lambda there, case: bool(there & {2, 5})).cut == {0, 1, 3, 4, 5}


def test_a_part_that_only_a_held_out_case_needs_stays():
    search = searched(needing(a=[1], z=[3]))
    assert (search.ending, search.put_back_for) == ("cut", {1: "a", 3: "z"})
    first = next(cut for cut, case in search.asked if case in HELD_OUT)
    assert first == {0, 2, 3, 4, 5}


def test_a_case_that_never_passes_keeps_the_part_that_earns_its_checks():
    search = searched(lambda there, case: (0.8 if 3 in there else 0.2) if case == "b" else 1 in there)
    assert (search.ending, search.cut) == ("cut", {0, 2, 4, 5})


def test_a_need_that_only_shows_in_the_check_gives_a_new_cut_and_a_new_check():
    lucky = itertools.count()
    search = searched(lambda there, case: 1 in there and (case != "z" or 3 in there or next(lucky) < 1), budget=250)
    first, second = search.checks
    assert (first.harmed, 3 in first.cut, second.cut, search.ending) == (["z"], True, {0, 2, 4, 5}, "cut")
    assert second.pairs == Pairs(ties=6 * second.rounds)
    assert first.alpha + second.alpha < 0.05


@pytest.mark.parametrize(
    ("score", "ending"),
    [
        (lambda there, case: False, "never_passes"),
        (lambda there, case: True, "no_difference"),
        (lambda there, case: 0.5, "no_difference"),
        (lambda there, case: len(there) == len(SIZES), "all_needed"),
        (lambda there, case: 0.9 if 1 in there else 0, "uncertain"),
    ],
)
def test_when_no_cut_is_proposed(score, ending):
    assert searched(score).ending == ending


def test_a_cut_that_changes_nothing_is_not_checked():
    search = searched(needing(a=[1]), saves_something=lambda cut: False)
    assert (search.ending, search.checks) == ("all_needed", [])


def test_luck_alone_does_not_give_a_cut():
    rng = random.Random(1)
    assert sum(searched(lambda there, case: rng.random() < 0.5).ending == "cut" for _ in range(20)) <= 1


def test_it_keeps_to_any_budget_and_the_same_results_give_the_same_run():
    def run(budget):
        rng = random.Random(budget)
        return searched(lambda there, case: rng.random() < (0.85 if {1, 4} <= there else 0.1), budget)

    for budget in range(0, 140, 9):
        assert run(budget).asked == run(budget).asked


def test_what_is_promised_beforehand_can_be_reached():
    least = fewest_trials(len(SIZES), 6)
    assert searched(needing(a=[1]), least - 1).trials.spent == 0
    search = searched(lambda there, case: 1 in there, least)
    assert search.ending == "cut"
    assert search.checks[-1].largest_loss >= best_bound(len(SIZES), 6, least)


@pytest.mark.parametrize(
    "rates", [[(1, 0.5), (1, 1)], [(0.9, 0.3), (0.2, 0.4)], [(1, 0.8), (1, 0.8)], [(1, 0), (1, 0.9)]]
)
def test_the_bound_holds_exactly_even_if_the_check_stops_when_it_looks_best(rates):
    loss = sum(before - after for before, after in rates) / len(rates)
    going, wrong = {Pairs(): 1.0}, 0.0
    for _ in range(12):
        for before, after in rates:
            earlier, going = going, {}
            for (pairs, chance), first, second in itertools.product(earlier.items(), (True, False), (True, False)):
                step = math.prod(rate if passed else 1 - rate for rate, passed in ((before, first), (after, second)))
                then = pairs.plus([(first, second)])
                going[then] = going.get(then, 0) + chance * step
        going = {pairs: chance for pairs, chance in going.items() if chance > 1e-9}
        wrong += sum(going.pop(pairs) for pairs in list(going) if largest_loss(pairs, 0.05) < loss)
    assert wrong <= 0.05


def test_the_bound_is_of_use():
    assert largest_loss(Pairs(ties=60), 0.05) < 0.08
    assert largest_loss(Pairs(), 0.05) == largest_loss(Pairs(falls=500), 0.05) == 1
    assert [proves_loss(Pairs(falls=falls), 0.05) for falls in (5, 6)] == [False, True]


def test_no_cut_is_proposed_if_a_case_did_worse_and_the_trials_run_out_first():
    def run(budget):
        lucky = itertools.count()
        return searched(lambda there, case: 1 in there and (case != "z" or 3 in there or next(lucky) < 3), budget)

    checked = [search for search in map(run, range(75, 130, 2)) if search.checks]
    assert checked and not any(search.ending == "cut" and 3 in search.cut for search in checked)


def test_a_case_that_is_not_cleared_at_the_cap_gives_no_cut_until_a_higher_cap_settles_it():
    def run(cap):
        with_the_cut = itertools.count()

        def score(there, case):
            return 1 in there and not (case == "z" and there == {1} and next(with_the_cut) in (3, 6, 9))

        return searched(score, 100, cap)

    stopped, resumed = run(0), run(200)
    assert (stopped.ending, stopped.not_cleared, resumed.ending) == (None, ["z"], "cut")
    assert resumed.asked[: len(stopped.asked)] == stopped.asked


def test_a_part_whose_loss_halves_one_case_is_seldom_cut():
    def is_cut(seed):
        rng = random.Random(seed)
        budget = usual_trials(len(SIZES), 6)
        search = searched(lambda there, case: 1 in there and (case != "z" or 3 in there or rng.random() < 0.5), budget)
        return search.ending == "cut" and 3 in search.cut

    assert sum(map(is_cut, range(100))) <= 5


def traced(needs, budget, unopened=False):
    """Each case has passed four times with all the parts, as after a check."""
    trials = CutTrials(list(needs), budget, random.Random(0))
    tracing, parts = Tracing(trials), range(8 if unopened else 4)
    for case, part in needs.items():
        trials.results[case] += [CutResult(frozenset(), 1)] * 4
        tracing.unopened[case] = set(parts) - {part} if unopened else set()
    steps, scores = tracing.steps(parts, frozenset()), None
    with suppress(StopIteration):
        while True:
            scores = [float(needs[case] not in cut) for cut, case in steps.send(scores)]
    return {case: tracing.needs[case] + tracing.likely_needs().get(case, []) for case in needs}


def test_few_trials_name_a_need_of_most_cases_before_they_make_sure_of_any():
    needs = {f"case-{number}": number % 4 for number in range(12)}
    named = traced(needs, 34)
    assert sum(named[case] == [part] for case, part in needs.items()) >= 10


def test_files_that_a_case_passed_without_opening_take_no_trials():
    needs = {f"case-{number}": number for number in range(8)}
    assert traced(needs, 8, unopened=True) == {case: [part] for case, part in needs.items()}
