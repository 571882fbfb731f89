"""Other tools' tests are withheld from the agent, and the Skill's own files never are."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilled.api import load_suite
from skilled.contract.tree import File, Tree
from skilled_plugins.skills.other_tests import find_other_tests
from support.project import SKILL_MD

EVALS = json.dumps({"skill_name": "greeter", "evals": [{"id": 1, "prompt": "Hi", "expectations": ["Says ahoy"]}]})
PROMPTFOO = """\
prompts: [file://SKILL.md, file://references/style.md]
providers: [echo]
defaultTest:
  assert:
    - type: python
      value: file://scripts/grade.py:check
    - type: llm-rubric
      value: Runs scripts/unnamed.py for issue #12
tests: file://data/cases/*.yaml
"""
INSPECT = """\
from inspect_ai import Task, task

@task
def greeting():
    return Task(dataset=json_dataset("data/samples.jsonl"))
"""
LAYOUTS = {
    "cases under any name": {"qa/set.json": EVALS, "misc/evals.json": "{}", "set.yaml": EVALS},
    "trigger sets": {
        "eval_set.json": '[{"query": "Hi", "should_trigger": true}]',
        "triggers.json": '{"should_trigger": ["Hi"], "should_not_trigger": []}',
        "prompts.csv": "id,should_trigger,prompt\n1,true,Hi",
    },
    "a case on each line": {"set.jsonl": '{"question": "Hi", "ground_truth": "Ahoy"}\n'},
    "skill-creator's workspace": {
        "greeter-workspace/iteration-1/hello/eval_metadata.json": "{}",
        "greeter-workspace/iteration-1/hello/with_skill/outputs/answer.md": "Ahoy",
        "greeter-workspace/iteration-1/review.html": "Ahoy",
        "greeter-workspace/skill-snapshot/SKILL.md": SKILL_MD,
        "old/grading.json": '{"expectations": [], "summary": {}}',
    },
    "claude plugin eval": {
        "checks/hello/prompt.md": "Hi",
        "checks/hello/graders/ahoy.md": "Says ahoy",
        "checks/bye/case.yaml": "execution: {prompt: Bye}\ngraders: [{type: regex}]",
        "checks/bye/scaffold.sh": "",
        "checks/results/today/aggregate-result.json": "{}",
        "checks/results/today/report.html": "Ahoy",
    },
    "skill-up": {
        "qa/smoke.yaml": "engine: {name: codex}\ncases:\n  files:\n    - qa/hello.yaml",
        "qa/hello.yaml": "input: {prompt: Hi}\ncontext: {repo_fixture: qa/repo}\njudge:\n  script_path: scripts/ok.sh",
        "qa/repo/a.txt": "",
        "scripts/ok.sh": "grep Ahoy",
        "last.json": '{"case_results": []}',
    },
    "promptfoo": {
        "promptfooconfig.yaml": PROMPTFOO,
        "scripts/grade.py": "'Ahoy'",
        "data/cases/a.yaml": "- vars: {name: Ann}",
        "more.csv": "name,__expected\nAnn,Ahoy",
        "output.json": '{"evalId": "e", "results": {}}',
    },
    "Inspect": {"greeting.py": INSPECT, "data/samples.jsonl": '{"input": "Hi", "target": "Ahoy"}', "a.eval": "PK"},
    "Harbor": {f"tasks/a/{name}": "" for name in ("task.toml", "instruction.md", "tests/t.sh", "solution/s.sh")},
    "what lies beside a suite": {"tests/set.json": EVALS, "tests/expected/1.md": "Ahoy"},
}
THE_SKILL = {
    "references/style.md": "Be brief.",
    "scripts/unnamed.py": "",
    "examples.json": '[{"input": "Hi", "output": "Ahoy"}, {"question": "Hi", "answer": "Ahoy"}]',
    "schema.json": '{"properties": {"prompt": {}, "assertions": {}}}',
    "prompts/review/prompt.md": "Review this.",
    "agents/grader.md": "Grade this.",
    "agents/openai.yaml": "interface: {default_prompt: Hi}",
    "broken.json": '{"prompt": "assertions',
}


def load(project, files, body="", **entry):
    for name, text in (files | {"SKILL.md": SKILL_MD + body}).items():
        project.write(name, text)
    project.suite(skills=[entry])
    project.case("a", expect={"must_contain": "x"})
    return load_suite(project.root)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_another_tool_s_tests_are_withheld_and_nothing_else(project, layout):
    suite = load(project, LAYOUTS[layout] | THE_SKILL, "Put your tests in tests/, and keep SKILL.md short.")
    assert set(suite.skill.files) == {"SKILL.md", *THE_SKILL}
    assert not suite.warnings


@pytest.mark.parametrize(
    ("body", "files"),
    [
        ("Start from `assets/evals.json`.", {"assets/evals.json": EVALS}),
        ("Copy one of those in templates/.", {"templates/suite/promptfooconfig.yaml": PROMPTFOO}),
        ("See [more](references/a.md).", {"references/a.md": "Use ../assets/x.yaml", "assets/x.yaml": PROMPTFOO}),
        ("Run ${CLAUDE_SKILL_DIR}/scripts/grade.py.", {"scripts/grade.py": ""}),
        ("Run `python -m scripts.grade`.", {"scripts/grade.py": ""}),
        ("Start from one of the templates.", {"templates/a.json": EVALS}),
        ("Run main.py.", {"main.py": "os.listdir(HERE / 'data')", "data/a.json": EVALS}),
        ("Run main.py.", {"scripts/main.py": "from grade import check", "scripts/grade.py": ""}),
    ],
)
def test_a_file_that_the_skill_uses_is_installed_whatever_it_looks_like(project, body, files):
    suite = load(project, files | {"promptfooconfig.yaml": PROMPTFOO}, body)
    assert set(suite.skill.files) == {"SKILL.md", *files}
    assert bool(suite.warnings) == ("data/a.json" in files)


def test_tests_that_the_skill_names_are_installed_with_a_warning(project):
    suite = load(project, {"qa/set.json": EVALS}, "The tests are in qa/set.json.")
    assert "qa/set.json" in suite.skill.files
    assert "look like tests" in suite.warnings[0].message


def test_include_with_the_exact_path_installs_one(project):
    suite = load(project, {"a.json": EVALS, "b.json": EVALS}, include=["**", "a.json"])
    assert set(suite.skill.files) == {"SKILL.md", "a.json"}


def test_an_agent_that_searches_the_skill_finds_no_answer(project):
    load(project, {name: text for layout in LAYOUTS.values() for name, text in layout.items()})
    project.suite(project.shell_agent("grep -rli ahoy . ; echo searched"))
    project.run()
    assert project.rows()["a"]["response"].strip() == "searched"


FILES = sorted({item for layout in (*LAYOUTS.values(), THE_SKILL) for item in layout.items()})


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(FILES), st.booleans(), st.none() | st.binary(max_size=20)), max_size=12))
def test_no_file_that_skill_md_names_is_ever_withheld(chosen):
    named = {path for (path, _), is_named, _ in chosen if is_named}
    files = {path: File(text.encode() + (junk or b"")) for (path, text), _, junk in chosen}
    files["SKILL.md"] = File(" ".join([SKILL_MD, *named]).encode())
    assert not find_other_tests(Tree(files)).withheld & {"SKILL.md", *named}
