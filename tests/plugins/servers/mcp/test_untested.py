from support.project import SKILL_MD
from support.repositories import commit


def test_a_client_is_told_when_no_regression_could_have_shown(server, project):
    project.suite(project.shell_agent("echo wrong") | {"model": {"name": "small"}})
    project.case("a", expect={"must_contain": ["hello"]})
    commit(project.root)
    project.write("SKILL.md", SKILL_MD.replace("hello", "goodbye"))
    reply = server.when_over(server.call("start", path="greeter", idempotencyKey="k", against="HEAD")["runId"])
    assert (reply["exitCode"], reply["verdict"]["incomplete_reason"], reply["model"]) == (3, "nothing_passed", "small")
    compared = server.call("compare", before=reply["outputDir"], after=reply["outputDir"])
    assert (compared["verdict"], compared["incompleteReason"]) == ("incomplete", "nothing_passed")
