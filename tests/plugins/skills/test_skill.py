import pytest

from skilled.api import InvalidInput, load_suite, validate_skill
from skilled.plugin import Arm
from support.project import SKILL_MD


def errors(project, text, strict=False):
    project.write("SKILL.md", text)
    try:
        validate_skill(project.root, strict)
    except InvalidInput as invalid:
        return [f"{problem.line}: {problem.message}" for problem in invalid.problems]
    return []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# No frontmatter\n", "1: must start with frontmatter"),
        ("---\nname: greeter\n---\n", "needs a 'description'"),
        ("---\nname: ' '\ndescription: d\n---\n", "2: the frontmatter needs a 'name'"),
        ("---\nname: greeter\ndescription: [a]\n---\n", "3: the frontmatter needs a 'description'"),
        ("---\nname: greeter\ndescription: use when: always\n---\n", "3: is not valid YAML"),
        ("---\nname: a\nname: b\n---\n", "is not valid YAML"),
        (SKILL_MD + "\nOne\nand [two](docs/two%20words.md#top)", "8: 'docs/two words.md' does not exist"),
        (SKILL_MD + "![x][ref]\n\n[ref]: assets/x.png", "'assets/x.png' does not exist"),
        (SKILL_MD + "\n| a |\n| - |\n| `scripts/go.sh` |", "9: 'scripts/go.sh' does not exist"),
        (SKILL_MD + "[up](../home)", "'../home' is outside the Skill"),
        (SKILL_MD + "[out](link)", "'link' is outside the Skill"),
    ],
)
def test_an_error_names_its_line(project, text, message):
    (project.root / "link").symlink_to(project.home)
    (found,) = errors(project, text)
    assert message in found


def test_what_is_not_a_literal_local_path_is_passed_over(project):
    project.write("references/a.md", "[linked documents are not followed](gone.md)")
    body = """
[a](references/a.md#part) [web](https://example.com/x) [anchor](#top) [mail](mailto:a@example.com) `references/a.md`
`references/<topic>.md` `scripts/*.py` `assets/{name}.png` `scripts/run.sh --fast` `src/gone.py` references/prose.md

```
[fenced](gone.md) `scripts/gone.sh`
```
"""
    assert (
        errors(project, SKILL_MD.replace("---\nSay", "argument-hint: [file] [format]\n---\nSay") + body, strict=True)
        == []
    )


@pytest.mark.parametrize(
    "saved", [SKILL_MD.encode("utf-8-sig"), SKILL_MD.replace("\n", "\r\n"), SKILL_MD.replace("---", "--- ")]
)
def test_skill_md_reads_the_same_however_it_was_saved(project, saved):
    assert errors(project, saved) == []


def test_naming_and_length_rules_are_warnings_unless_strict(project):
    text = f"---\nname: Bad_Name\ndescription: {'x' * 1025}\n---\n"
    assert errors(project, text) == []
    assert len(errors(project, text, strict=True)) == len(validate_skill(project.root)) == 4  # One is Copilot's.


def installed(project, **entry):
    project.suite(skills=[{"path": ".", **entry}])
    suite = load_suite(project.root, outputs=[project.root / "out"])
    return {
        path for path, file in Arm.of("a", "candidate", suite.agents[0]).skills.files.items() if file.kind != "folder"
    }


def test_tests_answers_and_earlier_outputs_are_never_installed(project):
    hidden = [".git/HEAD", "data/fixture/x", "golden.txt", "out/x", "old/iteration-3/result.json", ".venv/pyvenv.cfg"]
    hidden += [".env", "config/.env.local", "tests/eval.yaml", "tests/cases/b.yaml"]
    for name in [*hidden, "references/a.md", "references/evals/kept.md"]:
        project.write(name, "x")
    project.case("a", context={"repo_fixture": "data/fixture"}, expect={"golden_file": "golden.txt"})
    (project.root / "peek").symlink_to("evals/cases")
    assert installed(project) == {"SKILL.md", "references/a.md", "references/evals/kept.md"}


def test_exclude_wins_over_include_and_target_is_exact(project):
    for name in ("docs/a.md", "docs/deep/.b.md", "docs/drafts/c.md", "notes.txt"):
        project.write(name, "x")
    project.case("a")
    found = installed(project, include=["**/*.md"], exclude=["docs/drafts"], target="here")
    assert found == {"here/SKILL.md", "here/docs/a.md", "here/docs/deep/.b.md"}


def test_a_selection_must_keep_the_existing_files_that_skill_md_refers_to(project):
    project.write("SKILL.md", SKILL_MD + "`references/a.md` [gone](gone.md) [suite](evals/eval.yaml)")
    project.write("references/a.md", "x")
    project.case("a")
    assert installed(project, exclude=["*.txt"]) == {"SKILL.md", "references/a.md"}
    with pytest.raises(InvalidInput, match=r"leave out references/a\.md"):
        installed(project, exclude=["references/**"])


def test_a_link_out_of_the_skill_is_refused_unless_excluded(project):
    (project.root / "shared").symlink_to(project.home)
    project.case("a")
    with pytest.raises(InvalidInput, match="leads outside it: shared"):
        installed(project)
    assert installed(project, exclude=["shared"]) == {"SKILL.md"}


def test_a_skill_without_metadata_still_installs(project):
    project.write("SKILL.md", "Just words.")
    project.case("a")
    assert installed(project) == {"SKILL.md"}
    assert load_suite(project.root).name == "greeter"


def test_a_skill_md_that_links_out_of_the_skill_is_installed_as_a_link_and_nothing_else_is(project):
    project.case("a")
    (project.root / "SKILL.md").rename(target := project.base / "shared.md")
    (project.root / "SKILL.md").symlink_to(target)
    assert installed(project) == {"SKILL.md", ".SKILL.md"}
    assert load_suite(project.root).skill.files["SKILL.md"].kind == "link"
    target.write_text("token = private")
    with pytest.raises(InvalidInput, match=r"leads outside it: SKILL\.md"):
        installed(project)
