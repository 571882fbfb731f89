"""Traces, as a collector receives them."""

import json

import pytest

from support.agents import ScriptedModel, both_agents, each_conversation, quick_engine
from support.collector import Collector
from support.project import rules, says

KEY, TEAM, TOKEN = "k3y-Zq81xw7Lp0Vb55Tt", "hc7Qw2Zx9Lm4Rt8Vb1Nk", "t0k/Hh39sKq7Zp2Wd8Xc"
HEADERS = {"OTEL_EXPORTER_OTLP_HEADERS": f"x-team={TEAM},authorization=Bearer%20{TOKEN.replace('/', '%2F')}"}
CAPTURE = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"}
TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
AGENT = "invoke_agent test-agent"
BUSY = f"""
    if case_id == "flaky" and calls() == 1:
        sys.exit("private complaint")
    call = {{"id": "1", "name": "Read", "arguments": {{"path": "private-argument"}}}}
    result = {{"call_id": "1", "status": "error", "content": "private-result {TEAM} {TOKEN} " + "x" * 50000}}
    transcript = [{{"role": "tool_call", "tool_call": call}}, {{"role": "tool_result", "tool_result": result}}]
    given = {{name: value for name, value in os.environ.items() if name.startswith(("OTEL", "TRACE", "SERVICE"))}}
    answer("private-answer " + json.dumps(given), transcript=transcript, input_tokens=7, output_tokens=3)
"""


@pytest.fixture
def collector():
    with Collector() as collector:
        yield collector


def busy_suite(project):
    retries = {"retry_policy": {"max_retries": 1, "retry_on": ["error"]}}
    project.suite(project.python_agent(BUSY), environment={"pass_env": ["SERVICE_KEY"]}, cases=retries)
    project.case("flaky", "private-prompt", judge=rules(says("private-answer"), says("private-criterion")))
    project.env |= HEADERS | {"SERVICE_KEY": KEY}


def test_a_run_with_a_retry_its_resume_and_its_regrade(project, collector):
    busy_suite(project)
    project.env |= collector.env | {"TRACEPARENT": f"00-{TRACE}-{PARENT}-01", "OTEL_RESOURCE_ATTRIBUTES": "team=docs"}
    assert "warning" not in project.run(expect=1).err
    sent, run = collector.received_bytes(), collector.take_trace()
    assert b"private" not in sent
    assert not any(secret.encode() in sent + project.stored_bytes() for secret in (KEY, TEAM, TOKEN))
    assert (collector.headers[0]["x-team"], collector.headers[0]["authorization"]) == (TEAM, f"Bearer {TOKEN}")
    assert (run.name, run.trace_id, run.parent_id, run.failed) == ("run greeter", TRACE, PARENT, False)
    assert (run.resource["service.name"], run.resource["team"]) == ("skilled", "docs")
    assert (run.attributes["skilled.verdict"], run.attributes["skilled.run.id"]) == (
        "failed",
        project.report()["run_id"],
    )
    trial = run["trial flaky"]
    assert (trial.names, trial.attributes["skilled.status"], trial.failed) == ([AGENT, AGENT, "grade"], "FAIL", False)
    first, second, grade = trial.children
    assert first.end <= second.start and second.end <= grade.start
    assert (first.failed, first.attributes["error.type"], second.failed) == (True, "crash", False)
    assert "gen_ai.usage.input_tokens" not in first.attributes
    assert (second.attributes["gen_ai.usage.input_tokens"], second.attributes["gen_ai.usage.output_tokens"]) == (7, 3)
    [(event, call)] = second.events  # This engine does not say when its calls were made.
    assert (event, call["gen_ai.tool.name"], call["error.type"]) == ("skilled.tool_call", "Read", "tool_error")
    assert not second.children
    verdict = {"name": "rule_based", "score.label": "fail", "score.value": 0.5}
    assert grade.events == [("gen_ai.evaluation.result", {f"gen_ai.evaluation.{k}": v for k, v in verdict.items()})]
    given = json.loads(project.rows()["flaky"]["response"].partition(" ")[2])
    assert given == {"TRACEPARENT": f"00-{TRACE}-{second.id}-01", "SERVICE_KEY": "[redacted SERVICE_KEY]"}

    project.run("--resume", env={"TRACEPARENT": ""}, expect=1)
    resumed = collector.take_trace()
    assert (resumed.names, resumed.attributes["skilled.run.stored_trials"], resumed.parent_id) == ([], 1, "")

    project.skilled("regrade", project.iteration(), env={"OTEL_SERVICE_NAME": "evals"}, expect=1)
    trial = collector.take_trace()["trial flaky"]
    assert (trial.names, trial.attributes["skilled.reused_from"]) == (["grade"], "iteration-1")
    assert trial.resource["service.name"] == "evals"

    project.run(env={"OTEL_SDK_DISABLED": "true"}, expect=1)
    assert not collector.requests and "TRACEPARENT" not in project.rows()["flaky"]["response"]
    assert project.report()["fingerprints"] == project.report(1)["fingerprints"]


def test_content_is_sent_if_asked_for_redacted_and_cut_here_over_grpc(project):
    busy_suite(project)
    with Collector("grpc") as collector:
        assert "warning" not in project.run(env=collector.env | CAPTURE, expect=1).err
    sent, (_, agent, grade) = collector.received_bytes(), collector.take_trace()["trial flaky"].children
    assert collector.headers[0]["x-team"] == TEAM
    assert not any(secret.encode() in sent for secret in (KEY, TEAM, TOKEN)) and len(sent) < 10_000
    asked = [{"role": "user", "parts": [{"type": "text", "content": "private-prompt"}]}]
    assert json.loads(agent.attributes["gen_ai.input.messages"]) == asked
    assert "[redacted SERVICE_KEY]" in agent.attributes["gen_ai.output.messages"] and b"private complaint" in sent
    assert agent.events[0][1]["gen_ai.tool.call.result"].startswith("private-result [redacted")
    assert "private-criterion" in grade.events[0][1]["gen_ai.evaluation.explanation"]


@both_agents
def test_a_real_agents_tool_call_has_its_own_times(project, collector, agent):
    project.suite(quick_engine(agent))
    project.case("work")
    command = """python3 -SEc 'import os, time; time.sleep(0.3); print(time.time(), os.environ["TRACEPARENT"])'"""
    with ScriptedModel(each_conversation([{"shell": command}, "done"])) as model:
        project.run(env=model.env | collector.env | CAPTURE, expect=0)
    row, span = project.rows()["work"], collector.take_trace()["trial work"][f"invoke_agent {agent}"]
    tool = span["execute_tool Bash"]
    when, parent = tool.attributes["gen_ai.tool.call.result"].split()
    assert span.start < tool.start < tool.end < span.end and float(when) < tool.end + 0.001
    assert parent.split("-")[1:3] == [span.trace_id, span.id]
    assert span.attributes["gen_ai.response.model"] == row["observed_model"]
    everything = row["input_tokens"] + row["cache_read_tokens"] + row["cache_write_tokens"]
    assert span.attributes["gen_ai.usage.input_tokens"] == everything > 0
