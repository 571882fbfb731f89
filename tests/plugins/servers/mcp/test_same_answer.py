"""A client is given the answer that the command prints for the same run."""

from support.mcp_client import served
from support.plugins import install_plugin
from support.project import rules, says

FIRST_CASE_ONLY = """
    from skilled.plugin import Arm, Plan, Trial

    class Plugin(Plan):
        def __init__(self, suite, request):
            super().__init__(suite, request)
            self.arms = [Arm.of("with_skill", "candidate", suite.agents[0])]
            self.trial = Trial(suite.cases[0], self.arms[0])
            self.waiting = iter([self.trial])

        def reported(self):
            return [self.trial.place]

        def next(self):
            return next(self.waiting, None)
"""


def test_the_answer_says_that_a_plan_left_cases_out(project):
    install_plugin(project, "plans", "first", FIRST_CASE_ONLY)
    project.suite(project.shell_agent("echo hello"), judge=rules(says("hello")))
    for name in "abc":
        project.case(name)
    with served(project.base, "--allow-execution", env=project.env) as server:
        answer = server.call("run", path="greeter", plan="first", dryRun=False)["answer"]
    assert answer == "The case passed. This run was filtered to 1 of the suite's 3 cases."


def test_new_grades_do_not_come_with_the_old_exit_code(server, project):
    project.suite(project.shell_agent("echo hello"))
    project.case("a", judge=rules(says("hello")))
    first = server.call("run", path="greeter", dryRun=False)
    project.case("a", judge=rules(says("goodbye")))
    project.skilled("regrade", project.base / first["outputDir"] / "iteration-1", expect=1)
    again = server.call("results", runId=first["runId"])
    assert (first["exitCode"], again["exitCode"], again["trials"][0]["status"]) == (0, None, "FAIL")
