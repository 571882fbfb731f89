"""The effort that a suite asks for is used or refused, and the user's own choices are fingerprinted and held."""

import json
import pickle
import subprocess

import pytest

from skilled.errors import SkilledError
from skilled.plugin import Task
from support.agents import ScriptedModel, both_agents, needs_claude, needs_codex, quick_engine


def effort_of(request):
    return (request.body.get("output_config") or request.body["reasoning"])["effort"]


def own_effort(level):
    return {
        ".claude/settings.json": json.dumps({"env": {"CLAUDE_CODE_EFFORT_LEVEL": level}}),
        ".codex/config.toml": f'model_reasoning_effort = "{level}"',
    }


@both_agents
def test_the_option_overrules_the_users_own_and_both_are_reported(project, agent):
    project.suite(quick_engine(agent))
    project.case("a", expect={"must_contain": ["done"]})
    for name, text in own_effort("high").items():
        project.write(project.home / name, text)
    with ScriptedModel() as model:
        project.run(env=model.env, expect=3)
        project.run("--effort", "xhigh", env=model.env, expect=3)
        refused = project.run("--effort", "hihg", env=model.env)

    reports = project.report(1), project.report(2)
    assert [effort_of(request) for request in model.requests] == ["high", "xhigh"]
    assert [report["applied_configuration"]["effort"] for report in reports] == ["high", "xhigh"]
    assert reports[0]["applied_configuration"]["model"] == model.requests[0].model
    assert reports[0]["fingerprints"]["engine"]["effort"] != reports[1]["fingerprints"]["engine"]["effort"]
    assert (refused.code != 0, "no effort 'hihg'" in refused.err, "low, medium, high" in refused.err) == (True,) * 3


@pytest.mark.parametrize(
    ("agent", "model", "settings", "message"),
    [
        pytest.param("claude_code", "claude-haiku-4-5", {}, "would ignore the effort 'xhigh'", marks=needs_claude),
        pytest.param("claude_code", "claude-sonnet-4-6", {}, "at the effort 'high', not 'xhigh'", marks=needs_claude),
        pytest.param("claude_code", None, {"maxEffortLevel": "low"}, "at the effort 'low', not", marks=needs_claude),
        pytest.param("codex", "gpt-5.5", {}, "no effort 'max' for gpt-5.5.* high, xhigh.$", marks=needs_codex),
    ],
)
def test_an_effort_that_the_model_would_not_get_is_refused(rig, agent, model, settings, message):
    rig.write({".claude/settings.json": json.dumps(settings)})
    effort = "max" if agent == "codex" else "xhigh"
    with pytest.raises(SkilledError, match=message):
        rig.engine(agent, model={"name": model, "effort": effort}).check(rig.open())
    assert rig.model.requests == []


@needs_claude
def test_the_suites_variable_overrules_the_users(rig):
    rig.set(CLAUDE_CODE_EFFORT_LEVEL="high")
    rig.environment = {"env": {"CLAUDE_CODE_EFFORT_LEVEL": "low"}}
    rig.send("claude_code", ["Hi."], variables=["CLAUDE_CODE_EFFORT_LEVEL"])
    assert (effort_of(rig.model.requests[0]), rig.engine("claude_code").check(rig.sandbox).effort) == ("low", "low")


@both_agents
def test_a_change_in_the_users_cli_does_not_reach_a_run_under_way(rig, agent):
    rig.write(own_effort("high"))
    engine = rig.engine(agent)
    assert engine.check(rig.open()).effort == "high"
    rig.write(own_effort("xhigh"))
    engine.start(rig.open(), Task("case")).send("Hello", 120)

    assert effort_of(rig.model.requests[0]) == "high"
    assert pickle.loads(pickle.dumps(engine)).check(rig.open()).effort == "xhigh"


@both_agents
def test_what_carries_over_is_fingerprinted_and_nothing_else(rig, agent):
    def details(settings, config):
        rig.write({".claude/settings.json": json.dumps(settings), ".codex/config.toml": config})
        return rig.engine(agent).check(rig.open()).details

    first = details({"bashOutputMaxChars": 5000}, "agents.max_depth = 1")
    assert details({"bashOutputMaxChars": 5000, "theme": "dark"}, 'agents.max_depth = 1\ntui.theme = "x"') == first
    assert details({"bashOutputMaxChars": 6000}, "agents.max_depth = 2") != first


@both_agents
def test_the_models_of_another_provider_stay_behind(rig, agent):
    env = {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_MODEL": "theirs", "CLAUDE_CODE_EFFORT_LEVEL": "high"}
    config = 'model_provider = "ollama"\nmodel = "theirs"\nmodel_reasoning_effort = "high"'
    rig.write({".claude/settings.json": json.dumps({"model": "theirs", "env": env}), ".codex/config.toml": config})
    rig.send(agent, ["Hi."])
    assert (rig.model.requests[0].model == "theirs", effort_of(rig.model.requests[0])) == (False, "high")


@needs_codex
def test_the_users_own_catalogue_of_models_is_used(rig):
    listing = subprocess.run(["codex", "debug", "models", "--bundled"], capture_output=True, check=True).stdout
    entry = json.loads(listing)["models"][0] | {"slug": "house", "default_reasoning_level": "xhigh"}
    rig.write(
        {".codex/config.toml": 'model_catalog_json = "mine.json"', ".codex/mine.json": json.dumps({"models": [entry]})}
    )
    rig.send("codex", ["Hi."])
    applied, request = rig.engine("codex").check(rig.sandbox), rig.model.requests[0]
    assert (applied.model, applied.effort) == (request.model, effort_of(request)) == ("house", "xhigh")


def test_a_custom_engine_gets_the_effort_or_refuses_it(project):
    project.case("a", expect={"must_contain": ["thinking high"]})
    project.suite(project.shell_agent('echo "thinking $LEVEL"', env={"LEVEL": "${effort}"}))
    project.run("--effort", "high", expect=0)
    assert project.report()["applied_configuration"]["effort"] == "high"

    project.suite(project.shell_agent("echo thinking high"))
    refused = project.run("--effort", "high")
    assert (refused.code != 0, "would not use the effort 'high'" in refused.err) == (True, True)
