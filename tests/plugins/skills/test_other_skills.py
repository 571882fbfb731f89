"""A trial gets no more of another Skill than that Skill's own suite installs."""

import pytest

from skilled import api
from skilled.plugin import Arm
from support.plugin_kit import skill_md, suite, write


@pytest.mark.parametrize("plugin", [{}, {".claude-plugin/plugin.json": '{"name": "kit"}'}], ids=["sibling", "plugin"])
def test_no_answer_or_credential_of_another_skill_is_installed(tmp_path, plugin):
    graded = {"input": {"prompt": "x"}, "expect": {"golden_file": "gold.txt"}}
    files = {
        "skilled.yaml": {"environment": {"type": "none"}, "engine": {"name": "claude_code"}},
        **{f"skills/{name}/SKILL.md": skill_md(name, "") for name in "abcd"},
        "skills/a/evals/cases/a.yaml": {"input": {"prompt": "x"}, "should_trigger": True},
        **suite("skills/b", skills=[{"exclude": ["private"]}]),
        **dict.fromkeys(["skills/c/evals/cases/a.yaml", "tests/d/cases/a.yaml"], graded),
        **{f"skills/{path}": "needle" for path in ("b/private/a", "b/secrets.json", "c/gold.txt", "d/gold.txt")},
    }
    repository = api.find_repository([write(tmp_path, files | plugin)])
    arm = Arm.of("arm", "candidate", api.load_suite(repository.skills[0].suite, repository=repository).agents[0])
    layout = (arm if plugin else arm.among_siblings()).skills
    assert sorted(layout.folders) == [*"abcd"]
    assert [path for path, file in layout.files.items() if b"needle" in file.data] == []


def test_cases_that_have_lost_their_eval_yaml_are_a_broken_suite(tmp_path):
    files = {f"skills/{name}/SKILL.md": skill_md(name, "") for name in "abc"} | suite("skills/a") | suite("skills/b")
    del files["skills/b/evals/eval.yaml"]
    write(tmp_path, files | {"skills/c/evals/cases/a.yaml": {"question": "Another tool's."}})
    listings = api.validate_repository(api.find_repository([tmp_path]))
    assert [(bool(each.found.suite), bool(each.error)) for each in listings] == [
        (True, False),
        (True, True),
        (False, False),
    ]


def test_the_rows_of_another_skill_are_withheld_with_the_files_that_they_name(tmp_path):
    case = {"for_each": "data/rows.csv", "input": {"prompt": "{{q}}"}, "expect": {"golden_file": "gold/{{q}}.txt"}}
    files = {
        "skilled.yaml": {"environment": {"type": "none"}, "engine": {"name": "claude_code"}},
        **{f"skills/{name}/SKILL.md": skill_md(name, "") for name in "ab"},
        "skills/a/evals/cases/a.yaml": {"input": {"prompt": "x"}, "should_trigger": True},
        "skills/b/evals/cases/a.yaml": {"cases": [case]},
        "skills/b/data/rows.csv": "q\nneedle",
        "skills/b/gold/needle.txt": "needle",
    }
    repository = api.find_repository([write(tmp_path, files)])
    arm = Arm.of("arm", "candidate", api.load_suite(repository.skills[0].suite, repository=repository).agents[0])
    assert sorted(arm.among_siblings().skills.files) == [f".claude/skills/{name}/SKILL.md" for name in "ab"]
