"""A Skill that reaches the agent without being loaded is not said to have gone unused."""

import json

import pytest

from skilled.contract.evidence import Evidence, Message, ToolCall
from skilled.contract.tree import File, Tree
from skilled.plugin import Arm, Case, Checks, Trial, UserMessage
from skilled.plugin.skill_layout import SkillLayout
from skilled.run.unseen_use import known_activation
from support.agents import AGENTS, ScriptedModel, needs_claude
from support.project import SKILL_MD

FOLDER = "kit/skills/greeter"


def tree(files):
    return Tree({path: File(text.encode()) for path, text in files.items()})


def activation(prompt="Hi", command="ls", inputs=None, beside=None, own=("SKILL.md", "scripts/go.sh"), trigger=None):
    files = tree({f"{FOLDER}/{path}": SKILL_MD for path in own} | (beside or {}))
    engine, layout = AGENTS["claude_code"].engine(), SkillLayout(files, {"greeter": FOLDER}, {"kit": "kit"})
    case = Case(
        id="a", turns=(UserMessage(content=prompt),), checks=Checks(should_trigger=trigger), inputs=tree(inputs or {})
    )
    call = Message(role="tool_call", tool_call=ToolCall(name="Bash", arguments={"command": command}))
    arm = Arm("with_skill", "candidate", engine, skills=layout, skill_name="greeter")
    return known_activation(Trial(case, arm), Evidence(skill_activation="not_used", transcript=[call]), engine)


@pytest.mark.parametrize(
    "route",
    [
        {"prompt": f"Follow @{FOLDER}/SKILL.md"},
        {"command": f"cd {FOLDER} && sh scripts/go.sh"},
        {"inputs": {"CLAUDE.md": f"@{FOLDER}/SKILL.md"}},
        {"inputs": {".claude/agents/host.md": "---\nskills: [greeter]\n---"}},
        {"beside": {"kit/hooks/start.sh": "cat skills/*/SKILL.md"}},
        {"beside": {"kit/commands/greet.md": "@${CLAUDE_PLUGIN_ROOT}/skills/greeter/SKILL.md"}},
        {"own": ["notes.md"]},
    ],
)
def test_a_sign_of_another_route_leaves_a_task_unknown(route):
    assert (activation(**route), activation(**route, trigger=True)) == ("unknown", "not_used")


@pytest.mark.parametrize(
    "mention",
    [
        {"prompt": f"Read {FOLDER}/SKILL.md"},
        {"command": f"ls {FOLDER}; head -3 {FOLDER}/SKILL.md"},
        {"inputs": {"CLAUDE.md": "Use the greeter Skill.", "notes.md": f"@{FOLDER}/SKILL.md"}},
        {"beside": {"kit/README.md": "skills/greeter/SKILL.md", "kit/plugin.json": '["./skills/greeter"]'}},
    ],
)
def test_a_mere_mention_is_no_route(mention):
    assert activation(**mention) == "not_used"


@needs_claude
@pytest.mark.ci
def test_a_skill_that_its_plugins_hook_hands_over_passes(project):
    hook = {"type": "command", "command": 'cat "${CLAUDE_PLUGIN_ROOT}/skills/greeter/SKILL.md"'}
    (project.root / "SKILL.md").unlink()
    project.write(".claude-plugin/plugin.json", '{"name": "kit"}')
    project.write("hooks/hooks.json", json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}}))
    project.write("skills/greeter/SKILL.md", f"{SKILL_MD}Say AHOY.\n")
    project.write(
        "skills/greeter/evals/eval.yaml", {"environment": {"type": "none"}, "engine": {"name": "claude_code"}}
    )
    project.write("skills/greeter/evals/cases/a.yaml", {"input": {"prompt": "Hi"}, "expect": {"must_contain": "AHOY"}})
    with ScriptedModel(lambda request: "AHOY" if "Say AHOY" in request.text else "Hello") as model:
        assert "The case passed." in project.run("skills/greeter", env=model.env, expect=0).out
