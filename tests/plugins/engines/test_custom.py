import json
import threading
import time
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.project import finish, rules, says, wait_for

AWKWARD = "$(touch x) `y` ${HOME} ${case_id} \"q\" 'r' \\ \n<b>日本語</b>"


def local(command, *args, **custom):
    return {"name": "mine", "custom": {"local": {"command": command, "args": list(args)}, **custom}}


def test_each_placeholder_is_one_argument_and_is_filled_once(project):
    names = [
        "prompt",
        "case_id",
        "variant",
        "model",
        "model_name",
        "max_turns",
        "kwargs.tone",
        "GONE:-dflt",
        "messages",
    ]
    code = "import json, sys; print(json.dumps(sys.argv[1:]))"
    engine = local("python3", "-c", code, *(f"${{{name}}}" for name in names), "$${HOME}", response_format="text")
    project.suite(engine | {"model": {"provider": "p", "name": "m"}})
    project.case("a", AWKWARD)
    project.run("--engine-kwarg", "tone=dry", expect=0)
    *plain, messages, escaped = json.loads(project.rows()["a"]["response"])
    assert plain == [AWKWARD, "a", "with_skill", "p/m", "m", "50", "dry", "dflt"]
    assert (json.loads(messages), escaped) == ([{"role": "user", "content": AWKWARD}], "${HOME}")


def test_a_session_result_is_recorded_whole(project):
    agent = """
        Path("made.txt").write_text("made")
        call = {"role": "tool_call", "turn": 1, "tool_call": {"id": "1", "name": "Read", "arguments": {"n": 3}}}
        files = [{"name": "a.txt", "content": "A"}, {"name": "b.bin", "content_base64": "AP8="},
                 {"name": "c.txt", "path": "made.txt"},
                 {"name": "../out", "content": "x"}, {"name": "d", "path": "/etc/passwd"}]
        answer("half \\ud83d an emoji", model="seen", turns=3, input_tokens=7, output_tokens=2, cost_usd=0.5,
               skills_used=["greeter"], transcript=[*request["messages"], call], artifacts={"files": files})
    """
    project.suite(project.python_agent(agent) | {"model": {"name": "asked"}})
    project.case("a", judge=rules({"tool_called": {"name": "Read", "args": {"n": 3}}}))
    project.run(expect=0)
    row, report = project.rows()["a"], project.report()
    wanted = {"turns": 3, "input_tokens": 7, "usage_status": "reported", "cost_usd": 0.5, "skill_activation": "loaded"}
    assert wanted.items() <= row.items()
    assert row["response"] == "half \ufffd an emoji"
    assert [report[f"{side}_configuration"]["model"] for side in ("requested", "observed")] == ["asked", "seen"]
    artifacts = project.iteration() / "a/with_skill/outputs/artifacts"
    assert {path.name: path.read_bytes() for path in artifacts.iterdir()} == {
        "a.txt": b"A",
        "b.bin": b"\0\xff",
        "c.txt": b"made",
    }
    assert len(row["warnings"]) == 2


def test_what_the_agent_does_not_report_stays_unknown(project):
    project.suite(project.python_agent("answer('hi')") | {"model": {"name": "asked"}})
    project.case("a")
    project.run(expect=0)
    unknown = {"usage_status": "unavailable", "cost_usd": None, "observed_model": None, "skill_activation": "unknown"}
    assert unknown.items() <= project.rows()["a"].items()


def test_a_batch_agent_gets_all_turns_in_one_call_and_none_of_its_work_is_dropped(project):
    agent = """
        work = [{"role": "tool_call", "tool_call": {"name": "Bash"}}, {"role": "user", "content": "a reminder"}]
        said = [message["content"] for message in request["messages"]]
        said.append(request["kwargs"]["tone"])
        answer(" ".join(said), transcript=request["messages"] + work, skills_used=[], turns=51)
    """
    project.suite(project.python_agent(agent, kwargs={"tone": "dry"}), judge=rules({"tool_called": {"name": "Bash"}}))
    project.case("a", input={"turns": [{"content": "one"}, {"content": "two"}]})
    project.run(expect=3)
    row = project.rows()["a"]
    assert (row["response"], row["skill_activation"], len(project.calls())) == ("one two dry", "not_used", 1)
    assert "max_turns" in row["warnings"][0]
    transcript = json.loads((project.iteration() / "a/with_skill/outputs/transcript.json").read_text())
    assert [message.get("content") for message in transcript] == ["one", "two", None, "a reminder"]


def test_a_file_that_was_already_there_is_not_taken_for_the_answer(project):
    project.suite({"custom": {"response_format": "text", "local": {"command": "true", "output_file": "result.txt"}}})
    project.case("a", context={"files": {"result.txt": "approved"}}, expect={"must_contain": ["approved"]})
    assert "is there before" in project.run(expect=1).out


def test_the_result_may_come_in_a_file(project):
    script = """echo noise; echo '{"exit_code": 0, "final_message": "filed"}' > "$1" """
    project.suite(local("sh", "-c", script, "sh", "${output_file}"))
    project.case("a", expect={"must_contain": ["filed"], "files_not_exist": ["outputs", "inputs"]})
    project.run(expect=0)


def test_the_skill_goes_in_the_workspace_root_unless_there_is_a_target(project):
    engine = local("sh", "-c", 'cat "$1/SKILL.md"; ls', "sh", "${skill_dir}", response_format="text")
    project.case("a", expect={"must_contain": ["Say hello"]})
    for skills, listed in ((None, "SKILL.md"), ([{"target": "tools/greeter"}], "tools")):
        project.suite(engine, skills=skills)
        project.run(expect=0)
        assert listed in project.rows()["a"]["response"].splitlines()


def test_large_prompts_and_answers_pass_intact(project):
    project.suite(project.python_agent("answer(prompt * 8)"))
    project.write("evals/cases/a.yaml", f"input: {{prompt: {'é' * 500_000}}}")
    project.run(expect=0)
    assert project.rows()["a"]["response"] == "é" * 4_000_000
    project.suite()
    project.run(expect=1)
    assert project.rows()["a"]["error_kind"] == "infrastructure"
    assert "${input_file}" in project.rows()["a"]["error"]


def test_endless_output_is_cut_off(project):
    project.suite(local("yes", response_format="text"))
    project.case("a")
    project.run(expect=1)
    assert "more than the limit of 256 MiB" in project.rows()["a"]["error"]


@pytest.mark.parametrize(
    "output", ["words", "{}", '{"exit_code": 0}', '{"exit_code": 0, "final_message": "", "cost_usd": -1}']
)
def test_a_malformed_result_is_never_graded(project, output):
    project.suite(local("echo", output))
    project.case("a", expect={"must_not_contain": ["error"]})
    project.run(expect=1)
    assert project.rows()["a"]["error_kind"] == "infrastructure"


@pytest.mark.parametrize(
    ("engine", "message"),
    [
        (local("no-such-agent"), "'no-such-agent' was not found"),
        (local("python3", "/nowhere/agent.py"), "'/nowhere/agent.py' was not found"),
        (local("${AGENT?where the agent is}"), "AGENT is not set: where the agent is"),
        (local("echo", "${promt}"), "Did you mean 'prompt'?"),
        (local("echo", "${kwargs.tone}"), "not set in 'kwargs'"),
        (local("echo", "--key=${api_key}"), "credential on a command line"),
        (local("echo", "${GITHUB_TOKEN}"), "credential on a command line"),
        (local("echo", env={"KEY": "${api_key}"}), "has no value"),
        (local("echo", transport="http"), "needs a 'http' block"),
    ],
)
def test_an_agent_that_cannot_run_is_one_message_and_no_case_is_blamed(project, engine, message):
    project.suite(engine)
    project.case("a", expect={"exit_code": 0})
    project.case("b", expect={"exit_code": 0})
    assert project.run(expect=1).text.count(message) == 1
    assert not project.output.exists()


def test_the_api_key_reaches_the_agent_and_nothing_else(project):
    engine = local("sh", "-c", "echo $K ${#K}", response_format="text", env={"K": "${api_key}"})
    project.suite(engine | {"model": {"provider": "acme"}})
    project.case("a")
    project.write("../home/.skilled/credentials.yaml", {"providers": {"acme": {"api_key": "from-the-file"}}})
    project.run(expect=0)
    assert project.rows()["a"]["response"] == "[redacted ACME_API_KEY] 13"
    assert b"from-the-file" not in project.stored_bytes()


class Service(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append((self.path, self.headers, body))
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        time.sleep(self.server.delay)
        result = {"exit_code": 0, "final_message": f"hello {self.headers['authorization']}", "session_id": "s1"}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(result).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def service():
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.requests, server.statuses, server.delay = [], [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def remote(project, service, custom=None, **http):
    engine = {"name": "remote", "custom": {"http": {"url": service.url, **http}, **(custom or {})}}
    project.suite(engine, judge=rules(says("hello")), cases={"retry_policy": {"backoff_seconds": [0, 0]}})


def test_http_keeps_text_as_text_in_the_address_and_the_body(project, service):
    body = '{"ask": "Q: ${prompt}", "history": "${messages}", "limit": "${max_turns}"}'
    headers = {"Authorization": "Bearer ${AGENT_ID}"}
    remote(project, service, url="${BASE}/run/${case_id}", headers=headers, request_body=body)
    project.case("a b?#", AWKWARD)
    project.run(env={"BASE": service.url, "AGENT_ID": "planted-credential"}, expect=0)
    ((path, headers, sent),) = service.requests
    assert (path, headers["authorization"]) == ("/run/a%20b%3F%23", "Bearer planted-credential")
    assert json.loads(sent) == {"ask": f"Q: {AWKWARD}", "history": [{"role": "user", "content": AWKWARD}], "limit": 50}
    assert b"planted-credential" not in project.stored_bytes()


def test_http_uploads_files_and_passes_the_session_on(project, service):
    files = [{"path": "*.md"}, {"path": "absent", "required": False}]
    remote(project, service, {"conversation_mode": "stateful"}, files=files)
    project.case("a", input={"turns": [{"content": "one"}, {"content": "two"}]})
    project.run(expect=0)
    _, headers, body = service.requests[1]
    payload, upload = message_from_bytes(f"Content-Type: {headers['content-type']}\n\n".encode() + body).get_payload()
    assert json.loads(payload.get_payload())["session_id"] == "s1"
    assert (upload.get_param("name", header="content-disposition"), upload.get_filename()) == ("files", "SKILL.md")


def test_a_rate_limit_is_waited_out_and_is_not_the_skills_failure(project, service):
    remote(project, service)
    project.case("a")
    service.statuses = [429, 503]
    project.run(expect=0)
    assert [attempt["error_kind"] for attempt in project.rows()["a"]["attempts"]] == ["infrastructure"] * 2
    assert project.report()["benchmark"]["run_summary"]["with_skill"]["pass_rate"]["mean"] == 1


@pytest.mark.parametrize("statuses", [[401], [429] * 3])
def test_a_bad_key_or_a_lasting_outage_stops_the_run_resumably(project, service, statuses):
    remote(project, service)
    for name in "abc":
        project.case(name)
    service.statuses = list(statuses)
    assert "--resume" in project.run(expect=1).err
    assert len(service.requests) == len(statuses)
    assert [row["error_kind"] for row in project.rows().values()] == ["infrastructure"]
    project.run("--resume", expect=0)


def test_a_slow_service_times_out_and_does_not_hold_up_ctrl_c(project, service):
    service.delay = 600
    remote(project, service, {"timeout_seconds": 0.2})
    project.case("a")
    project.run(expect=1)
    assert project.rows()["a"]["error_kind"] == "agent"
    remote(project, service)
    process = project.start("run")
    wait_for(lambda: len(service.requests) == 2)
    process.terminate()
    finish(process, expect=130)
    assert project.rows()["a"]["error_kind"] == "infrastructure"


def test_an_activation_is_kept_when_the_agent_counts_no_turns(project):
    agent = "answer('hi', turns=0, session_id='s', skills_used=['greeter'] if prompt == 'one' else [])"
    project.suite(project.python_agent(agent, conversation_mode="stateful"))
    project.case("a", input={"turns": [{"content": "one"}, {"content": "two"}]})
    project.run(expect=0)
    assert project.rows()["a"]["skill_activation"] == "loaded"
