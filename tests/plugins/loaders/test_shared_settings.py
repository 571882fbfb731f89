"""skilled.yaml."""

import json
import re

import pytest

from skilled.api import InvalidInput, Overrides, find_repository, load_suite, validate_repository, validate_suite
from skilled_plugins.machine import probes
from support.layouts import CASE, EVALS_JSON, SETTINGS, lay, skill, suite

SHARED = """\
environment: {type: docker, image: big, env: {A: shared, B: shared}, network_policy: allow_all}
engine:
  name: claude_code
  model: {name: sonnet, effort: low}
judge: {type: agent_judge, model: haiku}
cases:
  parallelism: 7
  defaults: {timeout_seconds: 9, expect: {must_not_contain: sorry}}
report: {formats: [html]}
"""
JUDGED = "input: {prompt: Hello}\njudge: {type: agent_judge, criteria: [Greets]}\n"


@pytest.fixture
def root(tmp_path):
    return lay(tmp_path / "repo", {".git/HEAD": "", "skilled.yaml": SHARED} | skill("skills/a"))


def loaded(root, own="", case=JUDGED, **overrides):
    lay(root, {"skills/a/evals/eval.yaml": own, "skills/a/evals/cases/a.yaml": case})
    return load_suite(root / "skills/a", Overrides(**overrides))


def agent(engine):
    return engine.name, engine.model.name, engine.model.effort


def test_a_suite_needs_only_cases(root):
    read = load_suite(lay(root, {"skills/a/evals/cases/a.yaml": CASE}) / "skills/a")
    assert (read.environment.image, read.parallelism, read.formats, read.warnings) == ("big", 7, ("html",), ())
    (case,) = read.cases
    assert (case.timeout_seconds, case.checks.expect.rules) == (9, ["must_contain", "must_not_contain"])
    assert [each.suite for each in find_repository([root]).skills] == [read.path]


@pytest.mark.parametrize(
    ("own", "overrides", "expected"),
    [
        ("", {}, ("claude_code", "sonnet", "low")),
        ("engine: {model: opus}", {}, ("claude_code", "opus", "low")),
        ("engine: {name: claude_code}", {"model": "opus"}, ("claude_code", "opus", "low")),
        ("engine: {model: {provider: other}}", {}, ("claude_code", None, None)),
        ("engine: {name: codex}", {}, ("codex", None, None)),
        ("", {"engine": "codex"}, ("codex", None, None)),
    ],
)
def test_a_model_stays_with_its_engine_and_the_judge_stays_the_same(root, own, overrides, expected):
    read = loaded(root, own, **overrides)
    assert agent(read.engine) == expected
    assert agent(read.cases[0].checks.judges[0].agent)[:2] == ("claude_code", "haiku")


def test_a_suites_own_setting_wins(root):
    own = "environment: {type: none, env: {B: }}\ncases: {parallelism: 2}\n"
    own += "judge: {type: agent_judge, pass_threshold: 1}"
    read = loaded(root, own)
    assert (read.environment.image, read.environment.env, read.parallelism) == (None, {"A": "shared", "B": ""}, 2)
    (judge,) = read.cases[0].checks.judges
    assert (judge.threshold, judge.agent.model.name, read.cases[0].timeout_seconds) == (1, "haiku", 9)


def test_a_path_starts_at_the_file_that_holds_it(root):
    shared = """\
environment: {type: none}
engine: {name: stub, custom: {response_format: text, local: {command: sh, args: [tools/agent.sh]}}}
judge: {type: script, script_path: grading/check.sh}
cases: {defaults: {context: {repo_fixture: fixtures/x, files: {note: shared, kept: shared}}}}
"""
    lay(root, {"skilled.yaml": shared, "tools/agent.sh": "echo hi", "grading/check.sh": "true", "fixtures/x/f": "top"})
    lay(root, {"skills/a/fixtures/x/f": "own", "skills/a/tools/agent.sh": "false"})
    lay(root, {"skills/a/evals/cases/b.yaml": CASE + "context: {repo_fixture: fixtures/x, files: {note: own}}"})
    read = loaded(root, case=CASE)
    first, second = ({path: file.data for path, file in case.inputs.items()} for case in read.cases)
    assert first == {"f": b"top", "note": b"shared", "kept": b"shared"}
    assert second == {"f": b"own", "note": b"own", "kept": b"shared"}
    assert read.engine.custom.local.carried == {"tools/agent.sh": b"echo hi"}
    assert {root / "skilled.yaml", root / "grading/check.sh", root / "fixtures/x"} <= {*read.own_paths}


@pytest.mark.parametrize(
    ("old", "new", "own", "problem"),
    [
        ("parallelism: 7", "parallelism: 0", "cases: {defaults: {max_turns: 3}}", "skilled.yaml:7: cases.parallelism"),
        ("", "", "\ncases: {parallelism: 0}", "eval.yaml:2: cases.parallelism"),
        ("", "", "cases: {files: none.yaml}", "eval.yaml:1: cases.files"),
        ("effort: low", "efort: low", "engine: {model: opus}", "skilled.yaml:4: engine.model.efort"),
        ("model: haiku", "modle: haiku", "", "skilled.yaml:5: judge.modle"),
        ("expect: {", "expect: {golden_file: no, ", "", "skilled.yaml:8: .*relative to the folder of skilled.yaml"),
        ("report:", "reprot:", "", "skilled.yaml:9: reprot: unknown key"),
        ("report:", "skills:", "", "skilled.yaml:9: skills: .* belongs in eval.yaml"),
        (SHARED, "- a list", "", "skilled.yaml:1: should be a mapping"),
    ],
)
def test_a_problem_is_reported_once_where_its_value_is_written(root, old, new, own, problem):
    with pytest.raises(InvalidInput) as raised:
        loaded(lay(root, {"skilled.yaml": SHARED.replace(old, new)}), own)
    assert len(raised.value.problems) == 1 and re.search(problem, str(raised.value))


def test_it_is_not_installed_and_not_taken_from_above_the_repository(root):
    lay(root, skill(".", "top") | suite("evals", settings="") | skill("clone") | suite("clone/evals", settings=""))
    assert "skilled.yaml" not in load_suite(root / "evals/eval.yaml").skill.files
    assert load_suite(root / "clone").parallelism == 7
    with pytest.raises(InvalidInput, match=r"skilled\.yaml that is outside"):
        load_suite(root / "clone", within=root / "clone")
    with pytest.raises(InvalidInput, match="engine: is required"):
        load_suite(lay(root, {"clone/.git/HEAD": ""}) / "clone")


def test_an_evals_json_takes_them_too(root):
    lay(root, {"skills/a/evals.json": json.dumps([{"prompt": "Hello", "expectations": ["Greets"]}])})
    for read in (load_suite(root / "skills/a"), validate_suite(root / "skills/a")):
        assert (agent(read.engine), read.environment.image) == (("claude_code", "sonnet", "low"), "big")
        assert read.cases[0].checks.judges[0].agent.model.name == "haiku" and not read.notices


def test_this_machine_is_tried_once_for_a_repository(root, monkeypatch):
    tried = []
    monkeypatch.setattr(probes, "try_sandbox", lambda environment: tried.append(environment.type) or "works")
    monkeypatch.setattr(probes, "try_engine", lambda setup: tried.append(setup.engine.name))
    monkeypatch.setattr(probes, "missing_programs", lambda engine: None)
    lay(root, {"skilled.yaml": "cases: {parallelism: 3}"})
    for name in "abc":
        lay(root, skill(f"skills/{name}") | {f"skills/{name}/evals.json": EVALS_JSON})
    repository = find_repository([root])
    assert [load_suite(each.suite, repository=repository).parallelism for each in repository.skills] == [3, 3, 3]
    assert tried == ["bubblewrap", "claude_code"]


def test_a_repository_runs_on_them_and_hears_of_their_faults_once(project):
    root = lay(project.base / "repo", {"skilled.yaml": SETTINGS + "owner: docs"} | skill("a") | skill("b") | skill("c"))
    lay(root, {"a/evals.json": EVALS_JSON, "evals/b/cases/a.yaml": CASE} | suite("c/evals", settings=""))
    assert project.skilled("validate", cwd=root, expect=0).err.count("owner") == 1
    assert all(each.error for each in validate_repository(find_repository([root]), strict=True))
    project.run(cwd=root, expect=0)
    summary = json.loads((root / "skilled-workspace/summary.json").read_bytes())
    assert [(each["name"], each["verdict"]) for each in summary["skills"]] == [(name, "passed") for name in "abc"]


def test_a_shared_agents_script_reaches_a_skill_that_is_installed_at_the_top(project):
    local = {"command": "tools/agent.sh", "args": ["${prompt}"]}
    engine = {"name": "mine", "custom": {"response_format": "text", "local": local}}
    project.write("../skilled.yaml", {"environment": {"type": "none"}, "engine": engine})
    project.write("../tools/agent.sh", '#!/bin/sh\necho "$1"\n')
    project.write("evals/eval.yaml", {"skills": [{"target": "."}]})
    project.case("a", expect={"must_contain": "hello"})
    project.run(expect=0)
