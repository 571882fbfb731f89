"""Which Skill took a prompt, and when a trigger test among several Skills is stopped."""

from support.agents import all_agents, both_agents

WORK, NEVER = {"shell": "true"}, {"text": "The trial should have been stopped.", "sleep": 100}


def skills(**bodies):
    bodies = {"greet": "Say AHOY.", "salute": "Salute.", "wave": "Wave.", "bow": "Bow."} | bodies
    return {name: f"---\nname: {name}\ndescription: To {name}\n---\n{body}\n" for name, body in bodies.items()}


def probe(rig, agent, *steps, installed=None, **task):
    reply = rig.send(agent, [*steps, NEVER], skills=installed or skills(), stop_on_activation=True, **task)
    assert (reply.fault, reply.exit_code) == (None, 0)
    assert "codex_otel" not in reply.stderr
    return reply.activation, list(reply.skills_chosen)


@all_agents
def test_it_is_stopped_when_the_work_begins_with_another_skill(rig, agent):
    found = probe(rig, agent, WORK, {"choose_skill": True}, {"shell": "tail -f /dev/null"}, prompt="Please wave")
    assert found == ("not_used", ["wave"])
    assert rig.model.requests[0].skills == {name: f"To {name}" for name in skills()}
    assert len(rig.model.requests) == 3


@all_agents
def test_a_skill_that_follows_helpers_is_waited_for_and_one_in_the_same_step_counts(rig, agent):
    helper, both = {"skill": "bow", "also": [WORK]}, {"skill": "greet", "also": [{"skill": "wave"}]}
    assert probe(rig, agent, helper, {"skill": "salute"}, both) == ("loaded", ["bow", "salute", "greet", "wave"])


@both_agents
def test_a_skill_that_names_the_one_under_test_gets_time_to_hand_over(rig, agent):
    installed = skills(bow="Look around, then use the greet Skill.")
    found = probe(rig, agent, {"skill": "bow"}, WORK, WORK, {"skill": "greet"}, installed=installed)
    assert found == ("loaded", ["bow", "greet"])


@all_agents
def test_a_shared_trial_waits_for_the_other_skills_too(rig, agent):
    found = probe(
        rig, agent, {"skill": "greet"}, {"skill": "wave"}, {"shell": "sleep 100"}, shared_with=["wave", "bow"]
    )
    assert found == ("loaded", ["greet", "wave"])
