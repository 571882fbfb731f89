"""Who judges: never something that the options for the agent chose."""

import json

import pytest

from skilled import api
from support.agents import ScriptedModel, needs_claude
from support.grading import agent_judge, judge_calls, judge_engine
from support.machine import bare, needs_bwrap, with_lister, without_docker
from support.project import rules, says

CLAUDE = {"name": "claude_code", "model": {"name": "large", "effort": "high"}}
FOR_THE_AGENT = [{"model": "small"}, {"provider": "gateway"}, {"effort": "low"}, {"engine": "codex", "model": "small"}]
EITHER = "reply(verdicts(True), model='the-usual') if criteria else reply('hello')"


def judges(project, **overrides):
    return [
        judge for case in api.load_suite(project.root, api.Overrides(**overrides)).cases for judge in case.checks.judges
    ]


def named(judge):
    return judge.agent.name, judge.agent.model.name


def reported(project):
    return [(judge["engine"], judge["model"]) for judge in project.report()["judge_configurations"]]


@pytest.mark.parametrize("engine", [CLAUDE, {"name": "claude_code"}])
@pytest.mark.parametrize("overrides", FOR_THE_AGENT)
def test_options_for_the_agent_leave_the_judge_and_its_rubric_alone(project, engine, overrides):
    project.suite(engine)
    project.case("inherits", judge=agent_judge(None, "a"))
    project.case("names-a-model", judge=agent_judge(None, "a", model="other"))
    before, after = ([(each.agent, each.rubric_id) for each in judges(project, **given)] for given in ({}, overrides))
    assert before == after


def test_nor_do_they_reach_it_through_a_yaml_alias(project):
    text = "environment: {type: none}\nengine: &same {name: codex, model: {name: large}}\n"
    project.write("evals/eval.yaml", text + "judge: {type: agent_judge, criteria: [a], engine: *same}\n")
    project.case("a")
    assert [named(judge) for judge in judges(project, model="small")] == [("codex", "large")]


@pytest.mark.parametrize(
    ("overrides", "inherits", "own"),
    [
        ({"judge_model": "m"}, ("claude_code", "m"), ("codex", "m")),
        ({"judge_engine": "codex"}, ("codex", None), ("codex", "own")),
        ({"judge_engine": "claude_code"}, ("claude_code", "large"), ("claude_code", "large")),
        ({"judge_engine": "codex", "judge_model": "m"}, ("codex", "m"), ("codex", "m")),
        ({"engine": "codex", "model": "small", "judge_engine": "codex"}, ("codex", None), ("codex", "own")),
    ],
)
def test_the_options_for_the_judge(project, overrides, inherits, own):
    project.suite(CLAUDE)
    project.case("a", judge=agent_judge(None, "a"))
    project.case("b", judge=agent_judge("codex", "a", model="own"))
    assert [named(judge) for judge in judges(project, **overrides)] == [inherits, own]


def test_a_judge_that_cannot_work_is_refused_before_anything_is_spent(project):
    with_lister(bare(project)).suite({"name": "claude_code"}, judge=agent_judge(None, "a"))
    project.case("a", "greet")
    assert "--judge-engine" in project.run("--engine", "lister", expect=1).err
    project.suite({"name": "not_installed"}, judge=agent_judge(None, "a"))
    assert "--judge-engine" in project.run("--engine", "lister", expect=1).err
    assert not project.output.exists()
    project.run("--engine", "lister", "--judge-engine", "lister", expect=0)
    assert reported(project) == [("lister", None)]
    project.skilled("regrade", project.iteration(), "--judge-engine", "codex", expect=1)
    assert project.iteration() == project.iteration(1)


def test_the_report_names_the_judge_and_resumes_and_regrades_keep_it(project):
    with_lister(project).suite(judge_engine(project, EITHER), judge=agent_judge(None, "a"))
    for case in "ab":
        project.case(case)
    project.run("--model", "small", "--judge-model", "large", "--max-trials", 1, expect=3)
    assert "engine of a judge" in project.run("--resume", "--judge-engine=lister", "--judge-model=large", expect=1).err
    project.run("--resume", "--max-trials", 2, expect=0)
    assert reported(project) == [("test-judge", "large")]
    for options in (["--judge-model", "larger"], []):
        project.skilled("regrade", project.iteration(), *options, expect=0)
        assert reported(project) == [("test-judge", "larger")]
    assert [call["request"]["model"] for call in judge_calls(project)] == [*["small", "large"] * 2, *["larger"] * 2]
    project.skilled("regrade", project.iteration(), "--judge-engine=lister", "--judge-model=larger", expect=0)
    assert reported(project) == [("lister", "larger")]


def test_where_no_model_is_named_the_report_has_the_one_that_answered(project):
    project.suite(judge_engine(project, EITHER), judge=agent_judge(None, "a"))
    project.case("a")
    project.run("--model", "small", expect=0)
    project.skilled("regrade", project.iteration(), expect=0)
    assert reported(project) == [("test-judge", "the-usual")]
    assert [call["request"]["model"] for call in judge_calls(project)] == ["small", ""]


def test_debug_judge_takes_the_option_too(project):
    judge = agent_judge(judge_engine(project, EITHER), "a", model="own")
    project.write("input.json", json.dumps({"judge": judge, "final_message": "hi"}))
    project.skilled("debug", "judge", "input.json", "--judge-model", "given", "--report", "json", expect=0)
    assert json.loads((project.root / "report.json").read_text())["judge_configurations"][0]["model"] == "given"
    assert judge_calls(project)[0]["request"]["model"] == "given"


@needs_bwrap
@needs_claude
def test_a_model_does_not_judge_itself_on_an_evals_json(project):
    tests = {"evals": [{"id": 1, "prompt": "Greet me", "expected_output": "A greeting"}]}
    without_docker(project).write("evals/evals.json", json.dumps(tests))

    def script(request):
        verdicts = [{"criterion": 1, "evidence": "so", "passed": "haiku" in request.model}]
        return {"answer": {"verdicts": verdicts}} if "StructuredOutput" in request.tools else "Go away"

    with ScriptedModel(script) as model:
        project.run("--auto", "--model", "haiku", env=model.env, expect=1)
    assert project.statuses() == {"eval-1": "FAIL"}
    [judged_by] = {request.model for request in model.requests if "StructuredOutput" in request.tools}
    assert reported(project) == [("claude_code", judged_by)]


def test_a_suites_judge_without_criteria_gives_defaults(project):
    defaults = {"model": "usual", "pass_threshold": 1, "context": {"profile": "minimal"}}
    project.suite(CLAUDE, judge={"type": "agent_judge", **defaults})
    project.case("a", judge=agent_judge(None, "a"))
    own = agent_judge(None, "a", model="own", pass_threshold=0.5, context={"transcript": "include"})
    project.case("b", judges=[{"id": "own", **own}, {"id": "other", **agent_judge("codex", "a")}])
    project.case("gates", expect={"must_contain": ["hello"]})
    project.case("rules", judge=rules(says("hello")))
    plain, own, other, _ = judges(project)
    assert [named(each) for each in (plain, own, other)] == [
        ("claude_code", "usual"),
        ("claude_code", "own"),
        ("codex", None),
    ]
    assert [each.threshold for each in (plain, own, other)] == [1, 0.5, 1]
    assert (own.context.profile, own.context.transcript) == ("minimal", "include")
    project.suite(CLAUDE)
    project.case("a", judge=agent_judge(None, "a", **defaults))
    assert judges(project)[0].rubric_id == plain.rubric_id


def test_no_case_passes_on_it_and_its_mistakes_are_its_own(project):
    project.suite(CLAUDE, judge={"type": "agent_judge"}, cases={"defaults": {"expect": {"exit_code": 0}}})
    project.case("bare")
    with pytest.raises(api.InvalidInput, match=r"bare\.yaml.*has no checks"):
        judges(project)
    project.suite(CLAUDE, judge={"type": "agent_judge", "modle": "a"})
    project.case("bare", judge=agent_judge(None, "a"))
    with pytest.raises(api.InvalidInput, match=r"eval\.yaml.*Did you mean 'model'") as invalid:
        judges(project)
    assert len(invalid.value.problems) == 1
