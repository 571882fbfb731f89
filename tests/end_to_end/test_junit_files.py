"""A CI job that collects every report.xml counts each trial once."""

from xml.etree import ElementTree

import yaml

from support.project import rules, says

AGENT = """echo '<testsuite><testcase name="a"/></testsuite>' >report.xml; echo done"""


def collected(folder):
    return [
        test.get("name") for file in folder.rglob("report.xml") for test in ElementTree.parse(file).iter("testcase")
    ]


def test_neither_earlier_iterations_nor_the_agents_own_file_add_tests(project):
    project.suite(project.shell_agent(AGENT))
    project.case("a", judge=rules(says("done")))
    project.run("--iteration", "3", "--format", "junit", expect=0)
    assert collected(project.output) == ["a"] * 3


def test_a_repository_has_one_file_from_a_run_and_from_the_report_command(project):
    engine = {"name": "agent", "custom": {"response_format": "text", "local": {"command": "echo", "args": ["done"]}}}
    for name in ("one", "two"):
        project.write(f"../kit/{name}/SKILL.md", f"---\nname: {name}\ndescription: About {name}.\n---\nSay done.\n")
        project.write(f"../kit/{name}/evals/eval.yaml", yaml.dump({"environment": {"type": "none"}, "engine": engine}))
        case = {"input": {"prompt": "Go"}, "judge": rules(says("done"))}
        project.write(f"../kit/{name}/evals/cases/a.yaml", yaml.dump(case))
    kit, results, again = (project.base / name for name in ("kit", "results", "again"))
    project.skilled("run", kit, "--iteration", "2", "--format", "junit", "--output-dir", results, expect=0)
    project.skilled("report", results, "--format", "junit", "--output-dir", again, expect=0)
    assert collected(results) == collected(again) == ["a"] * 4
