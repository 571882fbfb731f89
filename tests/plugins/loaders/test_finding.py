"""Finding the Skills and suites of a repository, and tying each suite to its Skill."""

import json
import os
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skilled.api import (
    InvalidInput,
    SkilledError,
    find_repository,
    find_suite,
    list_repository_cases,
    load_suite,
    validate_repository,
    validate_suite,
)
from skilled.api.result_names import with_distinct_names
from skilled.plugin import walk
from skilled.plugin.repository import FoundSkill
from support.layouts import CASE, ENGINE, EVALS_JSON, SETTINGS, lay, skill, suite


@pytest.fixture
def root(tmp_path):
    return lay(tmp_path / "repo", {".git/HEAD": ""})


def found(root, *paths, **options):
    repository = find_repository([root / path for path in paths or ["."]], **options)
    return {
        each.name: tuple(path and os.path.relpath(path, root) for path in (each.folder, each.suite))
        for each in repository.skills
    }


def under_test(root):
    repository = find_repository([root])
    suites = {each.name: validate_suite(each.suite, repository=repository) for each in repository.skills if each.suite}
    return {name: os.path.relpath(each.skill.folder, root) for name, each in suites.items()}


LAYOUTS = {
    **skill("skills/inside") | suite("skills/inside/evals") | {"skills/inside/evals/evals.json": EVALS_JSON},
    **skill("skills/apart") | suite("evals/apart"),
    **skill("skills/deep/er/folder", "renamed") | suite("tests/group/renamed"),
    **skill("skills/json") | {"skills/json/evals/evals.json": EVALS_JSON},
    **skill("skills/top") | {"skills/top/evals.json": EVALS_JSON},
    **skill("skills/flat") | {"evals/flat.json": EVALS_JSON, "evals/package.json": "{}"},
    **skill("skills/named") | {"misc/evals/other/evals.json": json.dumps({"skill_name": "named", "prompt": "hi"})},
    **skill("skills/listed") | suite("evals/nightly", "skills: [{path: ../skills/listed}]"),
    **skill(".claude/skills/hidden") | suite(".claude/skills/hidden/evals"),
    **skill(".agents/skills/bare"),
    **skill("skills/evals") | skill("skills/google-workspace") | skill("skills/vendor"),
    **suite("evals/google-workspace") | skill("skills/ms-workspace/worktrees") | suite("evals/worktrees"),
}
FOUND = {
    "apart": ("skills/apart", "evals/apart/eval.yaml"),
    "bare": (".agents/skills/bare", None),
    "evals": ("skills/evals", None),
    "flat": ("skills/flat", "evals/flat.json"),
    "google-workspace": ("skills/google-workspace", "evals/google-workspace/eval.yaml"),
    "hidden": (".claude/skills/hidden", ".claude/skills/hidden/evals/eval.yaml"),
    "inside": ("skills/inside", "skills/inside/evals/eval.yaml"),
    "json": ("skills/json", "skills/json/evals/evals.json"),
    "listed": ("skills/listed", "evals/nightly/eval.yaml"),
    "named": ("skills/named", "misc/evals/other/evals.json"),
    "renamed": ("skills/deep/er/folder", "tests/group/renamed/eval.yaml"),
    "top": ("skills/top", "skills/top/evals.json"),
    "vendor": ("skills/vendor", None),
    "worktrees": ("skills/ms-workspace/worktrees", "evals/worktrees/eval.yaml"),
}


def test_every_layout_gives_the_same_pair_whichever_path_is_named(root):
    assert found(lay(root, LAYOUTS)) == FOUND
    assert under_test(root) == {name: folder for name, (folder, file) in FOUND.items() if file}
    assert found(root, "skills") == {name: pair for name, pair in FOUND.items() if pair[0].startswith("skills")}
    assert list(found(root, "skills/apart", "evals/apart", "skills/top/SKILL.md", ".agents")) == [
        "apart",
        "bare",
        "top",
    ]
    for folder, file in (pair for pair in FOUND.values() if pair[1]):
        assert find_repository([root / folder]) is None and find_repository([root / file]) is None
        assert find_suite(root / folder) == root / file
        assert validate_suite(root / file).skill.folder == root / folder


@pytest.mark.parametrize(
    "place",
    [
        "skills/a/evals/project",
        "skills/a/evals/files/deep/er",
        "skills/a/references/example",
        "skills/a-workspace/skill-snapshot",
        "skills/a-workspace/iteration-1/x",
        "skilled-workspace/a",
        "out/a",
        "evals/_template",
        "tests/sample",
        "src/fixtures/x",
        "node_modules/p/skills/x",
        "env/lib/x",
        ".git/x",
        ".claude/worktrees/w/skills/x",
    ],
)
def test_fixtures_dependencies_and_results_are_passed_over(root, place):
    files = skill("skills/a") | suite("skills/a/evals") | {"out/_store/repository.json": "", "env/pyvenv.cfg": ""}
    lay(root, files | skill(place) | suite(f"{place}/evals") | {"configs/eval.yaml": "batch: 3"})
    lay(root, {"skills/a/evals/data/evals.json": EVALS_JSON, "tests/a/eval.yaml": "scenarios: []"})
    assert found(root) == {"a": ("skills/a", "skills/a/evals/eval.yaml")}


def test_links(root):
    lay(root, skill("skills/a") | suite("skills/a/evals") | skill("skills/b") | suite("checks/of-b"))
    lay(root.parent, skill("elsewhere/c") | suite("elsewhere/c/evals") | skill("disk/far/down/d"))
    links = {
        ".claude/skills": "../skills",
        ".agents/skills/alias": "../../skills/a",
        "skills/b/evals": "../../checks/of-b",
        "skills/c": "../../elsewhere/c",
        "skills/up": "..",
        "skills/loop": "loop",
        "skills/gone": "nowhere",
        "data": "../disk",
    }
    for name, target in links.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).symlink_to(target)
    assert under_test(root) == {"a": "skills/a", "b": "skills/b", "c": "../elsewhere/c"}
    assert list(found(root)) == list(found(root, ".claude")) == ["a", "b", "c"]
    assert list(found(root, within=root)) == ["a", "b"]


def test_nothing_outside_within_is_read(root):
    lay(root.parent, skill("secret", "hush") | {"secret/evals.json": json.dumps({"skill_name": "b", "prompt": "x"})})
    lay(root, skill("skills/b") | suite("skills/a/evals") | skill("skills/c") | suite("evals/c"))
    (root / "skills/a/SKILL.md").symlink_to(root.parent / "secret/SKILL.md")
    (root / "skills/b/evals.json").symlink_to(root.parent / "secret/evals.json")
    repository = find_repository([root / "skills"], within=(within := root / "skills"))
    for read in (validate_repository, list_repository_cases):
        listings = {each.found.name: each for each in read(repository, within=within)}
        assert list(listings) == ["a", "b", "c"] and "outside" in listings["b"].error and not listings["c"].found.suite
    with pytest.raises(InvalidInput, match="outside"):
        find_repository([root], within=within)
    with pytest.raises(InvalidInput, match="Skill was not found"):
        validate_suite(root / "evals/c", within=root / "evals")


def test_a_skill_at_the_root_means_its_own_suite_until_there_are_shared_settings(root):
    lay(root, skill(".", "top") | skill("skills/a") | suite("evals/a"))
    assert under_test(root) == {"a": "skills/a"}
    assert find_repository([lay(root, suite("evals"))]) is None
    assert under_test(lay(root, {"skilled.yaml": ""})) == {"a": "skills/a", "top": "."}


def test_a_plugins_own_suite_is_an_entry_of_its_own(root):
    lay(root, {".claude-plugin/plugin.json": '{"name": "a"}'} | skill("skills/a") | skill("skills/b") | suite("evals"))
    assert find_repository([root]) is None
    assert found(lay(root, suite("evals/a"))) == {
        "a": ("skills/a", "evals/a/eval.yaml"),
        "a-plugin": (".", "evals/eval.yaml"),
        "b": ("skills/b", None),
    }


def test_a_suite_at_the_top_tests_the_only_skill(root):
    assert load_suite(lay(root, skill("skills/a") | suite("evals"))).skill.name == "a"
    with pytest.raises(InvalidInput, match="Skill was not found"):
        load_suite(lay(root, skill("skills/b")))


def test_a_suite_without_its_skill_stops(root):
    lay(root, skill("one/twin") | skill("two/twin", body="Else") | suite("evals/twin") | suite("plain/evals"))
    lay(root, suite("evals/ghost", "skills: [{path: .}]") | {"evals/lost/evals.json": EVALS_JSON})
    lay(root, suite("evals/none", "skills: []") | suite("folder/evals", "skills: [{path: .}]"))
    errors = {each.found.name: each.error for each in validate_repository(find_repository([root])) if each.found.suite}
    assert errors.pop("none") is None and errors.pop("folder") is None
    assert all("its Skill was not found" in error for error in errors.values()) and len(errors) == 4
    assert "several Skills are named 'twin'" in errors["twin"] and "no Skill named 'lost'" in errors["lost"]


def test_namesakes_get_the_nearest_suite_and_names_that_say_where_they_are(root):
    for plugin in ("docs", "code"):
        lay(root, skill(f"plugins/{plugin}/skills/review", body=plugin))
    lay(root, suite("plugins/docs/evals/review") | suite("tests/code/review") | skill("skills/review"))
    lay(root, skill("s/x", "summary.json") | suite("s/x/evals/slow") | suite("s/x/evals/fast"))
    assert found(root) == {
        "code-review": ("plugins/code/skills/review", "tests/code/review/eval.yaml"),
        "docs-review": ("plugins/docs/skills/review", "plugins/docs/evals/review/eval.yaml"),
        "review": ("skills/review", None),
        "skill-summary.json-fast": ("s/x", "s/x/evals/fast/eval.yaml"),
        "skill-summary.json-slow": ("s/x", "s/x/evals/slow/eval.yaml"),
    }


NAMES = st.sampled_from(["a", "A", "a-a", "_store", "report.x", "Iteration-2", "..", "é", "e\u0301", "x" * 300, "\n"])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(NAMES | st.text(max_size=5), NAMES), max_size=8))
def test_any_names_become_distinct_folders_whatever_their_order(tmp_path_factory, pairs):
    root = tmp_path_factory.getbasetemp()
    skills = [FoundSkill(name, root / place / "." / ("_" * n + "_"), None) for n, (name, place) in enumerate(pairs)]
    named = with_distinct_names(skills, root)
    assert named == with_distinct_names(skills[::-1], root)
    assert len({each.name.casefold() for each in named}) == len(pairs)
    for each in named:
        assert 0 < len(each.name.encode()) < 256
        assert not re.search(r"(?i)[/\s]|^(\.|_store$|report\.|iteration-\d+$)", each.name)


def test_the_paths_of_a_suite_apart_from_its_skill(root):
    lay(root, skill("skills/a") | suite("evals/a") | {"skills/a/assets/x": "4", "evals/cases/of-plugin.yaml": CASE})
    copies = {"1": "a/files/x", "2": "files/x", "3": "evals/a/files/x", "4": "assets/x"}
    lay(root, {"evals/a/files/x": "own", "evals/a/cases/a.yaml": CASE + f"context: {{copy_files: {copies}}}"})
    loaded = load_suite(root / "evals/a")
    assert [file.data for file in loaded.cases[0].inputs.values()] == [b"own", b"own", b"own", b"4"]
    assert [case.id for case in loaded.cases] == ["a"] and root / "evals/a" in loaded.test_folders
    with pytest.raises(InvalidInput, match=r"'files/x' could be .*evals/a/files/x or .*evals/files/x"):
        load_suite(lay(root, {"evals/files/x": "shared"}) / "evals/a")


def test_a_folder_past_the_limit_is_refused(root, monkeypatch):
    monkeypatch.setattr(walk, "MAX_FOLDERS", 3)
    with pytest.raises(SkilledError, match="over the limit of 3 folders"):
        find_repository([lay(root, skill("a/b/c/d"))])


def test_the_commands_go_on_after_a_broken_suite(project):
    root = lay(project.base / "repo", skill("skills/a") | suite("evals/a") | skill("skills/b") | skill("skills/c"))
    lay(root, {"skills/b/evals/eval.yaml": SETTINGS, "skills/b/evals/cases/x.yaml": "input: ["})
    for command, line in (
        ("validate", "evals/a/eval.yaml: the suite is valid"),
        ("list-cases", "a (evals/a/eval.yaml)"),
    ):
        done = project.skilled(command, cwd=root, expect=1)
        assert line in done.out and "1 Skill without a suite:\n  c (skills/c)" in done.out
        assert "x.yaml:" in done.err and "1 broken suite: b" in done.err
        project.skilled(command, "skills/a", "skills/c", cwd=root, expect=0)
    assert "nowhere: cannot be read" in project.skilled("validate", "skills/a", "nowhere", cwd=root, expect=1).err


def test_a_suite_apart_is_run_resumed_and_reported_as_its_skills(project):
    agent = ENGINE.replace("echo hi", "cat SKILL.md")
    root = lay(project.base / "repo", skill("skills/a", body="hi") | suite("evals/a"))
    lay(root, {"evals/a/eval.yaml": f"environment: {{type: none}}\n{agent}", "evals/a/cases/b.yaml": CASE})
    project.run("evals/a", "--max-trials", 1, cwd=root, expect=3)
    project.run("--resume", "--drop-caps", cwd=root / "skills/a", expect=0)
    assert os.listdir(root / "skills/a-workspace").count("iteration-2") == 0
    for folder in ("skills/a", "evals/a"):
        assert "100%" in project.skilled("report", cwd=root / folder, expect=0).out


def test_an_evals_json_is_found_at_the_top_of_a_plugin_and_where_a_skill_has_gone(root):
    lay(root, skill("team/kit/skills/a") | {"team/kit/.claude-plugin/plugin.json": '{"name": "kit"}'})
    lay(root, dict.fromkeys(["team/kit/evals.json", "skills/gone/evals.json", "data/evals.json"], EVALS_JSON))
    assert found(root) == {
        "a": ("team/kit/skills/a", None),
        "gone": (None, "skills/gone/evals.json"),
        "kit": ("team/kit", "team/kit/evals.json"),
    }
