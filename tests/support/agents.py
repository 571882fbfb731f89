"""For tests that run the real agent CLIs on the scripted model. Each CLI has a row in `AGENTS`.

@all_agents
def test_greets(agent):
    with ScriptedModel(each_conversation([{"skill": "greet"}, {"shell": "touch x"}, "done"])) as model:
        ...  # a suite with `engine: AGENTS[agent].block`, run with `model.env` among the variables
"""

import json
import shutil
from dataclasses import dataclass, field

import pytest

from skilled.plugin import registry
from skilled_plugins.testing.scripted_model import Request, ScriptedModel, each_conversation

__all__ = ["Request", "ScriptedModel", "both_agents", "each_conversation", "needs_claude", "needs_codex"]


@dataclass(frozen=True)
class Agent:
    """What the tests that all CLI engines share must know about one."""

    name: str
    skill_folder: str
    plain: list[str]
    """The command line of the CLI on its own, as close to its defaults as a run without a terminal allows."""
    said: str = "Say hello"
    """What its standard input is given to say that."""
    model: dict = field(default_factory=dict)
    """The `model` block with which it reaches the scripted model through that model's variables."""
    address: str = ""
    """What it expects after the scripted model's URL in `base_url`."""
    last_event: str = '"type":"result"'
    """A part of the line with which it ends a turn."""
    delegation: list[dict] | None = None
    """The steps that hand the prompt SUBTASK to a subagent and wait for it."""
    reading: dict = field(default_factory=lambda: {"shell": "cat a"})
    """A step with which it reads the file `a` as a judge."""
    counts_cache_writes: bool = False
    """Without it, its protocol counts them as input."""
    reports_version: bool = True
    """Whether a turn says which version of the CLI ran it."""
    starts_slowly: bool = True
    """Then only its conformance and its first differential test run without `-m slow`."""

    @property
    def program(self):
        return self.plain[0]

    @property
    def input_tokens(self):
        """Those of one scripted request."""
        return 100 if self.counts_cache_writes else 400

    @property
    def block(self):
        return {"name": self.name} | ({"model": self.model} if self.model else {})

    @property
    def needs(self):
        return pytest.mark.skipif(not shutil.which(self.program), reason=f"`{self.program}` is not installed")

    def engine(self, **block):
        model = self.model | block.pop("model", {})
        return registry.load("engines", self.name).model_validate({"name": self.name, "model": model, **block})

    def param(self, *values, id=None, always=False):
        slow = [pytest.mark.slow] if self.starts_slowly and not always else []
        return pytest.param(self.name, *values, id=id, marks=[self.needs, *slow])


_ROWS = [
    Agent(
        "claude_code",
        ".claude/skills",
        ["claude", "-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json"],
        said=json.dumps({"type": "user", "message": {"role": "user", "content": "Say hello"}}) + "\n",
        delegation=[{"tool": "Agent", "input": {"description": "d", "prompt": "SUBTASK", "run_in_background": False}}],
        reading={"tool": "Grep", "input": {"pattern": "fact", "output_mode": "content"}},
        counts_cache_writes=True,
        starts_slowly=False,
    ),
    Agent(
        "codex",
        ".agents/skills",
        ["codex", "exec", "--json", "--skip-git-repo-check"],
        address="/v1",
        last_event="turn.completed",
        delegation=[
            {"tool": "spawn_agent", "input": {"task_name": "t", "message": "SUBTASK"}, "namespace": "collaboration"},
            {"tool": "wait_agent", "namespace": "collaboration"},
        ],
        counts_cache_writes=True,
        starts_slowly=False,
    ),
    Agent(
        "qwen_code",
        ".qwen/skills",
        ["qwen", "--yolo", "--output-format=stream-json"],
        address="/v1",
        delegation=[{"tool": "agent", "input": {"description": "d", "prompt": "SUBTASK", "run_in_background": False}}],
        reading={"tool": "grep_search", "input": {"pattern": "fact"}},
    ),
    Agent(
        "copilot",
        ".agents/skills",
        ["copilot", "--allow-all", "--no-ask-user", "--output-format=json"],
        address="/v1",
        delegation=[
            {"tool": "task", "input": {"name": "t", "description": "d", "prompt": "SUBTASK", "agent_type": "task"}}
        ],
        reading={"tool": "view", "input": {"path": "a"}},
    ),
    Agent(
        "gemini",
        ".agents/skills",
        ["gemini", "--skip-trust", "--yolo"],
        delegation=[{"tool": "invoke_agent", "input": {"agent_name": "generalist", "prompt": "SUBTASK"}}],
        reading={"tool": "read_file", "input": {"file_path": "a"}},
        reports_version=False,
    ),
]
AGENTS = {row.name: row for row in _ROWS}
SKILL_FOLDERS = {row.name: row.skill_folder for row in _ROWS}
needs_claude, needs_codex = AGENTS["claude_code"].needs, AGENTS["codex"].needs
all_agents = pytest.mark.parametrize("agent", [row.param() for row in _ROWS])
delegating_agents = pytest.mark.parametrize("agent", [row.param() for row in _ROWS if row.delegation])
both_agents = pytest.mark.parametrize("agent", [AGENTS["claude_code"].param(), AGENTS["codex"].param()])
"""For what only Claude Code and Codex do, and for tests that need no more than two agents."""
claude_then_codex = pytest.mark.parametrize(
    "agent", [AGENTS["claude_code"].param(), pytest.param("codex", marks=[needs_codex, pytest.mark.slow])]
)
"""For long tests of what is not particular to an engine. Codex runs only with `-m slow`."""


def quick_engine(agent):
    """An engine block for a test that is not about confinement, which on the bare host costs Codex 2 s a turn."""
    return AGENTS[agent].block | {"kwargs": {"bypass_sandbox": agent == "codex"}}


def follows_skill(name, answer):
    """A script that loads the Skill if it is listed, then replies `answer(all that the model has read)`."""

    def script(request):
        if request.position == 0 and name in request.skills:
            return {"skill": name}
        return answer(request.text)

    return script


def delegates(agent, subagent, answer):
    """A script that waits for one subagent, whose steps come from `subagent(request)`, and then answers."""
    main = each_conversation([*AGENTS[agent].delegation, answer])

    def script(request):
        is_subagent = request.prompt == "SUBTASK" or "'encrypted_content': 'SUBTASK'" in str(request.body)
        return subagent(request) if is_subagent else main(request)

    return script
