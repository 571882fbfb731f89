"""The search on agents whose truth is known. Everything is seeded."""

import itertools
import math
import random
from collections import Counter
from types import SimpleNamespace

import pytest

from skilled_plugins.plans.optimize.proposing import words
from skilled_plugins.plans.optimize.racing.final import FinalTest
from skilled_plugins.plans.optimize.racing.gain import measured_gain
from skilled_plugins.plans.optimize.racing.ledger import Ledger, SearchCaps, StepResult
from skilled_plugins.plans.optimize.racing.outlook import outlook
from skilled_plugins.plans.optimize.racing.search import GainSearch
from skilled_plugins.plans.optimize.racing.split import Split, SuiteCase, split
from skilled_plugins.plans.optimize.racing.steps import ORIGINAL, Proposal, VersionTrial

WORKING, HELD_OUT = tuple(f"w{n}" for n in range(9)), tuple(f"h{n}" for n in range(6))
SIDES, BUDGET = Split(WORKING, HELD_OUT), SearchCaps(300)
FAULTY = {"w0", "w1", "w2", "h0", "h1"}


def search_with(
    score, *, sides=SIDES, budget=BUDGET, cap=0, window=4, order=None, propose=lambda step: {}, cost=lambda step: None
):
    """`cap` is that of a resume."""
    search, steps, running = GainSearch(sides, budget, window=window), [], []
    while not search.done:
        launched = list(iter(search.next, None))
        if len(steps + launched) > (cap or budget.trials or math.inf):
            assert search.conclusion.finalist, "only the final test may pass the budget"
            break
        steps += launched
        running += launched
        step = running.pop(order.randrange(len(running)) if order else 0)
        if isinstance(step, Proposal):
            search.proposed(step, **propose(step))
        else:
            search.finished(step, score(step), cost(step))
    trials = [step for step in steps if isinstance(step, VersionTrial)]
    waiting = search.not_cleared
    return SimpleNamespace(end=search.conclusion, fates=search.fates, steps=steps, trials=trials, waiting=waiting)


def repaired_by(candidate):
    return lambda trial: float(trial.case not in FAULTY or trial.version >= candidate)


def with_w5(old, new):
    """The repair, and whether the nth trial of w5 passes on each version."""
    passes = lambda trial: bool((new if trial.version else old)(trial.n))  # noqa: E731
    return lambda trial: float(passes(trial)) if trial.case == "w5" else repaired_by(1)(trial)


@pytest.mark.parametrize(("new", "reason"), [(lambda n: n not in (3, 5, 7, 9), "proven"), (lambda n: n % 3, "worse")])
def test_a_case_that_is_not_cleared_at_the_cap_gives_no_answer_until_a_higher_cap_settles_it(new, reason):
    score, budget = with_w5(lambda n: True, new), SearchCaps(outlook(SIDES, None).fewest_trials)
    stopped, resumed = (search_with(score, budget=budget, cap=cap) for cap in (0, 300))
    assert (stopped.end.verdict, stopped.end.gain) == ("incomplete", None) and stopped.waiting
    assert resumed.steps[: len(stopped.steps)] == stopped.steps
    assert resumed.end.reason == reason


@pytest.mark.parametrize(("quiet", "passes"), [((), 3), (("w5",), 5)])
def test_even_the_least_budget_clears_every_steady_case_with_passes_in_a_row(quiet, passes):
    sides = SIDES._replace(must_not_fire=frozenset(quiet))
    run = search_with(repaired_by(1), sides=sides, budget=SearchCaps(outlook(sides, None).fewest_trials))
    tried = Counter(trial.case for trial in run.trials if trial.version)
    assert run.end.reason == "proven" and tried["w5"] >= passes
    assert min(tried[case] for case in {*WORKING, *HELD_OUT} - FAULTY) >= 3


def test_a_repair_that_halves_a_steady_case_is_seldom_adopted():
    def is_adopted(seed, halved):
        def score(trial):
            rate = 0.49 if trial.version and trial.case == halved else 0.03 + 0.95 * repaired_by(1)(trial)
            return float(random.Random(f"{seed} {trial}").random() < rate)

        return search_with(score, budget=SearchCaps(160)).end.verdict == "improved"

    assert sum(is_adopted(seed, "w5") for seed in range(60)) <= 3
    assert sum(is_adopted(seed, None) for seed in range(20)) >= 17


def test_a_flaky_case_that_is_halved_rejects_the_edit_and_one_that_fell_less_is_named():
    halved, lower = (with_w5(lambda n: n % 3 != 1, new) for new in (lambda n: n % 3 == 1, lambda n: n % 7 in (1, 3, 5)))
    assert search_with(halved).end.worse == ("w5",)
    assert words.answer(search_with(lower).end, "quality", 6).endswith(" It may have made w5 worse.")


def flaky(seed, missing=0.0):
    def score(trial):
        rng = random.Random(f"{seed} {trial}")
        return None if rng.random() < missing else float(rng.random() < 0.1 + 0.75 * repaired_by(3)(trial))

    return score


def test_a_repair_is_found_and_measured_and_idle_candidates_cost_little():
    run = search_with(repaired_by(3))
    assert (run.end.verdict, run.end.finalist) == ("improved", 3)
    assert run.end.gain.low < run.end.gain.value == pytest.approx(2 / 6)
    assert [(fate.outcome, fate.trials) for fate in run.fates[:2]] == [("no_better", 3)] * 2
    assert set(run.fates[2].better) == {"w0", "w1", "w2"}


def test_a_later_candidate_builds_on_the_leader():
    run = search_with(lambda trial: float(trial.case not in FAULTY or trial.version >= 1 + (trial.case == "w2")))
    assert [(fate.parent, fate.outcome) for fate in run.fates] == [(ORIGINAL, "superseded"), (1, "finalist")]


def test_every_failing_case_gets_its_turn_with_the_proposer():
    run = search_with(lambda trial: 0.0, budget=SearchCaps(120))
    proposals = [step for step in run.steps if isinstance(step, Proposal)]
    assert {failure.case for step in proposals for failure in step.failures} == set(WORKING)
    assert proposals[-1].fates == tuple(run.fates[:-1])
    assert (run.end.reason, run.end.finalist) == ("no_candidate", None)


def test_held_out_cases_meet_only_the_finalist_and_the_original_after_the_last_proposal_and_first_in_pairs():
    run = search_with(flaky(1))
    final = list(itertools.dropwhile(lambda step: getattr(step, "case", "") not in HELD_OUT, run.steps))
    assert {step.version for step in final} == {ORIGINAL, run.end.finalist}
    final = [step for step in final if step.case in HELD_OUT]
    pairs = list(zip(final[:48:2], final[1:48:2], strict=True))
    assert all(one.case == other.case for one, other in pairs)
    assert {(one.version, other.version) for one, other in pairs} == {(0, run.end.finalist), (run.end.finalist, 0)}


def test_a_candidate_that_learned_only_the_working_cases_is_not_adopted():
    run = search_with(lambda trial: repaired_by(1 if trial.case in WORKING else 99)(trial))
    assert (run.end.verdict, run.end.reason, run.end.gain) == ("no_change_found", "not_proven", None)


@pytest.mark.parametrize("broken", ["w8", "h5"])
def test_a_repair_that_breaks_a_case_is_not_adopted(broken):
    run = search_with(lambda trial: 0.0 if trial.version and trial.case == broken else repaired_by(1)(trial))
    assert run.end.verdict == "no_change_found"
    assert (run.end.worse or run.fates[0].worse) == (broken,)


@pytest.mark.parametrize("quiet", ["w8", "h5"])
def test_a_false_fire_in_every_other_trial_is_caught(quiet):
    def score(trial):
        return float(trial.n % 2) if trial.version and trial.case == quiet else repaired_by(1)(trial)

    run = search_with(score, sides=SIDES._replace(must_not_fire=frozenset([quiet])))
    assert run.end.verdict == "no_change_found"
    assert (run.end.worse or run.fates[0].worse) == (quiet,)


@pytest.mark.parametrize("weakened", ["w8", "h5"])
def test_a_case_that_passes_at_first_and_then_half_the_time_is_caught(weakened):
    def score(trial):
        return float(trial.n < 4 or trial.n % 2) if trial.version and trial.case == weakened else repaired_by(1)(trial)

    end = search_with(score).end
    assert (end.reason, end.worse, end.gain) == ("worse", (weakened,), None)


def test_failures_that_go_missing_cannot_hide_a_weakened_case():
    def score(trial):
        return None if trial.version and trial.case == "w8" and trial.n % 2 == 0 else repaired_by(1)(trial)

    assert search_with(score).end.reason == "missing_trials"


def test_the_possible_loss_is_what_the_least_tried_case_leaves_open():
    runs = [search_with(repaired_by(1), budget=SearchCaps(trials)) for trials in (130, 300)]
    for run in runs:
        passing = Counter(trial.case for trial in run.trials if trial.version and trial.case not in FAULTY)
        assert run.end.possible_loss == pytest.approx(1 - 0.05 ** (1 / min(passing.values())), abs=0.002)
    assert runs[1].end.possible_loss < runs[0].end.possible_loss


def test_a_proof_whose_gain_is_gone_when_it_is_measured_is_not_adopted():
    def score(trial):
        return 0.0 if trial.case not in WORKING and trial.n > 1 else float(trial.version > 0)

    run = search_with(score, sides=Split(WORKING, tuple(f"h{n}" for n in range(12))))
    assert (run.end.verdict, run.end.reason, run.end.gain) == ("no_change_found", "no_net_gain", None)


def test_a_suite_that_always_passes_gets_no_proposal():
    run = search_with(lambda trial: 1.0)
    assert (run.end.reason, run.fates) == ("at_ceiling", [])


def test_a_case_that_cannot_be_measured_ends_the_search_at_once():
    run = search_with(lambda trial: None if trial.case == "w0" else 1.0)
    assert (run.end.reason, len(run.steps)) == ("missing_trials", len(WORKING) + 2)


def test_a_dropped_candidate_has_no_trial():
    run = search_with(repaired_by(1), propose=lambda step: {"dropped": "it copies a prompt"} if not step.fates else {})
    assert (run.fates[0].outcome, run.fates[0].reason, run.end.finalist) == ("dropped", "it copies a prompt", 2)
    assert not any(trial.version == 1 for trial in run.trials)


@pytest.mark.parametrize(
    "is_lost",
    [
        lambda trial: True,
        lambda trial: trial.version,
        lambda trial: trial.version and trial.case == "w8",
        lambda trial: trial.case == "h5",
        lambda trial: trial.case in HELD_OUT and trial.n > 1,
    ],
)
def test_an_outage_gives_no_answer(is_lost):
    run = search_with(lambda trial: None if is_lost(trial) else repaired_by(1)(trial))
    assert (run.end.verdict, run.end.reason, run.end.gain) == ("incomplete", "missing_trials", None)


def test_an_outage_cannot_hide_a_fallen_case():
    def score(trial):
        return (0.0 if trial.n == 1 else None) if trial.version and trial.case == "h5" else repaired_by(1)(trial)

    assert search_with(score).end.reason == "missing_trials"


def test_a_finalist_that_goes_missing_whenever_it_would_fail_is_not_adopted():
    def score(trial):
        if trial.case in WORKING:
            return repaired_by(1)(trial)
        passed = random.Random(str(trial)).random() < 0.7
        return None if trial.version and not passed else float(passed)

    assert search_with(score, budget=SearchCaps(600)).end.reason == "missing_trials"


def test_a_proposer_that_is_down_is_soon_given_up():
    run = search_with(repaired_by(1), propose=lambda step: {"missing": True})
    assert (run.end.reason, len(run.fates)) == ("missing_trials", 3)


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_finishing_changes_nothing(seed):
    assert search_with(flaky(seed, 0.05)) == search_with(flaky(seed, 0.05), order=random.Random(seed))


def test_no_trial_is_asked_for_twice_and_the_budget_holds():
    rng = random.Random(0)
    for seed in range(60):
        budget = rng.choice([rng.randrange(1, 80), rng.randrange(80, 200)])
        run = search_with(flaky(seed, rng.choice([0, 0.2])), budget=SearchCaps(budget), window=rng.choice([1, 4, 16]))
        assert len(set(run.steps)) == len(run.steps) <= budget


def test_a_cap_on_cost_charges_a_dear_proposer_and_still_pays_for_the_final_test():
    runs = [
        search_with(
            repaired_by(good), budget=SearchCaps(cost=20), cost=lambda step: 0.1, propose=lambda step: {"cost": 2}
        )
        for good in range(1, 9)
    ]
    assert all(0.1 * len(run.trials) + 2 * len(run.fates) <= 20 for run in runs)
    assert [run.end.reason for run in runs] == ["proven"] * 4 + ["no_candidate"] * 4


def test_the_search_for_harm_leaves_what_a_cap_on_cost_holds_back_for_the_dearest_trial():
    def cost(trial):
        return 1 if trial.case in ("w8", "h5") else 0.1

    for cap in range(30, 40):
        run = search_with(repaired_by(1), budget=SearchCaps(cost=cap), cost=cost)
        assert run.end.reason == "proven"
        assert sum(map(cost, run.trials[:-1])) + 1 <= cap


@pytest.mark.parametrize("quiet", [(), ("w7", "w8", "h4", "h5")])
def test_the_least_budget_proves_the_smallest_gain(quiet):
    sides = SIDES._replace(must_not_fire=frozenset(quiet))
    hope = outlook(sides, None)
    assert outlook(sides, hope.fewest_trials).decline is None
    assert outlook(sides, hope.fewest_trials - 1).decline == "too_few_trials"
    run = search_with(
        lambda trial: float(trial.case == "h1" or repaired_by(1)(trial)),
        sides=sides,
        budget=SearchCaps(hope.fewest_trials),
    )
    assert run.end.gain.value == pytest.approx(hope.smallest_gain)


@pytest.mark.parametrize(
    "sides", [Split((), ()), Split(WORKING, HELD_OUT[:2]), Split(WORKING, HELD_OUT, frozenset(HELD_OUT))]
)
def test_a_suite_that_could_prove_nothing_is_declined(sides):
    assert outlook(sides, 1000).decline == "too_few_cases"


def test_the_final_test_seldom_passes_a_finalist_that_is_the_same():
    def finding(seed):
        ledger, rng = Ledger(SearchCaps(100), seed=seed), random.Random(seed)
        final = FinalTest(ledger, Split((), HELD_OUT), 1)
        for trial in itertools.chain.from_iterable(final.run()):
            ledger.enter(trial, StepResult(float(rng.random() < 0.5)))
        return final.gain

    assert sum(finding(seed) is not None for seed in range(100)) <= 5


@pytest.mark.parametrize(("old", "new"), [(0.5, 0.5), (0.2, 0.8), (0.03, 0.98), (0.7, 0.9), (0.7, 0.4), (0.6, 0.5)])
@pytest.mark.parametrize("pairs", [1, 2])
def test_the_interval_covers_the_gain_on_three_cases_whenever_one_is_reported(old, new, pairs):
    chances = {1: new * (1 - old), -1: old * (1 - new), 0: old * new + (1 - old) * (1 - new)}
    covered = reported = 0
    for differences in itertools.product(chances, repeat=3 * pairs):
        gain = measured_gain([differences[case::3] for case in range(3)])
        chance = math.prod(map(chances.get, differences)) * (gain.value > 0)
        reported += chance
        covered += chance * (gain.low <= new - old <= gain.high)
    assert covered >= 0.95 * reported


def test_the_split_ignores_order_and_one_more_case_moves_at_most_one_other():
    cases = [SuiteCase(f"case-{n}") for n in range(40)]
    assert split(cases) == split(reversed(cases))
    assert len(split(cases).held_out) == 16
    for size in range(1, 40):
        moved = set(split(cases[:size]).held_out) ^ set(split(cases[: size + 1]).held_out)
        assert len(moved - {cases[size].id}) <= 1


def test_tags_decide_for_their_kind_and_every_kind_is_on_both_sides():
    fires = [SuiteCase(f"fire-{n}", "should_trigger", tagged=n == 7) for n in range(8)]
    others = [SuiteCase(f"{kind}-{n}", kind) for kind in ("should_not_trigger", "sibling") for n in range(2)]
    sides = split(fires + others)
    assert Counter(case.partition("-")[0] for case in sides.held_out) == {
        "fire": 1,
        "should_not_trigger": 1,
        "sibling": 1,
    }
    assert "fire-7" in sides.held_out
    assert sides.must_not_fire == {case.id for case in others}
