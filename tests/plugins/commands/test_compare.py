import json
import os

import pytest

from support.project import rules, says
from support.report_data import graded, report, row

GOOD = json.dumps(report(row("a", True, False)))


def with_summary(**counts):
    grading = graded(True, False)
    return json.dumps(report(row("a", grading=grading | {"summary": grading["summary"] | counts})))


def test_json_output_and_exit_codes(project):
    project.write(
        "before.json",
        json.dumps(
            report(row("a", True), row("old", usage_status="", attempts=2, warnings=None), future_field=1)
        ).encode("utf-8-sig"),
    )
    project.write(
        "after.json", json.dumps({"case_results": [{"case_id": "a", "status": "FAIL", "configuration": "with_skill"}]})
    )
    project.skilled("compare", "before.json", "after.json", expect=0)
    project.skilled("compare", "after.json", "before.json", "--fail-on-regression", expect=0)
    result = project.skilled(
        "compare", "before.json", "after.json", "--format", "json", "--fail-on-regression", expect=1
    )
    data = json.loads(result.out)
    assert (data["schemaVersion"], data["hasRegressions"]) == (1, True)
    counts = {"before": 2, "after": 1, "matched": 1, "removed": 1, "changed": 1, "statusChanges": 1, "regressions": 1}
    assert data["summary"] == counts | dict.fromkeys(["added", "unchanged", "improvements", "comparableScores"], 0)
    wanted = {"caseID": "a", "beforeStatus": "PASS", "afterStatus": "FAIL", "statusChanged": True, "score": None}
    assert wanted.items() <= data["cases"][0].items()


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (json.dumps(report(row(), row())), "case_results[1] repeats case_results[0]"),
        (GOOD.replace('"passed": true', '"passed": true, "passed": false'), 'duplicate key "passed" at line 1'),
        (GOOD.replace('"FAIL"', '"FLAKY"', 1), "case_results[0].status"),
        (with_summary(passed=-1), "summary.passed"),
        (with_summary(total=2.5), "summary.total"),
        (with_summary(failed=3), "case_results[0].grading"),
        (with_summary(passed=2, failed=0, pass_rate=1), "assertion_results has 1 of 2"),
        (with_summary(pass_rate=0.9), "summary.pass_rate"),
        (GOOD.replace("0.5", "1e999"), "summary.pass_rate"),
        (GOOD.replace("0.5", "NaN"), "line 1"),
        (GOOD.replace('"passed": true', '"passed": true, "skipped": true'), "assertion_results[0] is both"),
        (json.dumps(report(format_version=99)), "newer skilled"),
        ("{}", "case_results: is required"),
        (GOOD[:-9], "not valid JSON"),
        pytest.param("[" * 100_000, "recursion limit", id="deep"),
    ],
)
def test_an_invalid_report_is_refused_with_its_place_and_no_output(project, text, place):
    project.write("good.json", GOOD)
    project.write("bad.json", text)
    result = project.skilled("compare", "good.json", "bad.json", "--format", "json", expect=1)
    assert result.out == ""
    assert "bad.json" in result.err
    assert place in result.err


def test_only_regular_files_within_the_limit_are_read(project):
    project.write("large.json", GOOD + " " * (33 << 20))
    os.mkfifo(project.root / "pipe")
    for name, reason in (
        ("large.json", "32 MiB"),
        ("pipe", "not a regular file"),
        (".", "holds no run"),
        ("gone", "No such"),
    ):
        assert reason in project.skilled("compare", name, name, expect=1).err
    project.skilled("compare", "large.json", "large.json", "--max-mib", 34, expect=0)


def test_it_says_exactly_which_inputs_changed(project):
    project.suite(judge=rules(says("hello")))
    project.write("evals/fixture/data.txt", "1")
    project.case("a", context={"repo_fixture": "evals/fixture"})
    project.case("b")
    project.run(expect=0)
    project.run(expect=0)
    project.write("evals/fixture/data.txt", "2")
    project.write("references/new.md", "x")
    project.suite(judge=rules(says("hello")), environment={"env": {"TZ": "UTC"}})
    project.run(expect=0)

    def changes(number):
        arguments = ("compare", project.iteration(1), project.iteration(number), "--format", "json")
        return json.loads(project.skilled(*arguments, expect=0).out)["inputChanges"]

    assert changes(2) == []
    assert changes(3) == [
        "The Skill changed: references/new.md (added)",
        "The environment changed: env (added)",
        "The inputs of a changed: repo_fixture",
    ]
