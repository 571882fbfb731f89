"""`skilled init --draft --max-cost` on an agent that would go on spending."""

from support.agents import ScriptedModel, needs_claude
from support.drafts import SKILL_MD, task, writing
from support.machine import needs_bwrap


@needs_bwrap
@needs_claude
def test_the_turn_ends_at_the_cap_and_keeps_what_it_had_written(project):
    project.write("SKILL.md", SKILL_MD)
    project.suite({"name": "claude_code"}, "bubblewrap")
    dear = {"shell": "true", "usage": {"input": 1, "output": 100_000}}
    steps = [{"shell": writing(first=task())}, dear, dear, "Written."]
    with ScriptedModel(lambda request: steps[request.position]) as model:
        result = project.skilled("init", "--draft", 2, "--max-cost", 0.25, env=model.env, expect=3)
    assert len(model.requests) == 2 and "spent what was left of --max-cost" in result.err
    assert (project.root / "evals/cases/first.yaml").exists()
