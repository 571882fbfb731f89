"""`skilled.plugin` is small, documented, and enough for a loader that builds its own suite."""

import inspect

import pytest

import skilled.plugin
from support.plugins import install_plugin

INTERFACES = ["Engine", "Environment", "Grader", "Loader", "Plan", "Provider", "Renderer", "Sandbox", "Session"]
LOADER = """
    from skilled.contract.tree import File, Tree
    from skilled.plugin import Agent, Case, Checks, Expect, Loader, Skill, Suite, UserMessage, registry

    class Plugin(Loader):
        def find(self, path, is_chosen):
            return path if path.suffix == ".words" else None

        def load(self, file, overrides, options):
            root = file.resolve().parent
            skill = Skill(root.name, root, Tree({"SKILL.md": File((root / "SKILL.md").read_bytes())}))
            agent = {"response_format": "text", "local": {"command": "echo", "args": ["${prompt}"]}}
            engine = registry.load("engines", "custom")(custom=agent)
            environment = registry.load("sandboxes", "none")(type="none")
            checks = Checks(expect=Expect(must_contain="o"))
            words = filter(overrides.selects, file.read_text().split())
            cases = tuple(Case(id=word, turns=(UserMessage(content=word),), checks=checks) for word in words)
            return Suite(file.resolve(), root, skill.name, environment, (Agent(engine, skill),), cases, overrides)
"""


def test_there_are_few_names():
    assert len(skilled.plugin.__all__) < 50


def test_every_class_and_function_has_its_own_docstring():
    values = [getattr(skilled.plugin, name) for name in skilled.plugin.__all__ if name != "Say"]
    # A dataclass or a named tuple that has none is given its signature.
    assert [each.__name__ for each in values if not each.__doc__ or each.__doc__.startswith(f"{each.__name__}(")] == []


@pytest.mark.parametrize("interface", [*INTERFACES, "Simulator", "StoredIteration"])
def test_every_method_of_an_interface_has_a_docstring(interface):
    members = vars(getattr(skilled.plugin, interface)).items()
    methods = {name: each for name, each in members if inspect.isroutine(each) or isinstance(each, property)}
    assert [name for name, method in methods.items() if not name.startswith("_") and not method.__doc__] == []


def test_a_loader_can_build_its_own_suite(project):
    install_plugin(project, "loaders", "words", LOADER)
    project.write("some.words", "one two three")
    project.run("some.words", "--exclude-case-name", "two", expect=1)
    assert project.statuses() == {"one": "PASS", "three": "FAIL"}
    assert project.skilled("list-cases", "some.words", expect=0).out.split() == ["one", "two", "three"]


@pytest.mark.parametrize(
    ("words", "message"), [("one one", "two cases have the id 'one'"), ("../one", "cannot be the id of a case")]
)
def test_a_loaders_unusable_ids_are_refused_before_any_trial(project, words, message):
    install_plugin(project, "loaders", "words", LOADER)
    project.write("some.words", words)
    assert message in project.run("some.words", expect=1).err
    assert not project.output.exists()
