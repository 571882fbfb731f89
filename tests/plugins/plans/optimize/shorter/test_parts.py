import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilled.contract.tree import File, Tree
from skilled.plugin.skill_md import SkillMd, as_link
from skilled_plugins.plans.optimize.shorter.parts import MOST_FILES, MOST_SECTIONS, DividedSkill

HEAD = "---\nname: s\n# a comment\ndescription: d\n---\n"


def tree(body, files=(), head=HEAD):
    texts = {"SKILL.md": head + body, **dict(files)}
    return Tree({path: File(text.encode(errors="surrogateescape")) for path, text in texts.items()})


def names(files, **options):
    return [part.name for part in DividedSkill(files, **options).parts]


def cut(files, *wanted):
    skill = DividedSkill(files)
    return skill.without({names(files).index(name) for name in wanted})


def body(files):
    return files["SKILL.md"].data.decode().removeprefix(HEAD)


def test_only_real_headings_divide_the_text():
    text = "Intro\n\nOne\n===\n```sh\n# comment\n```\n> # quoted\n\n- # listed\n\n    # code\n## Two\nb\x0cc\u2028# d\n"
    assert names(tree(text)) == ["The opening text", "One", "Two"]


@pytest.mark.parametrize(
    "kept",
    [
        "## Safety rules\n\nAsk first.\n\n### Deleting\n\nSee references/a.md\n",
        "## Don'ts\n\nSee references/a.md\n",
        "## 安全注意事项\n\nSee references/a.md\n",
        "## Deploying\n\nSee references/a.md. Never push to main.\n",
        "## Deploying\n\nSee references/a.md\n\n- Do NOT print the key\n",
        "## Deploying\n\nSee references/a.md, which you must not edit.\n",
        "## Tone <!-- keep -->\n\nSee references/a.md\n",
        "## Tone\n\nSee references/a.md\n\n<!--keep-->\n",
    ],
)
def test_safety_rules_and_marked_sections_are_never_cut_nor_are_their_files(kept):
    files = tree(f"# Security review\n\nIntro.\n\n## Steps\n\nDo not rush.\n\n{kept}", {"references/a.md": "a"})
    assert names(files) == ["Security review", "Steps"]
    assert body(cut(files, *names(files))) == f"# Security review\n\n{kept}"


def test_a_mark_keeps_the_paragraph_below_it():
    assert names(tree("One.\n\n<!-- keep -->\nTwo.\n\nThree.\n")) == ["One.", "Three."]


def test_a_heading_stays_until_all_below_it_is_cut():
    files = tree("# T\n\n## A\n\na\n\n### A1\n\nx\n\n## B\n\nb\n")
    assert body(cut(files, "A")) == "# T\n\n## A\n\n### A1\n\nx\n\n## B\n\nb\n"
    assert body(cut(files, "A", "A1")) == "# T\n\n## B\n\nb\n"
    assert body(cut(files, "B")) == "# T\n\n## A\n\na\n\n### A1\n\nx\n"
    assert body(cut(files, "A", "A1", "B")) == ""


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_the_file_keeps_its_form(mark, end):
    def saved(text):
        return tree(text.replace("\n", end), head=mark + HEAD.replace("\n", end))

    files = saved("# A\na\n# B\nb\n# C\ncaf\udce9")
    assert cut(files, "B") == saved("# A\na\n# C\ncaf\udce9")
    assert [part.line for part in DividedSkill(files).parts] == [7, 9, 11]


def test_a_paragraph_does_not_run_into_the_next_heading():
    assert body(cut(tree("# A\na\n# B\nb\n\nC\n=\nc\n"), "B")) == "# A\na\n\nC\n=\nc\n"


def test_without_headings_the_parts_are_paragraphs():
    files = tree("# Title\n\nBe brief.\n\nRun this:\n\n```\nx\n\ny\n```\n\n- a\n- b\n")
    assert names(files) == ["Be brief.", "Run this:", "- a"]
    assert body(cut(files, "Run this:")) == "# Title\n\nBe brief.\n\n- a\n- b\n"


def test_a_link_definition_stays_while_it_is_used():
    files = tree(
        "# A\n\nSee [the Site].\n\n# B\n\nb\n\n[the site]: https://example.com\n[other]: https://example.org\n"
    )
    assert body(cut(files, "B")) == "# A\n\nSee [the Site].\n\n[the site]: https://example.com\n"


def test_past_the_limits_parts_are_larger():
    nested = "".join(f"## S{n}\n" + "### sub\nx\n" * 10 for n in range(5))
    assert names(tree(nested)) == [f"S{n}" for n in range(5)]
    many = tree("".join(f"## S{n}\nx\n" for n in range(640)), {f"references/{n:03}.md": "x" for n in range(320)})
    assert len(found := names(many)) == MOST_SECTIONS + MOST_FILES
    assert (found[0], found[-1]) == ("S0 … S19", "references/310.md … references/319.md")


def test_only_text_for_the_agent_to_read_is_a_part():
    others = [
        "scripts/a.py",
        "assets/t.md",
        "LICENSE.txt",
        "references/LICENSE",
        "README.md",
        "sub/SKILL.md",
        "sub/x.md",
    ]
    others += ["requirements.txt", "references/.hidden.md"]
    files = dict.fromkeys(
        [*others, "FORMS.md", "unmentioned.md", "references/schema.json", "references/shared.md"], "x"
    )
    files |= {
        "references/a.png": "\0",
        "references/run": "#!/bin/sh\n",
        "FORMS.md": "See deep/on.md",
        "deep/on.md": "x",
    }
    skill = tree(f"# A\nSee FORMS.md.\n# B\n{' '.join(others)}\n", files)
    found = names(skill, used_elsewhere=["references/shared.md"])
    assert found == ["A", "B", "FORMS.md", "deep/on.md", "references/schema.json"]


@pytest.mark.parametrize(
    "mention",
    [
        "See [it](references/x%20y.md#top) first.\n\n",
        "详见references/x y.md文件\n\n",
        "Read `${SKILL_DIR}/references/x y.md`.\n\n",
        "Look in `references/`.\n\n",
    ],
)
def test_a_short_mention_goes_with_its_file(mention):
    files = tree(f"# A\n\n{mention}Stay.\n# B\nb\n", {"references/x y.md": "x"})
    assert cut(files, "references/x y.md") == tree("# A\n\nStay.\n# B\nb\n")


def test_list_items_table_rows_and_emptied_headings_go_with_their_files():
    text = "# A\n- [x](references/x.md)\n- y.md\n\n| File |\n| - |\n| `x.md` |\n| y.md |\n\n# B\nSee x.md.\n"
    files = tree(text, {"references/x.md": "x", "references/y.md": "y\n\nAlso [x](./x.md).\n"})
    expected = tree("# A\n- y.md\n\n| File |\n| - |\n| y.md |\n", {"references/y.md": "y\n"})
    assert cut(files, "references/x.md") == expected


@pytest.mark.parametrize("text", ["Long. " * 40 + "See x.md.", "Run scripts/a.py on x.md.", "```\ncat x.md\n```"])
def test_any_other_mention_keeps_its_file_until_it_is_cut_too(text):
    files = tree(f"# A\n{text}\n# B\nb\n", {"references/x.md": "x", "scripts/a.py": "pass"})
    assert cut(files, "references/x.md") == files
    assert "references/x.md" not in cut(files, "references/x.md", "A")


def test_a_file_that_a_script_a_link_or_the_frontmatter_names_is_no_part():
    files = {"scripts/a.py": "open('../references/a.md')"} | {f"references/{name}.md": "x" for name in "abcd"}
    skill = Tree({**tree("", files, head="---\nsee: b.md\n---\n"), "link": File(b"references/c.md", "link")})
    assert names(skill) == ["references/d.md"]


def test_a_linked_skill_md_is_cut_where_it_lies():
    assert cut(as_link(tree("# A\na\n# B\nb\n")), "A") == as_link(tree("# B\nb\n"))


def test_tokens_tell_what_is_loaded_from_what_is_read_on_demand():
    files = tree("# A\n" + "a" * 395 + "\n# B\nb\n", {"references/x.md": "x" * 800, "scripts/a.py": "x" * 999})
    skill = DividedSkill(files)
    assert [part.tokens for part in skill.parts] == [100, 2, 200]
    assert (skill.tokens(files), skill.tokens(skill.without({0, 2}))) == ((113, 200), (13, 0))


PIECES = ["# H\n", "## H\n", "H\n---\n", "text\n", "\n", "```\n# no\n```\n", "- [a](references/a.md)\n", "  - b.md\n"]
PIECES += ["[b][def]\n", "\n[def]: references/b.md\n", "`references/a.md` `references/b.md`\n", "[all](references)\n"]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=14), st.sets(st.integers(0, 15)))
def test_no_cut_breaks_a_link_or_touches_the_frontmatter(pieces, numbers):
    files = tree("".join(pieces), {"references/a.md": "a\n", "references/b.md": "b\n"})
    skill = DividedSkill(files)
    assert skill.without(set()) == files
    shorter = skill.without({number for number in numbers if number < len(skill.parts)})
    text = shorter["SKILL.md"].data.decode()
    assert text.startswith(HEAD)
    assert all(shorter.has(target) for target, _ in SkillMd(None, text).references())
