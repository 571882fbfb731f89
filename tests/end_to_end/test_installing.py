"""Plugins and shared files in real trials."""

import json
import os
import re
from contextlib import closing

import pytest

from support.agents import ScriptedModel, both_agents, needs_claude
from support.cluster import Cluster
from support.containers import AGENTS, HOST, needs_bubblewrap, needs_docker
from support.opensandbox_stand_in import KEY, StandIn
from support.plugin_kit import KIT, skill_md, suite, write
from support.repositories import commit

ALL_FILES = "find . -type f | sort; cat .claude/plugins/kit/notes/*"


def run(project, folder, script, *arguments, expect=0, in_docker=False):
    """The report, what the command printed, and all that the model read in each conversation's last request."""
    with ScriptedModel(script, host="0.0.0.0" if in_docker else "127.0.0.1") as model:
        env = {name: value.replace("0.0.0.0", HOST).replace("127.0.0.1", HOST) for name, value in model.env.items()}
        env = env | {"DOCKER_HOST": os.environ["DOCKER_HOST"]} if in_docker else model.env
        result = project.run("--output-dir", project.output, *arguments, cwd=folder, env=env, expect=expect)
    return result, model.requests


def uses_everything(request):
    if "YOU ARE THE LOOKOUT" in request.text:
        return "LAND HO"
    if "- kit:greet:" not in request.text:
        return {"shell": ALL_FILES} if request.position == 0 else "no Skill"
    root = re.search(r"Run sh (\S+)/tools/word.sh", request.text)
    steps = [
        {"skill": "greet"},
        {"shell": f"sh {root and root[1]}/tools/word.sh; cat {root and root[1]}/skills/greet/../../notes/tone.md"},
        {"tool": "mcp__plugin_kit_tides__next"},
        {
            "tool": "Agent",
            "input": {"description": "d", "prompt": "Look", "subagent_type": "kit:lookout", "run_in_background": False},
        },
        " ".join(re.findall("AHOY-42|BE WARM|HOOK-8|HIGH TIDE|LAND HO", request.text)),
    ]
    return steps[request.position]


EVERYTHING = {
    "input": {"prompt": "Hello"},
    "expect": {"must_contain": ["AHOY-42", "BE WARM", "HOOK-8", "HIGH TIDE", "LAND HO"]},
}


@needs_claude
@pytest.mark.parametrize(
    "where",
    [
        pytest.param("docker", marks=needs_docker),
        pytest.param("dask", marks=pytest.mark.slow),
        pytest.param("opensandbox", marks=[pytest.mark.slow, needs_bubblewrap]),
    ],
)
def test_every_part_of_a_plugin_works_elsewhere(project, tmp_path_factory, where):
    """The test of the baseline shows the same on this machine."""
    case = EVERYTHING | {"context": {"files": {".mcp.json": '{"mcpServers": {"own": {"command": "false"}}}'}}}
    kit = write(project.base / "kit", KIT | suite("skills/greet", cases={"a": case}))
    if where == "dask":
        with ScriptedModel(uses_everything) as model, Cluster(tmp_path_factory.mktemp("c")) as cluster:
            cluster.wait_for(cluster.worker("a", **model.env))
            executor = ["--executor", "dask", "--executor-kwarg", f"address={cluster.address}"]
            project.run("--output-dir", project.output, *executor, cwd=kit / "skills/greet", expect=0)
    elif where == "opensandbox":
        with closing(StandIn(["claude"])) as server:
            project.env |= {"OPENSANDBOX_BASE_URL": server.url, "OPENSANDBOX_API_KEY": KEY}
            run(project, kit / "skills/greet", uses_everything, "--sandbox", "opensandbox", "--image", "example")
    else:
        run(project, kit / "skills/greet", uses_everything, "--sandbox", "docker", "--image", AGENTS, in_docker=True)
    row = project.rows()["a"]
    assert (row["skill_activation"], row.get("warnings") or []) == ("loaded", [])


@needs_claude
@needs_bubblewrap
def test_the_baseline_of_one_skill_keeps_the_rest_of_its_plugin(project):
    kit = write(project.base / "kit", KIT | suite("skills/greet", cases={"a": EVERYTHING}) | suite("skills/wave"))
    _, requests = run(project, kit / "skills/greet", uses_everything, "--sandbox", "bubblewrap", "--baseline")
    baseline = [each.text for each in requests if "- kit:wave:" in each.text and "- kit:greet:" not in each.text][-1]
    assert [
        words for words in ("HOOK-8", "kit/tools/word.sh", "kit/skills/wave/SKILL.md") if words not in baseline
    ] == []
    assert re.findall("skills/greet|BE WARM|evals/|FOR DEVELOPERS", baseline) == []
    assert project.statuses(configuration="without_skill") == {"a": "FAIL"}


@needs_claude
@needs_bubblewrap
def test_a_plugins_own_suite_tests_it_whole_and_its_judge_is_not_told(project):
    judge = {"type": "agent_judge", "criteria": ["It is polite."]}
    kit = write(project.base / "kit", KIT | suite(cases={"a": EVERYTHING | {"judge": judge}}))

    def script(request):
        if "You are grading" in request.text:
            return {"answer": {"verdicts": [{"criterion": 1, "passed": True, "evidence": "So it is."}]}}
        return uses_everything(request)

    _, requests = run(project, kit, script, "evals/eval.yaml", "--sandbox", "bubblewrap", "--baseline", expect=None)
    assert project.report()["skill_name"] == "kit"
    assert project.rows()["a"]["skill_activation"] == "loaded"
    baseline = next(each.text for each in requests if "No such file" in each.text)
    assert re.findall("HOOK-8|kit:|plugins/kit/[^n]", baseline) == []
    judged = next(each.text for each in requests if "You are grading" in each.text)
    assert "tools/word.sh" in judged
    assert re.findall(r"\bkit\b|_kit_|\.claude/plugins", judged) == []


@needs_claude
def test_a_skill_is_called_by_its_plugins_name_and_a_broken_part_is_named(project):
    files = {
        "skills/greet/SKILL.md": skill_md("greet", "SAY AHOY", "Greets.\ndisable-model-invocation: true"),
        "server.sh": "exit 1",
    }
    cases = {
        name: {"input": {"prompt": name}, "expect": {"must_contain": ["AHOY"]}} for name in ("/kit:greet", "/greet")
    }
    kit = write(
        project.base / "kit", KIT | files | suite("skills/greet", cases=dict(zip("ab", cases.values(), strict=True)))
    )
    run(project, kit / "skills/greet", lambda request: "AHOY" if "SAY AHOY" in request.text else "no")
    assert [row["skill_activation"] for row in project.rows().values()] == ["loaded", "loaded"]
    assert "the MCP server 'plugin:kit:tides' did not start" in json.dumps(project.report())

    write(kit, {".claude-plugin/plugin.json": '{"name": "kit", "commands": 3}'})
    result, requests = run(project, kit / "skills/greet", ["unused"], expect=1)
    assert "Claude Code does not load the plugin 'kit'" in result.err
    assert requests == []


@needs_claude
@pytest.mark.parametrize("sandbox", ["none", pytest.param("docker", marks=[needs_docker, pytest.mark.slow])])
def test_a_skill_is_not_graded_without_a_server_whose_tools_it_names(project, sandbox):
    files = {"skills/greet/SKILL.md": skill_md("greet", "Call mcp__plugin_kit_tides__next."), "server.sh": "exit 1"}
    kit = write(project.base / "kit", KIT | files | suite("skills/greet"))
    options = ["--sandbox", "docker", "--image", AGENTS] if sandbox == "docker" else []
    result, _ = run(project, kit / "skills/greet", ["I cannot."], *options, expect=1, in_docker=bool(options))
    assert "did not start (failed), and the Skill uses its tools" in result.text
    assert project.rows()["a"]["error_kind"] == "infrastructure"


@both_agents
def test_a_link_that_climbs_above_the_agents_skills_folder_is_followed(project, agent):
    link = "../../../../tools/words.md"
    files = {
        "a/b/c/greet/SKILL.md": skill_md("greet", f"Read [this]({link})."),
        "tools/words.md": "See [more](more.md)",
    }
    case = {"input": {"prompt": "Hello"}, "expect": {"must_contain": ["AHOY"], "files_not_exist": ["tools"]}}
    top = write(project.base / "top", files | {"tools/more.md": "AHOY"} | suite("a/b/c/greet", agent, {"a": case}))
    commit(top)
    load = {"skill": "greet"} if agent == "claude_code" else {"shell": "cat .agents/skills/_/_/greet/SKILL.md"}
    read = {"shell": 'cd "$(dirname "$(find . -name SKILL.md)")" && cat ../../../../tools/*.md'}

    def script(request):
        return [load, read, "AHOY" if "AHOY" in request.text else "lost"][request.position]

    run(project, top / "a/b/c/greet", script)
    assert project.rows()["a"]["skill_activation"] == "loaded"
