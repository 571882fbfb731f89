import shutil

import pytest

from skilled.api import load_suite
from support.agents import needs_claude, needs_codex
from support.machine import bare, docker_stand_in, needs_bwrap, snapshot, without_docker


def chosen(project):
    suite = load_suite(project.root)
    return suite.engine.name, suite.environment.type


def test_with_nothing_installed_it_writes_a_valid_suite_and_says_what_to_install(project):
    description = 'Use for "a: b" # and 日本語, or ${HOME}'
    project.write("SKILL.md", f"---\nname: greeter\ndescription: '{description}'\n---\n")
    err = bare(project).skilled("init", expect=0).err
    assert "npm install -g @anthropic-ai/claude-code" in err and "No sandbox that isolates" in err
    (project.root / "evals/cases/task.yaml.example").rename(project.root / "evals/cases/task.yaml")
    assert "3 cases" in project.skilled("validate", "--strict", expect=0).out
    assert chosen(project) == ("claude_code", "none")
    assert description in load_suite(project.root).cases[-1].prompt


@needs_bwrap
@needs_claude
@needs_codex
def test_it_picks_the_agent_that_has_a_credential(project):
    result = without_docker(project).skilled("init", env={"OPENAI_API_KEY": "sk-dummy-key"}, expect=0)
    assert (chosen(project), result.err) == (("codex", "bubblewrap"), "")


def test_docker_comes_next_and_nothing_is_pulled(project):
    with docker_stand_in(bare(project)) as requests:
        project.skilled("init", expect=0)
    assert chosen(project)[1] == "docker" and all(request.endswith("/version") for request in requests)


@pytest.mark.parametrize("spelling", ["true", "Yes"])
def test_a_skill_that_is_only_called_by_name_gets_no_trigger_test(project, spelling):
    project.write("SKILL.md", f"---\nname: greeter\ndescription: Greets.\ndisable-model-invocation: {spelling}\n---\n")
    bare(project).skilled("init", project.root, "--engine", "codex", cwd=project.base, expect=0)
    assert [case.id for case in load_suite(project.root).cases] == ["task"] and chosen(project)[0] == "codex"


def test_such_a_skill_gets_an_agent_that_can_call_it_or_a_warning(project):
    skill = project.base / ".github/skills/greeter"
    skill.mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: greeter\ndescription: Greets.\ndisable-model-invocation: true\n---\n")
    copilot = ("init", skill, "--engine", "copilot")
    assert "choose another agent" in bare(project).skilled(*copilot, "--draft", 1, "--sandbox", "none", expect=1).err
    assert "choose another agent" in project.skilled(*copilot, expect=0).err
    shutil.rmtree(skill / "evals")
    assert "choose another agent" not in project.skilled("init", skill, expect=0).err
    suite = load_suite(skill)
    assert (suite.engine.name, suite.cases[0].prompt.split()[0]) == ("claude_code", "/greeter")


@pytest.mark.parametrize(
    ("name", "text", "arguments", "message"),
    [
        ("evals/eval.yml", "mine", [], "eval.yml already exists"),
        ("evals/cases/triggers.yaml", "mine", [], "triggers.yaml already exists"),
        ("evals/cases/broken.yaml", "input: 3", [], "broken.yaml:1"),
        ("SKILL.md", "---\nname: greeter\n---\n", [], "needs a 'description'"),
        ("notes/a.txt", "", ["notes"], "has no SKILL.md"),
        ("a.txt", "", ["--sandbox", "dokcer"], "Did you mean 'docker'"),
    ],
)
def test_a_refusal_changes_nothing(project, name, text, arguments, message):
    project.write(name, text)
    before = snapshot(project.root)
    assert message in bare(project).skilled("init", *arguments, expect=1).err
    assert snapshot(project.root) == before
