"""Each verdict of a panel is stored as it arrives."""

import json

import pytest

from support.cluster import Cluster
from support.grading import agent_judge, judge_calls, judge_engine, script
from support.plugins import install_plugin
from support.project import finish, rules, says, wait_for

# Each costs a dollar. One waits while a file named after its criterion exists, and one is never usable.
JUDGE = """
    while log.with_name(criteria[0]).exists():
        time.sleep(0.02)
    reply("no idea" if criteria == ["broken"] else verdicts(True), cost_usd=1.0)
"""
EXECUTOR = """
    import pickle
    from skilled.run.executor import Bench, Executor

    class Elsewhere:
        def __init__(self, bench):
            self.check, self.act, self.cancel, self.close = bench.check, bench.act, bench.cancel, bench.close
            self._bench = bench

        def grade(self, trial, evidence, earlier=None):
            return self._bench.grade(*pickle.loads(pickle.dumps((trial, evidence, earlier))))

    class Plugin(Executor):
        def start(self, setup, say):
            return Elsewhere(Bench(setup, say))
"""


def panel(project, *members, cases="a", exit_code=0):
    engine = judge_engine(project, JUDGE)
    judges = [agent_judge(engine, each) if isinstance(each, str) else each for each in members]
    agent = project.python_agent(f"answer(prompt, cost_usd=1.0, exit_code={exit_code})")
    project.suite(agent, judges=[{"id": f"j{place}", **judge} for place, judge in enumerate(judges)])
    for case in cases:
        project.case(case)


def asked(project):
    return [call["prompt"].rpartition("Criteria:\n1. ")[2].split()[0] for call in judge_calls(project)]


def kill_during(project, criterion, *arguments):
    (hold := project.base / criterion).touch()
    process = project.start(*arguments)
    wait_for(lambda: process.poll() is not None or criterion in asked(project))
    process.kill()
    finish(process, expect=-9)
    hold.unlink()


@pytest.fixture(params=["local", "elsewhere", "dask"])
def executor(request, project, tmp_path_factory):
    install_plugin(project, "executors", "elsewhere", EXECUTOR)
    if request.param != "dask":
        yield ["--executor", request.param]
        return
    with Cluster(tmp_path_factory.mktemp("c")) as cluster:
        cluster.wait_for(cluster.worker("one"))
        yield ["--executor", "dask", "--executor-kwarg", f"address={cluster.address}"]


@pytest.mark.ci
def test_a_killed_run_buys_no_verdict_twice(project, executor):
    panel(project, "first", rules(says("hello")), "second", "third")
    kill_during(project, "third", "run", *executor)
    project.run("--resume", *executor, expect=0)
    assert (asked(project), len(project.calls())) == (["first", "second", "third", "third"], 1)
    assert project.rows()["a"]["judge_usage"]["cost_usd"] == 3


def test_verdicts_and_the_call_that_was_lost_count_towards_the_cap(project):
    panel(project, "first", "second", cases="ab")
    kill_during(project, "second", "run", "--max-cost", 5)
    project.skilled("report", project.output, "--format", "json")
    assert json.loads((project.output / "report.json").read_text())["complete"] is False
    # Two dollars are known, the lost call is reckoned at two, and going on could take two more.
    project.run("--resume", expect=3)
    assert asked(project) == ["first", "second"]


@pytest.mark.ci
def test_a_killed_regrade_keeps_the_verdicts_that_it_took_over(project, executor):
    panel(project, "first", "second")
    project.run(expect=0)
    panel(project, "changed", "second")
    kill_during(project, "changed", "regrade", project.iteration())
    project.run("--resume", *executor, expect=0, timeout=40)
    assert asked(project) == ["first", "second", "changed", "changed"]


def test_in_steps_each_member_is_still_asked_once_whatever_the_others_do(project):
    counting = script(project, "evals/check.sh", f"echo >> {project.base}/script.log")
    panel(project, counting, "broken", "second", rules({"exit_code": 7}), "third", exit_code=7)
    project.case("gated", expect={"must_contain": ["absent"]})
    project.run(expect=1)
    row = project.rows()["a"]
    assert [member["status"] for member in row["judge_results"]] == ["PASS", "ERROR", "PASS", "PASS", "PASS"]
    assert (row["error_cause"], row["judge_usage"]["cost_usd"]) == ("infrastructure", 4)
    assert asked(project) == ["broken", "broken", "second", "third"]
    assert (project.base / "script.log").read_text() == "\n"
    assert project.statuses()["gated"] == "FAIL"
