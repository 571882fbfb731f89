import json

from support.agents import ScriptedModel, needs_claude
from support.machine import bare, needs_bwrap, snapshot, with_lister, without_docker

TASK = {"id": 1, "prompt": "Describe logo.png", "expected_output": "ANSWER-KEY", "files": ["evals/files/logo.png"]}
TRIGGER = {"id": "wakes", "prompt": "Please greet Ada", "should_trigger": True}


def write_tests(project, *entries, name="evals/evals.json"):
    project.write("evals/files/logo.png", b"\x89\xff\0")
    project.write(name, json.dumps({"evals": entries}))


def test_it_runs_resumes_and_regrades_without_touching_the_skill(project):
    write_tests(with_lister(bare(project)), TASK, {**TRIGGER, "mood": "calm"}, name="evals.json")
    before = snapshot(project.root)
    stopped = project.run("--auto", "--sandbox", "none", "--max-trials", 1, expect=3)
    assert "Using --engine lister" in stopped.err and '"mood" is not understood (case: wakes)' in stopped.err
    project.run("--resume", "--max-trials", 2, expect=0)
    assert project.statuses() == {"eval-1": "PASS", "wakes": "PASS"}
    seen = {line.split()[2]: int(line.split()[1]) for line in project.rows()["eval-1"]["response"].splitlines()}
    assert seen.keys() == {"./logo.png", "./skill/SKILL.md"} and seen["./logo.png"] == 3
    assert snapshot(project.root) == before

    write_tests(project, TASK, {**TRIGGER, "should_trigger": False}, name="evals.json")
    project.skilled("regrade", project.iteration(), expect=1)
    assert project.statuses(2) == {"eval-1": "PASS", "wakes": "FAIL"}


@needs_bwrap
@needs_claude
def test_by_default_the_real_agent_runs_isolated_and_never_sees_the_answer(project):
    write_tests(without_docker(project), TASK)

    def script(request):
        if "StructuredOutput" in request.tools:
            return {"answer": {"verdicts": [{"criterion": 1, "evidence": "so", "passed": True}]}}
        assert "ANSWER-KEY" not in request.text
        return (
            {"shell": f"od -An -tx1 logo.png; cat {project.root}/evals/*; cat .claude/skills/*/SKILL.md"}
            if request.position == 0
            else "Done"
        )

    with ScriptedModel(script) as model:
        ran = project.run("evals/evals.json", env=model.env, expect=0)
    assert "Using --engine claude_code --sandbox bubblewrap" in ran.err
    assert any("89 ff 00" in request.text for request in model.requests)
    assert any("ANSWER-KEY" in request.text for request in model.requests)


def test_with_no_isolation_it_asks_but_can_still_be_read(project):
    write_tests(bare(project), TASK, TRIGGER)
    assert "Choose one with --sandbox" in project.run("--auto", expect=1).err
    project.write("text.json", '[{"prompt": "Greet me.", "expectations": ["It greets."]}]')
    chat = ("text.json", "--dry-run", "--engine", "chat", "--model", "anthropic/small")
    assert "Using --engine chat --sandbox none" in project.run(*chat, expect=0).err
    for option in ("--judge-engine", "--engine"):
        assert "Choose one with --sandbox" in project.run(*chat, option, "codex", expect=1).err
    assert not project.output.exists()
    assert "2 cases" in project.skilled("validate", "evals/evals.json", expect=0).out
    assert project.skilled("list-cases", "evals/evals.json", expect=0).out.split() == ["eval-1", "wakes"]


def test_a_case_that_would_mislead_stops_the_run_until_it_is_left_out(project):
    write_tests(bare(project), TRIGGER, {"id": "hollow", "prompt": "hi", "assertions": [{"type": "novel"}]})
    options = ("--auto", "--sandbox", "none", "--dry-run")
    assert "hollow: no check is left" in project.run(*options, expect=1).err
    assert "1 trial" in project.run(*options, "--exclude-case-name", "hollow", expect=0).out


def test_finding_the_file(project):
    assert "found neither" in bare(project).run("--auto", expect=1).err
    write_tests(project, TRIGGER)
    assert "1 trial" in project.run("--sandbox", "none", "--dry-run", expect=0).out
    write_tests(project, TRIGGER, name="evals.json")
    assert "found both" in project.run("--auto", expect=1).err
    (project.root / "SKILL.md").unlink()
    assert "no SKILL.md" in project.run("evals.json", expect=1).err
