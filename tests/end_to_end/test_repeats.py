import json
import shutil

import pytest

from support.project import SKILL_MD, rules, says

# Each flaky case fails on every third of its calls, counted across runs, so no two runs are alike.
AGENT = """
echo >> "{counts}/$1"
case "$1:$(( $(wc -l < "{counts}/$1") % 3 )):$(cat skill/SKILL.md)" in
  flaky*:0:* | *"fail $1"*) echo no ;;
  *) echo hello ;;
esac
"""


@pytest.fixture
def project(project):
    project.suite(project.shell_agent(AGENT.format(counts=project.base)), skills=[{"path": ".", "target": "skill"}])
    for case in ("solid", "steady", "flaky"):
        project.case(case, prompt=case, judge=rules(says("hello")))
    return project


def compare(project, *options, expect):
    result = project.skilled("compare", "../before", "../after", "--fail-on-regression", *options, expect=expect)
    return json.loads(result.out)["repeats"] if "--format=json" in options else result.out


def test_repeats_tell_a_flaky_case_from_a_broken_one(project):
    project.run("--iteration=5", "--output-dir=../before", expect=1)
    project.run("--iteration=7", "--output-dir=../after", expect=1)
    last = ["../before/iteration-5/result.json", "../after/iteration-7/result.json"]
    project.skilled("compare", *last, "--fail-on-regression", expect=3)
    assert compare(project, "--format=json", expect=0)["verdict"] == "no_change_found"

    project.write("SKILL.md", f"{SKILL_MD}fail steady\n")
    project.run("--iteration=5", "--output-dir=../after", expect=1)
    found = compare(project, "--format=json", expect=1)
    assert (found["verdict"], found["trials"]) == ("regressed", 30)
    assert [case["case_id"] for case in found["cases"] if case["confirmed"]] == ["steady"]
    assert "steady" in compare(project, expect=1)


def test_a_run_that_was_cut_short_cannot_pass_the_gate(project):
    project.run("--iteration=3", "--output-dir=../before")
    project.run("--iteration=3", "--output-dir=../after", "--max-trials=4", expect=3)
    assert compare(project, "--format=json", expect=3)["verdict"] == "incomplete"


def test_a_copy_of_a_run_is_no_second_sample(project):
    project.run("--iteration=3", "--output-dir=../before")
    shutil.copytree(project.base / "before", project.base / "after")
    found = compare(project, "--format=json", expect=3)
    assert (found["shared_samples"], found["trials"]) == (9, 0)
