"""The `chat` engine's keys, its account of failures, and what it sends of a Skill."""

import socket

import pytest

from skilled.contract.evidence import FaultError
from skilled.contract.tree import File, Tree
from skilled.errors import SkilledError
from skilled.plugin import Task
from skilled.run.executor import AbsentSandbox
from skilled.testing.sandbox import opened
from skilled_plugins.engines.chat import Chat, session
from support.agents import ScriptedModel
from support.grading import host, tree

AT_ONCE = {"retry-after": "0"}
PRICES = {"prices": {"small": {"input": 1, "output": 5}}}
both_protocols = pytest.mark.parametrize("provider", ["anthropic", "openai"])


@pytest.fixture
def model(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    with ScriptedModel() as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield model


def reply(engine, message="Hello", timeout=30):
    return engine.start(AbsentSandbox(), Task("case")).send(message, timeout)


@both_protocols
def test_a_suites_own_address_gets_no_key_that_was_set_for_another(model, provider):
    with ScriptedModel([{"status": 401}]) as other:
        engine = Chat(model={"provider": provider, "name": "small", "base_url": f"{other.url}/v1"})
        (warning,) = engine.check(AbsentSandbox()).warnings
        fault = reply(engine).fault
        reply(Chat(model={"name": f"{provider}/small", "base_url": f"{other.url}/v1"}))
    assert [(request.key, request.model) for request in other.requests] == [("", "small"), ("", f"{provider}/small")]
    assert f"{provider.upper()}_API_KEY is not sent to {other.url}" in warning
    assert (fault.cause, warning in fault.message) == ("setup", True)
    reply(Chat(model={"provider": provider, "name": "small", "base_url": f"{model.url}/v1/"}))
    assert model.requests[0].key == f"scripted-{provider}-key"


def test_a_redirect_is_not_followed(model):
    with ScriptedModel() as other:
        model.follow([{"status": 307, "headers": {"location": f"{other.url}/v1/messages"}}])
        assert (reply(Chat(model="anthropic/small")).fault.cause, other.requests) == ("setup", [])


def test_another_provider_has_its_own_key_and_address(model, monkeypatch):
    monkeypatch.setenv("MY_LAB_API_KEY", "the-labs-key")
    engine = Chat(model={"name": "my-lab/team/small", "effort": "low"}, kwargs={"max_tokens": 9, "body": {"seed": 1}})
    with pytest.raises(SkilledError, match="Set MY_LAB_BASE_URL"):
        engine.check(AbsentSandbox())
    monkeypatch.setenv("MY_LAB_BASE_URL", f"{model.url}/lab?version=2")
    reply(engine)
    (request,) = model.requests
    assert (request.key, request.path) == ("the-labs-key", "/lab/chat/completions?version=2")
    del request.body["messages"]
    assert request.body == {"model": "team/small", "max_tokens": 9, "reasoning_effort": "low", "seed": 1}
    assert not engine.capabilities.takes_pictures


@pytest.mark.parametrize(
    ("named", "words"),
    [
        ({}, "no default model"),
        ({"name": "sonnet"}, "who serves 'sonnet'"),
        ({"name": "small", "base_url": "localhost:8080"}, "http://"),
    ],
    ids=str,
)
def test_a_model_that_cannot_be_found_is_refused_by_the_check(model, named, words):
    with pytest.raises(SkilledError, match=words):
        Chat(model=named).check(AbsentSandbox())


@both_protocols
@pytest.mark.parametrize(
    ("step", "cause", "cost"),
    [
        ({"status": 404}, "setup", 0),
        ({"status": 429, "error": {"code": "insufficient_quota", "message": "pay"}}, "setup", 0),
        ({"status": 503, "headers": AT_ONCE}, "outage", 0),
        ({"status": 400, "error": {"code": "context_length_exceeded"}}, "infrastructure", 0),
        ({"text": "I", "stop": "max_tokens"}, "agent", "some"),
        ({"text": "I", "stop": "refusal"}, "infrastructure", "some"),
        ({"text": " \n"}, "infrastructure", "some"),
        ({"text": "Hello", "cut": True}, "infrastructure", None),
        ({"text": "Hello", "usage": None}, None, None),
    ],
    ids=str,
)
def test_whose_fault_it_is_and_what_it_cost(model, provider, step, cause, cost):
    model.follow([step])
    said = reply(Chat(model=f"{provider}/small", kwargs=PRICES))
    assert (said.fault and said.fault.cause, said.usage.cost_usd and "some") == (cause, cost)


def test_a_blip_is_waited_out_and_is_not_the_agents_time(model):
    model.follow([{"status": 529, "headers": {"retry-after": "0.2"}}, "Hello"])
    said = reply(Chat(model="anthropic/small", kwargs=PRICES))
    assert (said.final_message, said.fault, said.waited_seconds >= 0.2) == ("Hello", None, True)
    assert said.usage.cost_usd == pytest.approx((100 + 20 * 5 + 1000 + 300 * 1.25) / 1e6)


def test_a_server_that_is_silent_or_absent_is_not_the_skills_fault(model, monkeypatch):
    monkeypatch.setattr(session, "SILENT_SECONDS", 0.1)
    model.follow([{"sleep": 60}])
    assert reply(Chat(model="openai/small"), timeout=0.1).fault.cause == "infrastructure"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        fault = reply(Chat(model={"name": "small", "base_url": url})).fault
    assert (fault.cause, url in fault.message) == ("outage", True)


def test_a_server_that_answers_with_another_model_is_warned_of(model):
    model.follow([{"text": "Hello", "model": name} for name in ("models/Small-Q8.gguf", "tiny")])
    same, other = (reply(Chat(model="openai/small")) for _ in range(2))
    assert (same.warnings, other.model) == ([], "tiny")
    assert "asked for the model 'small', and says that 'tiny' answered" in other.warnings[0]


@pytest.mark.parametrize(
    ("tokens", "words", "cause"),
    [
        *[(2500, 2400, None), (4100, 3300, None), (1024, 900, None), (2500, 5000, "infrastructure")],
        *[(tokens, 1900, "infrastructure") for tokens in (2050, 4095, 4096)],
    ],
)
def test_a_prompt_that_the_server_cut_is_missing_data(model, tokens, words, cause):
    model.follow([{"text": "Hello", "usage": {"input": tokens, "cache_read": 0, "cache_write": 0}}])
    fault = reply(Chat(model="openai/small"), "word " * words).fault
    assert (fault and fault.cause) == cause
    assert not fault or "larger context" in fault.message


def with_skill(files, shared=()):
    engine = Chat(model="anthropic/small")
    folder = engine.skill_folder_with("greet", ["../../tools/tone.md"])
    with opened(host()) as sandbox:
        sandbox.put(sandbox.workspace, Tree({**tree(files).under(folder), **tree(dict(shared))}))
        return engine.start(sandbox, Task("case", skill_folders={"greet": folder})).send("Hello", 30)


def test_the_model_is_sent_the_text_files_that_the_skill_leads_to(model):
    body = (
        "See [forms](./docs/forms.md#top), `${CLAUDE_SKILL_DIR}/rates.csv`, examples/ and ../../tools/tone.md.\r\n"
        "Read my notes.txt and 规则.md里的内容. Run scripts/fill.py, and use logo.png."
    )
    sent = ["docs/deeper.md", "rates.csv", "examples/one.txt", "my notes.txt", "规则.md"]
    unsent = ["LICENSE.txt", "README.md", "scripts/fill.py"]
    files = {name: f"TEXT OF {name}" for name in (*sent, *unsent)} | {
        "SKILL.md": f"\ufeff---\r\nname: greet\r\nlicense: in LICENSE.txt\r\n---\r\n{body}",
        "docs/forms.md": File("Go on to deeper.md.".encode("utf-16")),
        "logo.png": File(b"\x89PNG\0"),
    }
    said = with_skill(files, {".skills/tools/tone.md": "TEXT OF tone", "elsewhere.md": "TEXT OF elsewhere"})
    (request,) = model.requests
    assert sorted(line[8:] for line in request.text.splitlines() if "TEXT OF" in line) == sorted([*sent, "tone"])
    assert said.warnings == [
        "the model has no tools, so it could not use these files of greet: logo.png, scripts/fill.py"
    ]
    assert "cache_control" in request.body["system"][0]


def test_a_skill_past_the_limit_stops_the_run_unpaid(model):
    with pytest.raises(FaultError, match=r"with big\.md.*over the limit") as raised:
        with_skill({"SKILL.md": "Read big.md.", "big.md": "x" * 2**20})
    assert (raised.value.fault.cause, model.requests) == ("setup", [])
