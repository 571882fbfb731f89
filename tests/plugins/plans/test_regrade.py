import json
import shutil

from support.project import rules, says

AGENT = """
    Path("made.txt").write_text("by the agent")
    Path("gone.txt").unlink()
    call = {"role": "tool_call", "tool_call": {"name": "Write"}}
    answer(prompt, transcript=[call], input_tokens=5, output_tokens=1)
"""
CONTEXT = {"repo_fixture": "evals/fixture"}


def first_run(project):
    project.suite(project.python_agent(AGENT))
    project.write("evals/fixture/gone.txt", "x")
    project.write("evals/fixture/large.txt", "unchanged " * 100_000)
    for name in "ab":
        project.case(name, context=CONTEXT, judge=rules(says("a typo")))
    project.run(expect=1)


def test_new_checks_see_the_stored_transcript_and_workspace_without_the_agent(project):
    first_run(project)
    before = (project.iteration(1) / "result.json").read_bytes()
    assert len(project.stored_bytes()) < 100_000
    contents = {"made.txt": "by the agent", "large.txt": "unchanged"}
    expect = {
        "file_contains": [{"path": path, "content": text} for path, text in contents.items()],
        "files_not_exist": "gone.txt",
    }
    for name in "ab":
        project.case(
            name, context=CONTEXT, expect=expect, judge=rules(says("hello"), {"tool_called": {"name": "Write"}})
        )
    project.write("SKILL.md", "Edited since.")
    project.skilled("regrade", project.iteration(1), expect=0)
    assert len(project.calls()) == 2
    assert (project.iteration(1) / "result.json").read_bytes() == before
    assert project.rows(2)["a"]["sample_id"] == project.rows(1)["a"]["sample_id"]
    assert project.report(2)["fingerprints"]["skill"] == project.report(1)["fingerprints"]["skill"]


def test_a_case_whose_inputs_changed_is_named_and_left_for_a_resume(project):
    first_run(project)
    project.case("a", context=CONTEXT, judge=rules(says("hello")))
    project.case("b", "hello again", context=CONTEXT, judge=rules(says("hello")))
    result = project.skilled("regrade", project.iteration(1), expect=1)
    assert "b is not regraded: its inputs changed (prompt)" in result.text
    assert (project.statuses(2), project.report(2)["complete"]) == ({"a": "PASS"}, False)
    project.run("--resume", expect=0)
    assert project.calls()[2:] == ["b with_skill"]
    project.write("evals/fixture/large.txt", "changed")
    assert "repo_fixture" in project.skilled("regrade", project.iteration(2), expect=1).err
    assert project.iteration() == project.iteration(2)


def test_results_can_be_moved(project):
    first_run(project)
    moved = shutil.move(project.output, project.base / "tmp/elsewhere")
    project.skilled("regrade", f"{moved}/iteration-1", "--suite", "evals/eval.yaml", expect=1)
    assert len(json.loads((moved / "iteration-2/result.json").read_text())["case_results"]) == 2
    assert "not an iteration-N folder" in project.skilled("regrade", f"{moved}/iteration-9", expect=1).err


def test_resuming_a_regrade_that_was_cut_short_calls_no_agent(project):
    first_run(project)
    project.write("SKILL.md", "Edited since.")
    assert "edited since" in project.skilled("regrade", project.iteration(1), expect=1).text
    journal = project.iteration(2) / "_store/trials.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:2]))
    project.run("--resume", expect=1)
    assert len(project.calls()) == 2
    assert project.rows(2)["b"]["sample_id"] == project.rows(1)["b"]["sample_id"]
