"""A matrix through the installed command: what is printed and logged while it runs, and its report later."""

import json

from support.project import rules, says

AGENT = "answer('hello' if 'large' in str(request['model']) else 'no', cost_usd=0.25)"


def test_every_line_names_its_arm_and_the_stored_run_reads_the_same(project):
    project.suite(project.python_agent(AGENT), judge=rules(says("hello")))
    project.case("a")
    log, summary = project.base / "events.jsonl", project.base / "summary.md"
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    result = project.run("--model", "small", "--model", "large", "--event-log", log, env=env, expect=1)

    assert "FAIL  a (small)" in result.err
    assert "PASS  a (large)" in result.err
    errors = [line for line in result.err.splitlines() if line.startswith("::error")]
    assert [line.partition(",")[0] for line in errors] == ["::error title=a failed on small"]
    assert "::notice title=skilled::There is no clear best among large" in result.err
    assert "| large | 100% |" in summary.read_text()

    events = {event["event"]: event["payload"] for event in map(json.loads, log.read_text().splitlines())}
    assert [arm["model"] for arm in events["run_started"]["arms"]] == ["small", "large"]
    assert events["case_completed"]["arm"] in ("small-with_skill", "large-with_skill")
    assert events["iteration_completed"]["statuses"] == {
        "small-with_skill": {"FAIL": 1},
        "large-with_skill": {"PASS": 1},
    }
    assert result.out.startswith(project.skilled("report", expect=0).out)
