"""Rules on files, JSON, tool calls, limits and commands, through the installed command."""

import json

import jsonschema
import pytest
import yaml

from support import documents
from support.agents import ScriptedModel, both_agents
from support.cluster import Cluster
from support.grading import outcomes
from support.project import rules

CASE = """\
input: {prompt: go}
context: {repo_fixture: evals/fixtures/start}
expect:
  file_contains: [{path: sales.xlsx, content: Tea}]
judge:
  type: rule_based
  failure:
    - tokens: {min: 1000}
    - file_matches: {path: '*.{md,json}', any: TODO}
  success:
    - file_json: {path: out.json, schema: schemas/out.yaml}
    - output_json: {jsonpath: $.note, equals: null}
    - output_json: {jsonpath: $.n, equals: 3, schema: {type: integer, maximum: 5}}
    - file_contains: {path: sales.xlsx, all: 1234.5}
    - tool_called: {name: Bash, args_match: {command: ^make}, count: 1}
    - tool_order: {calls: [Read, {name: Bash}]}
    - command_succeeds: test -s out.json
    - command_succeeds: {run: 'test -s "$EVAL_SKILL_DIR/SKILL.md"', timeout_seconds: 60}
    - cost_usd: {max: 0.5}
    - seconds: {max: 300}
"""
AGENT = """
Path("out.json").write_text(json.dumps({"saw_the_schema": Path("schemas/out.yaml").exists()}))
calls = [{"name": name, "arguments": {"command": "make"}} for name in ("Read", "Bash")]
made = [{"role": "tool_call", "tool_call": call} for call in calls]
answer('```json\\n{"n": 3, "note": null}\\n```', transcript=made, input_tokens=5, output_tokens=5, cost_usd=0.1)
"""


@pytest.mark.slow
def test_they_run_on_dask_are_graded_again_and_are_in_the_schema(project, tmp_path_factory):
    project.suite(project.python_agent(AGENT))
    project.write("evals/cases/a.yaml", CASE)
    project.write("evals/fixtures/start/sales.xlsx", documents.xlsx())
    project.write("schemas/out.yaml", "properties: {saw_the_schema: {const: false}}\nrequired: [saw_the_schema]\n")
    with Cluster(tmp_path_factory.mktemp("c")) as cluster:
        cluster.wait_for(cluster.worker("only"))
        project.run("--executor=dask", f"--executor-kwarg=address={cluster.address}", expect=0)
    first = project.rows()["a"]

    project.write("schemas/out.yaml", "required: [total]\n")
    regraded = project.skilled("regrade", project.iteration(), expect=1)
    second = project.rows()["a"]
    assert outcomes(second) == [True, True, False, *[True] * 9]
    assert "'total' is a required property" in regraded.out
    assert first["grading"]["rubric_id"] != second["grading"]["rubric_id"]

    editor = jsonschema.Draft202012Validator(json.loads(project.skilled("schema", "case", expect=0).out))
    slips = [CASE.replace(*slip) for slip in (("args_match", "arg_match"), ("max: 300", "most: 3"), ("run:", "cmd:"))]
    assert [editor.is_valid(yaml.safe_load(text)) for text in (CASE, *slips)] == [True, False, False, False]


@both_agents
def test_one_rule_on_commands_serves_both_agents_in_a_conversation(project, agent):
    project.suite({"name": agent})
    judge = rules(
        {"commands_match": {"all": r"^echo \d+ > n\.json$", "not": "git push"}},
        {"commands_match": {"all": "cat", "not": "echo", "turn": 2}},
        {"tool_order": {"calls": [{"name": "Bash", "args_match": {"command": word}} for word in ("echo", "cat")]}},
        {"tool_called": {"name": "Bash", "count": 2}},
        {"output_json": {"turn": 1, "equals": [1]}},
        {"output_tokens": {"min": 80, "max": 80}},
        {"tokens": {"max": 1000}},
    )
    turns = [{"role": "user", "content": text} for text in ("Write it", "Read it")]
    project.write("evals/cases/a.yaml", {"input": {"turns": turns}, "judge": judge})
    with ScriptedModel([{"shell": "echo 7 > n.json"}, "[1]", {"shell": "cat n.json"}, "Seven."]) as model:
        project.run(expect=1, env=model.env)
    assert outcomes(project.rows()["a"]) == [*[True] * 6, False]


def test_what_an_engine_never_reports_is_refused_before_it_is_called(project):
    project.suite()
    project.write("evals/check.py", "")
    asked = {
        "its tokens": {"tokens": {"max": 9}},
        "its cost": {"cost_usd": {"max": 1}},
        "its tool calls": {"commands_match": {"not": "rm"}},
        "evals/check.py, which is never in the workspace": {"command_succeeds": "python3 evals/check.py"},
    }
    for number, rule in enumerate(asked.values()):
        project.case(f"c{number}", judge=rules(rule))
    refused = project.run(expect=1)
    assert [words for words in asked if words not in refused.err] == []
    assert not list(project.output.glob("iteration-*"))


def test_what_an_agent_turns_out_not_to_report_is_missing_data(project):
    project.suite(project.python_agent("answer('hi', **({'transcript': []} if case_id == 'none' else {}))"))
    for case in ("none", "unknown"):
        project.case(case, judge=rules(failure=[{"tool_called": {"name": "Bash"}}]))
    project.case("tokens", judge=rules({"tokens": {"max": 9}}))
    project.write("scripts/check.sh", "true")
    project.case("skill", judge=rules({"command_succeeds": "sh scripts/check.sh"}))
    project.run(expect=1)
    project.skilled("regrade", project.iteration(), expect=1)
    for number in (1, 2):
        kinds = {case: row.get("error_kind") or row["status"] for case, row in project.rows(number).items()}
        assert kinds == {"none": "PASS", "unknown": "grader", "tokens": "grader", "skill": "grader"}
