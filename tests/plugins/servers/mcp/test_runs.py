import json
import shutil

import psutil

from support.mcp_client import served
from support.project import SKILL_MD, rules, says, wait_for
from support.repositories import commit


def waiting_suite(project):
    """Case b waits until the file that this returns exists. Its agent leaves its process id in agent.pid."""
    gate, pid = project.base / "gate", project.base / "agent.pid"
    script = f"""
        echo "$1" >> {project.base}/calls.log
        [ "$1" = b ] && echo $$ > {pid}.tmp && mv {pid}.tmp {pid}
        while [ "$1" = b ] && [ ! -e {gate} ]; do sleep 0.02; done
        echo "$1"
    """
    project.suite(project.shell_agent(script), cases={"defaults": {"timeout_seconds": 60}})
    for name in "abc":
        project.case(name, name, judge=rules(says(name)))
    return gate


def waiting_agent(project):
    wait_for((pid := project.base / "agent.pid").exists)
    return psutil.Process(int(pid.read_text()))


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_run_explains_its_failures_and_feeds_the_next_estimate(server, project):
    project.suite()
    project.case("good", judge=rules(says("hello")))
    project.case("wrong", "x" * 50_000, judge=rules(says("hello")))
    reply = server.call("run", path="greeter", dryRun=False)
    assert (reply["state"], reply["exitCode"]) == ("finished", 1)
    unknown = {"tokens": "unknown", "cost": "unknown"}
    assert reply["totals"] == {"with_skill": {"passed": 1, "failed": 1, "missing": 0}, **unknown}
    wrong, good = reply["trials"]
    assert "hello" in wrong["reasons"][0] and "characters left out" in wrong["response"] and reply["truncated"]
    assert (project.base / good["evidence"] / "response.md").read_text() == "hello"
    assert server.call("results", runId=reply["runId"], offset=1)["trials"] == [good]
    assert server.call("compare", before=reply["outputDir"], after=reply["outputDir"])["summary"]["matched"] == 2
    assert "from 2 earlier trials" in server.call("run", path="greeter")["estimate"]


def test_a_run_outlives_its_server_and_stays_out_of_the_skill(project):
    gate = waiting_suite(project)
    with served(project.root, "--allow-execution", env=project.env) as first:
        run_id = first.call("start", path=".", idempotencyKey="long")["runId"]
        assert not any("--allow-execution" in parent.cmdline() for parent in waiting_agent(project).parents())
    with served(project.root, "--allow-execution", env=project.env, mode="legacy") as second:
        again = second.call("start", path="evals/eval.yaml", idempotencyKey="long")
        assert (again["runId"], again["started"], again["state"]) == (run_id, False, "running")
        assert [trial["caseID"] for trial in second.call("results", runId=run_id)["trials"]] == ["a"]
        gate.touch()
        reply = second.when_over(run_id)
    assert (reply["state"], reply["exitCode"], reply["trialsDone"]) == ("finished", 0, 3)
    assert project.calls() == ["a", "b", "c"] and not project.output.exists()
    result = json.loads((project.root / reply["outputDir"] / "iteration-1/result.json").read_bytes())
    assert list(result["fingerprints"]["skill"]) == ["SKILL.md"]


def test_one_key_is_one_run_however_many_ask_at_once(server, project):
    waiting_suite(project).touch()
    calls = [server.begin("start", path="greeter", idempotencyKey="../k 語") for _ in range(12)]
    replies = [call.result().structured_content for call in calls]
    [run_id] = {reply["runId"] for reply in replies}
    assert sum(reply["started"] for reply in replies) == 1
    server.when_over(run_id)
    assert not server.call("start", path="greeter", idempotencyKey="../k 語")["started"]
    assert project.calls() == ["a", "b", "c"]
    shutil.copytree(project.root, project.base / "other")
    assert "path 'greeter/evals/eval.yaml'" in server.refusal("start", path="other", idempotencyKey="../k 語")
    assert "include []" in server.refusal("start", path="greeter", idempotencyKey="../k 語", include=["a"])
    assert server.call("cancel", runId=run_id)["state"] == "finished"


def test_cancel_ends_the_agent_and_resume_runs_only_the_rest(server, project):
    gate = waiting_suite(project)
    run_id = server.call("start", path="greeter", idempotencyKey="k")["runId"]
    agent = waiting_agent(project)
    assert not server.call("start", path="greeter", idempotencyKey="k", resume=True)["started"]
    server.call("cancel", runId=run_id)
    reply = server.when_over(run_id)
    assert (reply["state"], reply["exitCode"], reply["trialsDone"]) == ("cancelled", 130, 1)
    assert reply["totals"]["with_skill"] == {"passed": 1, "failed": 0, "missing": 1} and has_ended(agent)
    gate.touch()
    assert server.call("start", path="greeter", idempotencyKey="k", resume=True)["started"]
    assert server.when_over(run_id)["exitCode"] == 0
    assert project.calls() == ["a", "b", "b", "c"]


def test_a_run_can_be_cancelled_before_it_has_begun(server, project):
    waiting_suite(project)
    run_id = server.call("start", path="greeter", idempotencyKey="k")["runId"]
    server.call("cancel", runId=run_id)
    assert server.when_over(run_id)["state"] == "cancelled" and "c" not in project.calls()


def test_a_killed_run_is_not_taken_for_a_live_one(server, project):
    gate = waiting_suite(project)
    run_id = server.call("start", path="greeter", idempotencyKey="k")["runId"]
    [worker] = [parent for parent in waiting_agent(project).parents() if run_id in parent.cmdline()]
    worker.kill()
    reply = server.when_over(run_id)
    assert reply["state"] == "failed" and "log.txt" in reply["reason"] and len(reply["trials"]) == 1
    assert server.call("cancel", runId=run_id)["state"] == "failed"
    gate.touch()
    server.call("start", path="greeter", idempotencyKey="k", resume=True)
    assert server.when_over(run_id)["exitCode"] == 0 and project.calls().count("a") == 1


def test_a_run_that_is_waited_for_reports_progress_and_ends_with_its_call(server, project):
    waiting_suite(project)
    heard = []

    async def hear(done, total, message):
        heard.append((done, total))

    arguments = {"path": "greeter", "dryRun": False}
    call = server.portal.start_task_soon(
        lambda: server.client.call_tool("skilled_run", arguments, progress_callback=hear)
    )
    wait_for(lambda: heard == [(1, 3)])
    call.cancel()
    [run] = server.call("status")["runs"]
    assert server.when_over(run["runId"])["state"] == "cancelled"


def test_a_run_that_cannot_begin_says_why(server, project):
    project.suite({"name": "gone", "custom": {"local": {"command": "no-such-agent"}}})
    project.case("a")
    assert "no-such-agent" in server.refusal("run", path="greeter", dryRun=False)


def test_against_stops_at_its_cap_and_resumes_against_the_same_commit(server, project):
    project.suite(project.shell_agent("cat SKILL.md"))
    project.case("a", judge=rules(says("hello")))
    commit(project.root)
    project.write("SKILL.md", SKILL_MD.replace("hello", "goodbye"))
    assert "outside" in server.refusal("start", path="greeter", idempotencyKey="k", against="..")
    run_id = server.call("start", path="greeter", idempotencyKey="k", against="HEAD", maxTrials=2)["runId"]
    reply = server.when_over(run_id)
    assert (reply["state"], reply["exitCode"], reply["verdict"]["verdict"]) == ("stopped", 3, "incomplete")
    commit(project.root)
    server.call("start", path="greeter", idempotencyKey="k", resume=True, maxTrials=100)
    reply = server.when_over(run_id)
    assert (reply["exitCode"], reply["verdict"]["verdict"]) == (1, "regressed")
    assert reply["totals"]["new"]["passed"] == reply["totals"]["old"]["failed"] == 0
    assert (project.base / reply["trials"][0]["evidence"] / "response.md").read_text().endswith("goodbye.")
