"""What we tell from a Skill's files, and read from a CLI's records, is what its model is really sent."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilled.contract.tree import File, Tree
from skilled.plugin import Task
from skilled.plugin.frontmatter import Frontmatter
from skilled.plugin.obstacles import installed_listings, obstacles
from support.agents import both_agents


def skill(more="", description="Greets sailors. Use it at sea.", before="", encoding="utf-8"):
    text = f"{before}---\nname: NAME\ndescription: {description}\n{more}---\nSay ahoy.\n"
    return {"SKILL.md": File(text.encode(encoding))}


SKILLS = {
    "plain": skill(),
    "paths": skill('paths: "*.toml, src/"\n'),
    "paths-listed": skill("paths:\n- '**/*'\n"),
    "paths-all": skill('paths: ["**"]\n'),
    "paths-none": skill("paths: []\n"),
    "manual": skill("disable-model-invocation: true\n"),
    "not-manual": skill("disable-model-invocation: false # For now.\n"),
    "model-only": skill("user-invocable: false\n"),
    "policy": skill() | {"agents/openai.yaml": File(b"policy:\n  allow_implicit_invocation: false\n")},
    "mark": skill(before="\ufeff"),
    "latin": skill("author: Zo\xeb\n", encoding="latin-1"),
    "linked": {"README.md": skill()["SKILL.md"], "SKILL.md": File(b"README.md", "link")},
    "lower-case": {"skill.md": skill()["SKILL.md"]},
    "cut": skill(description="Greets sailors. #1 Use it at sea."),
    "quoted": skill(description='"Greets sailors #1. Use it at sea." # A real comment.'),
    "folded": skill(description=">\n  Greets <b>sailors</b> #1.\n\n  Use it at sea."),
    "wrapped": skill(description="Greets sailors in C#.\n  Use it at sea."),
    "heading": skill(description="|\n  # Greets\n  Use it at sea."),
    "colon": skill(description="Greets: sailors. Use it at sea."),
}


@both_agents
def test_an_obstacle_is_foreseen_exactly_when_the_model_misses_some_of_the_description(rig, agent):
    engine, sandbox = rig.engine(agent), rig.open()
    listing, folders = engine.skill_listing, {name: engine.skill_folder(name) for name in SKILLS}
    for name, files in SKILLS.items():
        named = {path: File(file.data.replace(b"NAME", name.encode()), file.kind) for path, file in files.items()}
        sandbox.put(sandbox.workspace, Tree(named).under(folders[name]))
    session = engine.start(sandbox, Task("case", skill_folders=folders))
    rig.model.follow(lambda request: "Hello")

    previewed = listing.preview(session, sandbox, folders["plain"])
    assert (previewed.description, rig.model.requests) == ("Greets sailors. Use it at sea.", [])

    session.send("Hello", 120)
    for name, files in SKILLS.items():
        is_whole = bool(re.search(rf"^- {name}: .*Use it at sea", rig.seen, re.MULTILINE))
        assert is_whole != any(obstacles(Tree(files), [listing], folders[name])), name
        assert is_whole == ("at sea" in (listing.recorded(sandbox, folders[name]).description or "")), name


@both_agents
@pytest.mark.parametrize("output", ["", "[]", '{"type": 1}', '[{"role": "developer", "content": 1}]', "error"])
def test_a_cli_that_prints_something_else_tells_nothing(rig, agent, output):
    rig.program({"claude_code": "claude", "codex": "codex"}[agent], f"echo '{output}'")
    session = rig.start(agent, ["Hello"])
    assert rig.engine(agent).skill_listing.preview(session, rig.sandbox, "skills/greet") is None


PIECES = ["description:", "paths:", "disable-model-invocation:", "\n", " ", " #", '"', "[", "{", "*a", "|", "- ", "x"]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map("".join))
def test_any_frontmatter_is_read_without_an_error(text):
    files = Tree({"SKILL.md": File(f"---\n{text}\n---\n".encode()), "agents/openai.yaml": File(text.encode())})
    assert all(obstacle.message for obstacle in obstacles(files, installed_listings()))
    assert "\n" not in Frontmatter(files).description
