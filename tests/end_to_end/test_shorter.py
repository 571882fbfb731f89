"""`skilled optimize --goal shorter`, with an agent that repeats what it reads."""

import json
import shutil

import pytest

from support.project import rules, says

HEAD = "---\nname: greeter\ndescription: Greets people.\n---\n"
SECTIONS = {
    "Greeting": "Say hello.",
    "History": "Once we waved.",
    "Farewell": "Say goodbye.",
    "Titles": "See `references/titles.md`.\n\nSee `references/unused.md`.",
}
READS = """
cd "$(dirname "$(find . -name SKILL.md)")"
cat SKILL.md
grep -q titles.md SKILL.md && cat references/titles.md
exit 0
"""
SHORTER = "optimize", "--goal", "shorter"


def skill_md(sections):
    return HEAD + "\n".join(f"## {title}\n\n{text}\n" for title, text in sections.items())


@pytest.fixture
def skill(project):
    project.write("SKILL.md", skill_md(SECTIONS))
    project.write("references/titles.md", "Call them Doctor.\n")
    project.write("references/unused.md", "Nobody reads this.\n")
    project.suite(project.shell_agent(READS))
    for case_id, word in {"a": "hello", "b": "hello", "title": "Doctor"}.items():
        project.case(case_id, "Greet me", judge=rules(says(word)))
    project.case("bye", "Greet me", judge=rules(says("goodbye")), tags=["holdout"])
    return project


def report(project):
    return json.loads((project.output / "optimize-1" / "optimize.json").read_bytes())


@pytest.mark.ci
def test_it_cuts_what_no_case_needs(skill):
    result = skill.skilled(*SHORTER, "--max-trials", 130, "--apply", expect=0)

    found = report(skill)
    assert (found["verdict"], found["held_out_cases"]) == ("improved", ["bye"])
    assert found["trials"] <= 130
    parts = {part["name"]: (part["is_cut"], part["cases"]) for part in found["shortening"]["parts"]}
    assert parts == {
        "Greeting": (False, ["a", "b"]),
        "History": (True, []),
        "Farewell": (False, ["bye"]),
        "Titles": (False, ["title"]),
        "references/titles.md": (False, ["title"]),
        "references/unused.md": (True, []),
    }
    assert 0 < found["shortening"]["largest_loss"] == -found["gain"]["low"] < 0.5
    assert "Cutting 2 of 6 parts" in result.out
    assert "Looking for the parts that can be cut." in result.err and "\nChecking cut-" in result.err
    assert "needed by a, b" in result.out
    kept = {"Greeting": "Say hello.", "Farewell": "Say goodbye.", "Titles": "See `references/titles.md`."}
    assert (skill.root / "SKILL.md").read_text() == skill_md(kept)
    assert [path.name for path in (skill.root / "references").iterdir()] == ["titles.md"]


def test_an_agent_that_ignores_the_skill_gives_no_cut(skill):
    skill.suite(skill.shell_agent("echo hello goodbye Doctor"))
    result = skill.skilled(*SHORTER, "--max-trials", 130, expect=0)
    assert "cannot show which parts matter" in " ".join(result.out.split())
    assert (report(skill)["verdict"], report(skill)["patch"]) == ("no_change_found", "")
    assert report(skill)["trials"] < 20


def test_what_cannot_work_is_declined_before_any_trial(skill):
    assert "takes at least 67 trials" in skill.skilled(*SHORTER, "--max-trials", 66).err
    (skill.root / "evals/cases/a.yaml").unlink()
    assert "too small" in skill.skilled(*SHORTER, "--max-trials", 300).err
    skill.write("SKILL.md", skill_md(SECTIONS).replace("description: Greets people.\n", ""))
    assert "no description" in skill.skilled(*SHORTER, "--max-trials", 300).err
    assert not list(skill.output.rglob("optimize.json"))


def test_a_file_that_the_skill_beside_it_links_to_is_no_part(skill):
    skill.write("../other/SKILL.md", "See [this](../greeter/references/unused.md).\n")
    result = skill.skilled(*SHORTER, "--max-trials", 130, "--dry-run", expect=0)
    assert "4 sections and 1 reference file." in result.text


def test_nor_is_a_file_that_a_command_of_its_plugin_names(skill):
    plugin = skill.base / "plugin"
    shutil.copytree(skill.root, plugin / "skills/greeter")
    skill.write(plugin / ".claude-plugin/plugin.json", '{"name": "manners"}')
    skill.write(plugin / "commands/greet.md", "Read ${CLAUDE_PLUGIN_ROOT}/skills/greeter/references/unused.md.\n")
    result = skill.skilled(*SHORTER, plugin / "skills/greeter", "--max-trials", 130, "--dry-run", expect=0)
    assert "4 sections and 1 reference file." in result.text
