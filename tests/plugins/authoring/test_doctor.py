import re

import pytest

from support.agents import ScriptedModel, needs_claude, needs_codex
from support.machine import LISTER, bare, docker_stand_in, needs_bwrap, with_lister, without_docker, without_slow_agents
from support.plugins import install_plugin


def findings(result):
    found = re.findall(r"^  (\S+) +(\S+) +(.*(?:\n {9}.*)*)", result.out, re.MULTILINE)
    return {name: f"{state} {' '.join(text.split())}" for state, name, text in found}


@needs_bwrap
@needs_claude
@needs_codex
@pytest.mark.parametrize("has_all", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_real_agents_are_checked_with_no_model_call_and_no_key_shown(project, has_all):
    if not has_all:
        without_slow_agents(project)
    with ScriptedModel(["unused"]) as model:
        env = {"ANTHROPIC_BASE_URL": model.env["ANTHROPIC_BASE_URL"], "ANTHROPIC_API_KEY": "sk-ant-hush-hush"}
        result = without_docker(project).skilled("doctor", env=env, expect=0)
    found = findings(result)
    assert re.match(r"ok \d+\.\d+.* bubblewrap credential: ANTHROPIC_API_KEY$", found["claude_code"])
    assert found["codex"].startswith("no ") and "OPENAI_API_KEY" in found["codex"]
    assert found["bubblewrap"].startswith("ok") and not model.requests and "hush" not in result.text


def test_a_bare_machine_gets_a_fix_for_everything(project):
    found = findings(bare(project).skilled("doctor", expect=1))
    assert "npm install -g @openai/codex" in found["codex"] and "DOCKER_HOST" in found["docker"]
    assert found["bubblewrap"].startswith("no ") and "does not isolate" in found["none"]


def test_strangers_plugins_are_checked_and_cannot_leak_a_key(project):
    careless = LISTER.replace('return Applied(version="7.0")', 'raise KeyError(os.environ["ACME_TOKEN"])')
    install_plugin(with_lister(bare(project)), "engines", "careless", careless)
    install_plugin(project, "renderers", "cracked", "raise RuntimeError('boom')")
    install_plugin(project, "graders", "hollow", "class Plugin: ...")
    result = project.skilled("doctor", env={"ACME_TOKEN": "hush-hush"}, expect=1)
    found = findings(result)
    assert found["lister"].startswith("ok 7.0") and found["careless"].startswith("no KeyError")
    assert re.match("FAIL .*boom .*uninstall stranger_renderers_cracked", found["cracked"])
    assert found["hollow"].startswith("FAIL") and "hush" not in result.text


def test_the_suites_own_agent_decides(project):
    with_lister(bare(project)).case("one")
    project.suite(engine={"name": "codex"})
    assert "npm install" in findings(project.skilled("doctor", expect=1))["evals/eval.yaml"]
    project.suite()
    assert findings(project.skilled("doctor", expect=0))["evals/eval.yaml"].startswith("ok")


def test_it_prepares_no_image_and_runs_no_set_up_step(project):
    bare(project).case("one")
    project.suite(environment={"setup_steps": [{"run": f": > {project.base}/ran"}]})
    assert findings(project.skilled("doctor", expect=0))["evals/eval.yaml"].startswith("?")
    assert not (project.base / "ran").exists()
    project.suite(engine={"name": "codex"}, sandbox="docker", environment={"image": "not-pulled"})
    with docker_stand_in(project) as requests:
        assert findings(project.skilled("doctor", expect=0))["docker"] == "ok Docker 27.0.1"
    assert all(request.endswith("/version") for request in requests)


def test_agents_are_checked_side_by_side(project):
    meet = 'vars(os).setdefault("meeting", __import__("threading").Barrier(2)).wait(60); return Applied('
    bare(project)
    for name in ("one", "other"):
        install_plugin(project, "engines", name, LISTER.replace("return Applied(", meet))
    found = findings(project.skilled("doctor", env={"ACME_TOKEN": "hush-hush"}))
    assert found["one"].startswith("ok 7.0") and found["other"].startswith("ok 7.0")
