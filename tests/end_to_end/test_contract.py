"""Promises that span several parts, each checked through the installed command."""

import json
import os
import re

import pytest

from support.agents import ScriptedModel, each_conversation, needs_claude
from support.containers import needs_bubblewrap
from support.grading import agent_judge, judge_engine, script
from support.machine import snapshot
from support.project import rules, says
from support.report_data import report, row

EVERY_FORMAT = [f"--format={name}" for name in ("json", "junit", "markdown", "html")]


def means(project, name):
    return project.report()["benchmark"]["run_summary"]["with_skill"][name]["mean"]


def compare(project, before, after, *options, expect=0):
    files = [
        project.write(f"../{side}.json", data if isinstance(data, str) else json.dumps(data))
        for side, data in (("before", before), ("after", after))
    ]
    return project.skilled("compare", *files, "--fail-on-regression", *options, expect=expect)


def test_rewording_one_criterion_changes_its_id_and_the_rubric_and_no_other_id(project):
    engine = judge_engine(project)
    project.suite()
    project.case("old", judge=agent_judge(engine, "says hello", "is just hello"))
    project.case("new", judge=agent_judge(engine, "says hello", "is only hello"))
    project.run(expect=0)
    old, new = (project.rows()[case]["grading"] for case in ("old", "new"))
    pairs = zip(old["assertion_results"], new["assertion_results"], strict=True)
    assert [one["id"] == other["id"] for one, other in pairs] == [True, False]
    assert old["rubric_id"] != new["rubric_id"]


def test_statistics_pass_over_an_attempt_that_was_not_the_agents_fault(project):
    agent = project.python_agent('answer(error_kind="infrastructure") if calls() == 1 else answer("hello")')
    project.suite(agent, cases={"retry_policy": {"max_retries": 1, "retry_on": ["error"]}})
    project.case("a", judge=rules(says("hello")))
    project.run(expect=0)
    assert (len(project.calls()), means(project, "pass_rate"), means(project, "case_pass_rate")) == (2, 1, 1)


@needs_bubblewrap
@pytest.mark.parametrize("kind", ["agent", "infrastructure"])
def test_an_error_in_the_baseline_fails_neither_the_run_nor_junit(project, kind):
    agent = project.python_agent(f'answer("hello") if variant == "with_skill" else answer(error_kind="{kind}")')
    project.suite(agent, sandbox="bubblewrap")
    project.case("a", judge=rules(says("hello")))
    assert "With the Skill, the case passed." in project.run("--baseline", "--format=junit", expect=0).out
    assert project.rows(configuration="without_skill")["a"]["error_kind"] == kind
    assert not re.search("<(failure|error)", (project.iteration() / "report.xml").read_text())


def test_comparing_runs_calls_no_agent_and_needs_no_suite(project):
    project.suite(project.python_agent('answer("hello" if calls() == 1 else "bye")'), judge=rules(says("hello")))
    project.case("a")
    project.run(expect=0)
    project.write("notes.md", "An edit.")
    project.run(expect=1)
    (project.root / "evals/eval.yaml").unlink()
    files = project.iteration(1) / "result.json", project.iteration(2) / "report.json"
    result = project.skilled("compare", *files, "--format=json", "--fail-on-regression", expect=1)
    assert json.loads(result.out)["cases"][0]["score"] == {"before": 1, "after": 0, "delta": -1}
    assert len(project.calls()) == 2


def test_a_missing_configuration_pairs_with_another_missing_one(project):
    bare = {"case_results": [{"case_id": "a", "status": "PASS"}]}
    result = compare(project, bare, report(row(configuration=None, status="FAIL")), "--format=json", expect=1)
    summary = json.loads(result.out)["summary"]
    assert (summary["matched"], summary["regressions"]) == (1, 1)


def test_a_repeated_property_is_refused_even_in_a_field_that_is_never_read(project):
    repeated = '{"case_results": [], "notes": [{"deep": {"twice": 1, "twice": 1}}]}'
    result = compare(project, report(), repeated, expect=1)
    assert (result.out, "twice" in result.err) == ("", True)


def test_the_whole_comparison_is_printed_before_it_fails(project):
    before = report(row("broke"), row("mended", status="FAIL"), row("dropped"))
    after = report(row("broke", status="FAIL"), row("mended"), row("fresh", status="FAIL"))
    printed = compare(project, before, after, expect=1).out
    assert printed == project.skilled("compare", "../before.json", "../after.json", expect=0).out
    assert all(case in printed for case in ("broke", "mended", "dropped", "fresh"))


def test_a_failing_case_that_was_added_or_a_passing_one_that_was_removed_is_no_regression(project):
    before, after = report(row(), row("dropped")), report(row(), row("fresh", status="FAIL"))
    summary = json.loads(compare(project, before, after, "--format=json").out)["summary"]
    assert [summary[name] for name in ("added", "removed", "regressions")] == [1, 1, 0]


def test_one_bad_case_stops_the_run_before_any_other_is_paid_for(project):
    project.suite(project.python_agent("answer()"))
    project.case("a", judge=rules(says("hello")))
    project.case("z", jugde=rules(says("hello")))
    assert "z.yaml:3" in project.run(expect=1).err
    assert project.calls() == []


def test_a_plain_folder_installs(project):
    project.write("../notes/style.txt", "plain words")
    project.suite(project.shell_agent("cat here/style.txt"), skills=[{"path": "../notes", "target": "here"}])
    project.case("a", expect={"must_contain": ["plain words"]})
    project.run(expect=0)


def test_what_an_agent_does_to_its_copies_never_reaches_the_source(project):
    project.write("references/a.md", "kept")
    project.write("evals/fixture/data.txt", "kept")
    project.suite(project.shell_agent("echo edited | tee -a SKILL.md data.txt && rm -r references"))
    project.case("a", context={"repo_fixture": "evals/fixture"}, expect={"files_not_exist": ["references"]})
    before = snapshot(project.root)
    project.run(expect=0)
    assert snapshot(project.root) == before


def test_opensandbox_is_refused_a_baseline_before_its_server_is_asked(project):
    pytest.importorskip("opensandbox")
    project.suite(project.python_agent("answer()"), sandbox="opensandbox", environment={"image": "any"})
    project.case("a", judge=rules(says("hello")))
    assert "bubblewrap, docker" in project.run("--baseline", expect=1).err


@needs_bubblewrap
def test_a_script_gets_the_workspace_and_nothing_else_that_the_agent_left(project):
    agent = project.shell_agent("touch work ~/planted /tmp/planted && { sleep 987 >/dev/null 2>&1 & }")
    check = "test -e work && test ! -e ~/planted && test ! -e /tmp/planted && ! grep -qsx '98[7]' -z /proc/*/cmdline"
    project.suite(agent, sandbox="bubblewrap", judge=script(project, "evals/check.sh", check))
    project.case("a")
    project.run("--baseline", expect=0)
    assert project.statuses(configuration="without_skill") == {"a": "PASS"}


def test_only_a_grader_that_executes_opens_a_sandbox(project):
    opened = project.write("../opened", "")
    project.suite(environment={"setup_steps": [{"run": f"echo >> {opened}"}]})

    def sandboxes(**checks):
        os.truncate(opened, 0)
        project.case("a", **checks)
        project.run(expect=0)
        return opened.stat().st_size

    unjudged = sandboxes()
    assert sandboxes(judge=rules({"files_not_exist": ["SKILL.md"]})) == unjudged
    assert sandboxes(judge=script(project, "evals/check.sh", "true")) == unjudged + 1


@needs_claude
def test_a_denied_tool_call_is_in_the_row_and_beside_the_failure(project):
    project.suite({"name": "claude_code"})
    project.case("a", expect={"must_contain": ["saved"]})
    write = {"tool": "Write", "input": {"file_path": str(project.home / "outside"), "content": "x"}}
    with ScriptedModel(each_conversation([write, "I could not."])) as model:
        result = project.run(env=model.env, expect=1)
    assert project.rows()["a"]["denied_tools"] == ["Write"]
    assert "Write" in result.out
    assert not (project.home / "outside").exists()


def test_usage_that_was_not_reported_is_in_no_sum_or_average(project):
    agent = project.python_agent("answer('hi', **json.loads(prompt))")
    project.suite(agent, cases={"defaults": {"expect": {"exit_code": 0}}})
    project.case("whole", json.dumps({"input_tokens": 100, "output_tokens": 10, "cost_usd": 0.5}))
    project.case("silent", "{}")
    project.run(expect=0)
    silent = project.rows()["silent"]
    fields = ("usage_status", "input_tokens", "output_tokens", "cost_usd")
    assert [silent[name] for name in fields] == ["unavailable", 0, 0, None]
    assert project.report()["total_tokens"] == 110
    assert (means(project, "input_tokens"), means(project, "cost_usd")) == (100, 0.5)
    project.case("half", json.dumps({"input_tokens": 7}))
    project.run(expect=0)
    assert project.rows()["half"]["usage_status"] == "partial"


def test_every_format_calls_unreported_usage_unknown(project):
    project.suite(judge=rules(says("hello")))
    project.case("a")
    texts = [project.run(*EVERY_FORMAT, expect=0).out]
    texts += [(project.iteration() / f"report.{ending}").read_text() for ending in ("xml", "md", "html")]
    for text in texts:
        assert re.search(r"Tokens\W+unknown", re.sub("<[^>]*>", " ", text))


@pytest.mark.parametrize("served", ["small-2027", None])
def test_the_observed_model_never_comes_from_what_was_asked_for(project, served):
    project.suite(project.python_agent(f"answer(prompt, model={served!r})"), judge=rules(says("hello")))
    project.case("a")
    project.run("--model", "openai/small", expect=0)
    models = [project.report()[f"{kind}_configuration"]["model"] for kind in ("requested", "applied", "observed")]
    assert models == ["openai/small", "small", served]
    assert project.rows()["a"]["observed_model"] == served


def test_a_credential_is_in_no_format_log_or_message(project):
    key, log = "sk-test-0123456789abcdef", project.base / "events.jsonl"
    agent = project.shell_agent('echo "$KEY" | tee out.txt; echo "$KEY" >&2; exit "$1"', env={"KEY": "${api_key}"})
    project.suite(agent | {"model": {"provider": "openai", "name": "small"}})
    project.case("fails", "0", judge=script(project, "evals/check.sh", "cat out.txt; false"), collect_artifacts=["*"])
    project.case("crashes", "1", judge=rules(says("hello")))
    result = project.run(*EVERY_FORMAT, "--event-log", log, "-v", env={"OPENAI_API_KEY": key}, expect=1)
    assert "redacted" in project.rows()["fails"]["response"]
    assert key.encode() not in project.stored_bytes() + log.read_bytes() + result.text.encode()
