"""Whole runs under `parallelism: auto` and with overlapped grading, with agents and readings that the test controls."""

import threading
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from typing import ClassVar

import pytest

from skilled import api
from skilled.contract.evidence import Fault
from skilled.contract.scoring import first_try_passed
from skilled.contract.usage import Usage
from skilled.plugin import (
    Applied,
    Capabilities,
    Check,
    Checks,
    Engine,
    Findings,
    Grader,
    GraderError,
    Reply,
    RetryPolicy,
    Trial,
)
from skilled.plugin.parallelism import AtOnce
from skilled.run import advice, bench, machine_load, monitor, work_items
from skilled.run.hooks import hook
from skilled.run.throttle import Load, Throttle
from skilled_plugins.plans.every_case import EveryCase
from skilled_plugins.sandboxes.none import NoSandbox
from support.project import wait_for

TIMED_OUT = Reply(fault=Fault(cause="timeout", message="timed out"))
REFUSED = Reply(fault=Fault(cause="outage", message="HTTP 429"))
DONE = Reply(final_message="done", usage=Usage(status="reported", cost_usd=1))


class World:
    """What the agents and judges do, what they saw, and how busy the machine reads."""

    def __init__(self, project):
        self.project, self.load, self.readings = project, Load(), 0
        self.act, self.judge = lambda case: DONE, lambda case: True
        self.seconds = lambda case: 1
        self.inside, self.calls, self.most, self.said, self.changes = set(), Counter(), 0, [], []
        self._lock = threading.Lock()

    @contextmanager
    def at_work(self, name):
        with self._lock:
            self.inside.add(name)
            self.calls[name] += 1
            self.most = max(self.most, len(self.inside))
        yield
        self.inside.remove(name)

    def read(self, *_):
        self.readings += 1
        return self.load

    def overload(self):
        self.load = Load(busy=1)
        wait_for(lambda: all(item.was_overloaded for item in [*self.items.working, *self.items.grading]))
        until = self.readings + 2
        wait_for(lambda: self.readings > until)

    @hook
    def notice(self, message):
        self.said.append(message)

    @hook
    def parallelism_changed(self, parallelism, reason):
        self.changes.append((parallelism, reason))

    def suite(self, cases, judge=None, sandbox=None, **settings):
        self.project.suite()
        for case in cases:
            self.project.case(case, expect={"must_contain": ["done"]})
        suite = api.load_suite(self.project.root)
        return replace(
            suite,
            environment=(sandbox or Apart)(type="none"),
            agents=(replace(suite.agents[0], engine=Agent(name="agent")),),
            cases=tuple(replace(case, checks=Checks(judges=(judge,))) if judge else case for case in suite.cases),
            retry_policy=RetryPolicy(backoff_seconds=[0]),
            **settings,
        )

    def run(self, suite, **options):
        self.outcome = api.run_suite(suite, api.Options(**options), observers=[self])
        self.rows = {row.case_id: row for row in self.outcome.results.rows}
        return "".join(row.status[0] for row in self.rows.values())


class Apart(NoSandbox):
    shared_by_trials: ClassVar = None


class Agent(Engine):
    world: ClassVar[World]
    shared_by_trials: ClassVar = None
    capabilities: ClassVar = Capabilities(reports_cost=True)

    def skill_folder(self, name):
        return name

    def check(self, sandbox):
        return Applied()

    def start(self, sandbox, task):
        class Session:
            def send(self, message, timeout):
                with Agent.world.at_work(task.case_id):
                    return Agent.world.act(task.case_id)

        return Session()


class Script(Grader):
    executes: ClassVar = True
    type: str = "script"

    def grade(self, work):
        with Agent.world.at_work(f"judge {work.case_id}"):
            return Findings([Check("works", "it works", Agent.world.judge(work.case_id), "")])


class Hasty(Script):
    shortest_timeout: ClassVar = 0.001


class Stopwatch(Script):
    executes: ClassVar = False
    reads_time: ClassVar = True


@pytest.fixture
def world(project, monkeypatch):
    monkeypatch.setattr(Agent, "world", world := World(project), raising=False)
    monkeypatch.setattr(monitor, "EVERY_SECONDS", 0.005)
    monkeypatch.setattr(work_items, "OVERLOADED_SHARE", 0)
    monkeypatch.setattr(machine_load.Meter, "read", world.read)
    act, start = bench.Bench.act, monitor.Monitor.__init__
    monkeypatch.setattr(
        bench.Bench,
        "act",
        lambda self, trial: act(self, trial).model_copy(update={"duration_ms": 1000 * world.seconds(trial.case.id)}),
    )
    monkeypatch.setattr(
        monitor.Monitor, "__init__", lambda *given: (setattr(world, "items", given[1]), start(*given))[1]
    )
    return world


def test_a_moment_of_overload_does_not_excuse_a_long_attempt():
    now, run = 0, type("Run", (), {"at_once": AtOnce(32, is_auto=True)})()
    pool = work_items.WorkItems(
        changed := threading.Condition(lock := threading.RLock()), threading.Condition(lock), clock=lambda: now
    )
    with changed:
        item, _ = pool.begin(run), pool.begin(run)
        item.begin_attempt()
        now = 100
        pool.measured(Load(busy=1), seconds=9)
        assert not item.was_overloaded
        pool.measured(Load(free_memory=1000), seconds=2)
        assert item.was_overloaded


def test_suites_of_a_repository_share_one_limit_and_a_narrow_one_runs_alone():
    one, other, narrow = (type("Run", (), {"at_once": width})() for width in [*[AtOnce(32, True)] * 2, AtOnce(1)])
    pool = work_items.WorkItems(changed := threading.Condition(lock := threading.RLock()), threading.Condition(lock))
    pool.throttle.parallelism = 2
    with changed:
        first = pool.begin(one)
        assert (pool.has_room_for(other), pool.has_room_for(narrow)) == (True, False)
        second = pool.begin(other)
        assert not pool.has_room_for(one)
        pool.leave(first), pool.leave(second)
        pool.begin(narrow).begin_grading(can_overlap=True)
        assert (pool.has_room_for(one), pool.has_room_for(narrow)) == (False, True)


def together(world, number, then):
    """An agent that waits until so many have been at work at once."""
    return lambda case: (wait_for(lambda: world.most >= number), then(case))[1]


def test_it_widens_by_default_and_a_cap_on_trials_holds(world):
    world.act = together(world, 4, lambda case: DONE)
    assert world.run(world.suite("abcdefgh"), max_trials=6).count("P") == 6
    assert (world.calls.total(), world.outcome.exit_code) == (6, 3)
    assert world.changes[:3] == [(2, "room"), (3, "room"), (4, "room")]
    assert world.run(world.suite("abcdefgh"), resume=True, drop_caps=True) == "P" * 8
    assert world.calls.total() == 8


def test_a_cap_on_cost_holds(world):
    assert world.run(world.suite("abcdefgh"), max_cost=5).count("P") == 5 == world.calls.total()


def test_a_retry_near_the_cap_waits_for_those_beside_it_instead_of_stopping_the_run(world):
    def act(case):
        if case == "b" and world.calls[case] == 1:
            wait_for(lambda: world.calls["c"])
            return Reply(fault=Fault(cause="crash", message="exit 1"), usage=Usage(status="reported", cost_usd=0.5))
        if case == "c":
            wait_for(lambda: world.items.waiting)
            return Reply(final_message="done", usage=Usage(status="reported", cost_usd=0.1))
        return DONE

    world.act = act
    assert world.run(replace(world.suite("abc"), retry_policy=RetryPolicy(max_retries=1)), max_cost=3) == "PPP"


def test_a_provider_that_takes_one_call_at_a_time_does_not_end_the_run(world):
    world.act = together(world, 4, lambda case: REFUSED if len(world.inside) > 1 or world.calls[case] < 3 else DONE)
    suite = world.suite("abcd")
    assert world.run(suite) == "PPPP"
    assert world.items.throttle.reason == "rate_limit"


def test_a_provider_that_stays_down_still_does(world):
    world.act = together(world, 4, lambda case: REFUSED)
    assert "P" not in world.run(world.suite("abcdef"))
    assert world.outcome.stop.is_outage


def test_a_judges_rate_limit_narrows_it_too(world):
    def judge(case):
        if world.calls[f"judge {case}"] == 1 and case == "a":
            raise GraderError("HTTP 429", "outage")
        return True

    world.act, world.judge = together(world, 4, lambda case: DONE), judge
    assert world.run(world.suite("abcd", Script())) == "PPPP"
    assert world.items.throttle.reason == "rate_limit"


@pytest.mark.parametrize(("seconds_alone", "statuses"), [(50, "PPP"), (10, "PPE")])
def test_a_time_out_under_load_is_excused_only_if_the_others_can_explain_it(world, seconds_alone, statuses):
    at_work = []

    def act(case):
        if case == "c" and world.calls[case] == 1:
            wait_for(lambda: world.items.last_in_time < 1000)
            world.overload()
            return replace(TIMED_OUT, usage=Usage(status="reported", cost_usd=2))
        if case == "b":
            wait_for(lambda: world.said)
        at_work.extend([len(world.inside)] * (case == "c"))
        return DONE

    world.act = together(world, 3, act)
    world.seconds = lambda case: 1 if case != "c" else 100 if world.calls[case] == 1 else seconds_alone
    assert (world.run(world.suite("abc")), at_work) == (statuses, [1])
    row = world.rows["c"]
    assert (first_try_passed(row), row.is_missing) == (statuses == "PPP", False)
    assert {attempt.error_kind for attempt in row.attempts} == {"infrastructure"}
    assert row.usage.cost_usd == 3
    assert (world.run(world.suite("abc"), resume=True), world.calls["c"]) == (statuses, 2)


@pytest.mark.parametrize(("free_memory", "statuses"), [(2**40, "PE"), (2**20, "PP")])
def test_an_agent_that_was_killed_runs_again_only_if_memory_was_short(world, free_memory, statuses):
    def act(case):
        if case == "a":
            wait_for(has_read.is_set)
        elif world.calls[case] == 1:
            world.load, until = Load(free_memory=free_memory), world.readings + 2
            wait_for(lambda: world.readings > until)
            has_read.set()
            return Reply(fault=Fault(cause="crash", message="killed"), exit_code=137)
        return DONE

    has_read, world.act = threading.Event(), together(world, 2, act)
    assert world.run(world.suite("ab")) == statuses


def test_an_agent_that_hangs_among_quick_ones_gets_no_second_chance(world):
    def act(case):
        if case == "c":
            wait_for(lambda: world.items.last_in_time < 1000)
            world.items.last_in_time = -1
        return TIMED_OUT if case == "c" else DONE

    world.act = together(world, 2, act)
    assert (world.run(world.suite("ac")), world.calls["c"]) == ("PE", 1)
    assert world.rows["c"].error_kind == "agent"


def test_when_all_time_out_together_each_is_tried_alone_once(world):
    world.act = together(world, 2, lambda case: TIMED_OUT)
    assert (world.run(world.suite("ab")), world.calls.total()) == ("EE", 4)
    assert {row.error_kind for row in world.rows.values()} == {"agent"}


def test_a_number_keeps_its_meaning(world):
    world.load, world.act = Load(busy=1), together(world, 3, lambda case: TIMED_OUT)
    assert world.run(world.suite("abcde", parallelism=3)) == "E" * 5
    assert (world.most, world.calls.total(), world.readings) == (3, 5, 0)


def test_an_agent_whose_time_is_checked_runs_alone(world):
    world.act = lambda case: (wait_for(lambda: world.changes or case != "a"), DONE)[1]
    assert (world.run(world.suite("abcd", Stopwatch())), world.most) == ("PPPP", 1)


def test_a_script_grades_beside_the_next_agent(world, monkeypatch):
    agents = []

    def act(case):
        wait_for(lambda: case != "b" or world.calls["judge a"])
        agents.append(len(world.inside & {*"abc"}))
        return DONE

    world.act, world.judge = act, lambda case: bool(wait_for(lambda: world.calls["b"]))
    monkeypatch.setattr(Throttle, "_widen", lambda self: None)
    assert (world.run(world.suite("abc", Script())), agents, world.most) == ("PPP", [1, 1, 1], 2)


def test_no_script_grades_beside_an_agent_under_a_number(world):
    world.judge = lambda case: not world.calls["b"] or case == "b"
    assert (world.run(world.suite("ab", Script(), parallelism=1)), world.most, world.readings) == ("PP", 1, 0)


def test_threads_are_made_as_they_are_needed_and_one_is_enough(world, monkeypatch):
    start, names = threading.Thread.start, []

    def start_only_one(thread):
        names.extend([thread.name] * thread.name.startswith("trial"))
        if thread.name.startswith("trial") and len(names) > 1:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_only_one)
    assert (world.run(world.suite("abcdef")), world.most, len(names)) == ("P" * 6, 1, 2)


def test_a_script_that_ran_out_of_time_beside_an_agent_grades_again_alone(world, monkeypatch):
    monkeypatch.setattr(Throttle, "_widen", lambda self: None)
    is_overloaded = threading.Event()

    def judge(case):
        if (case, world.calls["judge a"]) == ("a", 1):
            wait_for(lambda: "b" in world.inside)
            world.overload()
            is_overloaded.set()
            return False
        return case == "b" or len(world.inside) == 1

    world.judge, world.act = judge, lambda case: (case == "a" or is_overloaded.wait(60), DONE)[1]
    assert (world.run(world.suite("ab", Hasty())), world.calls["a"]) == ("PP", 1)


def test_nothing_overlaps_where_ports_are_shared_and_the_run_says_what_it_could_save(world, monkeypatch):
    suite = world.suite("abcd", Script(), NoSandbox)
    assert (world.run(suite), world.most, world.readings, world.said) == ("PPPP", 1, 0, [])
    monkeypatch.setattr(advice, "WORTH_SAYING_SECONDS", 1e-9)
    world.run(suite)
    world.run(replace(suite, parallelism=1))
    [said] = world.said
    assert "Trials that share the ports and files of the sandbox 'none'" in said
    assert "--parallelism auto" in said


def test_a_plan_that_decides_as_it_goes_is_not_asked_before_the_grade(world, monkeypatch):
    class UntilOnePasses(EveryCase):
        def __init__(self, suite, request):
            super().__init__(suite, request)
            self.size, self.is_over = None, False

        def next(self) -> Trial | None:
            return None if self.is_over else super().next()

        def finished(self, trial, row):
            self.is_over = True

    monkeypatch.setattr(Throttle, "_widen", lambda self: None)
    suite = world.suite("abc", Script())
    request = api.Request(path=suite.path, output_dir=world.project.output, plan="every_case", formats="json")
    api.PreparedRun(UntilOnePasses(suite, request), []).run()
    assert [*world.calls] == ["a", "judge a"]
