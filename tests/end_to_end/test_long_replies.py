"""The limit on a reply, and on a conversation that a simulated user never ends."""

from skilled.plugin.output import MAX_REPLY_CHARACTERS
from support.agents import ScriptedModel


def test_a_reply_past_the_limit_is_the_agents_error_and_little_of_it_is_kept(project):
    secret = "sk-live-0123456789abcdefghijklmnopqrstuvwxyz"
    agent = project.shell_agent('yes "$SHOP_API_KEY" | head -c "$1"')
    project.suite(agent, environment={"pass_env": ["SHOP_API_KEY"]})
    project.case("long", str(MAX_REPLY_CHARACTERS + 1000), expect={"exit_code": 0})
    project.run(expect=1, env={"SHOP_API_KEY": secret})
    row, stored = project.rows()["long"], project.stored_bytes()
    assert (row["status"], row["error_kind"], "4,000,000" in row["error"]) == ("ERROR", "agent", True)
    assert len(stored) < 200_000
    assert b"sk-live" not in stored


def test_a_reply_at_the_limit_is_graded_whole(project):
    project.suite(project.shell_agent(f"head -c {MAX_REPLY_CHARACTERS - 3} /dev/zero | tr '\\0' x; printf END"))
    project.case("long", expect={"must_contain": ["END"]})
    project.run(expect=0)


def test_an_open_conversation_ends_after_12_turns_though_the_agent_may_take_50_steps(project):
    agent = project.python_agent("answer('fine', session_id='s', turns=50)", conversation_mode="stateful")
    project.suite(agent, user_simulator={"provider": "openai", "model": "small"})
    project.case("a", user_simulator={"scenario": "You are never satisfied."}, expect={"exit_code": 0})
    with ScriptedModel(["more"]) as model:
        project.run(expect=0, env=model.env)
    assert (len(project.calls()), project.rows()["a"]["warnings"]) == (12, [])
