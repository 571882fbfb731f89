"""What the conformance suite does not cover, with the real opencode on the scripted model."""

import json
import shutil

import pytest

from skilled.errors import SkilledError
from skilled.plugin import Task
from skilled.plugin.mcp import McpServer
from skilled.testing.sandbox import opened
from skilled_plugins.sandboxes.none import NoSandbox
from support.agents import ScriptedModel, each_conversation
from support.opencode import MODEL, PACKAGE, OpenCode, needs_opencode
from support.project import rules, says
from support.wheel import installed, wheel  # noqa: F401

pytestmark = needs_opencode
HOST = NoSandbox(type="none")


@pytest.fixture
def model(monkeypatch, tmp_path):
    with ScriptedModel() as model:
        gateway = {"GATEWAY_API_KEY": "scripted-gateway-key", "GATEWAY_BASE_URL": f"{model.url}/v1"}
        for name, value in {**model.env, **gateway, "HOME": str(tmp_path)}.items():
            monkeypatch.setenv(name, value)
        yield model


def engine(**settings):
    return OpenCode(**{"name": "opencode", "model": MODEL, "kwargs": {"bypass_sandbox": True}} | settings)


def send(name=MODEL, **task):
    with opened(HOST) as sandbox:
        return engine(model=name).start(sandbox, Task("case", **task)).send("Hello", 180)


def script(request):
    if request.prompt == "SUBTASK":
        return each_conversation([{"shell": "env"}, "the subagent's words"])(request)
    if request.prompt == "Greet me":
        return {"skill": "greeter"}
    subagent = {"tool": "task", "input": {"description": "d", "prompt": "SUBTASK", "subagent_type": "general"}}
    reads_skill = {"tool": "read", "input": {"filePath": ".opencode/skills/greeter/SKILL.md"}}
    return each_conversation([subagent, {"tool": "mcp__my_desk__find", "input": {"id": "7"}}, reads_skill, "done"])(
        request
    )


@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_a_run_with_the_package_installed(project, installed, model):  # noqa: F811
    model.follow(script)
    project.suite({"name": "opencode", "model": MODEL}, "bubblewrap", environment={"network_policy": "allow_declared"})
    project.write("evals/desk.yaml", {"tool_responses": {"find": {"default": "ticket {{params.id}}"}}})
    project.case(
        "works",
        context={"files": {"AGENTS.md": "THE-FIXTURES-NOTES"}},
        mcp={"servers": [{"name": "my_desk", "mode": "mocked", "config_ref": "evals/desk.yaml"}]},
        judge=rules(says("done"), {"tool_called": {"name": "mcp__my_desk__find"}}, {"tool_called": {"name": "Bash"}}),
    )
    project.case("triggers", "Greet me", should_trigger=True)
    installed.shell(f"pip install --quiet '{PACKAGE}'; skilled run", project.root, project.env | model.env)

    works, triggers = project.rows()["works"], project.rows()["triggers"]
    assert (works["input_tokens"], works["cache_read_tokens"], works["usage_status"]) == (600, 6000, "reported")
    assert (works["skill_activation"], works["observed_model"]) == ("loaded", None)
    assert works["observed_version"] == project.report()["applied_configuration"]["version"]
    assert (triggers["input_tokens"], triggers["usage_status"]) == (100, "reported")
    assert works["cost_usd"] == pytest.approx(6 * triggers["cost_usd"])
    assert len(model.requests) == 7
    told = "\n".join(request.text for request in model.requests)
    assert all(words in told for words in ("THE-FIXTURES-NOTES", "ticket 7", "OPENCODE_PID="))
    assert model.env["ANTHROPIC_API_KEY"] not in told
    assert "customize-opencode" not in told


def test_a_judge_only_reads_and_a_model_with_no_price_has_no_cost(model):
    model.follow([{"answer": {"passed": True}}])
    reply = send("gateway/house-model", output_schema={"title": "THE-SCHEMA"})
    (request,) = model.requests
    assert (request.protocol, request.model, request.key) == ("chat", "house-model", "scripted-gateway-key")
    assert set(request.tools) <= {"read", "glob", "grep", "skill"}
    assert "THE-SCHEMA" in request.prompt
    assert json.loads(reply.final_message) == {"passed": True}
    assert (reply.usage.status, reply.usage.cost_usd) == ("reported", None)


def test_an_mcp_server_that_does_not_start_stops_the_run_before_any_request(model, tmp_path):
    argument = "{env:HOME} {file:/no/such/file}"
    server = McpServer(name="broken", command="sh", args=["-c", 'echo "$1" >"$0"', str(tmp_path / "got"), argument])
    reply = send(mcp_servers=[server])
    assert (reply.fault.cause, model.requests) == ("setup", [])
    assert "MCP server 'broken' did not start" in reply.fault.message
    assert (tmp_path / "got").read_text() == f"{argument}\n"


def test_on_the_host_it_is_confined(model, tmp_path):
    (answer := tmp_path / "answer").write_text("zebra")
    model.follow([{"shell": f"cat {answer}; touch {tmp_path}/x"}, "done"])
    with opened(HOST) as sandbox:
        reply = engine(kwargs={}).start(sandbox, Task("case", hidden_paths=[str(answer)])).send("Hello", 180)
    assert (reply.denied_tools, (tmp_path / "x").exists()) == (["Bash"], False)
    assert "zebra" not in model.requests[-1].text


@pytest.mark.slow
def test_replies_that_keep_breaking_off_are_an_outage(model):
    model.follow([{"shell": "true"}, {"cut": True}])
    reply = send()
    assert (reply.fault.cause, reply.usage.status, reply.usage.cost_usd) == ("outage", "partial", None)


@pytest.mark.slow
def test_a_crash_is_the_agents_and_its_last_request_is_not_free(model):
    model.follow([{"skill": "greet"}, {"shell": "kill -KILL $OPENCODE_PID"}])
    reply = send(skill="greet", skill_folders={"greet": ".opencode/skills/greet"})  # Its files are not there.
    assert (reply.fault.cause, reply.activation) == ("crash", "failed")
    assert (reply.usage.status, reply.usage.input_tokens, reply.usage.cost_usd) == ("partial", 100, None)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "sonnet"}, "name the provider of the model 'sonnet'"),
        ({"model": {"provider": "other-one", "name": "x"}}, "Set OTHER_ONE_API_KEY"),
    ],
)
def test_what_cannot_work_is_refused(model, settings, message):
    with opened(HOST) as sandbox, pytest.raises(SkilledError, match=message):
        engine(**settings).check(sandbox)


@pytest.mark.slow
def test_an_effort_that_the_model_lacks_is_refused(model):
    chosen = {"name": MODEL, "effort": "high"}
    with opened(HOST) as sandbox:
        assert engine(model=chosen).check(sandbox).effort == "high"
        with pytest.raises(SkilledError, match=r"no effort 'low' .* Choose one of: high, max"):
            engine(model=chosen | {"effort": "low"}).check(sandbox)
    assert model.requests == []


@pytest.mark.slow
def test_an_effort_reaches_the_model_and_loading_the_skill_does_not_use_up_the_turns(model):
    model.follow([{"skill": "greet"}, {"shell": "true"}])
    assert send({"name": MODEL, "effort": "high"}, skill="greet", max_turns=2).fault.cause == "turn_limit"
    assert [request.body["thinking"]["budget_tokens"] for request in model.requests] == [16000] * 3


def test_a_model_must_be_named():
    with pytest.raises(ValueError, match="no default model"):
        OpenCode(name="opencode")
