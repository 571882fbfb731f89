import json
from functools import cache

import pytest
import yaml
from jsonschema import Draft202012Validator

from skilled_plugins.authoring.schemas import json_schema
from skilled_plugins.commands.schema import NAMES
from support.plugins import install_plugin
from support.project import REPOSITORY, rules, says

SUITE = "environment: {type: none}\nengine: {name: codex}\n"
CASE = "input: {prompt: hi}\n"
GRADER = """
    from skilled.plugin.grader import Grader
    from skilled_plugins.settings.fields import AnyGrader

    class Plugin(Grader):
        most_words: int
        otherwise: AnyGrader | None = None

        def grade(self, work): ...
"""


@cache
def validator(name):
    return Draft202012Validator(json_schema(name))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.ci
def test_each_is_a_json_schema_that_refuses_something(name):
    Draft202012Validator.check_schema(validator(name).schema)
    assert not validator(name).is_valid({"cases": 1} if name in ("suite", "settings") else {})


def test_real_outputs_fit(project):
    project.suite(project.python_agent("answer(prompt, input_tokens=3, cost_usd=0.1)"), judge=rules(says("hello")))
    project.case("passes")
    project.case("fails", "bye")
    project.run(expect=1)
    (old := project.base / "old").mkdir()
    (old / "SKILL.md").write_text("Another.")
    project.run("--against", old, "--max-trials", 4)
    compared = project.skilled("compare", *[project.iteration(1)] * 2, "--format", "json", expect=0)
    validator("comparison").validate(json.loads(compared.out))
    validator("verdict").validate(json.loads((project.iteration(2) / "verdict.json").read_text()))
    for folder in (project.iteration(1), project.iteration(2)):
        validator("report").validate(json.loads((folder / "result.json").read_text()))
        validator("manifest").validate(json.loads((folder / "_store/run.json").read_text()))
        lines = (folder / "_store/trials.jsonl").read_text().splitlines()
        assert lines
        for line in lines:
            validator("journal").validate(json.loads(line))


def test_the_projects_own_suites_fit():
    suites = [path for folder in ("contrib", "plugins") for path in (REPOSITORY / folder).glob("**/evals/eval.yaml")]
    assert suites
    for suite in suites:
        validator("suite").validate(yaml.safe_load(suite.read_text()))
        for case in suite.parent.glob("cases/*.yaml"):
            validator("case").validate(yaml.safe_load(case.read_text()))


@pytest.mark.parametrize(
    ("name", "text", "fits"),
    [
        ("suite", SUITE + "my_notes: anything\nmcp:\ncases: {files: a.yaml, defaults: }", True),
        ("suite", "environment: {type: docker, image: a, kwargs: {memory: 2g}}\nengine: {name: codex, model: a}", True),
        ("suite", "environment: {type: none}\nengine: {name: mine, custom: {local: {command: a}}}", True),
        ("suite", SUITE + "user_simulator: {provider: gateway, protocol: openai, model: a}", True),
        ("suite", SUITE + "user_simulator: {provider: gateway, model: a}", False),
        ("suite", "environment: {type: none}\nengine: {name: mine}", False),
        ("suite", "environment: {type: nowhere}\nengine: {name: codex}", False),
        ("suite", "environment: {type: none, kwargs: {memory: 2g}}\nengine: {name: codex}", False),
        ("suite", "environment: {type: none}\nengine: {name: codex, kwargs: {bypass: true}}", False),
        ("suite", SUITE + "cases: {parallelism: 0}", False),
        ("suite", SUITE + "cases: {parallelism: auto}", True),
        ("suite", SUITE + "cases: {parallelism: all}", False),
        ("suite", SUITE + "judge: {type: agent_judge, model: a}", True),
        ("suite", SUITE + "judge: {type: agent_judge, modle: a}", False),
        ("suite", SUITE + "judges: [{id: a, type: agent_judge}]", False),
        ("case", CASE + "id: 7\nexpect: {must_contain: [404, no, 1.10], files_exist: a.txt}", True),
        ("case", CASE + "judge: {type: rule_based, success: [{output_contains: {not: a}}]}", True),
        ("case", CASE + "judge: {type: agent_judge, criteria: polite, engine: codex}", True),
        ("case", CASE + "judge: {type: rule_based, sucess: []}", False),
        ("case", CASE + "judges: [{id: a, type: agent_judge}]", False),
        ("case", CASE + "expect: {must_contain: [{a: b}]}", False),
        ("case", CASE + "expect: {must_contian: [a]}", False),
    ],
)
def test_it_takes_what_people_write_and_catches_slips(name, text, fits):
    assert validator(name).is_valid(yaml.safe_load(text)) == fits


def test_installed_plugins_are_included_and_a_broken_one_is_only_a_warning(project):
    install_plugin(project, "graders", "brief", GRADER)
    install_plugin(project, "graders", "cracked", "raise RuntimeError('boom')")
    result = project.skilled("schema", "case", expect=0)
    fits = Draft202012Validator(json.loads(result.out)).is_valid
    assert fits({"input": {"prompt": "hi"}, "judge": {"type": "brief", "most_words": 5}})
    assert not fits({"input": {"prompt": "hi"}, "judge": {"type": "brief", "most_words": "few"}})
    assert result.err.count("boom") == 1
