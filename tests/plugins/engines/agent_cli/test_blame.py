"""Whose fault it is when a turn does not finish."""

import json
import shutil
import socket

import pytest

from skilled.errors import SkilledError
from skilled_plugins.engines.agent_cli import turn
from support.agents import AGENTS, all_agents, both_agents, delegates, delegating_agents, needs_claude, needs_codex

COMMANDS = {name: row.program for name, row in AGENTS.items()}
TOO_LONG = {"code": "context_length_exceeded", "message": "prompt is too long: 300000 tokens > 200000 maximum"}
NO_MONEY = {
    "claude_code": {"status": 400, "error": {"message": "Your credit balance is too low"}},
    "codex": {"status": 429, "error": {"type": "insufficient_quota", "code": "insufficient_quota"}},
}


@all_agents
@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({"status": 401}, "setup"),
        ({"status": 404}, "setup"),
        ({"status": 400, "error": {"message": "The 'x' model is not supported"}}, "setup"),
        ({"status": 429}, "outage"),
        ({"status": 500}, "outage"),
        ({"cut": True}, "outage"),
        ({"status": 400}, "infrastructure"),
    ],
)
def test_a_refusal_by_the_model_is_never_the_agents_fault(rig, agent, step, cause):
    reply = rig.send(agent, [step])
    assert (reply.fault.cause, reply.final_message, reply.model) == (cause, "", None)
    assert (reply.usage.status, reply.usage.cost_usd) == ("reported", 0) or "cut" in step
    assert len({request.model for request in rig.model.requests}) == 1, "it fell back to another model"
    assert len(rig.model.requests) <= 6


@both_agents
def test_an_account_with_no_money_stops_the_run(rig, agent):
    assert rig.send(agent, [NO_MONEY[agent]]).fault.cause == "setup"


@all_agents
def test_filling_the_context_is_the_agents_fault(rig, agent):
    assert rig.send(agent, [{"status": 400, "error": TOO_LONG}]).fault.cause == "agent"


@all_agents
def test_nobody_listening_is_an_outage(rig, agent):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        assert rig.send(agent, ["Hi."], engine={"model": {"base_url": url}}).fault.cause == "outage"


@all_agents
def test_a_blip_is_ridden_out_and_an_answer_about_rate_limits_stands(rig, agent):
    answer = "API Error: 429 rate limit exceeded means that you should wait."
    steps = iter([{"shell": "true"}, {"status": 503}, answer])
    reply = rig.send(agent, lambda _: next(steps))
    assert (reply.fault, reply.final_message, reply.usage.input_tokens) == (
        None,
        answer,
        2 * AGENTS[agent].input_tokens,
    )


@delegating_agents
def test_a_subagents_outage_spoils_the_trial(rig, agent):
    script = delegates(agent, lambda _: {"status": 429, "headers": {"x-should-retry": "false"}}, "I gave up.")
    assert rig.send(agent, script).fault.cause == "outage"


@all_agents
def test_a_timeout_keeps_what_was_spent_and_done(rig, agent):
    script = [{"text": "Waiting.", "shell": "touch begun; sleep 100"}, {"sleep": 100}]
    reply = rig.time_out(agent, script, lambda _: (rig.workspace / "begun").exists())
    assert reply.fault.cause == "timeout"
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (AGENTS[agent].input_tokens, 20)
    assert (reply.final_message, reply.transcript[1].tool_call.name) == ("Waiting.", "Bash")
    assert reply.exit_code != 0


@both_agents
def test_a_model_that_never_answers_is_missing_data(rig, agent, monkeypatch):
    monkeypatch.setattr(turn, "SILENT_SECONDS", 1)
    reply = rig.send(agent, [{"sleep": 100}], timeout=1)
    assert (reply.fault.cause, reply.activation) == ("infrastructure", "unknown")


@needs_claude
def test_a_cut_stream_that_ends_in_an_empty_success_is_not_graded(rig):
    steps = iter([{"cut": True}])
    assert rig.send("claude_code", lambda _: next(steps, "")).fault.cause == "infrastructure"


@needs_codex
@pytest.mark.parametrize(("prompt", "reason"), [("x" * 2**21, "1048576"), (" ", "No prompt")], ids=["long", "blank"])
def test_a_prompt_that_codex_refuses_concerns_that_trial_alone(rig, prompt, reason):
    fault = rig.send("codex", ["Hi."], prompt=prompt).fault
    assert (fault.cause, reason in fault.message) == ("infrastructure", True)


def wrap(rig, agent, script):
    """Stand between the engine and the real CLI, for what the CLI will not do on demand."""
    rig.program(COMMANDS[agent], script.replace("REAL", f'{shutil.which(COMMANDS[agent])} "$@"'))


@all_agents
def test_a_cli_that_never_exits_is_ended_and_its_result_graded(rig, agent, monkeypatch):
    monkeypatch.setattr(turn, "GRACE_SECONDS", 0.1)
    wrap(rig, agent, "echo 'A banner'; echo '[1]'; REAL; [ $1 = --version ] || exec sleep 1000")
    reply = rig.send(agent, ["Hi."], timeout=1000)
    assert (reply.fault, reply.exit_code, reply.final_message) == (None, 0, "Hi.")


@all_agents
@pytest.mark.parametrize(("code", "cause"), [(0, "agent"), (7, "crash")])
def test_without_the_final_event_the_turn_is_an_error(rig, agent, code, cause):
    wrap(rig, agent, f"""REAL | grep -v '{AGENTS[agent].last_event}'; exit {code}""")
    reply = rig.send(agent, ["Hi."])
    assert (reply.fault.cause, reply.final_message, reply.usage.status) == (cause, "Hi.", "partial")


@needs_claude
def test_a_fallback_that_happens_all_the_same_is_reported(rig):
    wrap(rig, "claude_code", "unset CLAUDE_CODE_NO_MODEL_FALLBACK; REAL")
    reply = rig.send("claude_code", lambda ask: {"status": 404} if ask.model == rig.model.requests[0].model else "Hi.")
    wanted, served = rig.model.requests[0].model, rig.model.requests[-1].model
    assert (reply.model, reply.warnings) == (served, [f"Claude Code fell back from {wanted} to {served}"])


@all_agents
def test_a_cli_that_refuses_its_arguments_stops_the_run(rig, agent):
    wrap(rig, agent, "REAL --no-such-flag")
    fault = rig.send(agent, ["Hi."]).fault
    assert (fault.cause, "such-flag" in fault.message) == ("setup", True)


@pytest.mark.parametrize("agent", COMMANDS)
def test_endless_output_is_cut_off(rig, agent, monkeypatch):
    monkeypatch.setattr(turn, "MAX_STREAM_BYTES", 2**20)
    rig.program(COMMANDS[agent], f"exec yes {'x' * 1000}")
    fault = rig.send(agent, ["Hi."], engine={"kwargs": {"bypass_sandbox": True}}).fault
    assert (fault.cause, "1 MiB" in fault.message) == ("agent", True)


def test_an_event_of_an_unknown_shape_is_missing_data(rig):
    rig.program("claude", f"echo '{json.dumps({'type': 'assistant', 'message': 3})}'")
    assert rig.send("claude_code", ["Hi."]).fault.cause == "infrastructure"


@pytest.mark.parametrize("agent", COMMANDS)
def test_a_missing_cli_names_the_install_command(rig, agent):
    rig.environment = {"env": {"PATH": str(rig.home)}}
    with pytest.raises(SkilledError, match=r"is not installed.*npm install -g \S+@9\.2\.3"):
        rig.engine(agent, version="9.2.3").check(rig.open())


@all_agents
def test_the_check_calls_no_model_and_holds_to_an_exact_version(rig, agent):
    applied = rig.engine(agent, model={"name": "m"}).check(rig.open())
    assert (applied.model, rig.model.requests) == ("m", [])
    assert rig.engine(agent, version=applied.version).check(rig.sandbox).version == applied.version
    with pytest.raises(SkilledError, match=f"engine.version is 0.0.1, but .* {applied.version} is installed"):
        rig.engine(agent, version="0.0.1").check(rig.sandbox)
