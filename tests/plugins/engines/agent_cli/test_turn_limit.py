"""The same work passes or fails alike at `max_turns`, with the Skill and without it."""

import pytest

from support.agents import needs_claude

pytestmark = needs_claude
LOAD, WORK = {"skill": "greet"}, {"shell": "true"}
READ = {"tool": "Read", "input": {"file_path": ".claude/skills/greet/SKILL.md"}}


def cause(rig, steps, **options):
    fault = rig.send("claude_code", [*steps, "Done."], max_turns=3, **options).fault
    return fault and fault.cause


@pytest.mark.parametrize(("work", "expected"), [(2, None), (3, "turn_limit")])
@pytest.mark.slow
def test_the_load_is_free_and_nothing_else_is(rig, work, expected):
    steps = [WORK] * work
    causes = {
        "without the Skill": cause(rig, steps, skills={}),
        "not loaded": cause(rig, steps),
        "loaded first": cause(rig, [LOAD, *steps]),
        "read last": cause(rig, [*steps, READ]),
        "loaded beside work": cause(rig, [LOAD | {"also": [WORK]}, *steps[1:]]),
        "named in the prompt": cause(rig, steps, prompt="/greet"),
    }
    assert causes == dict.fromkeys(causes, expected)


def test_loading_it_over_and_over_meets_the_limit(rig):
    assert cause(rig, [LOAD] * 4) == "turn_limit"


def test_an_agent_with_a_limit_on_its_cost_makes_no_request_past_it(rig):
    reply = rig.send("claude_code", [WORK, WORK, "Done."], max_cost=0.0001)
    assert reply.fault.cause == "agent" and "spent what was left of --max-cost" in reply.fault.message
    assert len(rig.model.requests) == 1 and reply.usage.cost_usd > 0.0001


def test_a_trigger_test_pays_for_no_further_request(rig):
    assert (cause(rig, [WORK] * 5, stop_on_activation=True), len(rig.model.requests)) == ("turn_limit", 3)
