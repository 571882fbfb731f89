"""`run --failed`."""

import json

import pytest

from skilled import api
from support.mcp_client import served
from support.project import SKILL_MD, Project, rules, says


def suite(project, **wanted):
    """Each case passes if it wants "hi"."""
    project.write("SKILL.md", SKILL_MD.replace("greeter", project.root.name))
    project.suite()
    for case, word in wanted.items():
        project.case(case, "hi", judge=rules(says(word)))
    return project


def test_it_runs_what_did_not_pass_until_nothing_is_left(project):
    suite(project, a="hi", b="bye", gone="bye", z="hi", **{"[ab]": "bye"})
    assert "no earlier run" in project.run("--failed", expect=1).err
    project.run("--max-trials=4")
    (project.root / "evals/cases/gone.yaml").unlink()
    suite(project, new="bye")

    assert "Would run 2 trials" in project.run("--failed", "--exclude-case-name=z", "--dry-run", expect=0).out
    project.run("--failed", "--max-trials=1")
    project.run("--failed", "--resume", "--drop-caps", expect=1)
    assert project.statuses(2) == {"[ab]": "FAIL", "b": "FAIL", "z": "PASS"}

    suite(project, b="hi", **{"[ab]": "hi"})
    project.run("--failed", expect=0)
    assert project.statuses() == {"[ab]": "PASS", "b": "PASS"}
    said = project.run("--failed", expect=0).out
    assert "no case failed the last time that it ran. These have never been run: new." in said
    assert project.iteration().name == "iteration-3"
    with pytest.raises(api.NothingToRun):
        api.run(api.Request(path=project.root, failed=True))


def test_a_later_run_of_other_cases_does_not_hide_a_failure(project):
    suite(project, a="hi", b="bye", c="bye")
    api.run(api.Request(path=project.root))
    suite(project, c="hi")
    api.run(api.Request(path=project.root, include=["c"]))
    assert [case.id for case in api.prepare(api.Request(path=project.root, failed=True)).suite.cases] == ["b"]


def test_in_a_repository_each_skill_runs_its_own(tmp_path):
    (top := tmp_path / "repository").mkdir()
    good, bad, worse = (Project(top, name) for name in ("good", "bad", "worse"))
    suite(good, a="hi"), suite(bad, a="hi", b="bye"), suite(worse, a="bye", b="hi", c="bye")

    def ran(skill):
        newest = max((top / "skilled-workspace" / skill).glob("iteration-*"))
        return newest.name, [row["case_id"] for row in json.loads((newest / "result.json").read_text())["case_results"]]

    assert "none of these Skills has an earlier run" in good.run("--failed", cwd=top, expect=1).err
    good.run(cwd=top, expect=1)
    suite(Project(top, "new"), a="bye")
    good.run("--failed", "--max-trials=1", cwd=top)
    good.run("--resume", "--drop-caps", cwd=top, expect=1)
    assert [ran(name) for name in ("new", "good", "bad", "worse")] == [
        ("iteration-1", ["a"]),
        ("iteration-1", ["a"]),
        ("iteration-2", ["b"]),
        ("iteration-2", ["a", "c"]),
    ]

    suite(worse, c="hi").run("--failed", expect=1)
    assert worse.statuses() == {"a": "FAIL", "c": "PASS"}
    good.run("--failed", cwd=top, expect=1)
    assert ran("worse") == ("iteration-3", ["a"])


def test_over_mcp_it_goes_by_the_newest_run_of_the_server_or_the_command(project):
    suite(project, a="hi", b="bye", c="bye").run(expect=1)
    suite(project, c="hi")
    with served(project.base, "--allow-execution", env=project.env) as server:
        done = server.call("run", path="greeter", failed=True, dryRun=False)
        assert [(trial["caseID"], trial["status"]) for trial in done["trials"]] == [("b", "FAIL"), ("c", "PASS")]
        assert server.call("run", path="greeter", failed=True)["cases"] == ["b"]
