import ast
import re

from skilled import entry_points
from support.plugins import install_plugin
from support.project import REPOSITORY, rules, says

BROKEN = "raise RuntimeError('no licence server')"
NOT_FOR_A_PLAIN_RUN = {
    *("docker", "httpx", "jinja2", "rich", "distributed", "mcp", "markdown_it", "pygments", "nh3"),
    *("openpyxl", "pypdf", "docx", "pptx", "strictyaml", "wcmatch", "jsonpath", "ctypes", "html"),
    *(f"skilled.contract.{name}" for name in ("compare", "comparison", "contrast", "matrix", "summary")),
    *("skilled.api.repository", "skilled.run.answers.void", "skilled.run.listing_check"),
    *("skilled.run.redaction.packed", "skilled_plugins.history", "skilled_plugins.labels", "skilled_plugins.previews"),
}


def imported(project, *arguments):
    result = project.skilled(*arguments, env={"PYTHONVERBOSE": "1"}, expect=0)
    return set(re.findall(r"^import '([\w.]+)'", result.err, re.MULTILINE))


def test_a_run_imports_only_the_plugins_that_it_uses(project):
    project.suite()
    project.case("a", judge=rules(says("hello")))
    modules = imported(project, "run")
    kinds = ("engines", "sandboxes", "graders", "simulators", "renderers", "executors")
    loaded = {point.name for kind in kinds for point in entry_points.points(kind) if point.module in modules}
    assert loaded == {"custom", "none", "rule_based", "json", "text", "skill_creator"}
    assert not modules & NOT_FOR_A_PLAIN_RUN


def test_validate_and_compare_do_not_load_what_runs_trials(project):
    project.suite()
    project.case("a", judge=rules(says("hello")))
    project.run(expect=0)
    for arguments in (["validate"], ["compare", project.iteration(), project.iteration()]):
        assert not imported(project, *arguments) & {"skilled.run.run", "skilled.run.bench", "pluggy"}


def test_help_imports_nothing_heavy(project):
    assert not imported(project, "--help") & {"pydantic", "yaml", "stevedore", "pluggy"}


def test_the_kernel_names_no_plugin():
    names = {name for kind in ("engines", "sandboxes", "graders", "executors") for name in entry_points.names(kind)}
    for path in (REPOSITORY / "kernel").rglob("*.py"):
        texts = {node.value for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Constant)}
        assert not texts & names - {"none"}, path


def test_a_missing_plugin_is_named_with_the_nearest(project):
    project.suite(sandbox="dokcer")
    project.case("a")
    assert "no sandbox named 'dokcer' is installed. Did you mean 'docker'?" in project.run(expect=1).err


def test_a_broken_plugin_harms_only_those_who_use_it(project):
    for kind in ("engines", "sandboxes", "graders", "renderers", "executors", "observers", "commands"):
        install_plugin(project, kind, "broken", BROKEN)
    project.suite()
    project.case("a", judge=rules(says("hello")))
    project.run(expect=0)
    assert "failed to load" in project.skilled("--help", expect=0).out
    assert project.skilled("plugins", expect=0).out.count("no licence server") == 7
    for arguments in (
        ["broken"],
        *(["run", flag, "broken"] for flag in ("--engine", "--sandbox", "--format", "--executor")),
    ):
        assert "no licence server" in project.skilled(*arguments, expect=1).err
    assert [path.name for path in project.output.iterdir()] == ["iteration-1"]


def test_a_plugin_that_is_not_what_it_claims_or_takes_anothers_name_is_refused(project):
    install_plugin(project, "graders", "odd", "Plugin = 3")
    install_plugin(project, "graders", "rule_based", "class Plugin: pass")
    project.suite()
    project.case("a", judge={"type": "odd"})
    project.case("b", judge=rules(says("x")))
    err = project.run(expect=1).err
    assert "not a subclass of Grader" in err
    assert "two grader plugins are named 'rule_based'" in err


def test_a_strangers_grader_gets_its_settings_checked_and_cannot_crash_a_run(project):
    grader = """
        from skilled.contract.scoring import Check, Findings
        from skilled.plugin.grader import Grader

        class Plugin(Grader):
            longest: int

            def grade(self, work):
                return Findings([Check(self.longest, "short", len(work.evidence.final_message) / self.longest <= 1)])
    """
    install_plugin(project, "graders", "length", grader)
    project.suite()
    project.case("a", judge={"type": "length", "longets": 9})
    assert "Did you mean 'longest'?" in project.run(expect=1).err
    project.case("a", judge={"type": "length", "longest": 9})
    project.case("b", judge={"type": "length", "longest": 0})
    project.run(expect=1)
    rows = project.rows()
    assert rows["a"]["grading"]["scoring_version"] == "skilled/2"
    assert (rows["a"]["status"], rows["b"]["error_kind"]) == ("PASS", "grader")


def test_a_renderer_or_observer_that_fails_loses_no_result(project):
    renderer = """
        from skilled.plugin.renderer import Renderer
        class Plugin(Renderer):
            filename = "report.odd"
            def render(self, results): raise ValueError("out of ink")
    """
    observer = """
        from skilled.run.hooks import hook
        class Plugin:
            def __init__(self, options): pass
            @hook
            def trial_finished(self): raise ValueError("deaf")
    """
    install_plugin(project, "renderers", "odd", renderer)
    install_plugin(project, "observers", "odd", observer)
    project.suite()
    project.case("a")
    project.case("b")
    assert project.run(expect=0).err.count("deaf") == 1
    assert "out of ink" in project.run("--format", "odd", "--format", "json", expect=1).err
    assert project.statuses() == {"a": "PASS", "b": "PASS"}
    assert (project.iteration() / "report.json").exists()
