"""One suite, read for several engines or models."""

import json

import pytest

from skilled.api import InvalidInput, Overrides, load_suite
from support.machine import bare

ENGINES = ("claude_code", "codex")
JUDGE = {"type": "agent_judge", "criteria": ["It greets"]}
GATEWAY = {"provider": "anthropic", "name": "sonnet", "base_url": "http://localhost:9/own"}


def judges(suite):
    return {(judge.agent.name, judge.agent.model.name) for case in suite.cases for judge in case.checks.judges}


@pytest.mark.parametrize("engines", [ENGINES, ENGINES[::-1]])
def test_an_engines_settings_reach_no_other_engine_and_it_judges_them_all(project, engines):
    own = {"name": "claude_code", "model": GATEWAY, "version": "2.1.0", "kwargs": {"bypass_sandbox": True}}
    project.suite(own, skills=[{"target": ".claude/skills/hello"}], judge=JUDGE)
    project.case("a")
    suite = load_suite(project.root, Overrides(engine=engines))
    claude, codex = sorted(suite.agents, key=lambda agent: agent.label)
    assert (claude.engine, claude.skill.target) == (load_suite(project.root).engine, ".claude/skills/hello")
    assert codex.engine == type(codex.engine)(name="codex")
    assert codex.skill.target == ".agents/skills/hello"
    assert judges(suite) == {("claude_code", "sonnet")} and not suite.warnings


@pytest.mark.parametrize(("target", "prompt"), [("docs/hello", "Hi"), (".claude/skills/hi", "Read .claude/skills/hi")])
def test_a_target_that_is_not_the_engines_or_that_a_prompt_names_stays(project, target, prompt):
    project.suite({"name": "claude_code"}, skills=[{"target": target}])
    project.write("evals/cases/a.yaml", {"input": {"prompt": prompt}})
    assert {agent.skill.target for agent in load_suite(project.root, Overrides(engine=ENGINES)).agents} == {target}


def test_models_share_the_suites_provider_and_none_of_them_judges(project):
    project.suite({"name": "claude_code", "model": GATEWAY}, judge=JUDGE)
    project.case("a")
    suite = load_suite(project.root, Overrides(model=("haiku", "opus")))
    models = [agent.engine.model.model_dump(exclude_none=True) for agent in suite.agents]
    assert models == [GATEWAY | {"name": "haiku"}, GATEWAY | {"name": "opus"}]
    assert judges(suite) == {("claude_code", "sonnet")}


def test_the_problems_of_every_engine_are_given_together_and_once(project):
    project.suite({"name": "claude_code"}, remark="a note")
    project.case("a", expect={"must_contain": ["Hi"]})
    assert len(load_suite(project.root, Overrides(engine=ENGINES, model=("a", "b"))).warnings) == 1
    project.case("b", expect={"must_contian": ["Hi"]})
    with pytest.raises(InvalidInput) as raised:
        load_suite(project.root, Overrides(engine=("claude_code", "codx"), model=("a", "b")))
    shared, own = (problem.message for problem in raised.value.problems)
    assert "must_contian" in shared and "Did you mean 'codex'?" in own


def test_an_evals_json_is_judged_by_the_first_engine_on_its_default_model(project, capfd):
    case = {"id": "greets", "prompt": "Greet Ada", "expectations": ["It greets"], "mood": "calm"}
    file = bare(project).write("evals/evals.json", json.dumps([case]))
    suite = load_suite(file, Overrides(engine=ENGINES[::-1], model=("a", "b"), sandbox="none"))
    assert [agent.label for agent in suite.agents] == ["codex a", "codex b", "claude_code a", "claude_code b"]
    assert judges(suite) == {("codex", None)} and capfd.readouterr() == ("", "")
    ran = project.run("--auto", "--engine=codex", "--engine=claude_code", "--sandbox=none", "--dry-run", expect=0)
    assert "Would run 2 trials" in ran.out
    assert ran.err.count("mood") == 1 and "The judge of every engine's work is codex" in ran.err
