import json
import shutil

import psutil
import pytest

from support.mcp_client import served
from support.plugins import install_plugin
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
    compared = server.call("compare", before=reply["outputDir"], after=reply["outputDir"])
    assert compared["summary"]["matched"] == 2
    assert next(iter(reply.items())) == ("answer", "1 of 2 cases failed.")
    assert next(iter(compared.items())) == ("answer", "No regression seen in 2 cases, on one trial a side.")
    assert "from 2 earlier trials" in server.call("run", path="greeter")["estimate"]


def test_a_run_outlives_its_server_and_stays_out_of_the_skill(project):
    gate = waiting_suite(project)
    with served(project.root, "--allow-execution", env=project.env, real=True) as first:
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


@pytest.mark.parametrize("library", ["raise RuntimeError('could not build')", "pass"])
def test_an_interrupt_that_a_library_replaces_or_drops_still_cancels(project, library):
    grader = f"""
        import signal, sys
        from skilled.plugin import Grader

        if sys.argv[0].endswith("worker.py"):
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                {library}

        class Plugin(Grader):
            def grade(self, work): ...
    """
    install_plugin(project, "graders", "late", grader)
    project.suite(project.python_agent("answer()"))
    project.case("a", judge={"type": "late"})
    with served(project.base, "--allow-execution", env=project.env) as server:
        reply = server.when_over(server.call("start", path="greeter", idempotencyKey="k")["runId"])
    assert (reply["state"], reply["exitCode"], project.calls()) == ("cancelled", 130, [])


def test_a_killed_run_is_not_taken_for_a_live_one(server, project):
    gate = waiting_suite(project)
    run_id = server.call("start", path="greeter", idempotencyKey="k")["runId"]
    lock = str(project.base.resolve() / ".skilled/runs" / run_id / "lock")
    worker = next(each for each in waiting_agent(project).parents() if lock in str(each.open_files()))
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


def test_a_matrix_has_its_table_and_each_trial_its_arm(server, project):
    project.suite(project.python_agent("answer('hello' if request['model'] == 'big' else 'what?', cost_usd=1)"))
    for name in "abcd":
        project.case(name, judge=rules(says("hello")))
    arguments = {"path": "greeter", "model": ["small", "big"], "iterations": 2, "parallelism": 4}
    dry = server.call("run", **arguments)
    assert (dry["agents"], dry["trials"]) == (["small", "big"], 16)
    reply = server.call("run", dryRun=False, eventLog="events.jsonl", **arguments)
    assert "model" not in reply and [arm["model"] for arm in reply["arms"]] == ["small", "big"]
    assert [line[:2] for line in reply["matrix"]["table"]] == [["small", "0%"], ["big", "100%"]]
    assert reply["matrix"]["answer"].startswith("big (100%) clearly did better than small")
    assert reply["totals"]["big-with_skill"] == {"passed": 8, "failed": 0, "missing": 0}
    assert len({(trial["caseID"], trial["arm"], trial["iteration"]) for trial in reply["trials"]}) == 16
    for trial in reply["trials"]:
        said = (project.base / trial["evidence"] / "response.md").read_text()
        assert (trial["arm"] == "big-with_skill") == (said == "hello") == (trial["status"] == "PASS")
    assert (project.base / "events.jsonl").read_text().count("case_completed") == 16


def test_a_regrade_is_a_job_that_keeps_its_own_results_and_can_be_resumed(server, project):
    waiting_suite(project).touch()
    project.run("--max-trials", 1, expect=3)
    project.case("a", "a", judge=rules(says("other")))
    first = server.call("start", regrade="greeter-workspace/iteration-1", idempotencyKey="k")
    assert first["outputDir"] == "greeter-workspace"
    assert [trial["status"] for trial in server.when_over(first["runId"])["trials"]] == ["FAIL"]
    project.run("--include-case-name", "c", expect=0)
    assert [trial["caseID"] for trial in server.call("results", runId=first["runId"])["trials"]] == ["a"]
    server.call("start", idempotencyKey="k", resume=True, dropCaps=True)
    assert [trial["status"] for trial in server.when_over(first["runId"])["trials"]] == ["FAIL", "PASS", "PASS"]
    assert project.calls() == ["a", "c", "b", "c"]


def test_a_resume_keeps_what_is_measured_and_stays_in_the_workspace(server, project):
    waiting_suite(project).touch()
    run_id = server.call("start", path="greeter", idempotencyKey="k", maxTrials=1, model="m")["runId"]
    folder = project.base / server.when_over(run_id)["outputDir"]
    assert "model ['m']" in server.refusal("start", idempotencyKey="k", resume=True, model="other")
    assert "outside" in server.refusal("start", idempotencyKey="k", resume=True, eventLog="../log")
    server.call("start", idempotencyKey="k", resume=True, parallelism="auto")
    assert server.when_over(run_id)["state"] == "stopped" and project.calls() == ["a"]
    manifest = json.loads((file := folder / "iteration-1/_store/run.json").read_bytes())
    file.write_text(json.dumps(manifest | {"plan": "against", "choices": {"against": ".."}}))
    server.call("start", idempotencyKey="k", resume=True)
    assert "leads outside" in server.when_over(run_id)["reason"]


def test_no_credential_is_stored_with_a_job(server, project, monkeypatch):
    waiting_suite(project).touch()
    monkeypatch.setenv("SERVICE_TOKEN", secret := "plain-words-that-only-we-know")
    run_id = server.call("start", path="greeter", idempotencyKey="k", engineKwargs={"max_tokens": "9"})["runId"]
    server.when_over(run_id)
    for arguments in (
        {"engineKwargs": {"password": "hunter"}},
        {"engineKwargs": {"note": f"use {secret}"}},
        {"executorKwargs": {"address": "tcp://me:hunter2024@scheduler.invalid"}},
        {"planKwargs": {"login": {"api_key": "hunter2024"}}},
    ):
        for call in ({"idempotencyKey": "new"}, {"idempotencyKey": "k", "resume": True}):
            text = server.refusal("start", path="greeter", **arguments, **call)
            assert "credential" in text and "hunter" not in text and secret not in text
    assert server.call("status")["runCount"] == 1
