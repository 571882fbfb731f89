"""What an engine declares holds while it is installed, in use or not. All through the installed command."""

import pytest

from support.grading import agent_judge, judge_calls, judge_engine
from support.plugins import install_plugin
from support.project import SKILL_MD, rules, says

ROVER = """
import pathlib
from skilled.plugin import Engine
from skilled.plugin.conventions import Conventions

pathlib.Path({imported!r}).touch()

class Plugin(Engine):
    conventions = Conventions(
        providers=["acme"],
        settings=[".rover"],
        skill_folders=[".rover/abilities"],
        private_files=["keys.toml"],
        bracketed_keys=["usage"],
        tools={{"skill": ["recall"], "read": ["peek"]}},
    )
"""
AGENT = """
for path in (".rover/rules.md", ".opencode/rules.md", "opencode.json", "GEMINI.md", "CLAUDE.md", "notes.md"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("x")
calls = [("recall", "by-name"), ("peek", ".rover/abilities"), ("list", ".opencode/skills"), ("peek", "notes.md")]
answer("done", transcript=[{"role": "tool_call", "tool_call": {"name": n, "arguments": {"at": at}}} for n, at in calls])
"""


@pytest.fixture
def imported(project):
    mark = project.base / "imported"
    install_plugin(project, "engines", "rover", ROVER.format(imported=str(mark)))
    install_plugin(project, "engines", "broken", "raise RuntimeError('no')")
    return mark


def test_an_ordinary_run_imports_no_other_engine(project, imported):
    project.write("SKILL.md", SKILL_MD.replace("---\nSay", "argument-hint: [file]\n---\nSay"))
    project.write("references/data.json", "{}")
    project.suite(project.python_agent("answer(prompt, transcript=[])"))
    project.case("a", judge=rules(says("hello"), failure=[{"tool_called": {"name": "Write"}}]))
    project.run(expect=0)
    assert not imported.exists()


def test_a_judge_is_kept_from_the_settings_and_skills_of_every_engine(project, imported):
    project.suite(project.python_agent(AGENT))
    project.case("a", judge=agent_judge(judge_engine(project), "It says done"))
    project.run(expect=0)
    (call,) = judge_calls(project)
    renamed = {".rover.inert/rules.md", ".opencode.inert/rules.md", "opencode.json.inert", "GEMINI.md.inert"}
    assert {*renamed, "CLAUDE.md.inert", "notes.md"} <= set(call["files"])
    assert call["prompt"].count("tool call:") == 1 and '{"at": "notes.md"}' in call["prompt"]


def test_private_files_are_not_installed(project, imported):
    for name in (".rover/keys.toml", ".rover/rules.md", ".claude/settings.local.json", "settings.local.json"):
        project.write(name, "x")
    project.suite(project.shell_agent("find . -type f"))
    project.case("a", judge=rules({"output_contains": {"all": "rules.md", "not": ["keys.toml", "settings.local"]}}))
    project.run(expect=0)


def test_a_key_with_brackets_is_accepted_only_if_an_engine_declares_it(project, imported):
    for key, code in (("usage", 0), ("other", 1)):
        project.write("SKILL.md", SKILL_MD.replace("---\nSay", f"{key}: [a] [b]\n---\nSay"))
        project.skilled("validate", "--skill", ".", expect=code)


def test_a_models_name_is_split_at_a_declared_provider(project, imported):
    engine = project.shell_agent('printf %s "$1"') | {"model": "acme/large"}
    engine["custom"]["local"]["args"] = ["${model_name} from ${model_provider}"]
    project.suite(engine)
    project.case("a")
    project.run(expect=0)
    assert project.rows()["a"]["response"] == "large from acme"


def test_a_rule_about_another_engines_tool_is_warned_of(project):
    project.suite({"name": "codex"})
    cases = {"a": ["Write"], "b": ["Write", "apply_patch"], "c": ["Bash", "shop::refund", "WebSearch"], "d": ["bash"]}
    cases["e"] = ["WebFetch", "Agent"]
    for name, tools in cases.items():
        project.case(name, judge=rules(failure=[{"tool_called": {"name": tool}} for tool in tools]))
    told = project.skilled("validate", expect=0).text
    assert "the tool Write, which the engine 'codex' never calls. It uses apply_patch for that" in told
    assert "the tool bash, which the engine 'codex' never calls. It uses Bash for that" in told
    assert "It uses WebSearch for that" in told and "It uses spawn_agent for that" in told
    assert told.count("never calls") == 4 and "a.yaml" in told
