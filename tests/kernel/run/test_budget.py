import random

import pytest

from skilled.contract.evidence import Attempt, Evidence, Fault
from skilled.contract.report import Row
from skilled.contract.usage import Usage
from skilled.run.budget import Budget


def key(number):
    return 0, f"case-{number}", "with_skill"


def work(cost, **fields):
    return Evidence(usage=Usage(cost_usd=cost), **fields)


def row(judge_cost=None, **fields):
    usage = None if judge_cost is None else Usage(cost_usd=judge_cost)
    return Row(**{"case_id": "a", "status": "PASS", "judge_usage": usage} | fields)


def admitted(budget, cost=1.0):
    """How many more trials of one price it lets through, one at a time."""
    for number in range(100):
        if budget.admit(each := key(f"more-{number}")):
            return number
        budget.charge(each, work(cost), row())
        budget.release(each)
    return None


def test_without_caps_nothing_is_refused():
    assert admitted(Budget()) is None


@pytest.mark.parametrize(("cap", "cost", "trials"), [(3, 1.0, 3), (0.3, 0.1, 3), (2.9, 1.0, 2), (0.5, 1.0, 1)])
def test_a_trial_starts_only_if_there_is_room_for_it(cap, cost, trials):
    assert admitted(Budget(max_cost=cap), cost) == trials


def test_retries_regrading_and_reused_work_are_not_more_trials():
    budget = Budget(max_trials=2)
    budget.recall(key(0), work(1.0), row())
    budget.recall(key(1), work(1.0, reused_from="iteration-1"), row())
    assert [budget.admit(key(0)), budget.admit(key(2)), budget.admit(key(2))] == [None] * 3
    assert budget.admit(key(3), calls_agent=False) is None
    assert budget.admit(key(4)).cap == "max_trials"


def test_a_bill_holds_attempts_and_judges_and_replaces_the_trials_last_one():
    budget, failed = Budget(max_cost=12), Attempt(error_kind="agent", error="crash", usage=Usage(cost_usd=1.0))
    for judged in (None, row(1.0), row(2.0)):
        budget.charge(key(0), work(1.0, attempts=[failed]), judged)
    assert admitted(budget, 4.0) == 2


def test_of_reused_work_only_the_judge_is_charged_and_it_sets_no_price():
    budget = Budget(max_cost=3)
    budget.recall(key(0), work(50.0, reused_from="iteration-1"), row(1.0))
    assert budget.admit(key(1)) is None
    assert "not known yet" in budget.admit(key(2)).reason


def test_a_trial_that_is_partly_judged_is_charged_but_lets_no_other_start_beside_it():
    budget = Budget(max_cost=10)
    budget.recall(key(0), work(1.0), row(1.0, status="ERROR", error_kind="grader", error_cause="interrupted"))
    assert budget.admit(key(0), calls_agent=False) is None
    assert "not known yet" in budget.admit(key(1)).reason
    budget.release(key(0))
    assert admitted(budget, 2.0) == 4


def test_calls_that_were_cut_off_or_lost_are_reckoned_at_the_dearest_trial():
    budget = Budget(max_cost=10)
    budget.recall(key(0), work(2.0), row())
    budget.recall(key(1), work(None, fault=Fault(cause="timeout", message="")), row(status="ERROR"))
    budget.recall_lost(1)
    assert admitted(budget, 2.0) == 2


def test_an_unknown_cost_is_never_free():
    assert admitted(Budget(max_cost=100), None) == 1
    budget = Budget(max_cost=100)
    for number in range(2):
        assert budget.admit(key(number)) is None
        budget.charge(key(number), work(None, fault=Fault(cause="timeout", message="")), row(status="ERROR"))
        budget.release(key(number))
    assert "cannot be enforced" in budget.admit(key(2)).reason


@pytest.mark.parametrize("seed", range(50))
def test_in_any_order_and_across_resumes_the_cap_holds_unless_a_trial_is_dearer_than_the_first(seed):
    chance = random.Random(seed)
    cap, done, under_way = chance.uniform(1, 20), {}, []
    budget = Budget(max_cost=cap)
    for number in range(300):
        if under_way and chance.random() < 0.4:
            each = under_way.pop(chance.randrange(len(under_way)))
            done[each] = chance.uniform(0.5, 1) if done else 1.0
            budget.charge(each, work(done[each] / 2), row(done[each] / 2))
            budget.release(each)
        elif not under_way and chance.random() < 0.5:
            budget = Budget(max_cost=cap)
            for each, cost in done.items():
                budget.recall(each, work(cost), row())
        elif not budget.admit(key(number)):
            under_way.append(key(number))
    assert cap - 1 < sum(done.values()) <= cap


CHEAP, DEAR = ("engine", "cheap"), ("engine", "dear")


def test_the_first_trial_of_each_agent_runs_alone():
    budget = Budget(max_cost=100)
    budget.recall(key(0), work(1.0), row(), CHEAP)
    assert budget.admit(key(1), agent=CHEAP) is None
    assert "not known yet" in budget.admit(key(2), agent=DEAR).reason
    budget.release(key(1))
    assert budget.admit(key(2), agent=DEAR) is None
    assert "not known yet" in budget.admit(key(3), agent=CHEAP).reason
    assert budget.admit(key(2)) is None, "its own retry is not held up"
    budget.charge(key(2), work(40.0), row())
    budget.release(key(2))
    assert budget.admit(key(3), agent=CHEAP) is None
    assert budget.admit(key(4), agent=CHEAP).cap == "max_cost"


def test_an_agent_that_never_gives_a_cost_is_not_reckoned_at_the_price_of_another():
    budget = Budget(max_cost=100)
    budget.recall(key(0), work(0.01), row(), CHEAP)
    for number in (1, 2):
        assert budget.admit(key(number), agent=DEAR) is None
        budget.charge(key(number), work(None, fault=Fault(cause="timeout", message="")), row(status="ERROR"))
        budget.release(key(number))
    assert "cannot be enforced" in budget.admit(key(3), agent=DEAR).reason
