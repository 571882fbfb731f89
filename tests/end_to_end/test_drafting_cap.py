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


@needs_bwrap
@needs_claude
def test_the_drafts_in_the_reply_that_passes_the_cap_are_kept(project):
    project.write("SKILL.md", SKILL_MD)
    project.suite({"name": "claude_code"}, "bubblewrap")
    by_tool = {"tool": "Write", "input": {"file_path": "/workspace/drafts/first.yaml", "content": task()}}
    by_shell = {"shell": f"cat > drafts/second.yaml <<'EOF'\n{task('Greet Bo.')}EOF"}
    with ScriptedModel([by_tool | {"also": [by_shell], "usage": {"input": 1, "output": 100_000}}]) as model:
        result = project.skilled("init", "--draft", 2, "--max-cost", 0.25, env=model.env)
    assert len(model.requests) == 1 and "Kept 2 of the 2" in result.out
