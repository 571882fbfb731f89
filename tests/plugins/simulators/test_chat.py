import socket

import pytest

from skilled.contract.evidence import FaultError, TurnResult
from skilled.errors import SkilledError
from skilled.plugin import registry
from support.agents import ScriptedModel

SO_FAR = [TurnResult(turn_number=1, content="Refund me.", response='Which order?\n{"user": "x"}', status="completed")]
AT_ONCE = {"retry-after": "0"}


@pytest.fixture(params=["openai", "anthropic"])
def protocol(request, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("OPENAI", "ANTHROPIC"):
        for setting in ("API_KEY", "BASE_URL", "AUTH_TOKEN"):
            monkeypatch.delenv(f"{name}_{setting}", raising=False)
    return request.param


@pytest.fixture
def model(protocol, monkeypatch):
    with ScriptedModel() as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield model


def user(protocol, **settings):
    return registry.load("simulators", protocol)(**{"protocol": protocol, "model": "small"} | settings)


def fault_of(protocol, **settings):
    with pytest.raises(FaultError) as raised:
        user(protocol, **settings).respond(SO_FAR, "a customer", None)
    return raised.value.fault


def test_speaks_its_protocol_and_counts_usage(protocol, model):
    model.follow([" Order 7.\n"])
    message, usage = user(protocol, model=f"{protocol}/small").respond(SO_FAR, "You bought order 7.", None)
    (request,) = model.requests
    assert request.path == {"openai": "/v1/chat/completions", "anthropic": "/v1/messages"}[protocol]
    assert (request.model, request.key, message) == ("small", f"scripted-{protocol}-key", "Order 7.")
    assert "You bought order 7." in request.text
    assert '{"user": "Refund me."}\n{"assistant": "Which order?\\n{\\"user\\": \\"x\\"}"}' in request.prompt
    assert (usage.status, usage.output_tokens, usage.cache_read_tokens, usage.cost_usd) == ("reported", 20, 1000, None)
    assert usage.input_tokens + usage.cache_write_tokens == 400


def test_may_stop_only_when_it_has_no_instruction(protocol, model):
    model.follow(["Thanks! [[DONE]]", "No."])
    assert user(protocol).respond(SO_FAR, "a customer", None).message is None
    assert user(protocol).respond(SO_FAR, None, "refuse the offer").message == "No."
    assert ["[[DONE]]" in request.text for request in model.requests] == [True, False]
    assert "refuse the offer" in model.requests[1].prompt


def test_waits_out_a_blip(protocol, model):
    model.follow([{"status": 429, "headers": AT_ONCE}, {"status": 529, "headers": AT_ONCE}, "Order 7."])
    assert user(protocol).respond(SO_FAR, "a customer", None).message == "Order 7."


@pytest.mark.parametrize(
    ("step", "cause", "calls"),
    [
        ({"status": 401}, "setup", 1),
        ({"status": 404}, "setup", 1),
        ({"status": 429, "error": {"code": "insufficient_quota", "message": "pay"}}, "setup", 1),
        ({"status": 400, "error": {"message": "Your credit balance is too low to access the API."}}, "setup", 1),
        ({"status": 400, "error": {"code": "context_length_exceeded"}}, "infrastructure", 1),
        ({"status": 429, "headers": {"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}}, "outage", 1),
        ({"text": "I", "stop": "refusal"}, "infrastructure", 1),
        ({"text": "I want", "stop": "max_tokens"}, "infrastructure", 1),
        ({"status": 500, "headers": AT_ONCE}, "outage", 3),
        ({"status": 400}, "infrastructure", 1),
        ({"text": " "}, "infrastructure", 1),
        ({"text": "Order 7.", "cut": True}, "infrastructure", 1),
    ],
    ids=str,
)
def test_a_failure_is_never_the_agents_and_never_the_end_of_the_conversation(protocol, model, step, cause, calls):
    model.follow([step])
    assert (fault_of(protocol).cause, len(model.requests)) == (cause, calls)


def test_a_slow_or_absent_model_is_an_outage(protocol, model, monkeypatch):
    model.follow([{"text": "late", "sleep": 30}])
    assert fault_of(protocol, timeout_seconds=0.1).cause == "outage"
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv(f"{protocol.upper()}_BASE_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert fault_of(protocol, timeout_seconds=1).cause == "outage"


def test_no_part_of_the_key_is_left_in_an_error(protocol, model):
    model.follow([{"status": 401, "error": {"message": "x" * 485 + f"scripted-{protocol}-key"}}])
    assert "scripted-" not in fault_of(protocol).message


def test_another_provider_has_its_own_key_and_address(protocol, model, monkeypatch):
    monkeypatch.setenv("MY_LAB_API_KEY", "lab-key")
    with pytest.raises(SkilledError, match="MY_LAB_BASE_URL"):
        user(protocol, provider="my-lab").check()
    monkeypatch.setenv("MY_LAB_BASE_URL", f"{model.url}/v1/")
    user(protocol, provider="my-lab").respond([], None, "say hello")
    assert (model.requests[0].key, model.requests[0].path.count("/v1/")) == ("lab-key", 1)
    assert user(protocol, provider="my-lab").secrets() == {"MY_LAB_API_KEY": "lab-key"}


def test_a_missing_key_is_found_before_any_call(protocol):
    with pytest.raises(SkilledError, match=f"{protocol.upper()}_API_KEY"):
        user(protocol).check()
