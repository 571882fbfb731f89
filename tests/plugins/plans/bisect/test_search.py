import random

import pytest

from skilled_plugins.plans.bisect.belief import Cause, CauseRates
from skilled_plugins.plans.bisect.confirming import Confirmation
from skilled_plugins.plans.bisect.fallen import FallenCase
from skilled_plugins.plans.bisect.search import MOST_TRIALS, CauseSearch

BROKEN = FallenCase([1] * 6, [0] * 6, range(16), is_proven=True)


def searched(agent, cases=(BROKEN,), window=1, seed=0, order=0):
    """The search when it is over, and its trials in the order of launch."""
    search, running, launched, rng = CauseSearch(cases, window=window, seed=seed), [], [], random.Random(order)
    while True:
        while trial := search.next():
            running.append(trial)
            launched.append(trial)
        if not running:
            return search, launched
        trial = running.pop(rng.randrange(len(running)))
        search.finished(trial, agent(trial))


def confirmed(search):
    return {
        found.cause: found.cases
        for found in search.findings()
        if all(part in found.tests and found.tests[part].proven for part in found.cause.parts)
    }


@pytest.mark.parametrize("window", [1, 4])
def test_finds_any_one_of_sixteen_parts(window):
    for part in range(16):
        search, trials = searched(lambda trial: float(part in trial.undone), window=window, seed=part)  # noqa: B023
        assert confirmed(search) == {Cause((part,)): [0]} and search.done
        assert len(set(trials)) == len(trials) == search.trials <= 30


@pytest.mark.parametrize("cause", [Cause((3, 11)), Cause((3, 11), together=True)])
def test_finds_two_parts_that_act_on_one_case(cause):
    search, _ = searched(lambda trial: float(not cause.harms(trial.undone)))
    assert confirmed(search) == {cause: [0]}


def test_cases_share_a_cause_have_their_own_or_are_let_off():
    cures, suspect = [2, 9, 2, None], BROKEN._replace(is_proven=False)
    search, trials = searched(
        lambda trial: float(cures[trial.case] in {*trial.undone, None}), [BROKEN, BROKEN, suspect, suspect]
    )
    assert confirmed(search) == {Cause((2,)): [0, 2], Cause((9,)): [1]}
    assert sum(trial.case == 3 for trial in trials) == 2


def test_a_case_that_had_too_few_trials_to_be_a_suspect_is_traced_or_let_off():
    cures, hint = [2, 9, None], FallenCase([1], [0], range(16), is_suspect=False)
    search, trials = searched(lambda trial: float(cures[trial.case] in {*trial.undone, None}), [BROKEN, hint, hint])
    assert confirmed(search) == {Cause((2,)): [0], Cause((9,)): [1]} and {*search.traced} == {0, 1}
    assert sum(trial.case == 2 for trial in trials) == 1


@pytest.mark.parametrize(
    "agent", [lambda trial: 0.0, lambda trial: 1.0, lambda trial: float({1, 5, 9} <= trial.undone)]
)
def test_confirms_nothing_when_no_one_or_two_parts_explain_it(agent):
    search, _ = searched(agent)
    assert search.done and search.trials <= MOST_TRIALS
    assert not any(test.proven for found in search.findings() for test in found.tests.values())


def test_a_fall_in_the_score_alone_is_traced():
    case = FallenCase([0.4] * 6, [0.3] * 6, range(8))
    search, _ = searched(lambda trial: 0.4 if 5 in trial.undone else 0.3, [case])
    assert confirmed(search) == {Cause((5,)): [0]}


def noisy(trial):
    rng = random.Random(repr((sorted(trial.undone), trial.n)))
    return None if rng.random() < 0.15 else float(rng.random() < (0.9 if 7 in trial.undone else 0.1))


def test_the_order_in_which_trials_finish_changes_nothing():
    (search, trials), *others = (searched(noisy, window=4, order=order) for order in range(4))
    assert confirmed(search) == {Cause((7,)): [0]}
    assert all(again == trials for _, again in others)


def test_stops_when_every_trial_is_lost():
    search, trials = searched(lambda trial: None)
    assert search.lost_trials and not search.done and len(trials) == 4 and not search.findings()


@pytest.mark.parametrize(("undone", "kept"), [(0.5, 0.5), (0.9, 0.9), (0.1, 0.1), (0.3, 0.6)])
@pytest.mark.parametrize("expected", [CauseRates(1, 0.97, 0.03), CauseRates(1, 0.9, 0.6), CauseRates(1, 0.2, 0.7)])
def test_the_evidence_cannot_grow_on_average_unless_undoing_helps(undone, kept, expected):
    mean = 0
    for is_undone, rate in ((True, undone), (False, kept)):
        for went_well, chance in ((True, rate), (False, 1 - rate)):
            (test := Confirmation(0, 0, frozenset(), 0.05)).settle(is_undone, went_well, expected)
            mean += test.evidence * chance / 2
    assert mean <= 1 + 1e-12
