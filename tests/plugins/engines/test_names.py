"""Other names for an engine, and names of engines that do not come with skilled."""

import json
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest

from skilled import entry_points
from skilled.api import load_suite
from skilled.errors import SkilledError
from skilled.plugin import Overrides, registry
from skilled_plugins.engines import absent

JUDGE = {"type": "agent_judge", "criteria": ["It is polite"]}


@pytest.mark.parametrize(("alias", "real"), entry_points.aliases("engines").items())
def test_an_alias_works_wherever_an_engine_is_named(project, alias, real):
    def engines(**overrides):
        suite = load_suite(project.root, Overrides(**overrides))
        return [suite.engine, *(case.checks.judges[0].agent for case in suite.cases)]

    project.suite({"name": alias, "version": "9.9.9"})
    project.case("a", judge=JUDGE)
    project.case("b", judge=JUDGE | {"engine": {"name": alias, "version": "9.9.9"}})
    for overrides in ({}, {"engine": alias}, {"engine": real}, {"judge_engine": alias}):
        assert {(each.name, each.version) for each in engines(**overrides)} == {(real, "9.9.9")}, overrides
    matrix = load_suite(project.root, Overrides(engine=[alias, "codex"]))
    assert [agent.label for agent in matrix.agents] == [real, "codex"]
    with pytest.raises(SkilledError, match="the same engine and model"):
        engines(engine=[alias, real])

    project.suite({"name": "codex"})
    assert {each.name for each in engines(engine=alias, judge_engine=alias)} == {real}


def test_the_label_of_a_custom_engine_is_no_alias(project):
    project.suite({"name": "claude-code", "custom": {"local": {"command": "true"}}})
    project.case("a", expect={"must_contain": ["x"]})
    found = [load_suite(project.root, Overrides(engine=name)).engine for name in (None, "claude-code", "claude_code")]
    assert [type(each).__name__ for each in found] == ["Custom", "Custom", "ClaudeCode"]
    assert found[0].name == found[1].name == "claude-code"


def test_naming_opencode_gives_the_command_that_installs_it(project):
    project.suite({"name": "opencode"})
    project.case("a", expect={"must_contain": ["x"]})
    package = shlex.split(project.run(expect=1).err.partition("pip install ")[2].splitlines()[0])[0]
    assert 'opencode = "skilled_opencode' in Path(package, "pyproject.toml").read_text()


@pytest.mark.parametrize(
    ("origin", "package"),
    [
        (
            {"url": "https://example.com/s", "vcs_info": {"vcs": "git", "commit_id": "c"}},
            "'git+https://example.com/s@c#subdirectory={}'",
        ),
        ({"url": "file:///gone", "dir_info": {}}, "./{}"),
        ({}, "./{}"),
    ],
)
def test_that_command_follows_where_skilled_came_from(monkeypatch, origin, package):
    monkeypatch.setattr(absent, "distribution", lambda _: SimpleNamespace(read_text=lambda _: json.dumps(origin)))
    assert absent.opencode().endswith(f"pip install {package.format('contrib/skilled-opencode')}")


@pytest.mark.parametrize("name", ["qodercli", "qoder-cli", "qoder"])
def test_naming_qoder_says_why_it_is_not_supported(name):
    with pytest.raises(SkilledError, match=r"not supported, because it needs its maker's login"):
        registry.load("engines", name)
