"""`skilled run` on the real CLIs, as a user would."""

import os
import shutil
import subprocess

import pytest

from support.agents import (
    AGENTS,
    ScriptedModel,
    all_agents,
    both_agents,
    each_conversation,
    follows_skill,
    quick_engine,
)
from support.project import SKILLED, rules, says


def reads_the_skill(text):
    return "hello" if "Say hello." in text else "What?"


@all_agents
def test_an_edit_that_breaks_the_skill_is_caught(project, agent):
    project.suite(AGENTS[agent].block)
    for name in ("a", "b"):
        project.case(name, "Greet me", judge=rules(says("hello")))
    with ScriptedModel(follows_skill("greeter", reads_the_skill)) as model:
        first = project.run("--parallelism", "2", env=model.env, expect=0)
        project.write("SKILL.md", "---\nname: greeter\ndescription: Greets people.\n---\nSay goodbye.\n")
        project.run("--include-case-name", "a", env=model.env, expect=1)

    row = project.rows(1)["a"]
    assert (row["skill_activation"], row["usage_status"]) == ("loaded", "reported")
    assert row["input_tokens"] == 2 * AGENTS[agent].input_tokens
    assert row["observed_model"] == model.requests[0].model
    if AGENTS[agent].reports_version:
        assert row["observed_version"] == project.report(1)["applied_configuration"]["version"]
    assert ("max_turns" in first.text) != AGENTS[agent].engine().capabilities.enforces_max_turns
    reports = [project.iteration(number) / "result.json" for number in (1, 2)]
    project.skilled("compare", *reports, "--fail-on-regression", expect=1)
    assert [path.name for path in project.home.iterdir() if path.name != ".cache"] == []


@both_agents
def test_a_bad_key_stops_the_run_at_the_first_trial(project, agent):
    project.suite(quick_engine(agent))
    for name in "abc":
        project.case(name, expect={"must_not_contain": ["sorry"]})
    with ScriptedModel([{"status": 401}]) as model:
        assert "401" in project.run(env=model.env, expect=1).err
    assert [row["error_kind"] for row in project.rows().values() if row["status"] != "SKIP"] == ["infrastructure"]


@all_agents
def test_a_key_that_the_agent_gets_hold_of_is_not_stored(project, agent):
    project.suite(AGENTS[agent].block)
    project.case("a", collect_artifacts=["*"], expect={"files_exist": ["key"]})

    def script(request):
        return request.key if request.position else {"shell": f"echo {request.key} | tee key"}

    with ScriptedModel(script) as model:
        result = project.run(env=model.env, expect=3)
    assert "redacted" in project.rows()["a"]["response"]
    assert model.requests[0].key.encode() not in project.stored_bytes() + result.text.encode()


@all_agents
@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_in_an_isolating_sandbox_the_agent_may_do_anything(project, agent):
    project.write("evals/tracker.yaml", {"tool_responses": {"get": {"default": "ticket {{params.id}}"}}})
    servers = [{"name": "tracker", "mode": "mocked", "config_ref": "evals/tracker.yaml"}]
    project.suite(AGENTS[agent].block, "bubblewrap", mcp={"servers": servers})
    called = {"tool_called": {"name": "tracker::get", "args": {"id": "7"}}}
    project.case("a", judge=rules(says("wrote", "ticket 7"), called))
    steps = [{"shell": "touch ~/x /tmp/x .mcp.json && echo wrote"}, {"tool": "mcp__tracker__get", "input": {"id": "7"}}]

    def script(request):
        return steps[request.position] if request.position < 2 else " ".join(request.results)

    with ScriptedModel(script) as model:
        project.run("--baseline", env=model.env, expect=3)
    assert project.statuses(configuration="without_skill") == {"a": "PASS"}
    assert ["Greets people." in request.text for request in model.requests].count(True) == 3


@both_agents
@pytest.mark.parametrize("bypass", [False, True])
def test_it_works_for_an_ordinary_user(project, agent, bypass):
    project.suite({"name": agent, "kwargs": {"bypass_sandbox": bypass}})
    project.case("a", expect={"files_exist": ["inside"]})
    outside = project.base / "outside"
    become = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    with ScriptedModel(each_conversation([{"shell": f"echo uid=$(id -u); touch inside {outside}"}, "Done."])) as model:
        done = subprocess.run([*become, SKILLED, "run"], cwd=project.root, env=project.env | model.env)
    assert (done.returncode, outside.exists()) == (3, bypass)
    assert "uid=0" not in model.requests[-1].text
