"""`--against` after an edit to a reference that 2 of 20 cases read."""

import json
import shutil

import pytest

from support.project import rules, says

CASES = [f"case-{number:02}" for number in range(20)]
READERS = CASES[:2]
AGENT = """
cat SKILL.md >/dev/null
echo "$1" >> '{log}'
case $1 in case-00 | case-01) cat references/rare.md ;; *) cat references/usual.md ;; esac
"""


@pytest.fixture
def project(project):
    project.suite(project.shell_agent(AGENT.format(log=project.base / "calls.log")))
    for name in ("rare", "usual"):
        project.write(f"references/{name}.md", "Say alpha.\n")
    for case in CASES:
        project.case(case, prompt=case, judge=rules(says("alpha")))
    shutil.copytree(project.root, project.base / "old")
    return project


def verdict(project):
    return json.loads((project.iteration() / "verdict.json").read_bytes())


def test_a_harmless_edit_takes_at_most_40_trials(project):
    project.write("references/rare.md", "Say alpha, please.\n")
    project.run("--against", "../old", "--format", "html", expect=0)
    assert len(project.calls()) <= 40
    rows = project.rows()
    assert rows["case-00"]["skill_files_read"] == ["SKILL.md", "references/rare.md"]
    assert rows["case-19"]["skill_files_read"] == ["SKILL.md", "references/usual.md"]
    assert "SKILL.md, references/rare.md" in (project.iteration() / "report.html").read_text()


def test_a_harmful_one_is_still_found(project):
    project.write("references/rare.md", "Say nothing.\n")
    project.run("--against", "../old", expect=1)
    assert verdict(project)["verdict"] == "regressed"
    assert {case["case_id"] for case in verdict(project)["cases"] if case["suspect"]} <= {*READERS}
