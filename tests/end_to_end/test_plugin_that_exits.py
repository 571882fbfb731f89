"""A plugin that wraps a script may call `sys.exit(0)`. That must not become the exit code of the run."""

from support.plugins import install_plugin

GRADER = """
    import sys
    from skilled.plugin import Grader

    class Plugin(Grader):
        def grade(self, work):
            sys.exit(0)
"""
RENDERER = """
    import sys
    from skilled.plugin import Renderer

    class Plugin(Renderer):
        filename = "exits.txt"

        def render(self, results):
            sys.exit(0)
"""
PLAN = """
    import sys
    from skilled_plugins.plans.every_case import EveryCase

    class Plugin(EveryCase):
        def finished(self, trial, row):
            sys.exit(0)
"""


def test_a_grader_that_exits_leaves_its_trial_missing(project):
    install_plugin(project, "graders", "exits", GRADER)
    project.suite()
    project.case("a", judge={"type": "exits"})
    project.run(expect=1)
    assert (project.statuses(), project.rows()["a"]["error_kind"]) == ({"a": "ERROR"}, "grader")


def test_any_other_plugin_that_exits_in_a_trial_stops_the_run_with_a_report(project):
    install_plugin(project, "plans", "exits", PLAN)
    project.suite()
    project.case("a", expect={"must_contain": "hello"})
    project.case("b", expect={"must_contain": "hello"})
    assert "SystemExit: 0" in project.run("--plan", "exits", expect=1).err
    assert project.statuses() == {"a": "PASS"}


def test_a_plan_that_exits_before_the_run_does_not_pass_it(project):
    install_plugin(project, "plans", "exits", PLAN.replace("finished(self, trial, row)", "__init__(self, *given)"))
    project.suite()
    project.case("a", expect={"must_contain": "hello"})
    assert "a plugin called sys.exit(0)" in project.run("--plan", "exits", expect=1).err


def test_a_renderer_that_exits_does_not_hide_a_failure(project):
    install_plugin(project, "renderers", "exits", RENDERER)
    project.suite()
    project.case("a", expect={"must_contain": "goodbye"})
    assert "the format 'exits' failed" in project.run("--format", "exits", expect=1).err
