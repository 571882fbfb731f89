"""docs/plugins.md is true: its examples work as written, and its public modules are those that plugins are held to."""

import ast
import importlib
import importlib.util
import re
import tomllib
from fnmatch import fnmatchcase

import pytest

from skilled.plugin.registry import KINDS
from support.plugin_pages import fences, section, write_files
from support.plugins import install_plugin
from support.project import REPOSITORY
from support.wheel import install, wheel  # noqa: F401

PAGE = (REPOSITORY / "docs" / "plugins.md").read_text("utf-8")
CONTRIB_MODULES = sorted(REPOSITORY.glob("contrib/skilled-*/src/**/*.py"))
# It knows one capital, and lists the files that it was given.
ENGINE = """
    from skilled.plugin import Applied, Engine, Reply

    class Plugin(Engine):
        def skill_folder(self, name):
            return f"skills/{name}"

        def check(self, sandbox):
            return Applied()

        def start(self, sandbox, task):
            return Session(sandbox)

    class Session:
        def __init__(self, sandbox):
            self.files = [path for path, file in sandbox.get(sandbox.workspace) if file.regular]

        def send(self, message, timeout):
            return Reply(final_message=" ".join(["Tokyo", *self.files]))
"""


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):  # noqa: F811
    return install(wheel, tmp_path_factory.mktemp("venv"))


def first_column(title):
    cells = re.findall(r"(?m)^\| (`[^|]+)\|", section(PAGE, title))
    return [name for cell in cells for name in re.findall(r"`([\w.*]+)`", cell)]


def imported_by(source):
    """Each import, as a module and a name."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.module or "", alias.name) for alias in node.names)


def is_public(module, name):
    if name and hasattr(importlib.import_module(module), "__path__") and importlib.util.find_spec(f"{module}.{name}"):
        module = f"{module}.{name}"
    return not name.startswith("_") and any(fnmatchcase(module, each) for each in first_column("Public modules"))


def private_imports(source):
    ours = [each for each in imported_by(source) if each[0].partition(".")[0] in ("skilled", "skilled_plugins")]
    return [each for each in ours if not is_public(*each)]


def follow(title, project, installation):
    """Write and install a section's package. Returns what that printed, and the command that uses it."""
    text = section(PAGE, title)
    write_files(text, project)
    set_up, run = fences(text, "sh")
    return installation.shell(set_up, project.base, project.env).out, run.strip()


@pytest.mark.ci
def test_the_grader_tutorial_works_as_written(project, installed):
    project.suite()
    tested, run = follow("Tutorial: a new grader", project, installed)
    assert " passed" in tested
    installed.shell(run, project.root, project.env)
    (assertion,) = project.rows()["brief"]["grading"]["assertion_results"]
    assert (assertion["passed"], assertion["evidence"]) == (True, "it has 3")


@pytest.mark.ci
def test_the_renderer_tutorial_works_as_written(project, installed):
    project.suite()
    project.case("greets", expect={"must_contain": ["hello"]})
    tested, run = follow("Tutorial: a new report format", project, installed)
    assert " passed" in tested
    installed.shell(run, project.root, project.env)
    lines = (project.iteration() / "report.csv").read_text().splitlines()
    assert lines == ["case,arm,status,run", "greets,with_skill,PASS,complete"]


@pytest.mark.ci
def test_the_loader_and_the_plan_work_as_written(project, installed):
    def shell(command, expect):
        return installed.shell(command, project.root, project.env, expect).text

    _, run = follow("Example", project, installed)
    project.write("capitals.quiz", *fences(section(PAGE, "Example"), "text"))
    install_plugin(project, "engines", "tokyo", ENGINE)
    assert re.search(r"(?ms)^loaders:.* quiz .*Reads lines.*^plans:.* sample .*^engines:", shell("skilled plugins", 0))

    shell(f"{run} --engine tokyo --max-trials 1", 3)
    shell("skilled run capitals.quiz --resume --drop-caps", 1)
    assert project.statuses(1) == {"japan": "PASS", "peru": "FAIL"}
    assert project.rows(1)["japan"]["response"] == "Tokyo skills/greeter/SKILL.md"

    project.write("capitals.quiz", "a | b | c\nno answer | here\n")
    assert "capitals.quiz:2: should be" in shell(run, 1)


def test_separate_packages_and_the_page_import_only_public_names():
    sources = [path.read_text("utf-8") for path in CONTRIB_MODULES]
    assert sources
    assert [name for source in sources + fences(PAGE, "python") for name in private_imports(source)] == []


@pytest.mark.parametrize(
    "line",
    [
        "import skilled.run.loop",
        "from skilled.api import running",
        "from skilled.plugin.engine import Engine",
        "from skilled.errors import _X",
    ],
)
def test_a_private_import_would_be_noticed(line):
    assert private_imports(line)


def test_the_public_modules_are_those_that_import_linter_allows():
    contracts = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    allowed = {line.partition(" -> ")[2] for contract in contracts for line in contract.get("allowed_imports", ())}
    listed = {name for name in first_column("Public modules") if not name.startswith(("skilled_", "skilled.testing"))}
    assert listed == allowed


def test_every_group_is_listed():
    assert sorted(first_column("Entry-point groups")) == sorted(f"skilled.{kind}" for kind in KINDS)


@pytest.mark.parametrize("name", sorted(set(re.findall(r"`(skilled(?:_plugins)?\.[\w.]+?)(?:\.\*)?`", PAGE))))
def test_every_name_on_the_page_exists(name):
    module, _, last = name.rpartition(".")
    if not (module in ("skilled", "skilled.aliases", "skilled.absent") and last in KINDS):
        assert hasattr(importlib.import_module(module), last) or importlib.import_module(name)
