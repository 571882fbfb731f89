import json

import pytest

from support.agents import ScriptedModel, needs_claude
from support.grading import agent_judge, judge_calls, judge_engine, script
from support.project import rules, says


def debug(project, *options, expect=0, env=None, **given):
    project.write("input.json", json.dumps({"case_id": "a", "final_message": "hello", "exit_code": 0, **given}))
    return project.skilled("debug", "judge", "input.json", *options, expect=expect, env=env)


def grading(project, name="grading.json"):
    return json.loads((project.root / name).read_text())


def test_reads_turns_and_tool_calls_from_the_transcript_and_writes_reports(project):
    transcript = [
        {"role": "user", "content": "hi", "turn": 1},
        {"role": "assistant", "content": "Who are you?", "turn": 1},
        {"role": "user", "content": "Ada", "turn": 2},
        {"role": "tool_call", "tool_call": {"name": "Bash", "arguments": {"n": 3}}, "turn": 2},
    ]
    judge = rules(
        {"turn_response_contains": {"turn": 1, "contains_all": ["Who"]}},
        {"turn_response_contains": {"turn": 2, "contains_all": ["hello"]}},
        {"tool_called": {"name": "Bash", "args": {"n": 3}}},
        says("Ada"),
    )
    said = debug(project, "--output", "out/g.json", "--report", "json", judge=judge, transcript=transcript)
    assert said.out.startswith("FAIL a 3/4\n") and 'the response does not contain "Ada"' in said.out
    assert grading(project, "out/report.json")["case_results"][0]["grading"] == grading(project, "out/g.json")


def test_a_script_works_on_a_copy_and_its_path_is_relative_to_the_skill(project):
    project.write("../work/out.txt", "done")
    (project.base / "work/outside").symlink_to(project.root)
    script(project, "../other/evals/check.sh", "cat out.txt && rm out.txt && touch new && test ! -e outside")
    judge = {"type": "script", "script_path": "evals/check.sh"}
    debug(project, judge=judge, workspace_path="../work", skill_dir="../other")
    assert (grading(project)["status"], grading(project)["assertion_results"][0]["evidence"]) == ("PASS", "done")
    assert sorted(path.name for path in (project.base / "work").iterdir()) == ["out.txt", "outside"]
    assert not list(project.tmp.iterdir())


def test_a_grader_error_is_a_verdict_too(project):
    said = debug(project, judge=agent_judge(judge_engine(project, "reply('no idea')"), "a"), prompt="greet me")
    assert grading(project)["status"] == "ERROR" and "unusable" in said.out
    assert "greet me" in judge_calls(project)[0]["prompt"]


def test_says_when_a_run_would_not_have_graded_it(project):
    assert "agent error" in debug(project, judge=rules(says("hello")), exit_code=2).err


@needs_claude
def test_a_judge_that_names_no_engine_gets_claude_code_and_the_given_model(project):
    with ScriptedModel([{"answer": {"verdicts": [{"criterion": 1, "evidence": "yes", "passed": True}]}}]) as model:
        debug(project, "--model", "claude-for-judging", judge=agent_judge(None, "greets"), env=model.env)
    assert grading(project)["status"] == "PASS"
    assert [(request.protocol, request.model) for request in model.requests] == [("messages", "claude-for-judging")]


@pytest.mark.parametrize(
    ("options", "given", "complaint"),
    [
        ([], {"judge": None}, "input.json: needs a 'judge'"),
        ([], {"final_mesage": "x"}, "Did you mean 'final_message'?"),
        ([], {"workspace_path": "nowhere"}, "workspace_path: 'nowhere' is not a folder"),
        (["--sandbox", "dokcer"], {}, "Did you mean 'docker'?"),
        (["--output", "input.json"], {}, "choose another --output"),
    ],
)
def test_bad_input_exits_1_and_writes_nothing(project, options, given, complaint):
    said = debug(project, *options, expect=1, **{"judge": rules(says("a"))} | given)
    assert complaint in said.err
    assert not (project.root / "grading.json").exists() and "case_id" in grading(project, "input.json")
