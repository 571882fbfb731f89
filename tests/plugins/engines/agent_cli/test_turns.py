"""What a turn reports: transcript, usage, model and version."""

import json
import subprocess

import pytest

from skilled.contract.usage import Usage
from skilled.plugin.conventions import installed_conventions
from support.agents import AGENTS, all_agents, delegates, delegating_agents, needs_claude, needs_codex

SCHEMA = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}


def counts(usage):
    return usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens


def requests(n, agent="claude_code"):
    return AGENTS[agent].input_tokens * n, 20 * n, 1000 * n, 300 * n * AGENTS[agent].counts_cache_writes


def calls(reply):
    """Without the description, which some agents' shells require."""
    made = [each.tool_call for each in reply.transcript if each.tool_call]
    return [(call.name, {key: call.arguments[key] for key in call.arguments if key != "description"}) for call in made]


@all_agents
def test_a_turn_is_reported_in_the_same_shape(rig, agent):
    script = [{"text": "Looking.", "shell": "echo hi | tee out.txt"}, {"shell": "exit 3"}, "Done."]
    reply = rig.send(agent, script)

    assert (reply.fault, reply.exit_code, reply.final_message, reply.turns) == (None, 0, "Done.", 3)
    roles = ["assistant", "tool_call", "tool_result", "tool_call", "tool_result", "assistant"]
    assert [each.role for each in reply.transcript] == roles
    assert calls(reply) == [("Bash", {"command": "echo hi | tee out.txt"}), ("Bash", {"command": "exit 3"})]
    results = [each.tool_result for each in reply.transcript if each.tool_result]
    assert [result.status for result in results] == ["success", "error"]
    assert (results[0].call_id, results[0].content.strip()) == (reply.transcript[1].tool_call.id, "hi")
    assert (reply.usage.status, counts(reply.usage)) == ("reported", requests(3, agent))
    assert (reply.usage.cost_usd is not None) == rig.engine(agent).capabilities.reports_cost
    assert reply.model == rig.model.requests[0].model
    if AGENTS[agent].reports_version:
        assert reply.version in subprocess.getoutput(f"{AGENTS[agent].program} --version")
    assert (reply.warnings, reply.denied_tools, reply.stderr) == ([], [], "")
    assert (rig.workspace / "out.txt").read_text() == "hi\n"


@all_agents
def test_each_turn_of_a_conversation_is_counted_alone(rig, agent):
    session = rig.start(agent, [{"shell": "true"}, "First.", "Second.", "Third."], multi_turn=True)
    replies = [session.send(message, 120) for message in ("My name is Io.", "--help", "And?")]

    assert [reply.final_message for reply in replies] == ["First.", "Second.", "Third."]
    assert [counts(reply.usage) for reply in replies] == [requests(n, agent) for n in (2, 1, 1)]
    assert [len(reply.transcript) for reply in replies] == [3, 1, 1]
    assert replies[1].usage.cost_usd == replies[2].usage.cost_usd
    assert replies[2].version == replies[0].version
    assert "My name is Io." in rig.seen


@delegating_agents
def test_subagents_are_counted_but_do_not_give_the_answer(rig, agent):
    def subagent(request):
        return "From the subagent." if "sub-ran" in "".join(request.results) else {"shell": "echo sub-ran"}

    reply = rig.send(agent, delegates(agent, subagent, "Main."))

    assert reply.final_message == "Main."
    assert counts(reply.usage) == requests(len(rig.model.requests), agent)
    assert calls(reply).count(("Bash", {"command": "echo sub-ran"})) == 1
    assert len(calls(reply)) == len(rig.model.requests) - 2


@all_agents
def test_large_and_awkward_text_passes_intact(rig, agent):
    awkward = 'é 你好 🙂 $(id) `id` "\\ </script> \x1b[31m \u2028 '
    # Outside a block of code, Gemini CLI would take so much repetition for a loop.
    prompt, answer = f"{awkward}\n" * 8_000 + "end", "```\n" + f"{awkward}\0\n" * 40_000 + "end"
    rig.set(COPILOT_PROVIDER_MAX_PROMPT_TOKENS="1000000")
    reply = rig.send(agent, [answer], prompt=prompt)

    assert prompt in rig.model.requests[0].text
    assert reply.final_message == answer


@all_agents
def test_an_empty_last_message_gives_way_to_the_last_text(rig, agent):
    reply = rig.send(agent, [{"text": "The answer is 4.", "shell": "true"}, ""])
    assert (reply.fault, reply.final_message) == (None, "The answer is 4.")


@needs_claude
def test_the_observed_model_is_the_one_that_answered(rig):
    reply = rig.send("claude_code", [{"text": "Hi.", "model": "other"}], engine={"model": {"name": "sonnet"}})
    assert "sonnet" in rig.model.requests[0].model
    assert reply.model == "other"


@needs_codex
def test_a_rerouted_model_is_reported(rig):
    script = [{"text": "Hi.", "headers": {"openai-model": "other"}}]
    reply = rig.send("codex", script, engine={"model": {"name": "gpt-5.5"}})
    assert (rig.model.requests[0].model, reply.model) == ("gpt-5.5", "other")
    assert any("rerouted" in warning for warning in reply.warnings)


@needs_codex
def test_a_model_with_plain_function_calls_gives_the_same_transcript(rig):
    script = [{"skill": "greet"}, {"shell": "touch ../outside"}, "Done."]
    reply = rig.send("codex", script, engine={"model": {"name": "gpt-5.5"}})
    commands = ["cat .agents/skills/greet/SKILL.md", "touch ../outside"]
    assert calls(reply) == [("Bash", {"command": command}) for command in commands]
    assert (reply.activation, reply.denied_tools) == ("loaded", ["Bash"])


@needs_codex
def test_a_command_that_outlasts_its_call_is_one_call(rig):
    wait = "until [ -e go ]; do sleep 0.1; done; echo late"
    start = {"tool": "exec", "input": f"text(await tools.exec_command({{cmd: '{wait}', yield_time_ms: 250}}))"}
    reply = rig.send("codex", [start, {"shell": "touch go; sleep 1"}, "Done."])
    assert calls(reply) == [("Bash", {"command": wait}), ("Bash", {"command": "touch go; sleep 1"})]


@needs_claude
def test_a_model_with_no_known_price_has_no_cost(rig):
    reply = rig.send("claude_code", ["Hi."], engine={"model": {"name": "qwen-plus"}})
    assert reply.usage == Usage(**reply.usage.model_dump() | {"status": "reported", "cost_usd": None})


@needs_claude
def test_an_answer_that_follows_a_background_command_is_waited_for(rig):
    background = {"tool": "Bash", "input": {"command": "sleep 4", "run_in_background": True}}
    reply = rig.send("claude_code", [background, "Building.", "Built."])
    assert (reply.fault, reply.final_message, counts(reply.usage)) == (None, "Built.", requests(3))


@needs_claude
@pytest.mark.parametrize("multi_turn", [False, True])
def test_an_answer_given_while_a_server_runs_is_graded(rig, multi_turn):
    server = {"tool": "Bash", "input": {"command": "sleep 1000", "run_in_background": True}}
    reply = rig.time_out("claude_code", [server, "It is up."], lambda reply: reply.warnings, multi_turn=multi_turn)
    assert (reply.fault, reply.exit_code, reply.final_message) == (None, 0, "It is up.")
    assert "background" in reply.warnings[0]


@needs_claude
def test_a_path_in_a_judges_material_is_not_attached(rig):
    rig.write({"notes": "PRIVATE"})
    rig.send("claude_code", [{"answer": {"ok": True}}], prompt=f"It said @{rig.home}/notes", output_schema=SCHEMA)
    assert "PRIVATE" not in rig.seen


@all_agents
def test_a_judge_answers_in_json_and_only_reads(rig, agent):
    declared = installed_conventions()
    planted = {name: "PLANTED" for name in declared.settings if name.endswith(".md")}
    planted |= {f"{root}/x/SKILL.md": "---\nname: x\ndescription: PLANTED\n---\n" for root in declared.skill_folders}
    read = AGENTS[agent].reading
    script = [read, {"shell": "touch b"}, {"answer": {"ok": True}}]
    reply = rig.send(agent, script, skills={}, skill=None, files=planted | {"a": "fact 7"}, output_schema=SCHEMA)

    assert (reply.fault, json.loads(reply.final_message)) == (None, {"ok": True})
    assert '"ok": {"type": "boolean"' in json.dumps(rig.model.requests[0].body).replace("\\", "")
    assert "fact 7" in rig.seen
    assert "PLANTED" not in rig.seen
    assert not (rig.workspace / "b").exists()


@all_agents
def test_a_judge_can_use_its_own_skill(rig, agent):
    reply = rig.send(agent, [{"skill": "greet"}, {"answer": {"ok": True}}], skill=None, output_schema=SCHEMA)
    assert "Greets sailors" in rig.model.requests[0].text
    assert "AHOY" in rig.seen
    assert reply.fault is None


@all_agents
@pytest.mark.parametrize("step", [{"answer": {"ok": "maybe"}}, {"text": 'I think {"ok": "maybe"}'}])
def test_a_judges_bad_answer_is_handed_on_for_the_grader_to_refuse(rig, agent, step):
    reply = rig.send(agent, [step], skills={}, skill=None, output_schema=SCHEMA)
    assert reply.fault is None
    assert '{"ok": "maybe"}' in reply.final_message


@needs_codex
def test_a_command_that_ran_outside_the_workspace_names_its_folder(rig):
    elsewhere = {"tool": "exec", "input": 'text(await tools.exec_command({cmd: "pwd", workdir: "/usr"}))'}
    reply = rig.send("codex", [{"shell": "true"}, elsewhere, "Done."])
    assert [each.tool_call.arguments.get("workdir") for each in reply.transcript if each.tool_call] == [None, "/usr"]
