"""The `chat` engine through the installed command, on the scripted model."""

import signal

import pytest

from support.agents import ScriptedModel
from support.project import finish, rules, wait_for

CHAT = {"name": "chat", "model": "anthropic/small"}
PRICED = CHAT | {"kwargs": {"prices": {"small": {"input": 1000, "output": 5000, "cache_read": 0, "cache_write": 0}}}}
PASSED = {"answer": {"verdicts": [{"criterion": 1, "evidence": "It says hello.", "passed": True}]}}


def obeys(request):
    if "Criteria:" in request.prompt:
        return PASSED
    return {"text": "hello" if "Say hello." in request.text else "What?", "model": "small-2"}


def test_a_baseline_needs_no_isolation_and_a_regrade_no_sandbox(project):
    judge = {"type": "agent_judge", "criteria": ["It greets."]}
    project.suite(CHAT, benchmark={"enabled": True})
    project.case("greets", "Greet me.", expect={"must_contain": ["hello"]}, judge=judge)
    assert "sandbox" not in project.skilled("validate", "--strict", expect=0).text
    with ScriptedModel(obeys) as model:
        assert "activated" not in project.run(env=model.env, expect=0).text
        assert (project.statuses(), project.statuses(1, "without_skill")) == ({"greets": "PASS"}, {"greets": "FAIL"})
        assert ["greeter" in request.text for request in model.requests].count(True) == 1
        assert project.rows()["greets"]["observed_model"] == "small-2"
        assert b"scripted-anthropic-key" not in project.stored_bytes()

        project.suite(environment={"setup_steps": [{"run": "exit 1"}]})  # No sandbox can be opened now.
        other = ["--judge-engine", "chat", "--judge-model", "openai/other"]
        project.skilled("regrade", project.iteration(), *other, env=model.env, expect=0)
    assert (model.requests[-1].protocol, model.requests[-1].model) == ("chat", "other")
    assert project.statuses(2) == {"greets": "PASS"}


def test_max_cost_needs_the_price_of_the_very_model_and_then_holds(project):
    project.suite(PRICED)
    for name in "abcd":
        project.case(name, expect={"must_contain": ["hello"]})
    with ScriptedModel(obeys) as model:
        refused = project.run("--max-cost", "0.5", "--model", "openai/large", env=model.env)
        assert ("--max-cost cannot be enforced" in refused.err, model.requests) == (True, [])
        project.run("--max-cost", "0.5", env=model.env, expect=3)
    assert [row["cost_usd"] for row in project.rows().values()] == pytest.approx([0.2, 0.2])


def test_cases_that_need_tools_are_refused_before_anything_is_spent(project):
    project.suite(CHAT)
    needs = {
        "reads": {"context": {"files": {"notes.txt": "x"}}},
        "gate": {"expect": {"files_exist": ["out.txt"]}},
        "rule": {"judge": rules({"files_exist": ["out.txt"]})},
        "forbids": {"judge": rules(failure=[{"tool_called": {"name": "Bash"}}])},
        "trigger": {"should_trigger": True},
    }
    for name, fields in needs.items():
        project.case(name, **fields)
    project.case("fine", expect={"must_contain": ["hello"]})
    with ScriptedModel(obeys) as model:
        refused = project.run(env=model.env)
    assert [name for name in [*needs, "fine"] if f"{name}.yaml" in refused.err] == [*needs]
    assert (refused.code, refused.err.count("has no tools"), model.requests) == (1, 4, [])


@pytest.mark.parametrize("waiting", ["agent", "judge"])
def test_ctrl_c_does_not_wait_for_the_model_and_the_run_resumes(project, waiting):
    project.suite(CHAT)
    project.case("greets", judge={"type": "agent_judge", "criteria": ["It greets."]})
    steps = ["hello"] * (waiting == "judge") + [{"sleep": 600}]
    with ScriptedModel(steps) as model:
        process = project.start("run", env=model.env)
        wait_for(lambda: len(model.requests) == len(steps))
        process.send_signal(signal.SIGINT)
        finish(process, expect=130, timeout=60)
        model.follow(obeys)
        project.run("--resume", env=model.env, expect=0)
    assert len(model.requests) == 3


@pytest.mark.slow
def test_init_and_doctor_lead_to_a_run(project):
    assert "has no default model" in project.skilled("init", "--engine", "chat", "--sandbox", "none", expect=0).err
    suite = project.root / "evals/eval.yaml"
    suite.write_text(suite.read_text().replace("# model: PROVIDER/MODEL", "model: claude-small"))
    assert "Set ANTHROPIC_API_KEY" in project.skilled("doctor", expect=1).out
    with ScriptedModel(["It is on Friday.", PASSED]) as model:
        project.run(env=model.env, expect=0)
