"""What the manual of 0.1.0 told plugin authors still works. Its pages are kept unchanged as fixtures."""

import pkgutil
import re
import subprocess
import sys

import pytest

from skilled.plugin import registry
from support.agents import needs_claude, needs_codex
from support.plugin_pages import fences, section
from support.plugins import install_plugin
from support.project import REPOSITORY, finish

MANUAL = REPOSITORY / "tests/fixtures/manual-0.1.0"
PLUGINS, SCRIPTED_MODEL, DASK = ((MANUAL / f"{name}.md").read_text() for name in ("plugins", "scripted-model", "dask"))


def call(project, *argv, expect=0):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return finish(subprocess.Popen(argv, cwd=project.root, env=project.env, encoding="utf-8", **pipes), expect)


@pytest.mark.parametrize("name", sorted(set(re.findall(r"`(skilled(?:_plugins)?\.[\w.]+)`", PLUGINS))))
def test_every_name_still_exists(name):
    assert name.removeprefix("skilled.") in registry.KINDS or pkgutil.resolve_name(name)


@pytest.mark.ci
def test_the_renderer_and_the_engine_still_pass_their_suites(project):
    renderer, renderer_test, engine_test = fences(PLUGINS, "python")
    install_plugin(project, "renderers", "csv", "from skilled_csv import Csv as Plugin")
    install_plugin(project, "engines", "mine", "from skilled_plugins.engines.claude_code import ClaudeCode as Plugin")
    project.write("../site/skilled_csv.py", renderer)
    project.write("../tests/test_csv.py", renderer_test)
    project.write("../tests/test_mine.py", engine_test)
    out = call(project, sys.executable, "-m", "pytest", "-v", "../tests", "-k", "TestCsv or skills_go_inside").out
    assert "TestCsv" in out and "TestMine" in out

    project.suite()
    project.case("greets", expect={"must_contain": ["hello"]})
    call(project, "sh", "-c", fences(section(PLUGINS, "Tutorial"), "sh")[-1])
    lines = (project.iteration() / "report.csv").read_text().splitlines()
    assert lines == ["case,configuration,status,run", "greets,with_skill,PASS,complete"]


def test_a_strangers_executor_observer_sandbox_grader_and_renderer_still_work(project):
    kinds = {"executors": "Elsewhere", "observers": "Listener", "sandboxes": "Folders", "graders": "Made"}
    for kind, name in (kinds | {"renderers": "Lines"}).items():
        install_plugin(project, kind, name.lower(), f"from strangers_plugins import {name} as Plugin")
    project.write("../site/strangers_plugins.py", (MANUAL / "strangers_plugins.py").read_text())
    project.suite(project.shell_agent('printf %s "$1" | tee out.txt'), sandbox="folders")
    project.case("a", judge={"type": "made", "path": "out.txt"})
    log = project.base / "log"
    arguments = "--executor", "elsewhere", "--executor-kwarg", "place=attic", "--format", "lines"
    project.run(*arguments, env={"STRANGERS_LOG": str(log)}, expect=0)
    assert log.read_text().splitlines() == [
        "options elsewhere {'place': 'attic'} ['lines'] False",
        "start attic greeter test-agent folders",
        "started greeter 1 1 1",
        "act 0 a with_skill a with_skill with_skill 0",
        "finished a with_skill PASS False",
        "over 0 1 None",
    ]
    assert (project.iteration() / "report.lines").read_text() == "test-agent\na with_skill ['out.txt']"


@pytest.fixture
def greeter(project):
    project.write("SKILL.md", "---\nname: greet\ndescription: Greets people.\n---\nAlways say Ahoy.\n")
    project.case("a", expect={"must_contain": ["Ahoy"]})
    return project


@needs_claude
def test_the_scripted_models_command_still_works(greeter):
    greeter.suite({"name": "claude_code"})
    call(greeter, "sh", "-ec", *fences(SCRIPTED_MODEL, "sh"))
    assert greeter.statuses() == {"a": "PASS"}


@needs_codex
def test_the_scripted_models_program_still_works(greeter):
    greeter.suite({"name": "codex"})
    assert call(greeter, sys.executable, "-c", *fences(SCRIPTED_MODEL, "python")).out.endswith("\n2\n")
    assert greeter.statuses() == {"a": "PASS"}


def test_the_dask_command_and_settings_are_still_accepted(project):
    """A dry run checks them without reaching for the scheduler. The executor's own tests run on a real cluster."""
    rows = re.findall(r"(?m)^\| (`[^|]+)\|", section(DASK, "Settings"))
    keys = {key for row in rows for key in re.findall(r"`(\w+)`", row)}
    assert "address" in keys and keys <= registry.load("executors", "dask").model_fields.keys()
    project.suite()
    project.case("a")
    command = fences(DASK, "sh")[0].splitlines()[-1].replace("//scheduler:", "//127.0.0.1:")
    call(project, *command.split(), "--dry-run")
