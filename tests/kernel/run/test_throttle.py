"""How many trials run at once under `parallelism: auto`, on simulated machines and providers."""

from dataclasses import dataclass

import pytest

from skilled.plugin.files import MIB
from skilled.run.throttle import Load, Throttle

TICK, GIB = 0.1, 1024 * MIB


@dataclass
class Simulated:
    seconds: float
    widths: list
    slowest: float
    least_free: float
    refusals: int


def simulate(trials=200, wait=10.0, cpu=0.0, cores=4, others=0.0, memory=0, free=64 * GIB, allowed=1000, timeout=300):
    """Each trial waits, and then computes on a fair share of the cores. The provider takes `allowed` at once."""
    throttle, running, result, now, used = Throttle(), [], Simulated(0, [], 0, free, 0), 0.0, []
    while trials or running:
        while trials and len(running) < throttle.parallelism:
            if len(running) >= allowed:
                result.refusals += 1
                throttle.refused(now, now, len(running) + 1)
                break
            trials -= 1
            running.append({"began": now, "wait": wait, "cpu": cpu})
        demand = others + sum(each["wait"] <= 0 for each in running)
        used.append(min(demand / cores, 1))
        now += TICK
        for each in running.copy():
            if each["wait"] > 0:
                each["wait"] -= TICK
            else:
                each["cpu"] -= TICK * min(cores / demand, 1)
            if each["wait"] <= 0 and each["cpu"] <= 0:
                result.slowest = max(result.slowest, now - each["began"])
                throttle.finished(now, (now - each["began"]) / timeout, len(running))
                running.remove(each)
        taken = memory * len(running)
        result.least_free = min(result.least_free, free - taken)
        if len(used) == 5:
            throttle.measured(now, Load(sum(used) / 5, free - taken, taken), len(running))
            used.clear()
        result.widths.append(throttle.parallelism)
    result.seconds = now
    return result


def test_agents_that_only_wait_double_each_round_up_to_the_most():
    run = simulate()
    assert run.widths[0] == 1
    assert max(run.widths[:100]) == 4, "no trial has finished yet"
    assert max(run.widths) == 32
    assert run.seconds < 200 * 10 / 18


@pytest.mark.parametrize("cpu", [0.1, 0.4, 1])
def test_short_trials_on_two_cores_finish_several_times_as_fast(cpu):
    assert simulate(trials=24, wait=2, cpu=cpu, cores=2).seconds < 24 * (2 + cpu) / 3.3


@pytest.mark.parametrize("cores", [1, 2, 4, 16])
@pytest.mark.parametrize(("wait", "cpu"), [(0, 10), (5, 5), (9, 1)])
def test_agents_that_compute_use_the_cores_and_are_not_slowed_much(cores, wait, cpu):
    run = simulate(wait=wait, cpu=cpu, cores=cores)
    assert run.slowest < max(2 * (wait + cpu), wait + cpu * 4.2 / cores)
    assert run.seconds < 3 * max(200 * cpu / cores, 200 * 10 / 20)


def test_a_machine_that_others_keep_busy_gets_four_trials_unless_they_near_their_time_out():
    assert set(simulate(trials=20, others=4).widths[20:]) == {4}
    assert simulate(trials=20, others=4, timeout=20).widths[-1] == 1


@pytest.mark.parametrize("others", [0, 1, 2, 8])
@pytest.mark.parametrize(("wait", "cpu"), [(0, 2), (2, 2), (2, 0.4)])
def test_it_is_never_slower_than_one_at_a_time(others, wait, cpu):
    one_at_a_time = 24 * (wait + cpu * max((others + 1) / 2, 1) + 2 * TICK)
    assert simulate(trials=24, wait=wait, cpu=cpu, cores=2, others=others).seconds < one_at_a_time


@pytest.mark.parametrize("free", [1, 2, 8])
def test_memory_is_never_used_up(free):
    run = simulate(memory=600 * MIB, free=free * GIB)
    assert run.least_free > 0
    assert max(run.widths) == (free * 1024 - 256) // 600


@pytest.mark.parametrize("allowed", [1, 3, 10])
def test_it_stays_near_a_rate_limit_and_seldom_tests_it(allowed):
    run = simulate(allowed=allowed)
    assert run.refusals <= 12
    assert run.seconds < 2 * 200 * 10 / allowed


def test_trials_that_take_much_of_their_time_out_do_not_widen_it():
    assert max(simulate(trials=40, timeout=20).widths) == 4


def test_a_burst_of_refusals_halves_it_once_and_a_later_one_again():
    throttle = Throttle(parallelism=16)
    for _ in range(16):
        throttle.refused(10, began=5, under_way=16)
    assert (throttle.parallelism, throttle.reason) == (8, "rate_limit")
    throttle.refused(12, began=11, under_way=8)
    assert throttle.parallelism == 4


def test_after_a_trial_lacked_resources_it_is_never_as_wide_again():
    throttle = Throttle(parallelism=8)
    throttle.lacked_resources(10, began=5)
    for second in range(11, 1000):
        throttle.measured(second, Load(), throttle.parallelism)
        throttle.finished(second, 0, throttle.parallelism)
    assert throttle.parallelism == 4


def test_a_parallelism_that_the_plan_does_not_use_is_not_taken_as_proven():
    throttle = Throttle()
    for second in range(100):
        throttle.measured(second, Load(), 2)
        throttle.finished(second, 0, 2)
    assert throttle.parallelism == 4
