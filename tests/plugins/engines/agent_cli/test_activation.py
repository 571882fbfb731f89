"""Whether the Skill reached the agent."""

import pytest

from support.agents import AGENTS, SKILL_FOLDERS, all_agents, both_agents, needs_claude, needs_codex

RIVAL = "---\nname: greet-formally\ndescription: Greets admirals\n---\nSalute.\n"


def skill(extra="", body="Always say AHOY."):
    return f"---\nname: greet\ndescription: Greets sailors\n{extra}---\n{body}\n"


@all_agents
def test_it_is_loaded_after_looking_around_and_loading_another(rig, agent):
    script = [{"shell": "ls"}, {"skill": "greet-formally"}, {"skill": "greet"}, "AHOY"]
    reply = rig.send(agent, script, skills={"greet": skill(), "greet-formally": RIVAL})
    assert "Greets sailors" in rig.model.requests[0].text
    assert reply.activation == "loaded"


@all_agents
def test_listing_it_or_loading_a_rival_is_not_using_it(rig, agent):
    path = f"{SKILL_FOLDERS[agent]}/greet/SKILL.md"
    script = [{"shell": f"ls -l {path}; wc {path}; head -4 {path}"}, {"skill": "greet-formally"}, "I used greet."]
    assert rig.send(agent, script, skills={"greet": skill(), "greet-formally": RIVAL}).activation == "not_used"


@all_agents
def test_reading_it_by_any_route_loads_it(rig, agent):
    command = f"cd {SKILL_FOLDERS[agent]}/gr* && nl *.md; touch ~/refused"
    assert rig.send(agent, [{"shell": command}, "AHOY"]).activation == "loaded"


@all_agents
def test_a_call_that_comes_back_as_an_error_is_a_failure(rig, agent):
    session = rig.start(agent, [{"skill": "greet"}, "No luck."])
    (rig.workspace / SKILL_FOLDERS[agent] / "greet/SKILL.md").unlink()
    assert session.send("Hello", 120).activation == "failed"


@both_agents
def test_naming_it_in_the_prompt_loads_it_with_no_tool_call(rig, agent):
    prompt = {"claude_code": "/greet Io", "codex": "Use $greet on Io"}[agent]
    assert rig.send(agent, ["Hi."], prompt=prompt).activation == "loaded"
    assert "AHOY" in rig.seen
    assert rig.send(agent, ["Hi."], prompt=prompt, skills={}).activation == "not_used"


@needs_claude
def test_a_named_skill_that_forks_is_loaded(rig):
    reply = rig.send("claude_code", ["Hi."], prompt="/greet", skills={"greet": skill("context: fork\n")})
    assert (reply.activation, reply.fault) == ("loaded", None)


@needs_claude
def test_a_named_skill_whose_inline_command_fails_has_failed_and_given_no_answer(rig):
    reply = rig.send("claude_code", ["Hi."], prompt="/greet", skills={"greet": skill(body="!`exit 3`")})
    assert (reply.activation, reply.fault.cause, reply.final_message) == ("failed", "agent", "")
    assert "exit 3" in reply.fault.message


@needs_codex
def test_a_skill_that_codex_skips_has_not_fired_and_is_not_measured(rig):
    reply = rig.send("codex", ["Hi."], skills={"greet": "No frontmatter."})
    assert (reply.activation, reply.fault.kind) == ("unknown", "infrastructure")
    assert "frontmatter" in reply.fault.message


@both_agents
@pytest.mark.parametrize("other", ["greet-formally", "re-greet"])
def test_a_sibling_with_a_like_name_and_the_same_text_is_told_apart(rig, agent, other):
    skills = {"greet": skill(), other: skill().replace("greet", other)}
    own, sibling = (f"{SKILL_FOLDERS[agent]}/{name}/SKILL.md" for name in skills)
    commands = [
        f"cat -n {sibling}",
        f"tail -n +5 {sibling}",
        f"head -4 {own}; cat {sibling}",
        f"cat {sibling}.x {own}x",
    ]
    around = [{"skill": other}, *({"shell": command} for command in commands), {"shell": f"grep nothing {own}"}]
    session = rig.start(agent, [*around, "Hi.", {"shell": f"cat {SKILL_FOLDERS[agent]}/*/SKILL.md"}, "Hi."], skills)
    assert [session.send("Hello", 120).activation for _ in range(2)] == ["not_used", "loaded"]


@needs_claude
def test_a_baseline_that_asks_for_the_skill_has_not_used_it(rig):
    assert rig.send("claude_code", [{"skill": "greet"}, "Hi."], skills={}).activation == "not_used"


@all_agents
def test_a_probe_stops_as_soon_as_the_skill_has_loaded(rig, agent):
    reply = rig.send(agent, [{"skill": "greet"}, {"shell": "touch late", "sleep": 100}], stop_on_activation=True)
    assert (reply.activation, reply.fault, reply.exit_code) == ("loaded", None, 0)
    assert reply.usage.input_tokens == AGENTS[agent].input_tokens
    assert not (rig.workspace / "late").exists()


@all_agents
def test_a_probe_that_breaks_down_measured_nothing(rig, agent):
    reply = rig.send(agent, [{"shell": "true"}, {"status": 400}], stop_on_activation=True)
    assert (reply.activation, reply.fault.kind) == ("unknown", "infrastructure")
