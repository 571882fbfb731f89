"""docs/plugins.md is true: its tutorial works as written, and its public modules are enough."""

import ast
import importlib
import re

import pytest

from skilled.plugin.registry import KINDS
from support.project import REPOSITORY
from support.wheel import installed, wheel  # noqa: F401

PAGE = (REPOSITORY / "docs" / "plugins.md").read_text("utf-8")
CONTRIB_MODULES = sorted(REPOSITORY.glob("contrib/skilled-*/src/**/*.py"))


def section(title):
    return PAGE.partition(f"\n## {title}")[2].partition("\n## ")[0]


def first_column(title):
    return re.findall(r"(?m)^\| `([\w.]+)`", section(title))


def imported_by(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)


def private_imports(source):
    public = tuple(f"{module}." for module in first_column("Public modules"))
    ours = [name for name in imported_by(source) if name.partition(".")[0] in ("skilled", "skilled_plugins")]
    return [name for name in ours if not f"{name}.".startswith(public) or "._" in name]


def test_the_tutorial_works_as_written(project, installed):  # noqa: F811
    blocks = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", section("Tutorial"))
    files = {text.partition("\n")[0].removeprefix("# "): text for language, text in blocks if language != "sh"}
    install, run = (text for language, text in blocks if language == "sh")
    assert sum(text.count("\n") for text in files.values()) < 50
    for name, text in files.items():
        project.write(f"../{name}", text)
    project.suite()
    project.case("greets", expect={"must_contain": ["hello"]})

    assert " passed" in installed.shell(install, project.base, project.env).out
    installed.shell(run, project.root, project.env)
    lines = (project.iteration() / "report.csv").read_text().splitlines()
    assert lines == ["case,configuration,status,run", "greets,with_skill,PASS,complete"]


def test_separate_packages_and_the_page_import_only_public_names():
    sources = [path.read_text("utf-8") for path in CONTRIB_MODULES]
    assert sources
    examples = re.findall(r"(?ms)^```python\n(.*?)^```", PAGE)
    assert [name for source in sources + examples for name in private_imports(source)] == []


@pytest.mark.parametrize(
    "line", ["import skilled.run.loop", "from skilled import cli", "from skilled.errors import _X"]
)
def test_a_private_import_would_be_noticed(line):
    assert private_imports(line)


def test_every_group_is_listed():
    assert sorted(first_column("Entry-point groups")) == sorted(f"skilled.{kind}" for kind in KINDS)


@pytest.mark.parametrize("name", sorted(set(re.findall(r"`(skilled(?:_plugins)?\.[\w.]+)`", PAGE))))
def test_every_name_on_the_page_exists(name):
    module, _, last = name.rpartition(".")
    if not (module == "skilled" and last in KINDS):
        assert hasattr(importlib.import_module(module), last) or importlib.import_module(name)
