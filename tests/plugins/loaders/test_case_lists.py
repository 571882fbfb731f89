import pytest
from jsonschema import Draft202012Validator

from skilled.api import InvalidInput, Overrides, list_cases, load_suite
from skilled_plugins.authoring.schemas import json_schema
from support.project import rules, says

CLAUDE = {"name": "claude_code"}


def said(prompt, **more):
    return {"input": {"prompt": prompt}, **more}


def cases_of(project, **overrides):
    return {case.id: case for case in load_suite(project.root, Overrides(**overrides)).cases}


def problems(project):
    with pytest.raises(InvalidInput) as raised:
        load_suite(project.root)
    return [str(problem).partition("cases/")[2] for problem in raised.value.problems]


def test_a_listed_case_is_the_case_that_one_would_write_out(project):
    project.suite(CLAUDE, cases={"defaults": {"expect": {"must_contain": "suite"}, "max_turns": 3}})
    defaults = said(
        "shared",
        tags=["all"],
        context={"files": {"a": "default", "b": "default"}},
        constraints={"timeout_seconds": 5, "max_turns": 4},
        expect={"must_contain": "file", "exit_code": 0},
        judge=rules(says("default")),
        mcp={"servers": [{"name": "one", "command": "x"}, {"name": "two", "command": "x"}]},
        collect_artifacts="*.a",
        samples={"bad": ["nothing"]},
    )
    own = said(
        "own",
        id="own",
        tag="mine",
        context={"files": {"b": "own"}},
        constraints={"max_turns": 6},
        expect={"must_contain": "case", "exit_code": 1},
        judges=[{"id": "j", **rules(says("own"))}],
        mcp={"servers": [{"name": "two", "command": "y"}]},
        collect_artifacts="*.b",
        samples={"bad": ["wrong"]},
    )
    listed = {"defaults": defaults, "cases": [{"id": "bare"}, own, {"id": "trigger", "should_trigger": True}]}
    Draft202012Validator(json_schema("case")).validate(listed)
    project.write("evals/cases/list.yaml", listed)
    project.write("evals/cases/bare-written.yaml", defaults)
    written = own | {
        "id": "own-written",
        "context": {"files": {"a": "default", "b": "own"}},
        "constraints": {"timeout_seconds": 5, "max_turns": 6},
        "expect": {"must_contain": ["file", "case"], "exit_code": 1},
        "mcp": {"servers": [{"name": "one", "command": "x"}, {"name": "two", "command": "y"}]},
    }
    project.write("evals/cases/own-written.yaml", written)
    cases = cases_of(project)
    for name in ("bare", "own"):
        assert cases[name].fingerprint == cases[f"{name}-written"].fingerprint
        assert cases[name].checks.fingerprint == cases[f"{name}-written"].checks.fingerprint
    assert cases["own"].checks.expect.must_contain == ("suite", "file", "case")
    assert (cases["own"].tags, cases["own"].collect_artifacts) == (("all", "mine"), ("*.a", "*.b"))
    assert [sample.name for sample in cases["own"].samples] == ["bad sample 1", "default bad sample 1"]
    assert not (cases["trigger"].checks.judges or cases["trigger"].checks.expect.rules or cases["trigger"].samples)


def test_a_judge_without_criteria_gives_settings_to_its_own_file_alone(project):
    project.suite(CLAUDE, judge={"type": "agent_judge", "timeout_seconds": 7})
    judged = said("hi", judge={"type": "agent_judge", "criteria": "is polite"})
    defaults = {"judge": {"type": "agent_judge", "pass_threshold": 1}}
    project.write("evals/cases/a.yaml", {"defaults": defaults, "cases": [judged | {"id": "a"}]})
    project.write("evals/cases/b.yaml", judged)
    judges = [case.checks.judges[0] for case in cases_of(project).values()]
    assert [(judge.pass_threshold, judge.timeout_seconds) for judge in judges] == [(1, 7), (0.7, 7)]


def test_no_list_of_alternatives_is_dropped(project):
    def gate(word):
        return {"expect": {"must_contain_any": [word]}}

    project.suite()
    project.write("evals/cases/a.yaml", {"defaults": gate("file"), "cases": [said("hi", id="a", **gate("case"))]})
    checks = cases_of(project)["a"].checks
    assert (checks.also_any, checks.expect.must_contain_any) == (("file",), ("case",))
    project.suite(cases={"defaults": gate("suite")})
    assert "over two lists of must_contain_any" in problems(project)[0]
    project.case("a")
    project.write("skilled.yaml", {"cases": {"defaults": gate("shared")}})
    checks = cases_of(project)["a"].checks
    assert (checks.also_any, checks.expect.must_contain_any) == (("shared",), ("suite",))


def test_ids_outlast_moving_a_case_and_editing_its_checks(project):
    project.suite()
    project.write("evals/cases/ask.yaml", {"cases": [said("Où est Paris?"), said("x", title="A / title")]})
    first = [case.id for case in list_cases(project.root)]
    assert [each[:-11] for each in first] == ["ask-où-est-paris", "ask-a-title"]
    edited = [said("y", title="A / title"), said("Où est Paris?", expect={"must_contain": "France"})]
    project.write("evals/cases/ask.yaml", {"cases": edited})
    assert list(cases_of(project)) == first[::-1]


def test_each_mistake_is_reported_once_at_its_own_line(project):
    project.suite()
    text = """\
        defaults:
          expect: {must_contian: x}
          input: {promt: hi}
        judge: {type: rule_based}
        cases:
          - id: a
          - id: A
            jugde: {}
          - just words
          - id: c
            constraints: {max_turns: many}
        """
    project.write("evals/cases/l.yaml", text.replace("\n        ", "\n").strip())
    assert sorted(each.split(": ")[:2] for each in problems(project)) == [
        ["l.yaml:11", "cases[3].constraints.max_turns"],
        ["l.yaml:2", "defaults.expect.must_contian"],
        ["l.yaml:3", "defaults.input.promt"],
        ["l.yaml:4", "judge"],
        ["l.yaml:7", "cases[1].id"],
        ["l.yaml:8", "cases[1].jugde"],
        ["l.yaml:9", "cases[2]"],
    ]


def test_the_files_of_defaults_are_withheld_also_from_a_filtered_run(project):
    project.suite()
    project.write("answer.txt", "42")
    project.write("evals/cases/l.yaml", {"defaults": {"expect": {"golden_file": "answer.txt"}}, "cases": [said("hi")]})
    project.case("other")
    assert list(load_suite(project.root, Overrides(include="other")).skill.files) == ["SKILL.md"]
