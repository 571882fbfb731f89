"""Traces, as a collector receives them."""

import json
import shutil
import signal

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from skilled import api
from skilled.contract.evidence import ToolCall
from skilled.contract.identity import digest
from skilled.contract.report import Row
from skilled.contract.usage import Usage
from skilled.errors import SkilledError
from skilled.plugin import Task
from skilled.plugin.credentials import secrets_among
from skilled_plugins.engines.agent_cli.turn import Turn
from skilled_plugins.observers.tracing import attributes, tracing
from support.agents import ScriptedModel, both_agents, each_conversation, quick_engine
from support.cluster import Cluster
from support.collector import Collector
from support.mcp_client import served
from support.project import SKILL_MD, finish, rules, says, wait_for

KEY, TEAM, TOKEN = "k3y-Zq81xw7Lp0Vb55Tt", "hc7Qw2Zx9Lm4Rt8Vb1Nk", "t0k/Hh39sKq7Zp2Wd8Xc"
HEADERS = {"OTEL_EXPORTER_OTLP_HEADERS": f"x-team={TEAM},authorization=Bearer%20{TOKEN.replace('/', '%2F')}"}
CAPTURE = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"}
TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
OWN_COLLECTOR = {"env": {"OTEL_SERVICE_NAME": "agent"}}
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
    project.env |= {"OTEL_EXPERIMENTAL_RESOURCE_DETECTORS": "process,absent", "OTEL_PYTHON_METER_PROVIDER": "absent"}
    said = project.run(expect=1).err
    assert "warning" not in said and "trac" not in said
    sent, run = collector.received_bytes(), collector.take_trace()
    assert b"private" not in sent
    assert not any(secret.encode() in sent + project.stored_bytes() for secret in (KEY, TEAM, TOKEN))
    assert (collector.headers[0]["x-team"], collector.headers[0]["authorization"]) == (TEAM, f"Bearer {TOKEN}")
    assert (run.name, run.trace_id, run.parent_id, run.failed) == ("run greeter", TRACE, PARENT, False)
    assert (run.resource["service.name"], run.resource["team"]) == ("skilled", "docs")
    assert not any(name.startswith("process.") for name in run.resource)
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
    assert given == {"SERVICE_KEY": "[redacted SERVICE_KEY]"}

    project.run("--resume", env={"TRACEPARENT": ""}, expect=1)
    resumed = collector.take_trace()
    assert (resumed.names, resumed.attributes["skilled.run.stored_trials"], resumed.parent_id) == ([], 1, "")

    project.skilled("regrade", project.iteration(), env={"OTEL_SERVICE_NAME": "evals"}, expect=1)
    trial = collector.take_trace()["trial flaky"]
    assert (trial.names, trial.attributes["skilled.reused_from"]) == (["grade"], "iteration-1")
    assert trial.resource["service.name"] == "evals"

    project.run(env={"OTEL_SDK_DISABLED": "true"}, expect=1)
    assert not collector.requests
    assert project.report()["fingerprints"] == project.report(1)["fingerprints"]


def test_content_is_sent_if_asked_for_redacted_and_cut_here_over_grpc(project):
    busy_suite(project)
    with Collector("grpc") as collector:
        said = project.run(env=collector.env | CAPTURE, expect=1).err
    assert "warning" not in said and said.count("The trace includes prompts and answers") == 1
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
    project.suite(quick_engine(agent), environment=OWN_COLLECTOR)
    project.case("work")
    command = """python3 -SEc 'import os, time; time.sleep(0.3); print(time.time(), os.environ["TRACEPARENT"])'"""
    with ScriptedModel(each_conversation([{"shell": command}, "done"])) as model:
        project.run(env=model.env | collector.env | CAPTURE, expect=3)
    row, span = project.rows()["work"], collector.take_trace()["trial work"][f"invoke_agent {agent}"]
    tool = span["execute_tool Bash"]
    when, parent = tool.attributes["gen_ai.tool.call.result"].split()[:2]
    assert span.start < tool.start < tool.end < span.end and float(when) < tool.end + 0.001
    assert parent.split("-")[1:3] == [span.trace_id, span.id]
    assert span.attributes["gen_ai.response.model"] == row["observed_model"]
    everything = row["input_tokens"] + row["cache_read_tokens"] + row["cache_write_tokens"]
    assert span.attributes["gen_ai.usage.input_tokens"] == everything > 0


def test_a_repository_is_one_trace_and_a_matrix_names_each_model(project, collector):
    for name in ("one", "two"):
        project.write(f"skills/{name}/SKILL.md", SKILL_MD.replace("greeter", name))
        project.write(
            f"skills/{name}/evals/cases/a.yaml", {"input": {"prompt": "hi"}, "expect": {"must_contain": "hi"}}
        )
        engine = {
            "name": "test-agent",
            "custom": {"response_format": "text", "local": {"command": "echo", "args": ["hi"]}},
        }
        project.write(f"skills/{name}/evals/eval.yaml", {"environment": {"type": "none"}, "engine": engine})
    (project.root / "SKILL.md").unlink()
    project.run("--model", "small", "--model", "large", env=collector.env, expect=0)
    root = collector.take_trace()
    assert root.name.startswith("repository ") and sorted(root.names) == ["run one", "run two"]
    for run in root.children:
        assert sorted(trial[AGENT].attributes["gen_ai.request.model"] for trial in run.children) == ["large", "small"]
        assert run.children[0]["grade"].events[0][1]["gen_ai.evaluation.name"] == "expect"


def test_against_has_a_span_for_each_trial_of_both_versions(project, collector):
    project.suite(project.shell_agent("cat SKILL.md"))
    project.case("a", judge=rules(says("Say hello")))
    shutil.copytree(project.root, project.base / "old")
    project.write("SKILL.md", SKILL_MD.replace("Say hello", "Wave"))
    project.run("--against", "../old", env=collector.env, expect=1)
    run = collector.take_trace()
    sides = {(each.attributes["skilled.arm.role"], each.attributes["skilled.status"]) for each in run.children}
    assert (run.attributes["skilled.verdict"], sides) == ("regressed", {("candidate", "FAIL"), ("reference", "PASS")})
    assert len(run.children) == len(list(project.output.rglob("response.md")))


def test_ctrl_c_ends_every_span_and_sends_them(project, collector):
    project.suite(project.python_agent("time.sleep(600)"))
    project.case("a")
    process = project.start("run", env=collector.env)
    wait_for(project.calls)
    process.send_signal(signal.SIGINT)
    finish(process, expect=130)
    run = collector.take_trace()
    spans = run, run["trial a"], *run["trial a"].children
    assert [(span.failed, span.attributes["error.type"]) for span in spans] == [(True, "interrupted")] * 3


@pytest.mark.ci
def test_a_trial_on_dask_is_traced_from_this_machine(project, collector):
    project.suite(project.shell_agent('printf %s "$TRACEPARENT"'), environment=OWN_COLLECTOR)
    project.case("a", judge=rules(says("00-")))
    with Cluster(project.base) as cluster:
        cluster.worker("w")
        project.run("--executor", "dask", "--executor-kwarg", f"address={cluster.address}", env=collector.env, expect=0)
    trial = collector.take_trace()["trial a"]
    assert trial.names == [AGENT, "grade"] and trial[AGENT].id in project.rows()["a"]["response"]


def test_a_run_through_mcp_is_traced_or_says_why_not(project, collector):
    project.suite()
    project.case("a")
    project.write("../traced.env", "".join(f"{name}={value}\n" for name, value in collector.env.items()))
    project.write("../wrong.env", "OTEL_TRACES_EXPORTER=zipkin\n")
    with served(project.base, "--allow-execution", env=project.env) as server:
        assert server.call("run", path="greeter", dryRun=False, envFile="traced.env")["exitCode"] == 0
        untraced = server.call("run", path="greeter", dryRun=False, envFile="wrong.env")
    assert collector.take_trace()["trial a"].names == [AGENT, "grade"]
    assert untraced["exitCode"] == 0 and untraced["warnings"][0].startswith("the run is not traced: OTEL_TRACES_EXP")


def test_an_id_that_was_made_from_a_prompt_is_sent_as_a_hash(project, collector):
    project.suite()
    project.case("named", "Private words")
    project.write("evals/cases/list.yaml", {"cases": [{"input": {"prompt": "Private: Zoë's salary"}}]})
    rows = {"input": {"prompt": "Write to {{who}}"}, "for_each": [{"who": "private@example.com"}]}
    project.write("evals/cases/rows.yaml", rows)
    project.run(env=collector.env, expect=0)
    assert b"rivate" not in collector.received_bytes()
    hashes = [name[-10:] for name in project.rows() if "private" in name]
    assert sorted(collector.take_trace().names) == sorted(f"trial {name}" for name in ["named", *hashes])

    prompts = ["Private: Zoë's salary, and what she owes", "private", "private" + "語" * 80, "a b c private"]
    project.write("evals/evals.json", json.dumps({"evals": [{"prompt": each} for each in prompts]}))
    cases = api.load_suite(project.root / "evals/evals.json", api.Overrides(engine="codex", sandbox="none")).cases
    assert [attributes.Content(False).case_id(case) for case in cases] == [digest(case.id)[:10] for case in cases]
    assert len(cases) == 4 and all("private" in attributes.Content(True).case_id(case) for case in cases)


def test_a_command_in_the_place_of_a_tools_name_is_not_sent():
    def sent(name):
        said = attributes.of_tool(ToolCall(id=name, name=name), None, attributes.Content(False))
        return {said["gen_ai.tool.name"], said["gen_ai.tool.call.id"]}

    assert (sent("cat private.txt"), sent("mcp__shop__get-order")) == ({"_OTHER"}, {"mcp__shop__get-order"})


@pytest.fixture
def in_process(project, collector, monkeypatch):
    """Runs a case that passes through the API, with these variables beside the collector's."""
    project.suite()
    project.case("a")

    def run(**variables):
        for name, value in (collector.env | variables).items():
            monkeypatch.setenv(name, value)
        request = api.Request(path=project.root)
        assert api.run(request, observers=[tracing(request)]).exit_code == 0

    return run


def test_a_host_programs_span_is_the_parent_and_its_provider_is_left_alone(in_process, collector):
    before = trace.get_tracer_provider()
    with TracerProvider(shutdown_on_exit=False).get_tracer("host").start_as_current_span("job") as job:
        in_process(TRACEPARENT=f"00-{TRACE}-{PARENT}-01")
        assert trace.get_current_span() is job and trace.get_tracer_provider() is before
    assert int(collector.take_trace().parent_id, 16) == job.get_span_context().span_id


@pytest.mark.parametrize(
    "variables",
    [
        {"OTEL_TRACES_EXPORTER": "none"},
        {"OTEL_EXPORTER_OTLP_ENDPOINT": ""},
        {"OTEL_TRACES_SAMPLER": "always_off"},
        {"TRACEPARENT": f"00-{TRACE}-{PARENT}-00"},
    ],
)
def test_nothing_is_sent_if_the_variables_say_so(in_process, collector, caplog, variables):
    in_process(**variables)
    assert not collector.requests and not caplog.messages


@pytest.mark.parametrize("status", [401, None])
def test_a_collector_that_refuses_or_never_answers_costs_one_warning(in_process, collector, caplog, status):
    collector.status = status
    in_process(**HEADERS, OTEL_BSP_EXPORT_TIMEOUT="20000" if status else "10")
    [warning] = caplog.messages
    assert "4 of the trace's 4 spans did not reach the collector" in warning and str(status or "within") in warning


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json", "should be http/protobuf or grpc"),
        ("OTEL_TRACES_EXPORTER", "zipkin", "should be otlp or none"),
        ("OTEL_EXPORTER_OTLP_HEADERS", f"Authorization: Bearer {TEAM}", "should be name=value"),
    ],
)
def test_a_setting_that_cannot_work_is_named_without_its_secret(in_process, caplog, name, value, advice):
    with pytest.raises(SkilledError, match=f"{name}.* {advice}") as raised:
        in_process(**{name: value})
    assert TEAM not in str(raised.value) + caplog.text


@pytest.mark.ci
def test_the_sdk_is_imported_only_if_asked_for_and_a_run_goes_on_without_it(project, collector):
    project.suite()
    project.case("a")
    project.write("../absent/opentelemetry.py", "import sys\nprint('imported', file=sys.stderr)\n")
    project.env["PYTHONPATH"] = str(project.base / "absent")
    unasked = project.run(expect=0).err
    assert "imported" not in unasked and "tracing" not in unasked
    assert project.run(env=collector.env, expect=0).err.count("pip install 'skilled-eval[otel]'") == 1


def test_each_round_of_grading_counts_only_its_own_tokens():
    def row(tokens):
        usage = Usage(status="reported", input_tokens=tokens, cache_read_tokens=tokens, cost_usd=tokens / 4)
        return Row(case_id="a", status="PASS", judge_usage=usage)

    said = attributes.of_grading(row(10), earlier=row(4))
    assert (said["gen_ai.usage.input_tokens"], said["skilled.usage.cost_usd"]) == (12, 1.5)
    assert "gen_ai.usage.input_tokens" not in attributes.of_grading(row(4), earlier=row(4))


def test_a_call_that_is_printed_together_with_its_result_gets_no_times():
    turn = Turn("Agent", Task("a"), skill=None, confined=False)

    def line(now, calls, results):
        known = len(turn.transcript)
        for name in calls:
            turn.call(ToolCall(id=name, name="Read"))
        for name in results:
            turn.receive(ToolCall(id=name, name="Read"), "", failed=False)
        turn.note_times(turn.transcript[known:], now)

    line(1, "abc", "c")
    line(2, "", "a")
    assert turn.tool_times == {"a": (1, 2), "b": (1, None)}


def test_keys_in_a_list_of_headers_are_credentials_and_ordinary_values_are_not():
    headers = f"{HEADERS['OTEL_EXPORTER_OTLP_HEADERS']}, x-dataset=evals-nightly,content-type=application/json"
    found = secrets_among({"OTEL_EXPORTER_OTLP_TRACES_HEADERS": headers}).values()
    assert {TEAM, TOKEN} <= {*found} and not {"evals-nightly", "application/json"} & {*found}
