import json

import pytest

from skilled.api import load_suite, validate_suite
from support.layouts import SETTINGS, lay, skill
from support.machine import bare, snapshot

TEXT = "no: 1.10 # {{x}} ${HOME}\n\t- 日本語 🎉\r\n\x1b[31m  "
TESTS = [
    {"id": 1, "prompt": TEXT, "expectations": ["null", "a: b"], "files": ["evals/files/logo.png"], "mood": "calm"},
    {"id": "missing", "prompt": "hi", "expectations": ["polite"], "files": ["gone\n.txt"]},
]


@pytest.fixture
def project(project):
    project.write("evals/files/logo.png", b"\x89\xff\0")
    project.write("evals/evals.json", json.dumps(TESTS))
    return bare(project)


def test_it_writes_a_valid_suite_and_lists_what_is_left(project):
    out = project.skilled("import", "evals/evals.json", expect=0).out
    assert 'eval-1: the key "mood" is not understood' in out and "missing: the input" in out
    project.skilled("validate", "--strict", expect=0)
    (case,) = load_suite(project.root).cases
    assert (case.prompt, case.checks.judges[0].criteria) == (TEXT, ("null", "a: b"))
    assert case.inputs["logo.png"].data == b"\x89\xff\0"
    assert (project.root / "evals/cases/missing.yaml.todo").read_text().startswith("# To do: the input")


def test_a_case_beside_an_evals_json_is_named_until_an_import_joins_them(project):
    project.write("evals/evals.json", json.dumps(TESTS[:1]))
    project.case("added", expect={"must_contain": ["x"]})
    assert "never run: added.yaml" in str(validate_suite(project.root / "evals/evals.json").warnings[-1])
    project.skilled("import", "evals/evals.json", expect=0)
    assert [case.id for case in load_suite(project.root).cases] == ["added", "eval-1"]


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({"evals/eval.yaml": "mine"}, [], "eval.yaml already exists"),
        ({"evals/cases/missing.yaml.todo": "mine"}, [], "already exists"),
        ({"evals/evals.json": json.dumps(TESTS[1:])}, [], "no case could run"),
        ({"evals/evals.json": "[" * 100_000}, [], "not valid JSON"),
        ({}, ["--output", "new/deep", "--engine", "custom"], "needs a suite's settings"),
        # This one is only found once the files are written.
        ({"SKILL.md": "[more](new)"}, ["--output", "new"], "which the Skill needs"),
    ],
)
def test_a_refusal_changes_nothing(project, files, arguments, message):
    for name, text in files.items():
        project.write(name, text)
    before = snapshot(project.root)
    assert message in project.skilled("import", "evals/evals.json", *arguments, expect=1).err
    assert snapshot(project.root) == before


def test_adding_to_a_suite(project):
    project.suite(engine={"name": "codex"}, cases={"files": ["evals/cases/mine.yaml"]})
    project.case("mine")
    project.write("evals/triggers.json", json.dumps([{"query": "Greet Ada", "should_trigger": True}]))
    before = snapshot(project.root)
    assert "would not run the new cases" in project.skilled("import", "evals/triggers.json", "--add", expect=1).err
    assert snapshot(project.root) == before
    project.suite(engine={"name": "codex"})
    project.skilled("import", "evals/triggers.json", "--add", expect=0)
    assert [case.id for case in load_suite(project.root).cases] == ["greet-ada", "mine"]


@pytest.mark.parametrize("output", [".", "checks [1]", "../elsewhere/evals"])
def test_wherever_the_suite_goes_the_agent_gets_the_skill_and_no_check(project, output):
    (project.root / "evals/evals.json").rename(project.root / "tests.json")
    project.skilled("import", "tests.json", "--output", output, expect=0)
    suite = load_suite(project.root / output / "eval.yaml")
    assert [path for path, file in suite.skill.files.items() if file.regular] == ["SKILL.md"]
    assert list(suite.cases[0].inputs) == ["logo.png"]


@pytest.mark.parametrize(
    ("file", "folder"),
    [("evals/evals.json", "evals"), ("misc/evals/x/evals.json", "misc/evals/x"), ("evals/b.json", "evals/b")],
)
def test_it_takes_the_skill_that_the_file_names_and_leaves_shared_settings_alone(project, file, folder):
    case = {"id": "a", "task": "Hi", "files": ["skills/b/data.txt"], "expected_output": "Hi", "expectations": ["Hi"]}
    tests = json.dumps({"skill_name": "b", "description": "For the launch", "evals": [case]})
    root = lay(project.base / "repo", skill("skills/a") | skill("skills/b") | {"skills/b/data.txt": "", file: tests})
    lay(root, {".claude-plugin/plugin.json": '{"name": "kit"}', "skilled.yaml": SETTINGS})
    assert "expected_output is kept in 'description'" in project.skilled("import", file, cwd=root, expect=0).out
    suite = load_suite(root / "skills/b")
    assert (suite.path.parent, suite.skill.name, suite.other_skills) == (root / folder, "b", ())
    assert "For the launch" in suite.path.read_text() and "\nengine" not in suite.path.read_text()
