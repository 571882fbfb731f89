import shutil

from skilled_plugins.servers.mcp.served_folder import ServedFolder
from skilled_plugins.servers.mcp.server import build
from support.grading import agent_judge, judge_calls, judge_engine, script
from support.mcp_client import connect
from support.project import wait_for


def test_it_starts_and_spends_nothing_unless_allowed(project, server):
    project.suite(project.shell_agent("echo The total is 42"))
    project.case("echo", "Is it 42?", expect={"must_contain": "42"})
    project.case("loose", "Add up.", expect={"must_contain": "total"})
    project.case("script", judge=script(project, "a.sh", f"touch {project.base}/ran; exit 1"))
    project.case("judged", judge=agent_judge(judge_engine(project), "Says blue"), samples={"good": "blue"})
    with connect(build(ServedFolder(project.base.resolve()))) as reader:
        reply = reader.call("check", path="greeter")
        verdicts = [(case["id"], case["verdict"]) for case in reply["cases"]]
        assert verdicts == [("echo", "unsound"), ("judged", "partly_checked"), ("script", "partly_checked")]
        assert (reply["exitCode"], reply["caseCount"], reply["executionAllowed"]) == (1, 4, False)
        assert reader.call("check", path="greeter", dryRun=True)["judgeCalls"] == 5
        assert "--allow-execution" in reader.refusal("check", path="greeter", askJudges=True)
        assert "outside the workspace" in reader.refusal("check", path="greeter", runsFrom=[".."])
    assert not (project.base / "ran").exists()
    server.call("run", path="greeter", include=["loose"], dryRun=False)
    [case] = server.call("check", path="greeter", include=["loose"])["cases"]
    assert case["findings"][0]["kind"] == "damaged_work_passes"
    server.call("check", path="greeter")
    assert (project.base / "ran").exists()
    assert judge_calls(project) == []
    [judge] = server.call("check", path="greeter", askJudges=True, maxTrials=1)["judges"]
    assert (judge["agreement"]["count"], len(judge_calls(project))) == (1, 1)


def test_it_keeps_to_its_workspace_and_stops_when_cancelled(project, monkeypatch):
    project.suite(project.shell_agent("echo The total is 42"))
    project.case("loose", "Add up.", expect={"must_contain": "total"})
    project.run(expect=0)
    monkeypatch.chdir(project.root)
    monkeypatch.setattr("tempfile.tempdir", str(project.tmp))
    with connect(build(ServedFolder(project.root.resolve(), may_execute=True))) as server:
        assert server.call("check")["cases"] == []
        shutil.rmtree(project.output)
        slow = judge_engine(project, "time.sleep(600 * ('blue' not in said)); decide()")
        project.case("judged", judge=agent_judge(slow, "Says blue"), samples={"good": "blue"})
        call = server.begin("check", askJudges=True, parallelism=1)
        wait_for(lambda: len(judge_calls(project)) == 2)
        call.cancel()
        wait_for(lambda: not any(project.tmp.iterdir()))
    assert len(judge_calls(project)) == 2
    assert (project.root / ".skilled/_store/judge-answers.jsonl").exists()
    assert not project.output.exists()
