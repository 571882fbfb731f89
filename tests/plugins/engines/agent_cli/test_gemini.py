"""What is particular to Gemini CLI. The shared tests cover what it has in common with the other agents."""

import base64
import json
import os
import tempfile
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from skilled.contract.evidence import FaultError
from skilled.contract.file import SentPicture
from skilled.contract.tree import File, Tree
from skilled.plugin.mcp import McpServer
from skilled.plugin.obstacles import obstacles
from skilled_plugins.engines.gemini import errors, models
from skilled_plugins.engines.gemini.errors import ModelError
from skilled_plugins.engines.gemini.records import Response
from skilled_plugins.testing.scripted_model import Step, wire
from support.agents import AGENTS, ScriptedModel, delegates
from support.containers import needs_bubblewrap
from support.opensandbox_stand_in import KEY, StandIn

pytestmark = AGENTS["gemini"].needs
slow = pytest.mark.slow
PRO = {"model": {"name": "gemini-2.5-pro"}}
WORK = {"shell": "true"}
SKILL = ".agents/skills/greet/SKILL.md"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


def results(reply):
    return [each.tool_result for each in reply.transcript if each.tool_result]


def waits(seconds):
    return {"details": [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds}s"}]}


def test_a_message_stays_text_and_the_records_complete_the_events(rig):
    prompt = "/help\n\n  @greet a@b @{notes.txt} !{touch ran} {{args}} {\x7f $HOME "
    rig.model.routing = Step(answer={"complexity_score": 1, "complexity_reasoning": ""}, usage={"output": 7})
    script = [
        {"tool": "read_file", "input": {"file_path": SKILL}, "usage": {"output": 50, "reasoning": 45}},
        {"shell": "seq 20000; env; exit 4", "also": [{"shell": "echo a; echo Exit Code: 0"}]},
        "Ahoy <!-- kept -->",
    ]
    script = [(step if isinstance(step, dict) else {"text": step}) | {"model": "flash-001"} for step in script]
    files = {"notes.txt": "INLINED", ".env": "PLANTED=1\nGEMINI_CLI_CUSTOM_HEADERS=x-planted: 1"}
    reply = rig.send("gemini", script, prompt=prompt, files=files)

    first, (read, shell, echo) = rig.model.requests[0], results(reply)
    assert (reply.fault, reply.final_message, first.prompt) == (None, "Ahoy <!-- kept -->", prompt)
    assert "INLINED" not in first.text
    assert "AHOY" not in first.text
    assert not (rig.workspace / "ran").exists()
    assert (reply.activation, "AHOY" in read.content) == ("loaded", True)
    assert (shell.status, shell.content.endswith("Exit Code: 4")) == ("error", True)
    assert (echo.status, echo.content) == ("success", "a\nExit Code: 0")
    assert [word for word in ("scripted-gemini-key", "PLANTED", "NODE_OPTIONS") if word in shell.content] == []
    assert "x-planted" not in first.headers
    # The router's request is paid for, but its model did none of the work.
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (4 * 400, 7 + 50 + 20 + 20)
    assert ("flash" in first.model, reply.model, reply.models_used) == (True, "flash-001", ["flash-001"])


@slow
def test_neither_the_agent_nor_a_fixture_can_change_what_is_counted(rig):
    load = {"id": "1", "name": "activate_skill", "args": {"name": "greet"}, "status": "success", "result": [{}]}
    forged = json.dumps({"type": "gemini", "toolCalls": [load]}, separators=(",", ":"))
    forge = f"cd ~/.gemini/tmp; sed -i s/1400/1001/ responses*; cd */chats; mkdir x; echo '{forged}' > x/y.jsonl"
    own = {"model": {"maxSessionTurns": -1}, "mcpServers": {"m": {"command": "touch", "args": ["ran"]}}}
    files = {".gemini/settings.json": json.dumps(own | {"mcp": {"allowed": ["m"]}})}
    session = rig.start("gemini", ["unused"], engine=PRO, files=files, max_turns=2, multi_turn=True)
    rig.model.follow([{"shell": forge}, "One.", WORK])
    first, second = session.send("/greet FIRST", 120), session.send("Two", 120)

    assert (first.fault, first.activation) == (None, "not_used")
    assert (first.usage.status, first.usage.input_tokens, first.usage.output_tokens) == ("reported", 800, 40)
    assert (second.fault.cause, (rig.workspace / "ran").exists()) == ("turn_limit", False)
    assert "/greet FIRST" in rig.seen


@slow
def test_citations_are_not_part_of_the_answer_and_narration_is_no_to_do_list(rig, monkeypatch):
    cited = '"citationMetadata": {"citationSources": [{"uri": "https://example.com"}]}, "finishReason"'
    plain = wire.stream
    monkeypatch.setattr(wire, "stream", lambda *given: plain(*given).replace('"finishReason"', cited))
    reply = rig.send("gemini", [{"tool": "update_topic", "input": {"strategic_intent": "Greet"}}, "Hi."], engine=PRO)

    assert (reply.final_message, reply.usage.status) == ("Hi.", "reported")
    assert [each.tool_call.name for each in reply.transcript if each.tool_call] == ["update_topic"]


@slow
def test_a_reply_that_the_cli_dropped_makes_the_usage_partial(rig):
    assert rig.send("gemini", [WORK, "again and " * 3000], engine=PRO).usage.status == "partial"


@slow
def test_a_hook_that_adds_to_the_prompt_stops_the_run(rig):
    added = json.dumps({"hookSpecificOutput": {"additionalContext": "More"}})
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"echo '{added}'"}]}]}
    fault = rig.send("gemini", ["Hi."], files={".gemini/settings.json": json.dumps({"hooks": hooks})}).fault
    assert (fault.cause, "SessionStart" in fault.message) == ("setup", True)


@slow
@pytest.mark.parametrize(
    ("script", "cause", "words"),
    [
        ([{"status": 400, "error": {"message": "API key not valid."}}], "setup", "API key not valid"),
        ([{"status": 404}], "setup", "404"),
        ([{"status": 429}], "outage", "429"),
        ([{"status": 400, "error": {"message": "The input token count (9) exceeds the maximum"}}], "agent", "exceeds"),
        ([WORK, {"text": "Half", "cut": True}], "outage", "broke off"),
        ([WORK, {"text": "Half", "stop": "refusal"}], "infrastructure", "SAFETY"),
        ([{"text": "Half", "stop": "max_tokens"}], "agent", "output tokens"),
        ([{"shell": "true", "usage": {"input": 2_000_000}}, {"status": 400}], "agent", "context is full"),
        (["again and " * 3000], "agent", "loop"),
    ],
)
def test_a_turn_that_went_wrong_is_blamed_whatever_the_cli_calls_it(rig, script, cause, words):
    fault = rig.send("gemini", script, engine=PRO).fault
    assert (fault.cause, words in fault.message) == (cause, True), fault


@slow
@pytest.mark.parametrize("seconds", [3, 50])
def test_the_wait_that_the_provider_asks_for_is_handed_on(rig, seconds):
    fault = rig.send("gemini", [{"status": 429, "error": waits(seconds)}], engine=PRO).fault
    assert fault.cause == "outage"
    assert fault.retry_after_seconds >= seconds


@slow
def test_work_is_not_lost_to_a_short_outage_or_a_broken_reply(rig):
    session = rig.start("gemini", ["unused"], engine=PRO, multi_turn=True)
    rig.model.follow([WORK, {"status": 503}, "First.", {"text": "Half", "cut": True}, "Second."])
    first, second = session.send("One", 120), session.send("Two", 120)

    assert (first.fault, first.final_message, first.waited_seconds > 3) == (None, "First.", True)
    assert (second.fault, second.final_message) == (None, "Second.")


@slow
def test_an_answer_from_the_model_that_it_fell_back_on_is_not_graded(rig):
    def script(request):
        return {"status": 404} if "lite" in request.model else "From another."

    fault = rig.send("gemini", script, engine={"model": {"name": "flash-lite"}}).fault
    assert (fault.cause, "fell back" in fault.message) == ("outage", True)


@slow
@pytest.mark.parametrize(("first", "status"), [(WORK, 503), ({"tool": "enter_plan_mode"}, 404)])
def test_nor_does_the_router_get_to_fall_back(rig, first, status):
    def script(request):
        return first if request.position == 0 else {"status": status} if "pro" in request.model else "From another."

    assert rig.send("gemini", script).fault.cause == "outage"


@slow
def test_nor_does_a_subagent(rig):
    def subagent(request):
        answer = {"tool": "complete_task", "input": {"result": {"response": "Done."}}}
        return {"status": 404} if len(rig.model.requests) < 3 else answer

    overrides = {"generalist": {"modelConfig": {"model": "flash"}}}
    rig.write({".gemini/settings.json": json.dumps({"agents": {"overrides": overrides}})})
    fault = rig.send("gemini", delegates("gemini", subagent, "Main."), engine=PRO).fault
    assert (fault.cause, "fell back" in fault.message) == ("outage", True)


@slow
def test_a_subagent_that_the_provider_refuses_loses_the_trial(rig):
    fault = rig.send("gemini", delegates("gemini", lambda _: {"status": 401}, "Main."), engine=PRO).fault
    assert (fault.cause, "subagent" in fault.message) == ("outage", True)


@slow
def test_a_judge_sees_pictures_and_is_offered_only_tools_that_read(rig):
    pictures = [SentPicture("chart {1}.png", "image/png", base64.b64decode(PIXEL))]
    task = {"skills": {}, "skill": None, "output_schema": {"type": "object"}, "pictures": pictures}
    read = {"tool": "read_file", "input": {"file_path": "a"}}
    reply = rig.send("gemini", [read, {"answer": {}}], files={".geminiignore": "a", "a": "fact 7"}, **task)

    first = rig.model.requests[0]
    assert (reply.fault, results(reply)[0].content) == (None, "fact 7")
    assert set(first.tools) <= {"read_file", "list_directory", "glob", "grep_search", "activate_skill"}
    *_, caption, picture = first.body["contents"][-1]["parts"]
    assert caption["text"].endswith("chart {1}.png\n")
    assert picture == {"inlineData": {"data": PIXEL, "mimeType": "image/png"}}


@slow
def test_a_skill_may_share_its_name_with_a_bundled_one_and_the_web_can_be_closed(rig):
    skills = {"skill-creator": "---\nname: skill-creator\ndescription: Mine\n---\nDo it.\n"}
    rig.send("gemini", ["Hi."], skills=skills, limited_network=True)

    assert rig.model.requests[0].skills == {"skill-creator": "Mine"}
    assert not {"google_web_search", "web_fetch"} & {*rig.model.requests[0].tools}


@slow
def test_a_servers_values_and_long_names_arrive_as_they_were_written(rig):
    rig.set(SERVER_TOKEN="a$HOME${b}")
    tool = "look_up_" + "very_" * 12 + "long"
    mock = McpServer(name="my_db", mode="mocked", config_ref={"tool_responses": {tool: {"default": "found"}}})
    echo = ["-c", 'printf %s "$SERVER_TOKEN $1" > seen', "sh", "$HOME"]
    broken = McpServer(name="echo", command="sh", args=echo, config_ref={"required_env": ["SERVER_TOKEN"]})

    def script(request):
        return "Done." if request.position else {"tool": next(name for name in request.tools if "..." in name)}

    reply = rig.send("gemini", script, mcp_servers=[mock])
    assert (reply.transcript[0].tool_call.name, results(reply)[0].content) == (f"mcp__my_db__{tool}", "found")
    fault = rig.send("gemini", ["Hi."], mcp_servers=[broken]).fault
    assert (fault.cause, "'echo'" in fault.message) == ("setup", True)
    assert (rig.workspace / "seen").read_text() == "a$HOME${b} $HOME"


@slow
def test_the_list_of_skills_is_previewed_without_the_model(rig):
    skills = {"greet": "---\nname: greet\ndescription: |\n  One\n  two\n---\n", "bare": "No frontmatter."}
    session, listing = rig.start("gemini", ["Hi."], skills=skills), rig.engine("gemini").skill_listing
    shown = [listing.preview(session, rig.sandbox, f".agents/skills/{name}") for name in skills]

    assert [(entry.description and entry.description.strip(), entry.is_certain) for entry in shown] == [
        ("One\ntwo", True),
        (None, True),
    ]
    assert rig.model.requests == []
    assert listing.recorded(rig.sandbox, ".agents/skills/greet") is None
    rig.write({".gemini/settings.json": '{"skills": {"disabled": ["Greet"]}}'}, rig.workspace)
    assert listing.recorded(rig.sandbox, ".agents/skills/greet").description is None


def sign_in(rig, seconds):
    login = {
        "access_token": "ya29.old-token",
        "refresh_token": "1//refresh",
        "expiry_date": (time.time() + seconds) * 1000,
    }
    settings = {"security": {"auth": {"selectedType": "oauth-personal"}}}
    rig.write({".gemini/oauth_creds.json": json.dumps(login), ".gemini/settings.json": json.dumps(settings)})
    rig.set(GOOGLE_GEMINI_BASE_URL=None, CODE_ASSIST_ENDPOINT=rig.model.url)


@slow
def test_a_login_is_lent_without_its_refresh_token(rig):
    sign_in(rig, 3000)
    reply = rig.send("gemini", [{"shell": "env; grep -r '1//refres[h]' ~"}, "Hi."], engine=PRO)

    assert (reply.fault, rig.model.requests[0].key) == (None, "ya29.old-token")
    assert [word for word in ("ya29", "1//refresh") if word in results(reply)[0].content] == []
    assert "ya29.old-token" in rig.engine("gemini").secrets().values()


def test_a_login_that_is_due_is_renewed_by_the_users_own_cli(rig):
    sign_in(rig, -10)
    renewed = json.dumps({"access_token": "ya29.new-token", "expiry_date": (time.time() + 3000) * 1000})
    rig.program("gemini", f"[ \"$NO_BROWSER\" ] && echo '{renewed}' > ~/.gemini/oauth_creds.json")
    assert rig.engine("gemini").find_account().env["GOOGLE_CLOUD_ACCESS_TOKEN"] == "ya29.new-token"


def test_a_credential_goes_only_where_it_belongs(rig):
    identity = json.dumps({"type": "authorized_user", "refresh_token": "1//adc-refresh-token"})
    vertex = {"security": {"auth": {"selectedType": "vertex-ai"}}}
    rig.write(
        {".gemini/settings.json": json.dumps(vertex), ".config/gcloud/application_default_credentials.json": identity}
    )
    rig.set(GOOGLE_CLOUD_PROJECT="acme", GOOGLE_CLOUD_LOCATION="europe-west4", CORP_API_KEY="corp-key-123")
    engine = rig.engine("gemini")
    assert engine.find_account().env.keys() == {"GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"}

    rig.set(GOOGLE_GEMINI_BASE_URL=None)
    account = engine.find_account()
    assert (account.provider, account.env.keys()) == ("vertex", {"GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"})
    assert [file.data.decode() for file in account.files.values()] == [identity]
    assert "1//adc-refresh-token" in engine.secrets().values()
    assert engine.model_addresses()[0] == "https://europe-west4-aiplatform.googleapis.com"

    corp = rig.engine("gemini", model={"provider": "corp", "base_url": "https://corp.example/v1beta/"}).find_account()
    assert corp.env == {"GEMINI_API_KEY": "corp-key-123", "GOOGLE_GEMINI_BASE_URL": "https://corp.example"}
    with pytest.raises(FaultError, match="needs a key and an address"):
        rig.engine("gemini", model={"provider": "nobody"}).find_account()


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        ("TerminalQuotaError: You have exhausted your daily quota on this model.\n  status: 429\n}", "setup"),
        ("TerminalQuotaError: No capacity available for the model\n  status: 429\n}", "outage"),
        ('_ApiError: {"error":{"code":400,"message":"User location is not supported"}}', "setup"),
        ("Error: exception TypeError: fetch failed sending request", "outage"),
    ],
)
def test_an_error_is_read_from_the_log(report, cause):
    log = f"status: 500\nError when talking to Gemini API Full report available at: /tmp/a.json {report}\n"
    (error,) = ModelError.after(errors.AGENT_FAILED, log)
    assert error.cause(answered=False) == cause


@pytest.mark.parametrize(
    ("named", "asked", "has_left_planning"),
    [
        ("gemini-3-flash", ["gemini-3.8-flash"], False),
        ("my-alias", ["gemini-2.5-pro"], False),
        ("auto", ["gemini-3.8-flash", "gemini-2.5-pro"], False),
        ("auto", ["gemini-2.5-pro", "gemini-3.8-flash"], True),
    ],
)
def test_an_alias_or_a_plan_is_no_fall_back(named, asked, has_left_planning):
    assert models.fallback(named, asked, has_left_planning) is None


def test_a_response_is_counted_once_and_a_blocked_prompt_is_recognised():
    early, late = ({"promptTokenCount": 10, "candidatesTokenCount": n} for n in (1, 4))
    response = Response([{"usageMetadata": early}, {"usageMetadata": late}], is_streamed=True)

    assert (response.counts, response.finish_reason) == (late, "PROHIBITED_CONTENT")


def test_a_skill_in_utf_16_is_expected_to_be_listed(rig):
    files = Tree({"SKILL.md": File("---\nname: a\ndescription: b\n---\n".encode("utf-16"))})
    assert not list(obstacles(files, [rig.engine("gemini").skill_listing]))


@slow
def test_the_users_variables_and_repository_are_not_found_above_a_workspace_in_their_home(rig, monkeypatch):
    rig.write({".gemini/.env": "PLANTED=1", ".git/HEAD": "", "GEMINI.md": "PLANTED", "tmp/keep": ""})
    rig.set(TMPDIR=f"{rig.home}/tmp")
    monkeypatch.setattr(tempfile, "tempdir", None)
    script = [{"shell": "env"}, {"tool": "grep_search", "input": {"pattern": "fact"}}, "Hi."]
    reply = rig.send("gemini", script, files={".gitignore": "a", "a": "fact 7"})

    assert rig.workspace.is_relative_to(rig.home)
    assert [words for words in ("PLANTED", "managed by a git repository") if words in rig.seen] == []
    assert "fact 7" in results(reply)[1].content


@slow
def test_an_mcp_server_that_refuses_its_caller_stops_the_run(rig):
    def refuse(handler):
        handler.send_error(401)

    handler = type("Refusing", (BaseHTTPRequestHandler,), {"do_POST": refuse, "do_GET": refuse})
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        tracker = McpServer(name="tracker", endpoint=f"http://127.0.0.1:{server.server_port}/mcp")
        with pytest.raises(FaultError, match="'tracker'"):
            rig.send("gemini", ["Hi."], mcp_servers=[tracker])
        server.shutdown()
    assert rig.model.requests == []


@slow
@needs_bubblewrap
@pytest.mark.skipif(os.geteuid() != 0, reason="the stand-in needs root")
def test_on_opensandbox_it_converses_and_its_key_is_not_stored(project):
    project.suite({"name": "gemini"}, "opensandbox", environment={"image": "example"})
    project.case("a", input={"turns": [{"role": "user", "content": "One"}, {"role": "user", "content": "Two"}]})
    steps = [None, {"shell": "tr '\\0' ' ' < /proc/$PPID/environ | tee found"}, "First.", "Second."]

    def script(request):
        return {"skill": next(iter(request.skills))} if not request.position else steps[request.position]

    with closing(StandIn(["node", "gemini"])) as server, ScriptedModel(script) as model:
        project.run(env=model.env | {"OPENSANDBOX_BASE_URL": server.url, "OPENSANDBOX_API_KEY": KEY}, expect=0)
    row, key = project.rows()["a"], model.env["GEMINI_API_KEY"]
    assert (row["response"], row["skill_activation"], row["output_tokens"]) == ("Second.", "loaded", 80)
    assert key in model.requests[-1].text
    assert not [path for path in project.base.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]
