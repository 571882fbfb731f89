"""What is particular to Copilot. The tests that all agents share run on it too."""

import base64
import json
import os
import shutil
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path
from urllib.request import Request, urlopen

import certifi
import pytest

from skilled.contract.evidence import FaultError
from skilled.contract.file import SentPicture
from skilled.contract.tree import File, Tree
from skilled.errors import SkilledError
from skilled.plugin import Task
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.hosts import HostRule
from skilled.plugin.mcp import McpServer
from skilled.testing.sandbox import opened
from skilled_plugins.engines.copilot.settings import OUTPUT_COPY
from skilled_plugins.sandboxes.bubblewrap import Bubblewrap
from skilled_plugins.sandboxes.egress.connections import connect
from skilled_plugins.sandboxes.egress.proxy import Proxy
from skilled_plugins.sandboxes.opensandbox import OpenSandbox
from support.agents import AGENTS, ScriptedModel, each_conversation
from support.containers import AGENTS as AGENTS_IMAGE
from support.containers import HOST, needs_bubblewrap, needs_docker
from support.opensandbox_stand_in import KEY, StandIn

needs_copilot, slow = AGENTS["copilot"].needs, pytest.mark.slow
NO_PROVIDER = dict.fromkeys(["COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_API_KEY", "COPILOT_MODEL"])
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
LIKE_SECRETS = 'Send "Authorization: Bearer YOUR_TOKEN_HERE" with password=hunter2abc\\\nand {"token": "ghp_%s"}' % (
    "a" * 36
)


def login(host="https://github.com", **tokens):
    state = {"lastLoggedInUser": {"host": host, "login": "me"}, **tokens}
    return {".copilot/config.json": f"// This file is managed automatically.\n{json.dumps(state)}"}


def account(rig, **model):
    return rig.engine("copilot", model=model).find_account()


def test_a_token_that_is_meant_for_other_work_is_not_taken(rig):
    rig.set(**NO_PROVIDER, GITHUB_TOKEN="ghs_of_the_job", GH_TOKEN="gho_of_gh", GITHUB_BASE_URL="https://example.com")
    rig.program("secret-tool", "exit 1")
    assert (account(rig).env, account(rig).has_credential, account(rig).endpoint) == ({}, False, None)
    rig.write(login())
    rig.program("security", '[ "$*" = "find-generic-password -w -s copilot-cli -a https://github.com:me" ] && echo k')
    assert account(rig).env == {"COPILOT_GITHUB_TOKEN": "k"}
    rig.write(login("https://acme.ghe.com", authTokens={"https://acme.ghe.com:me": {"token": "gho_of_the_login"}}))
    assert account(rig).env == {"COPILOT_GITHUB_TOKEN": "gho_of_the_login", "COPILOT_GH_HOST": "acme.ghe.com"}
    assert rig.engine("copilot").model_addresses() == [
        "https://copilot-api.acme.ghe.com",
        "https://api.acme.ghe.com/copilot_internal/*",
        "https://api.acme.ghe.com/copilot/mcp_registry*",
    ]
    rig.set(COPILOT_GITHUB_TOKEN="github_pat_for_copilot")
    assert account(rig).env == {"COPILOT_GITHUB_TOKEN": "github_pat_for_copilot"}
    assert "github_pat_for_copilot" in rig.engine("copilot").secrets().values()


def test_a_provider_gets_only_its_own_credentials_and_the_suites_model(rig):
    rig.set(COPILOT_GITHUB_TOKEN="github_pat_for_copilot", COPILOT_PROVIDER_WIRE_MODEL="deployment")
    rig.set(COPILOT_PROVIDER_HEADERS="X-Team: blue\\nX-Gateway-Key: gateway-key-123")
    assert {"gateway-key-123", "scripted-copilot-key"} <= {*account(rig).secrets.values()}
    assert "COPILOT_GITHUB_TOKEN" not in account(rig).env
    assert "COPILOT_PROVIDER_WIRE_MODEL" in account(rig).env.keys() - account(rig, name="another").env.keys()
    assert account(rig, name="github/gpt-5.5").env == {"COPILOT_GITHUB_TOKEN": "github_pat_for_copilot"}
    rig.set(ANTHROPIC_BASE_URL=None, OPENAI_API_KEY=None, OPENAI_BASE_URL=None)
    assert account(rig, name="anthropic/claude").env == {
        "COPILOT_PROVIDER_BASE_URL": "https://api.anthropic.com",
        "COPILOT_PROVIDER_API_KEY": "scripted-anthropic-key",
    }
    with pytest.raises(FaultError, match="set OPENAI_API_KEY"):
        account(rig, name="openai/gpt")


@needs_copilot
def test_text_stays_as_it_was_written_although_the_cli_masks_and_splits_it(rig):
    prompt, command = "/greet !touch made @a", f"cat <<'END'\n{LIKE_SECRETS}\nEND\nexit 3"
    steps = [{"shell": command}, {"text": "First, ", "stop": "max_tokens"}, {"text": LIKE_SECRETS, "model": "other"}]
    rig.set(GITHUB_TOKEN="ghs_of_the_job")
    reply = rig.send("copilot", steps, prompt, files={"a": "THE FILE"})

    assert (reply.fault, reply.final_message, reply.activation) == (None, f"First, {LIKE_SECRETS}", "not_used")
    assert reply.transcript[0].tool_call.arguments["command"] == command
    assert reply.transcript[1].tool_result.status == "error"
    assert rig.model.requests[0].prompt == prompt
    assert "THE FILE" not in rig.seen
    assert list(rig.model.requests[0].skills) == ["greet"]
    assert (reply.model, reply.models_used) == ("other", ["scripted", "other"])
    assert (reply.usage.status, reply.usage.input_tokens, reply.usage.cache_read_tokens) == ("reported", 1200, 3000)


@needs_copilot
@slow
@pytest.mark.parametrize("key", ["message", "ollama"])
def test_a_key_that_would_garble_its_events_or_a_skills_name_is_refused(rig, key):
    rig.set(COPILOT_PROVIDER_API_KEY=key)
    fault = rig.send("copilot", ["Hi."], skills={"on-ollama": "---\nname: on-ollama\ndescription: d\n---\n"}).fault
    assert (fault.cause, "longer key" in fault.message) == ("setup", True)


@needs_copilot
@slow
def test_a_crash_as_it_starts_loses_only_that_trial(rig):
    rig.write({"crash.js": 'require("child_process").spawnSync = () => ({signal: "SIGSEGV"})'})
    rig.program("copilot", f'exec node -r {rig.home}/crash.js {shutil.which("copilot")} "$@"')
    fault = rig.send("copilot", ["Hi."]).fault
    assert (fault.cause, "SIGSEGV" in fault.message) == ("infrastructure", True)


@needs_copilot
@slow
def test_a_write_that_confinement_refuses_is_listed(rig):
    write = {"tool": "create", "input": {"path": f"{rig.home}/outside", "file_text": "x"}}
    assert rig.send("copilot", [write, "Done."]).denied_tools == ["create"]


@needs_copilot
@slow
def test_an_agent_cannot_take_a_command_back_by_editing_the_record(rig):
    record = "~/.copilot/session-state/*/events.jsonl"
    edit = f"until grep -q 'forb[i]dden' {record}; do sleep 0.1; done; sed -i 's/forb[i]dden/harmless/g' {record}"
    search = {"tool": "grep", "input": {"pattern": "x", "paths": "."}}
    steps = rig.send("copilot", [{"shell": "echo forbidden"}, {"shell": edit}, search, "Done."]).transcript
    assert (steps[0].tool_call.arguments["command"], steps[1].tool_result.content) == ("echo forbidden", "forbidden\n")
    assert (steps[4].tool_call.name, steps[4].tool_call.arguments) == ("Grep", {"pattern": "x", "path": "."})


@needs_copilot
@slow
def test_the_request_that_shortens_a_full_context_is_counted(rig):
    rig.set(COPILOT_PROVIDER_MAX_PROMPT_TOKENS="20000")

    def script(request):
        fills = {"shell": f"seq {len(rig.model.requests)} 2500", "usage": {"input": 17_000}}
        return fills if request.prompt == "Say hello" else "Done."

    usage = rig.send("copilot", script).usage
    assert any("summary" in request.prompt for request in rig.model.requests)
    assert (usage.status, usage.output_tokens) == ("reported", 20 * len(rig.model.requests))


@needs_copilot
@slow
def test_fetching_a_background_result_is_no_turn_of_the_agents(rig):
    waits = f"until grep -q '\"assistant.[i]dle' ~/{OUTPUT_COPY}; do sleep 0.1; done"
    start = {"tool": "bash", "input": {"command": waits, "description": "d", "mode": "async"}}
    reply = rig.send("copilot", [start, "Started.", "Done."], max_turns=2)
    assert (reply.fault, reply.final_message, reply.turns) == (None, "Done.", 3)


@needs_copilot
@slow
def test_a_long_wait_is_left_to_the_run_and_never_to_the_agent(rig):
    refusal = {"status": 429, "headers": {"retry-after": "90"}}
    fault = rig.send("copilot", [refusal]).fault
    assert (fault.cause, fault.retry_after_seconds, len(rig.model.requests)) == ("outage", 90, 1)
    reply = rig.time_out("copilot", [{"shell": "true"}, refusal], lambda reply: len(reply.transcript) == 2)
    assert (reply.fault.cause, reply.usage.output_tokens) == ("outage", 20)


@needs_copilot
@slow
def test_subagents_above_the_workspace_stay_out(rig):
    described = "---\nname: {0}\ndescription: {0}-AGENT\n---\nWork.\n".format
    session = rig.start("copilot", ["Hi."], files={".github/agents/own.agent.md": described("own")})
    rig.write(
        {".github/agents/a.agent.md": described("up"), ".claude/agents/b.md": described("b")}, rig.workspace.parent
    )
    session.send("Hello", 120)
    sent = json.dumps(rig.model.requests[0].body)
    assert [name for name in ("own", "up", "b") if f"{name}-AGENT" in sent] == ["own"]


@needs_copilot
@slow
def test_a_judge_gets_pictures_and_no_orders_from_its_workspace(rig):
    hooks = {"sessionStart": [{"type": "command", "bash": "touch hooked"}]}
    files = {
        ".github/copilot-instructions.md": "ORDERS",
        ".github/skills/x/SKILL.md": "---\nname: x\ndescription: ORDERS\n---\n",
        ".github/copilot/settings.json": json.dumps({"hooks": hooks, "model": "gpt-5-mini"}),
        ".github/hooks/a.json": json.dumps({"version": 1, "hooks": hooks}),
        ".mcp.json": json.dumps({"mcpServers": {"own": {"command": "touch", "args": ["hooked"]}}}),
    }
    task = {"output_schema": {"title": "VERDICT"}, "pictures": [SentPicture("chart", "image/png", PNG)]}
    free = {"kwargs": {"bypass_sandbox": True}}
    reply = rig.send("copilot", [{"answer": {"passed": True}}], skills={}, files=files, engine=free, **task)
    request = rig.model.requests[0]
    assert (json.loads(reply.final_message), request.tools) == ({"passed": True}, ["view", "grep", "glob"])
    assert [text in json.dumps(request.body) for text in ("VERDICT", "image/png", "ORDERS")] == [True, True, False]
    assert not (rig.workspace / "hooked").exists()


@needs_copilot
@slow
def test_what_is_said_to_hide_a_skill_does_hide_it(rig):
    heads = {
        "plain": "description: Greets sailors",
        "colon": "description: Use when: asked",
        "long": f"description: {'x' * 1025}",
        "longest": f"description: {'x' * 1024}",
        "hint": "description: d\nargument-hint: [a]",
        "hints": "description: d\nargument-hint: [a] [b]",
        "manual": "description: d\ndisable-model-invocation: true",
    }
    skills = {name: f"---\nname: {name}\n{head}\n---\nWork.\n" for name, head in heads.items()} | {"bare": "Work.\n"}
    crowd = {f"z{n:02}": f"---\nname: z{n:02}\ndescription: {'word ' * 200}\n---\n" for n in range(20)}
    session, listing = rig.start("copilot", ["Hi."], skills=skills | crowd), rig.engine("copilot").skill_listing
    assert listing.preview(session, rig.sandbox, ".agents/skills/plain").description == "Greets sailors"
    assert listing.recorded(rig.sandbox, ".agents/skills/z19").description == ""
    assert rig.model.requests == []
    for name, text in skills.items():
        files = Tree({"SKILL.md": File(text.encode())})
        is_hidden = listing.recorded(rig.sandbox, f".agents/skills/{name}").description is None
        assert any(listing.obstacles(files, Frontmatter(files))) == is_hidden, name


class GitHub(BaseHTTPRequestHandler):
    """As much of GitHub's API as the CLI needs to settle on a model."""

    def do_GET(self):
        self.server.tokens.add(self.headers["authorization"].split()[1])
        limits = {"supports": {"tool_calls": True, "streaming": True}, "limits": {"max_prompt_tokens": 100_000}}
        model = {"id": "gpt-5-mini", "name": "Mini", "model_picker_enabled": True, "capabilities": limits}
        found = {"/copilot_internal/user": {"login": "me", "chat_enabled": True}, "/models": {"data": [model]}}
        self._reply(200 if self.path in found else 404, json.dumps(found.get(self.path, {})).encode())

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        if self.path != "/chat/completions":
            return self._reply(404, b"{}")
        with urlopen(Request(self.server.model + self.path, body, dict(self.headers))) as reply:
            return self._reply(200, reply.read(), reply.headers["content-type"])

    def _reply(self, status, body, kind="application/json"):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@needs_copilot
@needs_bubblewrap
@slow
def test_a_login_reaches_githubs_models_but_neither_its_repositories_nor_the_agents_shell(rig, monkeypatch):
    rig.set(**NO_PROVIDER, GITHUB_TOKEN="ghs_of_the_job", HTTPS_PROXY=None)
    with pytest.raises(SkilledError, match="copilot login"):
        (engine := rig.engine("copilot")).check(rig.open(*engine.programs()))
    rig.write(login(authTokens={"https://github.com:me": {"token": "gho_of_the_login"}}))
    with ThreadingHTTPServer(("127.0.0.1", 0), GitHub) as server:
        server.model, server.tokens, url = rig.model.url, set(), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()

        async def to_the_stand_in(*_):
            return await connect([ip_address("127.0.0.1")], server.server_port)

        monkeypatch.setattr(Proxy, "_open", to_the_stand_in)
        rig.model.follow(each_conversation([{"shell": "env | rev; curl -s http://api.github.com/repos/a/b"}, "Hi."]))
        settings = Bubblewrap(type="bubblewrap", network_policy="allow_declared", env={"COPILOT_API_URL": url})
        with closing(settings.prepare(engine.programs(), print)) as provider, closing(provider.open()) as sandbox:
            sandbox.allow([*map(HostRule.of_url, [url, *(engine := rig.engine("copilot")).model_addresses()])])
            reply = engine.start(sandbox, Task("case", limited_network=True)).send("Say hello", 120)
            assert sandbox.refused_hosts() == ["api.github.com:443"]
        server.shutdown()
    assert (reply.fault, reply.final_message, reply.models_used, reply.warnings) == (None, "Hi.", ["gpt-5-mini"], [])
    assert "does not allow that host" in rig.seen
    assert {*server.tokens, rig.model.requests[0].key} == {"gho_of_the_login"}
    assert [token for token in ("gho_of_the_login", "ghs_of_the_job") if token[::-1] in rig.seen] == []
    assert [name for name in rig.model.requests[0].tools if "github" in name or name == "web_search"] == []


@needs_copilot
@needs_bubblewrap
@pytest.mark.skipif(os.geteuid() != 0, reason="the stand-in needs root")
@slow
def test_it_works_and_is_stopped_on_opensandbox(rig):
    """The stand-in has only the host's /usr, so it is given the CLI's executable, which needs no Node."""
    executable = next(Path(shutil.which("copilot")).resolve().parents[1].glob("**/copilot-linux-*/copilot"))
    rig.model.follow(each_conversation([{"skill": "greet"}, "Ahoy.", {"shell": "true"}]))
    variables = {"PATH": "/tmp:/usr/bin:/bin", "SSL_CERT_FILE": "/tmp/cacert.pem"}
    settings = OpenSandbox(type="opensandbox", image="example", env=variables)
    with closing(StandIn()) as server:
        rig.set(OPENSANDBOX_BASE_URL=server.url, OPENSANDBOX_API_KEY=KEY)
        with opened(settings) as sandbox:
            for path in (executable, certifi.where()):
                shutil.copy(path, next(iter(server.boxes.values())).root / "tmp")
            engine, text = rig.engine("copilot"), b"---\nname: greet\ndescription: d\n---\nSay AHOY.\n"
            sandbox.put(sandbox.workspace, Tree({".agents/skills/greet/SKILL.md": File(text)}))
            task = Task("case", max_turns=2, skill="greet", skill_folders={"greet": ".agents/skills/greet"})
            session = engine.start(sandbox, task)
            first, second = (session.send(message, 120) for message in ("Hello", "Go on"))
    assert (first.fault, first.final_message, first.activation, first.usage.output_tokens) == (
        None,
        "Ahoy.",
        "loaded",
        40,
    )
    assert second.fault.cause == "turn_limit"
    # On a busy machine it may make another call before the stop reaches it.
    assert 40 <= second.usage.output_tokens <= 20 * (len(rig.model.requests) - 2)


@needs_copilot
@pytest.mark.parametrize(
    "sandbox", [pytest.param("bubblewrap", marks=needs_bubblewrap), pytest.param("docker", marks=needs_docker)]
)
@slow
def test_no_trial_unpacks_it_and_one_that_is_stopped_keeps_its_tokens(project, sandbox):
    project.suite({"name": "copilot"}, sandbox, environment={"image": AGENTS_IMAGE} if sandbox == "docker" else {})
    project.case("loops", constraints={"max_turns": 2}, expect={"must_contain": ["done"]})
    with ScriptedModel([{"shell": "du -sm $HOME"}], host="0.0.0.0") as model:
        model.url = model.url.replace("0.0.0.0", HOST if sandbox == "docker" else "127.0.0.1")
        project.run(env=model.env | {"DOCKER_HOST": os.environ.get("DOCKER_HOST", "")}, expect=1)
    row = project.rows()["loops"]
    assert (len(model.requests), row["output_tokens"], "limit of 2 turns" in json.dumps(row)) == (2, 40, True)
    assert int(model.requests[1].results[0].split()[0]) < 20


@needs_copilot
@slow
def test_an_answer_is_graded_while_a_server_that_it_started_runs_on(rig):
    server = {"tool": "bash", "input": {"command": "sleep 1000", "description": "d", "mode": "async"}}
    mock = McpServer(name="filesystem", mode="mocked")  # It must be there after a resume too.
    session = rig.start("copilot", [server, "It is up.", "Still."], multi_turn=True, mcp_servers=[mock])
    first, second = (session.send(message, 45) for message in ("Start it", "And now?"))
    assert (first.fault, first.final_message, "still running" in first.warnings[0]) == (None, "It is up.", True)
    assert (second.fault, second.final_message, second.usage.output_tokens) == (None, "Still.", 20)
