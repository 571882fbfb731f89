"""The whole answer, every model that worked on it, and what is not known about it."""

import shutil

import pytest

from support.agents import both_agents, delegates, needs_claude, needs_codex


def cut_off(text):
    return {"text": text, "stop": "max_tokens"}


@needs_claude
def test_an_answer_that_goes_on_after_the_token_limit_is_one_answer(rig):
    reply = rig.send("claude_code", [{"text": "Looking.", "shell": "true"}, cut_off("Ah"), cut_off("oy, "), "sailor."])
    assert reply.final_message == "Ahoy, sailor."
    assert [each.content for each in reply.transcript if each.role == "assistant"] == ["Looking.", "Ahoy, sailor."]


@needs_claude
def test_what_came_before_a_tool_call_is_not_part_of_the_answer(rig):
    assert rig.send("claude_code", [cut_off("I will"), {"shell": "true"}, "Done."]).final_message == "Done."


@needs_codex
@pytest.mark.parametrize("last", ["Done.", ""])
def test_what_codex_sends_the_user_through_its_tools_is_part_of_the_answer(rig, last):
    tells = {"text": "Looking.", "tool": "send_message_to_user_async", "input": {"message": "The disk is full."}}
    asks = {"tool": "request_user_input_async", "input": {"questions": [{"title": "Which?", "options": ["a", "b"]}]}}
    session = rig.start("codex", [tells, asks, last, "Later."])
    assert session.send("Hello", 120).final_message == f"The disk is full.\n\nWhich?\n- a\n- b\n\n{last}".strip()
    assert session.send("a", 120).final_message == "Later."


@both_agents
def test_usage_that_the_provider_leaves_out_is_unknown(rig, agent):
    reply = rig.send(agent, [{"text": "Hi.", "usage": None}])
    assert (reply.fault, reply.usage.status, reply.usage.cost_usd) == (None, "unavailable", None)


@needs_codex
def test_usage_that_is_left_out_once_is_partial(rig):
    usage = rig.send("codex", [{"shell": "true", "usage": None}, "Hi."]).usage
    assert (usage.status, usage.input_tokens) == ("partial", 100)


@both_agents
def test_an_event_that_cannot_be_read_leaves_the_trial_unmeasured(rig, agent):
    command = {"claude_code": "claude", "codex": "codex"}[agent]
    rig.program(command, f"""{shutil.which(command)} "$@" | sed '3s/.$//'""")
    fault = rig.send(agent, ["Hi."]).fault
    assert (fault.cause, "1 of its events" in fault.message) == ("infrastructure", True)


@both_agents
def test_a_subagents_model_is_recorded(rig, agent):
    script, other = delegates(agent, lambda _: "Found.", "Done."), {"claude_code": "haiku", "codex": "gpt-5.5"}[agent]

    def with_other_model(request):
        step = script(request)
        if getattr(step, "tool", None) in ("Agent", "spawn_agent"):
            step.input |= {"model": other} | ({"fork_turns": "none"} if agent == "codex" else {})
        return step

    reply = rig.send(agent, with_other_model)
    main, second = dict.fromkeys(request.model for request in rig.model.requests)
    assert (reply.model, reply.models_used) == (main, [main, second])


@needs_claude
@pytest.mark.parametrize("prompt", ["/greet", "Hello"])
@pytest.mark.parametrize("fork", ["context: fork\n", ""], ids=["forked", "inline"])
def test_the_model_that_a_skill_asks_for_is_recorded(rig, prompt, fork):
    def script(request):
        return "Hi." if request.position or "Say AHOY" in request.text else {"skill": "greet"}

    skills = {"greet": f"---\nname: greet\ndescription: Greets\nmodel: opus\n{fork}---\nSay AHOY.\n"}
    reply = rig.send("claude_code", script, prompt=prompt, skills=skills, engine={"model": {"name": "haiku"}})
    assert reply.models_used == list(dict.fromkeys(request.model for request in rig.model.requests))


@needs_claude
def test_the_model_of_the_clis_own_errands_is_not_recorded(rig):
    """A hook of the type `prompt` is answered by the small model, as the summary of a web page is."""
    hooks = '{"hooks": {"Stop": [{"hooks": [{"type": "prompt", "prompt": "ERRAND", "model": "small"}]}]}}'
    reply = rig.send(
        "claude_code",
        lambda request: '{"ok": true}' if request.model == "small" else "Hi.",
        files={".claude/settings.json": hooks},
    )
    assert rig.model.requests[-1].model == "small"
    assert reply.models_used == [rig.model.requests[0].model]
