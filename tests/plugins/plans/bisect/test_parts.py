import subprocess
from dataclasses import replace
from functools import reduce
from itertools import combinations
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from skilled.contract.tree import File, Tree
from skilled.plugin import Agent, AgentPlugin, Skill
from skilled.plugin.frontmatter import split_frontmatter
from skilled_plugins.engines.chat import Chat
from skilled_plugins.plans.bisect.culprits import culprit_of
from skilled_plugins.plans.bisect.mixtures import Mixtures
from skilled_plugins.plans.bisect.parts import MOST_PARTS, split
from skilled_plugins.plans.bisect.pieces import FileChange
from skilled_plugins.view_model.culprits import culprit_view

HEAD = "---\nname: a\ndescription: Helps.\n---\n"
ENGINE = Chat.model_construct()


def tree(files):
    return Tree({path: file if isinstance(file, File) else File(file.encode()) for path, file in files.items()})


def skill(files, name="a", top="/nowhere/now", **more):
    return Skill(name, Path(top, "skills", name), tree(files), **more)


def mixtures(old, new):
    return Mixtures(*(Agent(ENGINE, each if isinstance(each, Skill) else skill(each)) for each in (old, new)))


def every_mixture(found):
    numbers = range(len(found.parts))
    return [found.agent(undone) for size in range(len(numbers) + 1) for undone in combinations(numbers, size)]


def shown(found):
    culprits = (culprit_of(found, part, ["case"]) for part in range(len(found.parts)))
    return {each.place: [str(line) for line in culprit_view(each).lines if line.kind != "same"] for each in culprits}


lines = st.lists(
    st.sampled_from(["a\n", "b\n", "b\r\n", "\n", "---\n", "k: v\n", "j: w\n", "-- x\n", "é\f\n"]), max_size=9
)
texts = st.builds(
    lambda *pieces: "".join(map("".join, pieces)),
    st.sampled_from(["", HEAD, "---\n"]),
    lines,
    st.sampled_from(["", "z"]),
)
files = st.builds(File, texts.map(str.encode) | st.just(b"\xff\0"), st.sampled_from(["file", "executable"]))
trees = st.dictionaries(st.sampled_from(["SKILL.md", "x.md", "run.py"]), files)


@settings(max_examples=150)
@given(trees, trees)
def test_undoing_all_gives_the_old_files_and_undoing_none_the_new(old, new):
    found = mixtures(old, new)
    assert found.agent(range(len(found.parts))).skill.files == old and found.agent(()).skill.files == new
    assert all(found.agent([part]).skill.files != new for part in range(len(found.parts)))
    assert all(lines for lines in shown(found).values())


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_git_undoes_a_culprit_by_its_diff(tmp_path, ending):
    old, new = ((HEAD + body).replace("\n", ending) for body in ("one\nx\n-- two\ny\nend", "1\nx\ny\nend\nmore"))
    found = mixtures({"SKILL.md": old}, {"SKILL.md": new})
    assert list(shown(found)) == ["SKILL.md line 5", "SKILL.md line 7", "SKILL.md lines 8-9"]
    for part in range(3):
        (tmp_path / "SKILL.md").write_bytes(new.encode())
        subprocess.run(
            ["git", "apply", "-R"], input=culprit_of(found, part, []).diff.encode(), cwd=tmp_path, check=True
        )
        assert (tmp_path / "SKILL.md").read_bytes() == found.agent([part]).skill.files["SKILL.md"].data


def test_each_kind_of_change_is_one_part():
    program, moved = "a = 1\nb = 2\nc = 3\n", "The same words.\n"
    old = {"SKILL.md": f"{HEAD}one\ntwo\nthree\n", "run.py": program, "gone.md": "x\n", "from.md": moved}
    old |= {"logo.png": File(b"\0a"), "tool": "t\n", "link": File(b"tool", "link"), "folder": "f\n"}
    new = {
        "SKILL.md": f"\ufeff{HEAD}one\n2\nthree\n".replace("\n", "\r\n"),
        "run.py": "a = 0\nb = 2\nc = 0\n",
        "to.md": moved,
    }
    new |= {"logo.png": File(b"\0b"), "tool": File(b"t\n", "executable"), "link": File(b"run.py", "link")}
    found = shown(mixtures(old, new | {"folder/inner": "g\n"}))
    assert "only in its line endings" in found.pop("SKILL.md lines 1-7")[0]
    assert found == {
        "SKILL.md line 6": ["- two", "+ 2"],
        "folder/inner line 1 (with 1 more file)": ["# folder/inner", "+ g", "# folder", "- f"],
        "to.md line 1 (with 1 more file)": ["# to.md", "+ The same words.", "# from.md", "- The same words."],
        "gone.md": ["- x"],
        "link": ["# link was a link to tool and is now a link to run.py"],
        "logo.png": ["# logo.png changed, and is binary or too large to show"],
        "run.py line 1": ["- a = 1", "+ a = 0"],
        "run.py line 3": ["- c = 3", "+ c = 0"],
        "tool": ["# tool is now executable"],
    }


PYTHON = """\
import os

def net(gross):
    rate = 0.2
    print(gross)
    return gross * (1 - rate)

def show(amount):
    return f"{net(amount):.2f}"
"""
SHELL = 'out=build\nmkdir "$out"\nrm -r "$out"/*\necho done\n'


@pytest.mark.parametrize(
    ("program", "edits", "parts"),
    [
        (PYTHON, {"0.2": "0.3", ".2f": ".1f"}, 2),
        (PYTHON, {"0.2": "0.3", "1 -": "1 +"}, 1),
        (PYTHON, {"net": "after_tax"}, 1),
        (PYTHON, {"net(gross)": "net(gross, year)", "net(amount)": "net(amount, 2)"}, 1),
        (PYTHON, {"import os": "import math", "net(amount)": "math.ceil(net(amount))"}, 1),
        (PYTHON, {"0.2\n": "0.3\n", ".2f": ".1f", "\n": "\r\n"}, 1),
        (SHELL, {"build": "dist", "echo done": "echo done ':('"}, 2),
        (SHELL, {"out=build": "out=build; top=.", 'rm -r "$out"': 'rm -r "$top/$out"'}, 1),
        (SHELL, {"out=": "if true; then\nout=", "echo": "fi\necho"}, 1),
        ('{\n  "a": 1,\n  "b": 2,\n  "c": 3\n}\n', {"1": "4", "3": "5"}, 1),
    ],
)
def test_a_program_is_split_only_between_edits_that_do_not_need_each_other(program, edits, parts):
    edited = reduce(lambda text, edit: text.replace(*edit), edits.items(), program)
    assert len(mixtures({"run": program}, {"run": edited}).parts) == parts


@given(st.lists(st.lists(st.integers(0, 7), max_size=3), max_size=10))
@example([[1, 2], [0, 1], [3, 0], [2, 4]])
def test_hunks_that_belong_together_are_never_parted(groups):
    change = FileChange("x.md", *(File("".join(f"{word} {n}\n{n}\n" for n in range(8)).encode()) for word in "ab"))
    change.together = [[change.pieces[n] for n in group] for group in groups]
    parts = [{piece for _, piece in part} for part in split({"x.md": change})]
    assert all(any(part.issuperset(group) for part in parts) for group in change.together)


def test_a_paragraph_that_moved_is_never_lost_or_doubled():
    found = mixtures({"SKILL.md": "rule\na\nb\nc\n"}, {"SKILL.md": "a\nb\nc\nrule\n"})
    assert len(found.parts) == 1


@pytest.mark.parametrize(
    ("head", "parts"),
    [
        ("name: b\ndescription: Other.\nlicense: MIT\n", 4),
        ("description: Other.\nname: b\n", 1),
        ("name: &n b\ndescription: *n\n", 1),
    ],
)
def test_every_mixture_has_a_frontmatter_that_can_be_read_and_its_name(head, parts):
    old = skill({"SKILL.md": "---\nname: a\ndescription: >\n  One\n  two.\ntools:\n- x\n---\nBody\n"})
    found = mixtures(old, skill({"SKILL.md": f"---\n{head}---\nBody\n"}, name="b"))
    assert len(found.parts) == parts
    for agent in every_mixture(found):
        fields = yaml.safe_load(split_frontmatter(agent.skill.files["SKILL.md"].data.decode())[0])
        assert fields["name"] == agent.skill.name and fields["description"]


@pytest.mark.parametrize(("files", "hunks"), [(1, 1000), (3, 50), (500, 1)])
def test_a_large_change_has_a_limited_number_of_parts(files, hunks):
    old, new = (
        tree({f"{file}.md": "".join(f"same {n}\n{word} {n}\n" for n in range(hunks)) for file in range(files)})
        for word in ("was", "is")
    )
    found = mixtures(old, new)
    assert MOST_PARTS - files <= len(found.parts) <= MOST_PARTS
    assert found.agent(range(len(found.parts))).skill.files == old


def test_a_shared_file_is_undone_for_every_skill_and_a_sibling_reaches_only_trigger_tests():
    def agent(top, word, siblings):
        shared = tree({"../../shared/terms.md": f"{word}\n"})
        own, other = (skill({"SKILL.md": HEAD}, name, top, shared=shared) for name in "ao")
        listed = {"rival": HEAD.replace("Helps", word), "quiet": HEAD + word} | siblings
        return Agent(
            ENGINE,
            own,
            (other,),
            siblings=(own, *(skill({"SKILL.md": text}, name, top) for name, text in listed.items())),
        )

    found = Mixtures(agent("/nowhere/then", "Old", {"gone": HEAD + "g"}), agent("/nowhere/now", "New", {"added": HEAD}))
    places = [
        "../../shared/terms.md line 1",
        "../added/SKILL.md lines 1-4",
        "../gone/SKILL.md",
        "../rival/SKILL.md line 3",
    ]
    assert list(shown(found)) == places
    assert (found.reaching(is_trigger_test=False), found.reaching(is_trigger_test=True)) == ([0], [0, 1, 2, 3])
    mixed = found.agent([0, 1, 2])
    assert mixed.skill.shared == mixed.other_skills[0].shared == tree({"../../shared/terms.md": "Old\n"})
    assert [each.name for each in mixed.siblings] == ["a", "rival", "quiet", "gone"]


def test_the_rest_of_a_plugin_has_parts_too():
    def member(top, word):
        own, other = skill({"SKILL.md": HEAD}, "a", top), skill({"SKILL.md": HEAD + word}, "o", top)
        plugin = AgentPlugin("kit", "any", tree({"hooks/run.sh": word}), {"skills/a": own, "skills/o": other})
        return replace(own, plugin=plugin, place="skills/a", plugin_parts={"kit": word})

    old, new = member("/nowhere/then", "old\n"), member("/nowhere/now", "new\n")
    found = mixtures(old, new)
    assert list(shown(found)) == ["../../hooks/run.sh line 1", "../o/SKILL.md line 5"]
    mixed = found.agent([1]).skill.plugin
    assert mixed.files == new.plugin.files and mixed.skills["skills/o"].files == old.plugin.skills["skills/o"].files
    assert found.agent([0]).skill.plugin.files == old.plugin.files
