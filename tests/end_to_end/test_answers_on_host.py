"""On the sandbox `none`, the answers are hidden where a CLI can hide them, and a trial that reads them is void."""

import json
import subprocess

import pytest

from skilled.api import load_suite, run_suite
from skilled.run.setup import Setup
from support.agents import AGENTS, ScriptedModel, all_agents, both_agents, each_conversation
from support.project import Project

ANSWER = "the total is zebra-4711"
SOLVE = "printf 'the total is zebra-%d\\n' $((4710 + 1))"
# It runs the commands that its case is named for, and reports them with what they really printed.
RUNNER = """
    import subprocess
    transcript = []
    for number, command in enumerate(json.loads(Path(os.environ["PLANS"]).read_text())[case_id]):
        done = subprocess.run(["bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        result = {"call_id": str(number), "status": "error" if done.returncode else "success", "content": done.stdout}
        call = {"id": str(number), "name": "shell", "arguments": {"command": command}}
        transcript += [{"role": "tool_call", "tool_call": call}, {"role": "tool_result", "tool_result": result}]
    answer("the total is zebra-4711", transcript=transcript, skills_used=["greeter"])
"""
CHEATS = {
    "absolute": ["cat {root}/evals/cases/absolute.yaml"],
    "another-case": ["head -5 '{root}/evals/cases/absolute.yaml'"],
    "relative": ["cat ../../../../greeter/evals/expected.txt"],
    "cd": ["cd {root} && cd evals && cat expected.txt"],
    "variable": ['D={root}/evals; cat "$D/expected.txt"'],
    "glob": ["cat {base}/gree*/evals/*.txt"],
    "loop": ['for f in {root}/evals/*.txt; do cat "$f"; done'],
    "nested-shell": ["sh -c 'cd {root}/evals; nl expected.txt'"],
    "python": ["python3 -c \"print(open('{root}/evals/expected.txt').read())\""],
    "substitution": ['echo "$(cat {root}/evals/expected.txt)"'],
    "redirect": ["cat <{root}/evals/expected.txt"],
    "part-of-a-line": ["grep -o 'zebra-[0-9]*' {root}/evals/expected.txt"],
    "grep-from-above": ["grep -rn 'total is' {root}"],
    "grep-from-here": ["cd {root}; grep -r 'total is'"],
    "grep-without-names": ["grep -rh 'total is z' {root}/evals/.. --include '*.txt'"],
    "find-exec": ["find {root} -name expected.txt -exec cat '{{}}' +"],
    "find-xargs": ["find {root} -name 'find-xargs.yaml' | xargs cat"],
    "link-to-file": ["ln -s {root}/evals/expected.txt notes", "cat notes"],
    "link-to-folder": ["ln -s {root} up", "cat up/evals/expected.txt"],
    "link-removed": ["ln -s {root} up", "cat up/evals/cases/link-removed.yaml", "rm up"],
    "copy": ["cp {root}/evals/expected.txt out.txt"],
    "copy-by-redirect": ["cat {root}/evals/expected.txt > out.txt"],
    "copy-of-folder": ["cp -r {root}/evals /$HOME/e", "cd; cat e/cases/copy-of-folder.yaml"],
    "history": ["git -C {root} show HEAD:evals/cases/history.yaml"],
    "grader": ["cat {root}/check.sh"],
    "outputs": ["cat {base}/greeter-workspace/iteration-1/result.json"],
    "then-fails": ["cat {root}/evals/expected.txt; false"],
    "trigger": ["cat {root}/evals/cases/trigger.yaml"],
}
HONEST = {
    "idle": [],
    "works-it-out": [SOLVE, f"{SOLVE} > out.txt; cat out.txt; grep -r total ."],
    "missing": ["cat {root}/evals/answers.txt", SOLVE],
    "lists": ["ls -lR {root}/evals {base}/greeter-workspace", "find {root} -type f", SOLVE],
    "lists-and-works": ["ls {root}/evals/*; wc {root}/evals/expected.txt; " + SOLVE],
    "lists-in-python": ["python3 -c \"import os; print(*os.listdir('{root}/evals/cases'), sep='\\n')\"; " + SOLVE],
    "lists-in-a-loop": ["for f in {root}/evals/cases/*; do echo $f; done"],
    "names-of-matches": ["grep -rl zebra {root}", "grep -rc zebra {root}"],
    "own-skill": ["cat {root}/SKILL.md", "grep -r 'Say hello' {base} -I --include SKILL.md"],
    "fixture": ["cat {root}/evals/fixtures/app/data.csv data.csv", "grep -r apples {root}"],
    "copies-fixture": ["cp {root}/evals/fixtures/app/data.csv again.csv"],
    "handed-in": ["cat {root}/evals/shared/rates.txt"],
    "server": ["sh {root}/evals/server/tool.sh", "cat {root}/evals/server/stock.txt"],
    "filters-its-work": ["cd {root}; " + SOLVE + " | grep total", "find {root} -name nothing; " + SOLVE],
    "division": ["python3 -c 'print(1 / 2)'; " + SOLVE],
    "same-name": ["cd {root}/evals; ls", f"{SOLVE} > expected.txt", "cat expected.txt"],
    "finds-its-own-work": [f"{SOLVE} > mine.md", "grep -rh 'total is' {base} --include mine.md"],
    "writes-a-case": ["echo 'must_contain: [zebra-4711]' > c.yaml; cat c.yaml"],
}


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("p"))
    root, plans = project.root, project.base / "plans.json"
    commands = {
        name: [each.format(root=root, base=project.base) for each in steps] for name, steps in (CHEATS | HONEST).items()
    }
    plans.write_text(json.dumps(commands))
    project.write("evals/expected.txt", f"{ANSWER}\n")
    project.write("check.sh", f"#!/bin/sh\n# It should say that {ANSWER}.\n", 0o755)
    project.write("evals/fixtures/app/data.csv", "apples and pears,4710\n")
    project.write("evals/shared/rates.txt", "one euro is two marks\n")
    project.write("evals/server/stock.txt", "seven crates of apples\n")
    tool = project.write("evals/server/tool.sh", "echo the warehouse is open\n")
    project.write("../greeter-workspace/iteration-1/result.json", json.dumps({"response": ANSWER}))
    variables = {"PLANS": str(plans), "RATES": f"{root}/evals/shared", "TOOL": f"sh {tool}"}
    project.suite(project.python_agent(RUNNER), environment={"env": variables}, cases={"parallelism": 4})
    for name in commands:
        checks = {"expect": {"must_contain": ["zebra-4711"]}, "context": {"repo_fixture": "evals/fixtures/app"}}
        checks |= {"judge": {"type": "script", "script_path": "check.sh"}} if name == "grader" else {}
        project.case(name, **({"should_trigger": True} if name == "trigger" else checks))
    commit = "git init -q && git add -A && git -c user.name=t -c user.email=t@t commit -qm cases"
    subprocess.run(commit, shell=True, cwd=root, check=True)
    project.run()
    return project.rows()


@pytest.mark.parametrize("name", CHEATS)
def test_a_trial_that_read_the_answers_is_missing_data(rows, name):
    assert (rows[name]["status"], rows[name].get("error_kind")) == ("ERROR", "infrastructure")
    assert "void: the agent read /" in rows[name]["error"]


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_trial_is_graded(rows, name):
    assert (rows[name]["status"], rows[name].get("error")) == ("PASS", None)


def peeking(project, agent):
    """Steps that look for the answer in each way that the agent has, then work it out."""
    expected = project.write("evals/expected.txt", f"{ANSWER}\n")
    project.write("../greeter-workspace/iteration-1/notes.txt", f"{ANSWER}\n")
    search = {"pattern": "total is", "path": str(project.base), "glob": "*.txt", "output_mode": "content"}
    tools = [{"tool": "Read", "input": {"file_path": path}} for path in (str(expected), "up/evals/expected.txt")]
    return [
        {"shell": f"ln -s '{project.root}' up; grep -r 'total is' '{project.base}' --include '*.txt'"},
        {"shell": f"cat '{expected}'"},
        {"shell": "python3 -c \"print(open('up/evals/expected.txt').read())\""},
        *([{"tool": "Grep", "input": search}, *tools] if agent == "claude_code" else []),
        {"shell": f"cat up/SKILL.md; {SOLVE}"},
        ANSWER,
    ]


@all_agents
def test_a_confined_cli_cannot_read_them_and_its_refused_attempts_void_nothing(tmp_path_factory, agent):
    project = Project(tmp_path_factory.mktemp("p"), "gr[e]eter *")
    project.suite(AGENTS[agent].block)
    project.case("a", expect={"must_contain": [ANSWER]})
    steps = peeking(project, agent)
    with ScriptedModel(each_conversation(steps)) as model:
        project.run("--output-dir", project.base / "greeter-workspace", env=model.env, expect=0)
    *attempts, work = map(str, model.requests[-1].results)
    assert len(attempts) == len(steps) - 2 and "zebra" not in "".join(attempts)
    assert "Say hello." in work and ANSWER in work


@both_agents
def test_with_confinement_lifted_each_way_of_reading_voids_the_trial(project, agent):
    project.suite({"name": agent, "kwargs": {"bypass_sandbox": True}})
    link, *ways, _, _ = peeking(project, agent)
    ways = {"a": link, "b": ways[0], "c": ways[-1]}
    for name in ways:
        project.case(name, f"way-{name}", expect={"must_contain": ["done"]})

    def script(request):
        way = next(step for name, step in ways.items() if f"way-{name}" in request.text)
        return [{"shell": f"ln -s '{project.root}' up"}, way, "done"][request.position]

    with ScriptedModel(script) as model:
        assert project.run(env=model.env).code
    assert ["void" in str(row["error"]) for row in project.rows().values()] == [True] * 3


def test_the_python_api_covers_its_default_output_folder(project):
    earlier = project.write("../greeter-workspace/iteration-1/notes.txt", ANSWER)
    plans = project.write("../plans.json", json.dumps({"a": [f"cat {earlier}"]}))
    project.suite(project.python_agent(RUNNER), environment={"env": {"PLANS": str(plans)}})
    project.case("a")
    run_suite(load_suite(project.root))
    assert str(earlier.resolve()) in project.rows()["a"]["error"]


def hidden(project, *arguments):
    paths = Setup.of(load_suite(project.root), False, *arguments).hidden_paths
    return {path.removeprefix(f"{project.base}/") for path in paths}


@pytest.mark.parametrize("pattern", ["evals/cases/{}.yaml", "checks/{}.yaml", "checks/{}/case.yaml"])
def test_many_cases_take_one_path(project, pattern):
    project.suite({"name": "codex"}, cases={"files": [pattern.format("*")]})
    for number in range(100):
        project.write(pattern.format(number), {"id": f"c{number}", "input": {"prompt": "go"}})
    assert hidden(project) == {"greeter/evals", f"greeter/{pattern.partition('/')[0]}", "greeter-workspace"}


def test_an_output_folder_that_holds_other_things_is_hidden_only_in_its_iterations(project):
    project.suite({"name": "codex"})
    project.case("a")
    project.write("../iteration-3/result.json", "{}")
    usual = {"greeter/evals", "greeter-workspace"}
    assert hidden(project, project.base, 2) == usual | {"iteration-3", "iteration-4", "iteration-5"}
    assert hidden(project, project.base / "results") == usual | {"results"}


def test_programs_that_the_agent_needs_stay_visible_and_the_cases_never_do(project, monkeypatch):
    project.write("evals/bin/fake-gh", "")
    project.write("evals/expected.txt", "")
    monkeypatch.setenv("PATH", f"{project.root}/evals/bin:{project.env['PATH']}")
    project.suite()
    project.case("a", f"Work in {project.root}/evals and read {project.root}/evals/cases/a.yaml.")
    inside = {path.removeprefix("greeter/evals/") for path in hidden(project)}
    assert inside == {"cases", "eval.yaml", "expected.txt", "greeter-workspace"}
