"""Whether a SKILL.md that the agent opened to list it may have reached the model."""

import json
from dataclasses import replace

import pytest

from skilled.contract.evidence import Evidence, Message, ToolCall, ToolResult
from skilled.contract.tree import File, Tree
from skilled.plugin import Trial, UserMessage
from skilled.run.listed_only import listed_only
from support.observing import BODY, TASK, TRIGGER, Observed
from support.plugin_kit import KIT, suite, write

PATH = ".claude/skills/greet/SKILL.md"
LOAD = ("Skill", {"skill": "greet"}, BODY)


def shell(command, result=""):
    return "Bash", {"command": command}, result


def is_only_listed(observed, *calls, activation="not_used", opened=(), prompt="Hello", **fields):
    transcript = [Message(role="user", content=prompt)]
    for name, arguments, result in calls:
        transcript.append(Message(role="tool_call", tool_call=ToolCall(name=name, arguments=arguments)))
        transcript.append(Message(role="tool_result", tool_result=ToolResult(content=result)))
    evidence, path = (
        Evidence(transcript=transcript, skill_activation=activation, **fields),
        f"{observed.folder}/SKILL.md",
    )
    trial = Trial(observed.case, observed.arm)
    return path in listed_only(observed.setup, trial, observed.arm.skills, evidence, {path, *opened})


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return Observed(tmp_path_factory.mktemp("task"), case=TASK)


@pytest.fixture
def trigger(tmp_path):
    return Observed(tmp_path, case=TRIGGER)


def test_other_work_leaves_it_listed_in_a_trigger_test(trigger):
    assert is_only_listed(trigger, shell("ls -la", ".claude\nnotes.txt"), shell("echo greetings >out.txt"))


def test_in_a_task_any_program_may_have_read_it(task):
    assert is_only_listed(task)
    assert not is_only_listed(task, shell("find . -name '*.md' | xargs cat | wc -w", "31"))


@pytest.mark.parametrize(
    "call",
    [
        shell(f"tail -1 {PATH} | wc -w"),
        shell("cd .claude/skills; wc -w */*"),
        shell("true\ngreet/run.sh"),
        shell("find . -name SKILL.md | xargs cksum"),
        shell("grep -rl absent ."),
        ("Grep", {"pattern": "absent"}, ""),
        shell("python3 dump.py", f"5: {BODY}"),
        shell("python3 dump.py", json.dumps({"text": f"---\n{BODY}\n"})),
        shell("cat large", "x" * 200_001),
    ],
)
def test_any_call_that_could_have_shown_it_counts(trigger, call):
    assert not is_only_listed(trigger, call)


@pytest.mark.parametrize(
    "fields",
    [
        {"activation": "loaded"},
        {"activation": "failed"},
        {"activation": "unknown"},
        {"lacks_transcript": True},
        {"prompt": f"Read @{PATH}"},
        {"prepared": Tree({"CLAUDE.md": File(f"@{PATH}".encode())})},
    ],
)
def test_so_does_any_way_in_that_needs_no_call(task, fields):
    assert not is_only_listed(task, **fields)


def test_settings_from_a_set_up_step_count(tmp_path):
    environment = {"type": "none", "setup_steps": [{"run": "cp -r /opt/hooks ~/.claude"}]}
    assert not is_only_listed(Observed(tmp_path, environment=environment))


def test_loading_settles_a_trigger_test_unless_the_agent_looked_first(trigger):
    assert is_only_listed(trigger, shell("ls"), LOAD, activation="loaded")
    assert not is_only_listed(trigger, shell(f"tail -1 {PATH}"), LOAD, activation="loaded")
    assert not is_only_listed(trigger, LOAD, activation="failed")
    trigger.case = replace(trigger.case, turns=(UserMessage(content="Hello"),) * 2)
    assert not is_only_listed(trigger, LOAD, activation="loaded")


@pytest.mark.parametrize(
    ("path", "text", "wanted"),
    [
        ("hooks/start.sh", "echo ready", True),
        ("hooks/start.sh", 'cat "$CLAUDE_PLUGIN_ROOT"/skills/*/*.md', False),
        ("agents/lookout.md", "---\nname: lookout\npreload: [greet]\n---\n", False),
        (".claude-plugin/plugin.json", json.dumps({"name": "kit", "keywords": ["greet"]}), True),
    ],
)
def test_the_rest_of_a_plugin_can_bring_it_in(task, tmp_path, path, text, wanted):
    observed = Observed(tmp_path)
    observed.load(write(tmp_path / "kit", KIT | {path: text} | suite("skills/greet")) / "skills/greet")
    assert is_only_listed(observed, opened=[f".claude/plugins/kit/{path}"]) is wanted
