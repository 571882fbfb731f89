from skilled_plugins.servers.mcp.served_folder import ServedFolder
from skilled_plugins.servers.mcp.server import build
from support.mcp_client import connect
from support.optimizing import MENDS, RULE, SKILL_MD, calls, mendable
from support.project import wait_for

SEARCH = {"path": "greeter", "goal": "quality", "maxTrials": 90}


def test_a_search_is_cancelled_resumed_read_and_applied(server, project):
    gate, skill = project.base / "gate", project.root / "SKILL.md"
    mendable(project, f"while [ ! -e {gate} ]; do sleep 0.02; done; {MENDS}")
    run_id = server.call("optimize", **SEARCH, idempotencyKey="k")["runId"]
    wait_for(lambda: calls(project, "proposer"))
    assert server.call("results", runId=run_id)["answer"] == "The search is still under way."
    assert not server.call("optimize", **SEARCH, idempotencyKey="k")["started"]
    assert "goal 'quality'" in server.refusal("start", path="greeter", maxTrials=90, idempotencyKey="k")
    server.call("cancel", runId=run_id)
    assert server.when_over(run_id)["state"] == "cancelled"
    assert "nothing to apply" in server.refusal("apply", runId=run_id)
    gate.touch()
    server.call("start", idempotencyKey="k", resume=True)
    reply = server.when_over(run_id)
    assert (reply["state"], reply["verdict"]) == ("finished", "improved")
    assert reply["outputDir"] == "greeter-workspace/optimize-1"
    assert RULE in reply["patch"] and reply["gain"]["low"] > 0 and skill.read_text() == SKILL_MD
    assert server.call("apply", runId=run_id)["applied"] and RULE in skill.read_text()


def test_a_search_needs_a_cap_a_place_inside_and_leave_to_execute(server, project):
    mendable(project)
    assert "max-trials" in server.refusal("optimize", path="greeter", goal="quality", idempotencyKey="k")
    assert "outside the workspace" in server.refusal("optimize", **SEARCH | {"path": ".."}, idempotencyKey="k")
    with connect(build(ServedFolder(project.base.resolve()))) as reader:
        assert reader.call("optimize", **SEARCH, dryRun=True)["outlook"]
        assert "--allow-execution" in reader.refusal("optimize", **SEARCH, idempotencyKey="k")
        assert "--allow-execution" in reader.refusal("apply", runId="0" * 16)
    assert not server.call("status")["runs"] and not calls(project, "agent")
