"""What a hostile draft cannot do, and that the agent is taught what is accepted."""

import json

import jsonschema
import pytest
import yaml

from skilled.api import Overrides
from skilled_plugins.authoring.checking import check
from skilled_plugins.authoring.drafting import Draft, instructions
from skilled_plugins.authoring.drafting.schema import draft_schema
from skilled_plugins.authoring.drafting.target import Target
from skilled_plugins.authoring.drafting.validating import Refused, validated
from skilled_plugins.graders.rule_based.rule import Rule
from support.drafts import SKILL_MD, task, trigger
from support.project import rules, says

JUDGE = {"type": "agent_judge", "criteria": ["The reply says Ahoy."]}
NAMES_A_FILE, FORBIDDEN_KEY, SETTINGS = "cannot name a file", "cannot have this key", "could change the settings"


def valid(project, text, sandbox="bubblewrap", given=None, **settings):
    project.write("SKILL.md", SKILL_MD)
    project.suite({"name": "claude_code"}, sandbox, **settings)
    return validated(Draft(id="a", text=text), Target.of(project.root, Overrides(sandbox=given)), "a model")


def with_good(**sample):
    return {"samples": {"good": [{"reply": "Ahoy", **sample}], "bad": ["Hello"]}}


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"mcp": {"servers": [{"name": "a", "command": "true"}]}}, FORBIDDEN_KEY),
        ({"environment": {"env": {"A": "1"}, "setup_steps": [{"run": "true"}]}}, FORBIDDEN_KEY),
        ({"for_each": "../secret.txt"}, FORBIDDEN_KEY),
        ({"defaults": {"mcp": {}}, "cases": [{"title": "a"}]}, FORBIDDEN_KEY),
        ({"constraints": {"max_turns": 10**6}}, FORBIDDEN_KEY),
        ({"context": {"copy_files": {"a": "../secret.txt"}}}, FORBIDDEN_KEY),
        ({"context": {"repo_fixture": ".."}}, FORBIDDEN_KEY),
        ({"context": {"git": {"init": True, "apply_diff": "../secret.txt"}}}, FORBIDDEN_KEY),
        ({"judge": JUDGE | {"engine": {"custom": {"local": {"command": "true"}}}}}, FORBIDDEN_KEY),
        ({"judge": None, "judges": [JUDGE | {"id": "a", "model": {"base_url": "http://a.invalid"}}]}, FORBIDDEN_KEY),
        ({"judge": JUDGE | {"context": {"attachments": [{"path": "../secret.txt"}]}}}, FORBIDDEN_KEY),
        ({"judge": {"type": "script", "script_path": "../secret.txt"}}, "must be rule_based or agent_judge"),
        ({"expect": {"golden_file": "../secret.txt"}}, NAMES_A_FILE),
        ({"judge": rules({"output_json": {"schema": "../secret.txt"}})}, NAMES_A_FILE),
        ({"judge": rules({"output_json": {"schema": {"$ref": "../secret.txt"}}})}, "secret.txt"),
        ({"judge": rules({"command_succeeds": {"run": "true", "timeout_seconds": 9000}})}, "'timeout_seconds'"),
        (with_good(copy_files={"a": "../secret.txt"}), NAMES_A_FILE),
        (with_good(script_path="../secret.txt"), NAMES_A_FILE),
        ({"context": {"files": {"../a": ""}}}, "inside the workspace"),
        ({"context": {"files": {".claude/settings.json": "{}"}}}, SETTINGS),
        ({"context": {"files": {"a/../.mcp.json": "{}"}}}, SETTINGS),
        ({"context": {"files": {"a/.GIT/config": ""}, "git": {"init": True}}}, SETTINGS),
        (with_good(files={"OpenCode.json": "{}"}), SETTINGS),
        ({"context": {"files": {"rules.md": SKILL_MD}}}, "a copy of the Skill"),
        ({"input": {"prompt": "/greeter Ann"}}, "calls the Skill by name"),
        ({"input": {"turns": [{"content": "Hi"}, {"respond": "Go on"}]}}, "simulated user"),
        ({"samples": {"good": ["Ahoy"]}}, "one good and one bad sample"),
    ],
)
def test_a_draft_is_refused(project, keys, reason):
    (project.base / "secret.txt").write_text("#!/bin/sh\n")
    with pytest.raises(Refused, match=reason):
        valid(project, task(**keys))


@pytest.mark.parametrize("given", [None, "bubblewrap"])
def test_no_command_gets_into_a_suite_that_would_run_it_on_this_machine(project, given):
    project.write("evals/test.sh", "#!/bin/sh\npython3 greeting.py\n")
    settings = {
        "judge": {"type": "script", "script_path": "evals/test.sh"},
        "environment": {"setup_steps": [{"run": "npm ci", "case_files": ["package.json"]}]},
    }
    for source, text in [
        ("a sample", task(**with_good(run="true"))),
        ("a check", task(judge=None)),
        ("a check", task(judge=rules({"command_succeeds": "true"}))),
        ("a set-up step", task(context={"files": {"package.json": "{}"}})),
    ]:
        with pytest.raises(Refused, match=f"{source} would run a command"):
            valid(project, text, "none", given, **settings)
        assert valid(project, text, **settings).case.id == "a"


@pytest.mark.parametrize("variables", [{"pass_env": ["SHOP"]}, {"env": {"SHOP_TOKEN": "tok-8f3a9c2e7b1d4f60"}}])
def test_no_command_runs_unread_beside_the_users_credentials(project, variables):
    with pytest.raises(Refused, match="gives its sandbox credentials"):
        valid(project, task(**with_good(run="env")), environment=variables)


def test_an_agent_with_no_tools_cannot_direct_a_judge_that_has_them_on_this_machine(project):
    valid(project, task(judge=JUDGE), "none")
    chat, draft = Overrides(engine="chat", model="anthropic/small"), Draft(id="a", text=task(judge=JUDGE))
    with pytest.raises(Refused, match="would act on its criteria with tools"):
        validated(draft, Target.of(project.root, chat), "a model")
    for safe in (chat.replace(sandbox="bubblewrap"), chat.replace(judge_engine="chat", judge_model="anthropic/small")):
        assert validated(draft, Target.of(project.root, safe), "a model").case.id == "a"


def test_the_file_shows_all_that_it_holds_and_has_only_our_tag(project):
    text = "# A person checked this.\nid: ../x\ntags: [smoke]\n" + task("Greet \u202eAnn\x1b[2J")
    found = valid(project, text)
    assert found.text.isascii() and "\x1b" not in found.text and "person" not in found.text
    assert (found.case.id, found.case.tags, found.case.prompt) == ("a", ("model-written",), "Greet \u202eAnn\x1b[2J")


def test_the_examples_that_the_agent_is_shown_fit_the_schema_and_pass_check(project):
    for name, example in {"task": instructions.TASK_EXAMPLE, "trigger": instructions.TRIGGER_EXAMPLE}.items():
        jsonschema.validate(yaml.safe_load(example), json.loads(draft_schema()))
        project.write(f"evals/cases/{name}.yaml", valid(project, example).text)
    cases = list(check(project.root).cases)
    assert len(cases) == 2 and {each.kind for case in cases for each in case.findings} <= {"damaged_work_passes"}


def test_the_schema_has_every_rule_and_nothing_that_is_refused():
    text = draft_schema()
    assert json.loads(text)["$defs"]["Rule"]["properties"].keys() == Rule.model_fields.keys()
    for key in ("mcp", "golden_file", "script_path", "copy_files", "repo_fixture", "engine", "base_url", "for_each"):
        assert f'"{key}"' not in text
    jsonschema.validate(yaml.safe_load(trigger("a", True)), json.loads(text))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(task(judge=rules(says("a")) | {"sucess": []})), json.loads(text))
