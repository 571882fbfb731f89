"""For tests that run the real Claude Code and Codex on the scripted model.

@both_agents
def test_greets(agent):
    with ScriptedModel(each_conversation([{"skill": "greet"}, {"shell": "touch x"}, "done"])) as model:
        ...  # a suite with `engine: {name: <agent>}`, run with `model.env` among the variables
"""

import shutil

import pytest

from skilled_plugins.testing.scripted_model import Request, ScriptedModel, each_conversation

__all__ = ["Request", "ScriptedModel", "both_agents", "each_conversation", "needs_claude", "needs_codex"]

SKILL_FOLDERS = {"claude_code": ".claude/skills", "codex": ".agents/skills"}


def _needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"`{program}` is not installed")


needs_claude = _needs("claude")
needs_codex = _needs("codex")
both_agents = pytest.mark.parametrize(
    "agent", [pytest.param("claude_code", marks=needs_claude), pytest.param("codex", marks=needs_codex)]
)


def quick_engine(agent):
    """An engine block for a test that is not about confinement, which on the bare host costs Codex 2 s a turn."""
    return {"name": agent, "kwargs": {"bypass_sandbox": agent == "codex"}}


def follows_skill(name, answer):
    """A script that loads the Skill if it is listed, then replies `answer(all that the model has read)`."""

    def script(request):
        if request.position == 0 and f"- {name}:" in request.text:
            return {"skill": name}
        return answer(request.text)

    return script


def delegates(agent, subagent, answer):
    """A script that waits for one subagent, whose steps come from `subagent(request)`, and then answers."""
    if agent == "claude_code":
        steps = [{"tool": "Agent", "input": {"description": "d", "prompt": "SUBTASK", "run_in_background": False}}]
    else:
        spawn = {"tool": "spawn_agent", "input": {"task_name": "t", "message": "SUBTASK"}}
        steps = [step | {"namespace": "collaboration"} for step in (spawn, {"tool": "wait_agent"})]
    main = each_conversation([*steps, answer])

    def script(request):
        is_subagent = request.prompt == "SUBTASK" or "'encrypted_content': 'SUBTASK'" in str(request.body)
        return subagent(request) if is_subagent else main(request)

    return script
