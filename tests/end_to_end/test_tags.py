from skilled.api import Overrides, load_suite
from support.project import Project


def write_cases(project, **tags):
    cases = [{"id": name, "input": {"prompt": name}, "tags": each} for name, each in tags.items()]
    project.write("evals/cases/all.yaml", {"defaults": {"expect": {"must_not_contain": "bad"}}, "cases": cases})


def test_a_tag_chooses_cases_in_a_run_and_in_all_that_follows_it(project):
    project.suite()
    write_cases(project, good=["smoke"], bad="slow, Smoke", bad2=["slow"], other=[])
    project.case("old", tag="released")
    assert [case.id for case in load_suite(project.root, Overrides(tags=["released"])).cases] == ["old"]
    listed = project.skilled("list-cases", "--tag", "smoke", expect=0).out
    assert listed.split() == ["good", "smoke", "bad", "slow,Smoke"]
    for command in ("run", "list-cases"):
        refused = project.skilled(command, "--tag", "slow", "--tag", "smoek")
        assert refused.code and "no case has the tag 'smoek'. Did you mean 'smoke'?" in refused.err

    project.run("--tag", "smoke", "--tag", "released", "--max-trials", 1)
    resumed = project.run("--resume", "--drop-caps", expect=1, env={"GITHUB_ACTIONS": "true"})
    assert project.statuses() == {"good": "PASS", "bad": "FAIL", "old": "PASS"}
    assert "filtered to 3 of the suite's 5 cases" in resumed.text
    assert "::error title=bad failed,file=evals/cases/all.yaml::" in resumed.err
    project.skilled("regrade", project.iteration(1), expect=1)
    assert list(project.statuses()) == ["good", "bad", "old"]
    assert "No longer" not in project.skilled("regrade", project.iteration(1), "--tag", "released", expect=0).text
    assert project.statuses() == {"old": "PASS"}
    project.run(expect=1)
    project.run("--failed", "--tag", "smoke", expect=1)
    assert project.statuses() == {"bad": "FAIL"}


def test_in_a_repository_one_suite_with_the_tag_is_enough(tmp_path):
    one, two = Project(tmp_path, "one"), Project(tmp_path, "two")
    for project, tags in ((one, ["smoke"]), (two, ["slow"])):
        project.write("SKILL.md", f"---\nname: {project.root.name}\ndescription: Greets.\n---\nHello.\n")
        project.suite()
        write_cases(project, tagged=tags, plain=[])
    assert "left out by the filters" in one.run(".", "--tag", "smoke", cwd=tmp_path, expect=0).text
    both = one.skilled("list-cases", ".", "--tag", "smoke", "--tag", "slow", cwd=tmp_path, expect=0).out
    assert (both.count("tagged"), both.count("plain")) == (2, 0)
    for command in ("run", "list-cases"):
        assert "Did you mean 'smoke'?" in one.skilled(command, ".", "--tag", "smok", cwd=tmp_path).err
