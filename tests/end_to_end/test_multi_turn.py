"""Turns, post-conditions, captures and the simulated user, on a stateful custom engine."""

import pytest

from support.agents import ScriptedModel
from support.grading import outcomes
from support.project import Project, rules, says

# It repeats each message, and keeps the conversation in its session id.
PARROT = """
said = request.get("session_id", "") + "|" + prompt
tool = [{"role": "tool_call", "tool_call": {"name": "refund"}}] if "refund" in prompt else []
if prompt == "hang": time.sleep(60)
answer(said if prompt == "recap" else prompt, session_id=said, transcript=tool, input_tokens=10, output_tokens=1)
"""


def parrot(project, **settings):
    project.suite(project.python_agent(PARROT, conversation_mode="stateful"), **settings)


def turns(project, case, *listed, **fields):
    listed = [{"content": turn} if isinstance(turn, str) else turn for turn in listed]
    project.case(case, input={"turns": [{"role": "user", **turn} for turn in listed]}, **fields)


def statuses(row):
    return [turn["status"] for turn in row["turn_results"]]


def in_turn(number, text):
    return {"turn_response_contains": {"turn": number, "contains_all": [text]}}


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("p"))
    parrot(project, cases={"parallelism": 2})
    per_turn = rules(
        in_turn(1, "hello"),
        {"turn_response_not_contains": {"turn": 1, "not_contains": ["refund"]}},
        {"tool_not_called_in_turn": {"turn": 1, "name": "refund"}},
        {"tool_called_in_turn": {"turn": 2, "name": "refund"}},
        says("|hello|refund it|recap"),
    )
    turns(project, "plain", "hello", "refund it", "recap", judge=per_turn)
    for on_fail in ("fail", "skip_remaining"):
        unmet = {"content": "two", "post_condition": {"must_contain_any": ["yes", "ok"], "on_fail": on_fail}}
        met = {"content": "one", "post_condition": {"must_contain_all": ["one"], "must_not_contain": ["two"]}}
        turns(project, on_fail, met, unmet, "three", judge=rules(in_turn(1, "one"), in_turn(3, "three")))
    captures = [
        {"variable": "only", "pattern": r"order (\d+)"},
        {"variable": "named", "pattern": r"(order) (?P<value>\d)"},
        {"variable": "city", "jsonpath": "$.to.city"},
    ]
    first = {"content": 'order 42: {"to": {"city": "Oslo"}}', "capture": captures}
    turns(project, "captures", first, "{{only}} {{ named }} {{city}}", judge=rules(says("42 4 Oslo")))
    turns(project, "no-match", {"content": "nothing", "capture": captures[:1]}, "{{only}}", judge=rules(says("x")))
    turns(project, "slow", "one", {"content": "hang", "timeout_seconds": 0.3}, "three", judge=rules(in_turn(1, "one")))
    project.run(expect=1)
    return project.rows()


def test_one_session_goes_through_the_turns_and_usage_adds_up(rows):
    row = rows["plain"]
    assert (row["status"], statuses(row), outcomes(row)) == ("PASS", ["completed"] * 3, [True] * 5)
    assert (row["input_tokens"], row["grading"]["turns_executed"], row["grading"]["turns_total"]) == (30, 3, 3)


def test_a_broken_post_condition_fails_the_case_like_a_gate(rows):
    row = rows["fail"]
    assert (row["status"], statuses(row), outcomes(row)) == ("FAIL", ["completed", "failed", "skipped"], [])
    assert 'turn 2 contains none of "yes", "ok"' in row["gates"]["failures"][0]["detail"]


def test_skip_remaining_is_still_judged_and_a_check_on_a_skipped_turn_fails(rows):
    row = rows["skip_remaining"]
    assert (statuses(row), outcomes(row)) == (["completed", "failed", "skipped"], [True, False])
    assert (row["grading"]["turns_executed"], row["grading"]["turns_total"]) == (2, 3)


def test_captures_fill_later_turns(rows):
    assert (rows["captures"]["status"], rows["captures"]["turn_results"][1]["content"]) == ("PASS", "42 4 Oslo")


@pytest.mark.parametrize(
    ("case", "expected"), [("no-match", ["error", "skipped"]), ("slow", ["completed", "error", "skipped"])]
)
def test_a_missed_capture_and_a_turn_that_times_out_are_the_agents_errors(rows, case, expected):
    assert (rows[case]["status"], rows[case]["error_kind"], statuses(rows[case])) == ("ERROR", "agent", expected)


def customer(request):
    if "give the number" in request.prompt:
        return "it is " + request.prompt.rpartition(" ")[2]
    if "never satisfied" in request.text:
        return "more"
    return "[[DONE]]" if "refund please" in request.prompt else "refund please"


@pytest.mark.parametrize(("protocol", "spoken"), [("openai", "chat"), ("anthropic", "messages")])
def test_the_simulated_user_follows_instructions_and_scenarios(project, protocol, spoken):
    parrot(project, user_simulator={"protocol": protocol, "model": "small"})
    first = {"content": "order 42", "capture": [{"variable": "n", "pattern": r"(\d+)"}]}
    turns(project, "instructed", first, {"respond": "give the number {{n}}"}, judge=rules(says("it is 42")))
    project.case(
        "content", user_simulator={"scenario": "You want money."}, judge=rules({"tool_called": {"name": "refund"}})
    )
    endless = {"user_simulator": {"scenario": "You are never satisfied."}, "constraints": {"max_turns": 3}}
    project.case("endless", **endless, judge=rules(says("more")))
    with ScriptedModel(customer) as model:
        project.run(expect=0, env=model.env)
    rows = project.rows()
    assert {case: [turn["content"] for turn in row["turn_results"]] for case, row in rows.items()} == {
        "instructed": ["order 42", "it is 42"],
        "content": ["hello", "refund please"],
        "endless": ["hello", "more", "more"],
    }
    assert {request.protocol for request in model.requests} == {spoken}
    assert (rows["content"]["output_tokens"], rows["content"]["simulator_usage"]["output_tokens"]) == (2, 40)
    assert f"scripted-{protocol}-key".encode() not in project.stored_bytes()


def test_a_simulated_user_without_a_key_stops_the_run_before_the_agent_and_a_bad_key_blames_no_case(project):
    parrot(project, user_simulator={"provider": "openai", "model": "small"}, judge=rules(says("x")))
    for case in "ab":
        project.case(case, user_simulator={"scenario": "You want money."})
    assert "OPENAI_API_KEY" in project.run(expect=1).err
    assert project.calls() == []
    with ScriptedModel([{"status": 401}]) as model:
        assert "HTTP 401" in project.run(expect=1, env=model.env).text
    assert (project.rows()["a"]["error_kind"], project.calls()) == ("infrastructure", ["a with_skill"])
