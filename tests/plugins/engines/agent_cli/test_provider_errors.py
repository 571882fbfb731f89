"""What the real CLIs make of a provider's refusals and waits, and whom we blame."""

import itertools

import pytest

from skilled.plugin.pause import Pause
from skilled_plugins.engines.agent_cli import turn
from support.agents import both_agents, delegates, needs_claude, needs_codex

FORKED = {"greet": "---\nname: greet\ndescription: Greets sailors\ncontext: fork\n---\nSay AHOY.\n"}
NO_CREDIT = {"status": 400, "error": {"message": "Your credit balance is too low"}}


def wait(seconds, status=429):
    return {"status": status, "headers": {"retry-after": str(seconds)}}


def in_order(*steps):
    remaining = iter(steps)
    return lambda _: next(remaining, steps[-1])


def built_in_provider(rig):
    """Codex's own provider, which tries a WebSocket first and retries some requests without a word."""
    rig.write({".codex/config.toml": f'openai_base_url = "{rig.model.url}/v1"'})
    rig.set(OPENAI_BASE_URL=None)


@both_agents
@pytest.mark.parametrize(
    "message",
    [
        "This organization has been disabled.",
        "You have reached your specified API usage limits. You will regain access on 2031-02-01 at 00:00 UTC.",
        "You're out of extra usage. Add more and keep going.",
        "Claude Code 2.1.1 does not support this model; version 2.2.0 or newer is required.",
    ],
    ids=lambda message: message[:20],
)
def test_an_account_that_cannot_go_on_stops_the_run_also_in_the_middle_of_a_turn(rig, agent, message):
    refusal = {"status": 400, "error": {"type": "invalid_request_error", "message": message}}
    assert rig.send(agent, [{"shell": "true"}, refusal]).fault.cause == "setup"


@both_agents
def test_a_reply_that_a_safety_filter_stops_is_missing_data(rig, agent):
    reply = rig.send(agent, in_order({"text": "I was", "stop": "refusal"}, {"text": "I cannot.", "sleep": 0.5}))
    assert (reply.fault.cause, reply.warnings) == ("infrastructure", [])


@needs_codex
@pytest.mark.parametrize("status", [None, 400])
def test_a_request_that_a_safety_filter_refuses_is_missing_data(rig, status):
    reply = rig.send("codex", [{"status": status, "error": {"code": "cyber_policy", "message": "Flagged."}}])
    assert (reply.fault.cause, len(rig.model.requests)) == ("infrastructure", 1)


@both_agents
def test_an_answer_that_never_fits_the_token_limit_is_the_agents_fault(rig, agent):
    assert rig.send(agent, [{"text": "And", "stop": "max_tokens"}]).fault.cause == "agent"


@both_agents
@pytest.mark.parametrize("steps", [[wait(60)], [{"shell": "true"}, wait(600)]], ids=["at once", "for long"])
def test_a_wait_is_left_to_the_run(rig, agent, steps):
    fault, asked = rig.send(agent, steps).fault, int(steps[-1]["headers"]["retry-after"])
    assert (fault.cause, len(rig.model.requests)) == ("outage", len(steps))
    assert asked - 1 < fault.retry_after_seconds <= asked * 1.25  # Claude Code adds up to a quarter.


@both_agents
def test_a_short_wait_after_some_work_is_kept_and_holds_back_the_run(rig, agent):
    said = []
    with Pause().shared(said.append):
        reply = rig.send(agent, in_order({"shell": "true"}, wait(2), "Done."))
    assert (reply.fault, reply.final_message, len(rig.model.requests), len(said)) == (None, "Done.", 3, 1)
    assert reply.waited_seconds > 0


@both_agents
@pytest.mark.slow
def test_a_wait_after_some_work_holds_back_the_run_and_is_added_to_the_time_out(rig, agent):
    said = []
    with Pause().shared(said.append):
        reply = rig.send(agent, in_order({"shell": "true"}, wait(6), "Done."), timeout=5.5)
    assert (reply.fault, reply.final_message, len(rig.model.requests)) == (None, "Done.", 3)
    assert reply.waited_seconds > 5.9
    assert len(said) == 1


@both_agents
def test_an_outage_that_goes_on_is_never_a_time_out(rig, agent, monkeypatch):
    monkeypatch.setattr(turn, "MAX_WAITED_SECONDS", 1)
    reply = rig.send(agent, [{"shell": "true"}, {"status": 503}])
    assert (reply.fault.cause, "503" in reply.fault.message, reply.usage.input_tokens) == ("outage", True, 100)


@both_agents
def test_one_brief_outage_does_not_excuse_a_hang(rig, agent):
    steps = itertools.cycle([{"status": 529}, {"shell": "touch begun; sleep 100"}])

    def script(request):
        return {"sleep": 100} if request.position else next(steps)

    assert rig.time_out(agent, script, lambda _: (rig.workspace / "begun").exists()).fault.cause == "timeout"


@both_agents
def test_a_subagents_wait_and_its_empty_account_are_seen(rig, agent):
    assert rig.send(agent, delegates(agent, lambda _: wait(600), "I gave up.")).fault.retry_after_seconds > 599
    assert rig.send(agent, delegates(agent, lambda _: NO_CREDIT, "I gave up.")).fault.cause == "setup"


@needs_claude
@pytest.mark.parametrize("prompt", ["/greet", "Hello"])
def test_a_forked_skills_error_is_not_an_answer(rig, prompt):
    def script(request):
        return NO_CREDIT if "Say AHOY" in request.text else "Hi." if request.position else {"skill": "greet"}

    assert rig.send("claude_code", script, prompt=prompt, skills=FORKED).fault.cause == "setup"


@needs_claude
def test_a_forked_skills_wait_is_not_the_agents_time_out(rig):
    options = {"prompt": "/greet", "skills": FORKED}
    reply = rig.time_out("claude_code", [wait(50)], lambda reply: reply.fault.cause != "timeout", **options)
    assert reply.fault.cause == "outage"


@needs_claude
def test_the_answer_so_far_is_not_graded_while_a_background_subagent_waits(rig):
    spawn = {"tool": "Agent", "input": {"description": "d", "prompt": "SUBTASK", "run_in_background": True}}

    def script(request):
        return wait(50) if request.prompt == "SUBTASK" else "It is under way." if request.position else spawn

    reply = rig.time_out("claude_code", script, lambda reply: reply.final_message and reply.fault)
    assert reply.fault.cause == "outage"


@needs_codex
@pytest.mark.slow
def test_codex_may_fall_back_from_a_websocket_that_a_proxy_refuses(rig):
    built_in_provider(rig)
    rig.model.refuse_websockets(403)
    reply = rig.send("codex", ["Hi."])
    assert (reply.fault, reply.final_message) == (None, "Hi.")
    assert "Falling back" in reply.warnings[0]


@needs_codex
def test_a_wait_that_codex_does_not_announce_is_seen(rig):
    built_in_provider(rig)
    assert rig.send("codex", [wait(60, status=503)]).fault.retry_after_seconds > 59


@needs_claude
@pytest.mark.slow
def test_one_brief_outage_in_a_forked_skill_does_not_excuse_a_hang(rig):
    script = in_order({"status": 529}, {"shell": "sleep 100"})
    assert rig.send("claude_code", script, prompt="/greet", skills=FORKED, timeout=10).fault.cause == "timeout"
